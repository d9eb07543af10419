//! Opens connections, and keeps them.

mod connection;
mod idle;
mod network;
mod proxy;
mod route;
mod trust;

pub(crate) use connection::{Connection, Failed};
pub(crate) use idle::{Destination, Idle};
pub(crate) use network::{Network, Stream, SystemNetwork};
pub(crate) use route::Route;

#[cfg(test)]
pub(crate) use network::Dialling;

/// One of the requests that a tenant may have open.
pub(crate) type Place = std::sync::Arc<tokio::sync::OwnedSemaphorePermit>;
