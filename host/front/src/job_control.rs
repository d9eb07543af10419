//! For a program that catches Ctrl-Z. Workers are in process groups of their own, so the terminal does not stop them.

use wexec_core::Pool;
use wexec_core::internals::WeakSupervisor;

/// Suspends a pool, which it does not keep alive.
pub struct Suspender(WeakSupervisor);

impl Suspender {
    /// Makes one for `pool`.
    pub fn new(pool: &Pool) -> Self {
        Self(WeakSupervisor::new(pool))
    }

    /// Stops the pool's children and then this process, and returns when that has been continued. The time in between
    /// counts against no job.
    pub fn suspend(&self) {
        if !self.0.suspend() {
            wexec_sys::process::stop();
        }
    }
}
