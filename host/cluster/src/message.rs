//! What clients and serving machines say to each other. The headers are here, and the bodies in [`format1`].

pub(crate) mod format1;
pub(crate) mod missing;

use async_nats::HeaderMap;
use wexec_core::Outcome;
use wexec_front::ceilings::Excess;
use wexec_front::spec::{Value, weight};

pub(crate) const FORMAT: &str = "1";
/// That of a chunk which the first release would run wrongly, and so has to refuse.
pub(crate) const SECOND_FORMAT: &str = "1.1";
/// That of a chunk which names an engine.
pub(crate) const LATEST_FORMAT: &str = "1.2";
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Headers keep their meaning in every format, so that any two releases can tell that they differ.
pub(crate) const FORMAT_HEADER: &str = "Wexec-Format";
/// The version of a serving machine. The first release does not send it.
pub(crate) const VERSION_HEADER: &str = "Wexec-Version";
/// In the answer to a ping, a [`Machine`](crate::Machine) as JSON.
pub(crate) const MACHINE_HEADER: &str = "Wexec-Machine";
/// In an answer, the id of the message that brought the chunk. The first release does not send it.
pub(crate) const COPY_HEADER: &str = "Wexec-Copy";
/// The number of a chunk within its run.
pub(crate) const CHUNK_HEADER: &str = "Wexec-Chunk";
/// Names the object that holds the body, if that is too large for a message.
pub(crate) const OBJECT_HEADER: &str = "Wexec-Object";
/// Set instead of a body if a chunk will not be run. It has a [`Refusal`], a space, and the reason.
pub(crate) const REFUSAL_HEADER: &str = "Wexec-Refusal";

pub(crate) fn header<'a>(headers: Option<&'a HeaderMap>, name: &str) -> Option<&'a str> {
    headers?.get(name).map(|value| value.as_str())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It was delivered too often.
    Lost,
    Unreadable,
    /// Its body or a module is not on the server, so the client should send it again.
    Missing,
}

impl Refusal {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Unreadable => "unreadable",
            Self::Missing => "missing",
        }
    }
}

pub(crate) fn above_ceiling(excess: &Excess) -> String {
    format!("{}, which a client cannot raise", excess.explain("the serving machine"))
}

/// Roughly, the size of an outcome in memory and in a message.
pub(crate) fn size_of_outcome(outcome: &Outcome<Value>) -> usize {
    64 + weight(outcome, Value::weight)
}
