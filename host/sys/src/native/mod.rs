//! What POSIX has no call for: looking at processes and threads, and the wall.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(target_os = "macos")]
pub use macos::*;

use nix::libc::{self, c_void};
use nix::time::clock_gettime;
use std::time::Duration;

/// What a process is doing.
#[derive(PartialEq, Eq)]
pub(crate) enum State {
    Runnable,
    Stopped,
    Waiting,
}

/// The time on the monotonic clock, which stands still while the machine sleeps.
pub fn monotonic() -> Duration {
    clock_gettime(MONOTONIC).map_or(Duration::ZERO, Duration::from)
}

/// Where the executable or library that has `address` starts.
fn object_at(address: *const c_void) -> Option<*mut c_void> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` does not dereference the address, and has filled `info` if it succeeds.
    unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase) }
}
