//! The side that has jobs: it publishes them in chunks, and takes in their outcomes.

mod chunks;
mod dispatch;
mod ends;
mod run;

pub use ends::{Client, Receiver, Sender};
pub use run::Run;
