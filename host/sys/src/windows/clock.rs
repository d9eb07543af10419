//! Clocks whose readings mean the same in every process, and so can go in the control page.

use super::poll::{Event, Flag};
use super::win32::{from_file_time, own};
use std::io;
use std::os::windows::io::AsRawHandle;
use std::time::Duration;
use windows_sys::Win32::Foundation::{FILETIME, HANDLE};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::*;

/// The time on the monotonic clock.
pub fn monotonic() -> Duration {
    let (mut count, mut frequency) = (0, 1);
    // SAFETY: both are valid to write.
    unsafe { (QueryPerformanceCounter(&mut count), QueryPerformanceFrequency(&mut frequency)) };
    Duration::new((count / frequency) as u64, (count % frequency * 1_000_000_000 / frequency) as u32)
}

/// The CPU time of one thread, readable from any other. It advances in steps of about 16 ms.
#[derive(Clone, Copy)]
pub struct CpuClock(u32);

impl CpuClock {
    pub fn of_this_thread() -> Self {
        // SAFETY: the call has no preconditions.
        Self(unsafe { GetCurrentThreadId() })
    }

    pub fn read(self) -> Duration {
        if self.0 == Self::of_this_thread().0 {
            // SAFETY: the call has no preconditions.
            return cpu_time(unsafe { GetCurrentThread() });
        }
        // SAFETY: the handle is new.
        let thread = unsafe { own(OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, self.0)) };
        thread.map_or(Duration::ZERO, |thread| cpu_time(thread.as_raw_handle()))
    }
}

fn cpu_time(thread: HANDLE) -> Duration {
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: all four are valid to write.
    unsafe { GetThreadTimes(thread, &mut start, &mut end, &mut kernel, &mut user) };
    from_file_time(kernel) + from_file_time(user)
}

/// Wakes a thread. It rings as soon as it is set.
pub struct Alarm(Flag);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        Flag::new().map(Self)
    }

    pub fn set(&self, _: Duration) {
        self.0.raise();
    }

    pub fn cancel(&self) {}

    /// Returns whether it had rung.
    pub fn clear(&self) -> bool {
        self.rung().has_happened().then(|| self.0.lower()).is_some()
    }

    /// It holds from when the alarm rings until it is cleared.
    pub fn rung(&self) -> Event<'_> {
        self.0.raised()
    }
}
