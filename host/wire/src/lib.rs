//! All that a wexec host and its children share: frames, messages and the control page.
//!
//! This crate is internal, and any release may change it. The host trusts nothing that a child sends or writes.
//! `docs/abi.md` gives the overview.

#![expect(missing_docs, reason = "its items are public only to the other crates of wexec")]

pub mod control;
pub mod frame;
pub mod http;
pub mod info;
pub mod message;
pub mod team;
pub mod text;

use crate::message::Build;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// The `argv[0]` that turns any executable that links wexec into a child.
pub const PROGRAM_NAME: &str = "wexec-worker";

/// Set before or at the top of `main` in a program that links the worker. The function gives the worker's build, or
/// `None` if running this process's executable would not give a worker.
pub static BUILT_IN_WORKER: OnceLock<fn() -> Option<Build>> = OnceLock::new();

/// Locks `mutex`. No code of the embedder's runs under these locks, so poison tells nothing.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a property test on the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::prelude::ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x77_6578_6563);
    proptest::prelude::ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
