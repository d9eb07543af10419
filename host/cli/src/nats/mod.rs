//! `map` and `batch` over NATS JetStream. `docs/cluster.md` describes the streams and messages.
//!
//! A client's [`dispatch`] publishes [`chunks`] of jobs, a machine's [`service`] runs them, and outcomes come back
//! in parts. JetStream may deliver either twice; the client keeps the first outcome of each job.

mod chunks;
mod client;
mod connect;
mod dispatch;
mod message;
mod service;
mod store;

pub(crate) use client::Client;
pub(crate) use connect::Access;
pub(crate) use service::serve;

type Error = Box<dyn std::error::Error + Send + Sync>;
type Result<T> = std::result::Result<T, Error>;

fn runtime() -> std::result::Result<tokio::runtime::Runtime, crate::exit::Failure> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(crate::exit::Failure::internal)
}

/// A name that no other process will choose.
fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1))
}
