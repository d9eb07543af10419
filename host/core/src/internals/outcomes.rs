//! Making and changing outcomes.

use crate::spec::{Captured, JobError, Outcome, Payload, Usage};

/// Puts together the outcome of a job that ran on another machine.
pub fn assemble<T>(
    result: Result<T, JobError>,
    usage: Usage,
    attempts: u32,
    captured: Option<Box<Captured>>,
) -> Outcome<T> {
    Outcome { result, usage, attempts, worker_pid: None, captured }
}

/// Keeps what a job printed and used, but makes it a failure.
pub fn fail<T>(outcome: Outcome<T>, error: JobError) -> Outcome<T> {
    outcome.with_error(error)
}

/// Whether the job may have left something besides its result.
pub fn has_captured<T>(outcome: &Outcome<T>) -> bool {
    outcome.captured.is_some()
}

/// What the job left besides its result.
pub fn captured_mut<T>(outcome: &mut Outcome<T>) -> &mut Captured {
    outcome.captured.get_or_insert_default()
}

/// Takes the bytes of a result, without copying them.
#[inline]
pub fn payload_bytes(payload: Payload) -> Vec<u8> {
    payload.bytes
}
