//! Why a client or a server stops, and what a single request fails with.

/// Why a client or a server cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user has asked for something that cannot work.
    #[error("{0}")]
    Usage(String),
    /// The NATS server, or this machine, has failed.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }

    pub(crate) fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }
}

pub(crate) type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
