//! What the front ends of wexec share, and embedders do not see. The front ends are the command, the cluster, the
//! server and the Python package.
//!
//! This crate is internal, and any release may change its items. It builds without wasmtime.

// Imports run down this list, which a test checks.
pub mod registry;

pub mod ceilings;

pub mod health;

pub mod serving;

pub mod engines;

pub mod bindings;

pub mod job_control;

pub mod admission;

pub mod spec;

/// The `tracing` target of lines that are worth showing although nothing is wrong.
pub const NOTICE: &str = "wexec::notice";
