//! What a child gives up before it touches a module.

use crate::confine::Layer;
use crate::unix::confine::{close_from, reset, set_limit};
use crate::unix::ends::FIRST_FOREIGN;
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::Resource;
use nix::sys::signal::Signal;
use std::ffi::CStr;
use std::io;

pub use crate::unix::confine::raise;

pub const LAYERS: &[Layer] = &crate::native::WALL;

/// Cuts a new child loose from what it inherited: every open file but its ends of the connection, its name, and signals.
/// From then on it dies with its host.
///
/// # Safety
///
/// The process must never again use a file that is open now, other than those and its standard streams.
pub unsafe fn detach(name: &CStr) -> io::Result<()> {
    // SAFETY: the caller gives these descriptors up.
    if unsafe { libc::syscall(libc::SYS_close_range, FIRST_FOREIGN, libc::c_uint::MAX, 0) } != 0 {
        // SAFETY: as above. This is for Linux before 5.9.
        unsafe { close_from(FIRST_FOREIGN, "/proc/self/fd") }?;
    }
    // A child also exits when its pipe closes, but one that has been taken over would not. This fires when the thread
    // that spawned it ends, so only a thread that outlives a child may spawn it. The filter keeps it from being undone.
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    // Or the kernel would put off the tick at a deadline by 50 µs. It is no matter if it refuses.
    let _ = prctl::set_timerslack(1000);
    reset(name)
}

/// Makes allocations fail once this process has `bytes` of private, writable memory.
pub fn limit_memory(bytes: u64) -> io::Result<()> {
    set_limit(Resource::RLIMIT_DATA, bytes)
}
