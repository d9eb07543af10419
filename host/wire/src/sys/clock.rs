//! Clocks whose readings mean the same in every process, and so can go in the control page.

use nix::libc;
use nix::time::{ClockId, clock_gettime};
use std::time::Duration;

/// The time on the monotonic clock.
pub fn monotonic() -> Duration {
    read(ClockId::CLOCK_MONOTONIC)
}

/// The CPU time of one thread, readable from any other.
#[derive(Clone, Copy)]
pub struct CpuClock(ClockId);

impl CpuClock {
    pub fn of_this_thread() -> Self {
        let mut id = libc::CLOCK_THREAD_CPUTIME_ID;
        // SAFETY: the calling thread is alive, and `id` is valid to write.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) };
        Self(ClockId::from_raw(id))
    }

    /// Unlike [`monotonic`], this is a real system call.
    pub fn read(self) -> Duration {
        read(self.0)
    }
}

fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).map_or(Duration::ZERO, Duration::from)
}
