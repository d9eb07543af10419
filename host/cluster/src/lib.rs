//! Spreads jobs over machines with NATS JetStream. `docs/cluster.md` describes the streams and messages.
//!
//! A [`Client`] publishes chunks of jobs, a [`Server`] runs them, and outcomes come back in parts. JetStream may deliver
//! either twice; the client keeps the first outcome of each job.
//!
//! This crate is internal, and any release may change its items. What it sends does not change.

mod chunks;
mod client;
mod connect;
mod dispatch;
mod health;
mod load;
mod machines;
mod message;
mod objects;
mod service;
mod setup;
mod status;
mod store;
mod trouble;
mod work;

pub use client::{Client, Receiver, Run, Sender};
pub use connect::Access;
pub use health::Health;
pub use machines::Machine;
pub use service::{Server, Serving};
pub use status::{RunStatus, Status};

/// The `tracing` target of lines that are worth showing although nothing is wrong.
pub const NOTICE: &str = "wexec::notice";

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
    fn usage(message: impl ToString) -> Self {
        Self::Usage(message.to_string())
    }

    fn failed(message: impl ToString) -> Self {
        Self::Failed(message.to_string())
    }
}

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

fn runtime() -> Result<tokio::runtime::Runtime, Error> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::failed)
}

/// A name that no other process will choose.
fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1))
}
