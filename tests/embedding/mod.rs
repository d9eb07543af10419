//! The Rust library.

mod cache;
mod examples;
#[cfg(unix)]
mod fork;
mod host_functions;
mod loads;
mod outcomes;
mod pool;
mod retries;
mod sharing;
mod teams;
mod tenants;
mod verdicts;
