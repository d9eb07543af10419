//! What a child gives up before it touches a module.

use super::child::LIFELINE;
use super::process::exit_now;
use crate::confine::{Layer, Wall};
use crate::native::{self, CpuClock, Footprint, WALL};
use crate::unix::confine::{self, close_from, reset, set_limit};
use crate::unix::ends::inherited;
use crate::{Access, Folder};
use nix::sys::resource::Resource;
use nix::unistd::Pid;
use rustix::fs::{FlockOperation, fcntl_lock};
use std::ffi::CStr;
use std::io;

/// Those of the system's wall, and then one for its other calls, which can fail too.
pub const LAYERS: &[Layer] = &{
    let accounting = Layer {
        name: "accounting",
        purpose: "tells how much CPU time and memory workers use",
        lack: "the system does not tell, so `cpu-time` and `compile-memory` may not hold",
    };
    let mut layers = [accounting; WALL.len() + 1];
    layers.split_at_mut(WALL.len()).0.copy_from_slice(&WALL);
    layers
};

/// Cuts a new child loose from what it inherited: every open file but its ends of the connection, its name, and signals.
/// From then on it dies with its host.
///
/// # Safety
///
/// The process must never again use a file that is open now, other than those and its standard streams.
pub unsafe fn detach(name: &CStr) -> io::Result<()> {
    // SAFETY: the caller gives these descriptors up.
    unsafe { close_from(LIFELINE + 1, "/dev/fd") }?;
    reset(name)?;
    let lifeline = inherited(LIFELINE)?;
    let await_end_of_host = move || {
        if rustix::io::retry_on_intr(|| fcntl_lock(&lifeline, FlockOperation::LockShared)).is_ok() {
            exit_now(0);
        }
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(await_end_of_host).map(drop)
}

/// Leaves this process only `grants`. `start_threads` runs at the one point where threads get all of the wall and may
/// still be set up.
pub fn raise<T>(grants: &[(Folder, Access)], start_threads: impl FnOnce() -> io::Result<T>) -> io::Result<(Wall, T)> {
    let is_seen_from_outside = native::cpu_time(Pid::this()).is_some() && native::state(Pid::this()).is_some();
    let (footprint, clock) = (Footprint::open(), CpuClock::of_this_thread());
    let (wall, made) = confine::raise(grants, start_threads)?;
    let sees_itself = footprint.is_ok_and(|footprint| footprint.bytes().is_some()) && !clock.read().is_zero();
    let accounting = u8::from(is_seen_from_outside && sees_itself) << WALL.len();
    Ok((Wall { layers: wall.layers | accounting, ..wall }, made))
}

/// Asks that allocations fail once this process has `bytes` of memory. macOS refuses that, so the host has to watch too.
pub fn limit_memory(bytes: u64) -> io::Result<()> {
    let _ = set_limit(Resource::RLIMIT_DATA, bytes);
    Ok(())
}
