//! Why a client or a server stops, and what a single request fails with.

pub use wexec_front::serving::Error;

pub(crate) type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
