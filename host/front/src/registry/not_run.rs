//! The outcome of a job that never reached the pool.

use wexec_core::{JobError, Outcome, Payload, internals};

/// The outcome of a job that could not be described, with what the `init` of its plugin printed.
pub type NotRun = Box<Outcome<Payload>>;

/// Makes a [`NotRun`].
pub fn not_run(error: impl Into<JobError>) -> NotRun {
    Box::new(error.into().into())
}

/// Whether it is the failure of a load that may well succeed next time.
pub(super) fn is_passing(outcome: &NotRun) -> bool {
    matches!(outcome.result(), Err(JobError::Load(error)) if !internals::is_lasting(error))
}
