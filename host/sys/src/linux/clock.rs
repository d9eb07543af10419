//! Clocks whose readings mean the same in every process, and so can go in the control page.

use super::poll::Event;
use nix::sys::timerfd::{self, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use std::io;
use std::time::Duration;

pub use crate::native::{CpuClock, monotonic};

/// Wakes a thread later, without waking it now.
pub struct Alarm(TimerFd);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        Ok(Self(TimerFd::new(timerfd::ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)?))
    }

    pub fn set(&self, delay: Duration) {
        // A delay of zero would cancel it. The call only fails for a time that is not valid.
        let _ = self.0.set(Expiration::OneShot(delay.max(Duration::from_nanos(1)).into()), TimerSetTimeFlags::empty());
    }

    pub fn cancel(&self) {
        let _ = self.0.unset();
    }

    /// Returns whether it had rung.
    pub fn clear(&self) -> bool {
        nix::unistd::read(&self.0, &mut [0; 8]).is_ok()
    }

    /// It holds from when the alarm rings until it is cleared.
    pub fn rung(&self) -> Event<'_> {
        Event::readable(&self.0)
    }
}
