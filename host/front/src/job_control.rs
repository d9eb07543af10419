//! For a program that catches Ctrl-Z. Workers are in process groups of their own, so the terminal does not stop them.

use crate::api::Pool;
use crate::supervisor::Supervisor;
use std::sync::{Arc, Weak};

/// Suspends a pool, which it does not keep alive.
pub struct Suspender(Weak<Supervisor>);

impl Suspender {
    /// Makes one for `pool`.
    pub fn new(pool: &Pool) -> Self {
        Self(Arc::downgrade(&pool.0.supervisor))
    }

    /// Stops the pool's children and then this process, and returns when that has been continued. The time in between
    /// counts against no job.
    pub fn suspend(&self) {
        match self.0.upgrade() {
            Some(supervisor) => supervisor.suspend(),
            None => wexec_wire::sys::process::stop_this_process(),
        }
    }
}
