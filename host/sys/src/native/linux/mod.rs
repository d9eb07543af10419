//! Linux's own ways to look at processes and threads.

mod seccomp;
#[cfg(test)]
mod tests;
mod wall;

#[cfg(back_end = "linux")]
pub(crate) use seccomp::PAGEMAP_SCAN;
pub(crate) use wall::{WALL, raise_wall};

use super::{State, object_at};
use nix::libc;
use nix::time::{ClockId, clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;
use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

pub(super) const MONOTONIC: ClockId = ClockId::CLOCK_MONOTONIC;
pub(crate) const IGNORES_CASE: bool = false;
/// What the path of a descriptor starts with. Even a child without grants can open such a path, for a copy of it.
const PATH_PREFIX: &str = "/proc/self/fd/";

pub(crate) fn path_of(file: &File) -> String {
    format!("{PATH_PREFIX}{}", file.as_raw_fd())
}

pub(crate) fn real_path(file: &File) -> io::Result<PathBuf> {
    std::fs::read_link(path_of(file))
}

pub(crate) fn page_size() -> usize {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

pub(crate) fn cpu_time(pid: Pid) -> Option<Duration> {
    clock_getcpuclockid(pid).and_then(clock_gettime).ok().map(Duration::from)
}

/// That of its main thread.
pub(crate) fn state(pid: Pid) -> Option<State> {
    Some(match std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()? {
        'R' | 'D' => State::Runnable,
        'T' => State::Stopped,
        _ => State::Waiting,
    })
}

/// Reads how much private memory a process has in use.
pub struct Footprint(File);

impl Footprint {
    /// That of this process. Open it before confinement hides `/proc`.
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/statm").map(Self)
    }

    pub(crate) fn of(pid: Pid) -> io::Result<Self> {
        File::open(format!("/proc/{pid}/statm")).map(Self)
    }

    pub fn bytes(&self) -> Option<u64> {
        let mut line = [0; 128];
        let len = self.0.read_at(&mut line, 0).ok()?;
        let mut pages = str::from_utf8(&line[..len]).ok()?.split(' ').skip(1).map(str::parse::<u64>);
        let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
        Some(resident.saturating_sub(shared) * page_size() as u64)
    }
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

    /// Unlike the monotonic clock, this is a real system call.
    pub fn read(self) -> Duration {
        clock_gettime(self.0).map_or(Duration::ZERO, Duration::from)
    }
}

/// Whether this is the thread that the process began with.
pub fn is_main_thread() -> bool {
    nix::unistd::gettid() == nix::unistd::getpid()
}

/// Whether `address` is in the executable itself, and not in a shared library.
pub fn is_in_executable(address: *const ()) -> bool {
    // SAFETY: `getauxval` has no preconditions.
    object_at(address.cast()) == object_at(unsafe { libc::getauxval(libc::AT_PHDR) } as *const libc::c_void)
}

pub(crate) fn name_this_thread(name: &CStr) {
    let _ = nix::sys::prctl::set_name(name);
}
