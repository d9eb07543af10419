//! The limits of a process, and what a new child gives up.

use super::MAX_DESCRIPTORS;
use crate::confine::Wall;
use crate::{Access, Folder, native};
use nix::libc;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use std::ffi::CStr;
use std::io;
use std::os::fd::RawFd;

/// Closes the descriptors from `first` on. `listing` is a folder that names all.
///
/// # Safety
///
/// The process must never use them again.
pub(crate) unsafe fn close_from(first: RawFd, listing: &str) -> io::Result<()> {
    let listed = std::fs::read_dir(listing)?.flatten();
    let open: Vec<RawFd> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for fd in open.into_iter().filter(|&fd| fd >= first) {
        // SAFETY: the caller gives it up.
        unsafe { libc::close(fd) };
    }
    Ok(())
}

/// Replaces the name, the handling of signals and the limit on descriptors that a child has inherited.
pub(crate) fn reset(name: &CStr) -> io::Result<()> {
    native::name_this_thread(name);
    SigSet::empty().thread_set_mask()?;
    for ignored in [Signal::SIGPIPE, Signal::SIGINT, Signal::SIGTERM, Signal::SIGXFSZ] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { signal(ignored, SigHandler::SigIgn) }?;
    }
    set_limit(Resource::RLIMIT_NOFILE, MAX_DESCRIPTORS as u64)
}

/// Leaves this process only `grants`. `start_threads` runs at the one point where threads get all of the wall and may
/// still be set up.
pub fn raise<T>(grants: &[(Folder, Access)], start_threads: impl FnOnce() -> io::Result<T>) -> io::Result<(Wall, T)> {
    let grants: Vec<_> = grants.iter().map(|(folder, access)| (folder.file(), *access)).collect();
    native::raise_wall(&grants, start_threads)
}

pub(crate) fn set_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = limit.min(getrlimit(resource)?.1);
    Ok(setrlimit(resource, limit, limit)?)
}

/// The limit that `ulimit -v` sets, in bytes.
pub fn address_space_limit() -> Option<u64> {
    getrlimit(Resource::RLIMIT_AS).ok().map(|(soft, _)| soft).filter(|&soft| soft != RLIM_INFINITY)
}
