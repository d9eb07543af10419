//! The life of worker processes.

mod resting;
mod signals;
mod worker_program;
mod workers;
