//! Jobs over NATS.

mod faults;
mod jobs;
mod releases;
mod tls;
