//! Spreads jobs over machines with NATS JetStream. `docs/cluster.md` describes the streams and messages.
//!
//! A [`Client`] publishes chunks of jobs, a [`Server`] runs them, and outcomes come back in parts. JetStream may deliver
//! either twice; the client keeps the first outcome of each job.
//!
//! This crate is internal, and any release may change its items. What it sends does not change.

// Imports run down this list, which a test checks.
mod client;

mod serve;

mod status;

mod machines;

mod nats;

mod message;

mod runtime;

mod unique;

mod error;

pub use client::{Client, Receiver, Run, Sender};
pub use error::Error;
pub use machines::Machine;
pub use nats::connect::Access;
pub use serve::{Server, Serving};
pub use status::{RunStatus, Status};
