//! What the transports of `serve` share.

use crate::spec::Value;
use wexec_core::Outcome;

/// Gets each outcome.
pub type Observer = Box<dyn Fn(&Outcome<Value>) + Send + Sync>;

/// Why a server, or its client, cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user has asked for something that cannot work.
    #[error("{0}")]
    Usage(String),
    /// The other side, or this machine, has failed.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Makes an [`Error::Usage`].
    pub fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }

    /// Makes an [`Error::Failed`].
    pub fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }
}
