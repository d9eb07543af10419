//! The NATS server as both sides use it: the connection, the streams and the objects.

pub(crate) mod connect;
pub(crate) mod monitor;
pub(crate) mod names;
mod nats_messages;
mod objects;
pub(crate) mod setup;
pub(crate) mod store;
pub(crate) mod trouble;
