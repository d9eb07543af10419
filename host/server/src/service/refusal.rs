//! Why a request has no outcome.

use schemars::JsonSchema;
use serde::Serialize;
use std::fmt::Display;
use wexec_core::{JobError, Status};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Refusal {
    pub(crate) cause: Cause,
    /// What is wrong, and what to do about it.
    #[serde(rename = "error")]
    pub(crate) message: String,
}

/// The kind of refusal. A later release may add others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    InvalidRequest,
    Unauthorized,
    Forbidden,
    NotFound,
    WrongMethod,
    TooSlow,
    TooLarge,
    NotJson,
    Busy,
    Unavailable,
}

impl Cause {
    pub(crate) fn because(self, message: impl Display) -> Refusal {
        Refusal { cause: self, message: message.to_string() }
    }
}

/// For what a session does beside its steps.
impl From<JobError> for Refusal {
    fn from(error: JobError) -> Self {
        let cause = match (error.status(), &error) {
            (Status::InvalidInput, _) | (_, JobError::Load(wexec_core::LoadError::Invalid { .. })) => {
                Cause::InvalidRequest
            }
            (Status::DiskLimit | Status::OutputLimit, _) => Cause::TooLarge,
            _ => Cause::Unavailable,
        };
        cause.because(error)
    }
}
