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
mod message;
mod service;
mod store;

pub use client::{Client, Receiver, Run, Sender};
pub use connect::Access;
pub use service::Server;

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
