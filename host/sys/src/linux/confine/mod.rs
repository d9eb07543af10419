//! The second wall: what a child gives up before it touches a module.
//!
//! The order is [`detach`], [`hide_files`], starting threads, [`filter_system_calls`]. Landlock only binds the calling
//! thread and those that it starts later.

mod seccomp;

use super::MAX_DESCRIPTORS;
use super::ends::FIRST_FOREIGN;
use super::folder::Folder;
use crate::Access;
use landlock::{
    ABI, Access as _, AccessFs, AccessNet, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope,
};
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use std::ffi::CStr;
use std::io;
use std::os::fd::{AsRawFd, RawFd};

/// What the path of a descriptor starts with. Even a child without grants can open such a path, for a copy of it.
const PATH_PREFIX: &str = "/proc/self/fd/";

pub(super) fn path_of(file: &std::fs::File) -> String {
    format!("{PATH_PREFIX}{}", file.as_raw_fd())
}

/// Cuts a new child loose from what it inherited: every open file but its ends of the connection, its name, and signals.
/// From then on it dies with its host.
///
/// # Safety
///
/// The process must never again use a file that is open now, other than those and its standard streams.
pub unsafe fn detach(name: &CStr) -> io::Result<()> {
    // SAFETY: the caller gives these descriptors up.
    if unsafe { libc::syscall(libc::SYS_close_range, FIRST_FOREIGN, libc::c_uint::MAX, 0) } != 0 {
        // Before Linux 5.9.
        let listed = std::fs::read_dir("/proc/self/fd")?.flatten();
        let open: Vec<RawFd> = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        for fd in open.into_iter().filter(|&fd| fd >= FIRST_FOREIGN) {
            // SAFETY: as above.
            unsafe { libc::close(fd) };
        }
    }
    prctl::set_name(name)?;
    // A child also exits when its pipe closes, but one that has been taken over would not. This fires when the thread
    // that spawned it ends, so only a thread that outlives a child may spawn it. The filter keeps it from being undone.
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    // Or the kernel would put off the tick at a deadline by 50 µs. It is no matter if it refuses.
    let _ = prctl::set_timerslack(1000);
    SigSet::empty().thread_set_mask()?;
    for ignored in [Signal::SIGPIPE, Signal::SIGINT, Signal::SIGTERM, Signal::SIGXFSZ] {
        // SAFETY: ignoring a signal installs no code.
        unsafe { signal(ignored, SigHandler::SigIgn) }?;
    }
    set_limit(Resource::RLIMIT_NOFILE, MAX_DESCRIPTORS as u64)
}

/// Makes allocations fail once this process has `bytes` of private, writable memory.
pub fn limit_memory(bytes: u64) -> io::Result<()> {
    set_limit(Resource::RLIMIT_DATA, bytes)
}

fn set_limit(resource: Resource, limit: u64) -> io::Result<()> {
    let limit = limit.min(getrlimit(resource)?.1);
    Ok(setrlimit(resource, limit, limit)?)
}

/// Hides this process from debuggers, and every file but those under `grants` from it.
///
/// Returns the version of Landlock that is in force, or `None` if the kernel has none.
pub fn hide_files<'a>(grants: impl IntoIterator<Item = (&'a Folder, Access)>) -> io::Result<Option<u32>> {
    prctl::set_dumpable(false)?;
    prctl::set_no_new_privs()?;

    // Older kernels enforce the part of this that they know.
    let abi = ABI::V6;
    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    let create = AccessFs::MakeReg | AccessFs::MakeDir | AccessFs::MakeSym | AccessFs::Refer;
    let write = AccessFs::WriteFile | AccessFs::Truncate | AccessFs::RemoveFile | AccessFs::RemoveDir | create;
    let restrict = || -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
        let mut rules = Ruleset::default()
            .handle_access(AccessFs::from_all(abi))?
            .handle_access(AccessNet::from_all(abi))?
            .scope(Scope::from_all(abi))?
            .create()?;
        for (folder, access) in grants {
            let allowed = if access == Access::Read { read } else { read | write };
            rules = rules.add_rule(PathBeneath::new(folder.file(), allowed))?;
        }
        Ok(rules.restrict_self()?)
    };
    let status = restrict().map_err(io::Error::other)?;
    Ok(match status.landlock {
        LandlockStatus::Available { effective_abi, .. } if status.ruleset != RulesetStatus::NotEnforced => {
            Some((effective_abi as u32).min(abi as u32))
        }
        _ => None,
    })
}

/// Refuses, on every thread, each system call that a child has no need of. `files` is the widest of its grants.
///
/// Returns whether the kernel could.
pub fn filter_system_calls(files: Option<Access>) -> io::Result<bool> {
    if files.is_none() {
        seccomp::emulate_calls_on_descriptors()?;
    }
    let program = seccomp::program(files).map_err(io::Error::other)?;
    match seccompiler::apply_filter_all_threads(&program) {
        Ok(()) => Ok(true),
        Err(seccompiler::Error::Seccomp(_)) => Ok(false),
        Err(error) => Err(io::Error::other(error)),
    }
}

#[cfg(test)]
mod tests;
