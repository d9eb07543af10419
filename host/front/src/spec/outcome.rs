//! Outcomes as front ends hold them: with a result of any kind, and with what a front end adds.

use wexec_core::internals::{captured_mut, payload_bytes};
use wexec_core::{JobError, LoadError, Outcome, Output, Payload, PoolError, RawJson};

/// The result of any kind of job, once it has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// A command has none.
    None,
    /// One JSON value.
    Json(RawJson),
    /// Raw bytes.
    Bytes(Vec<u8>),
}

impl Output for Value {
    fn decode(payload: Payload) -> Result<Self, String> {
        if payload.is_from_command() {
            Ok(Self::None)
        } else if payload.is_bytes() {
            Ok(Self::Bytes(payload_bytes(payload)))
        } else {
            RawJson::decode(payload).map(Self::Json)
        }
    }
}

impl Value {
    /// Its size in bytes.
    pub fn weight(&self) -> usize {
        match self {
            Self::None => 0,
            Self::Json(json) => json.as_str().len(),
            Self::Bytes(bytes) => bytes.len(),
        }
    }
}

/// Checks the result of a record's job.
///
/// # Errors
///
/// Fails if the job could not start for a reason that has nothing to do with it, and so should be run again.
pub fn check_record(outcome: Outcome<Payload>) -> Result<Outcome<Value>, PoolError> {
    match outcome.result() {
        Err(JobError::Pool(error) | JobError::Load(LoadError::Pool(error))) => Err(error.clone()),
        _ => Ok(outcome.decode()),
    }
}

/// Puts the last `most` bytes of each stream of a plugin's `init` before what the job printed, and says where it
/// failed.
pub fn after_init<T, U>(mut outcome: Outcome<T>, init: &Outcome<U>, most: usize) -> Outcome<T> {
    for (stream, bytes) in [init.stdout(), init.stderr()].into_iter().enumerate() {
        let mut kept = &bytes[bytes.len().saturating_sub(most)..];
        while kept.len() < bytes.len() && kept.first().is_some_and(|byte| byte & 0xc0 == 0x80) {
            kept = &kept[1..];
        }
        if !kept.is_empty() {
            let printed = &mut captured_mut(&mut outcome).printed[stream];
            printed.splice(..0, without_cut_character(kept).iter().copied());
        }
    }
    if let Some(frames) = init.backtrace().filter(|_| outcome.backtrace().is_none()) {
        frames.clone_into(&mut captured_mut(&mut outcome).backtrace);
    }
    outcome
}

/// Adds `advice` to the text of the error, if the outcome has one.
pub fn advise<T>(mut outcome: Outcome<T>, advice: &str) -> Outcome<T> {
    if outcome.result().is_err() {
        captured_mut(&mut outcome).advice = Some(advice.to_owned());
    }
    outcome
}

/// Text that stops in the middle of a character is still text.
pub(super) fn without_cut_character(bytes: &[u8]) -> &[u8] {
    match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_none() => &bytes[..error.valid_up_to()],
        _ => bytes,
    }
}
