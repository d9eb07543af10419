//! Tells apart the ways in which a request can fail.

use crate::message::missing::Missing;
use async_nats::jetstream;
use std::error::Error;

/// The numbers of JetStream's errors for a store that is full: the account's, the server's twice, and a stream's.
const NO_ROOM: [u64; 4] = [10002, 10023, 10047, 10077];

pub(crate) type Failure = dyn Error + Send + Sync + 'static;

pub(crate) fn is_missing(error: &Failure) -> bool {
    error.is::<Missing>()
}

pub(crate) fn is_no_room(error: &Failure) -> bool {
    let mut causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    causes.any(|cause| cause.downcast_ref().is_some_and(says_no_room))
}

pub(crate) fn says_no_room(error: &jetstream::Error) -> bool {
    NO_ROOM.contains(&error.error_code().0)
}
