//! All that runs in a child process of wexec. This is the only crate that names wasmtime.
//!
//! Linking it, and on Windows one call, makes a program its own worker. Imports run down this list:
//!
//! - `process` takes the process over, confines it, and is its main loop.
//! - `run` runs one job.
//! - `kinds` has all that differs between kinds of module.
//! - `state` copies, stores and restores what an instance has changed.
//! - `wasi` gives a guest its streams, folders and clocks.
//! - `compile` reads and rewrites modules, and configures wasmtime.
//! - `host` is the way to the host, and the meter of the running job.

mod compile;
mod host;
mod kinds;
mod process;
mod run;
mod state;
mod wasi;

pub use compile::config::wasmtime_version;
pub use process::take_over_if_worker;
