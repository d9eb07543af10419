//! Linux's wall: Landlock and seccomp.

use super::seccomp;
use crate::Access;
use crate::confine::{Layer, Wall};
use landlock::{
    ABI, Access as _, AccessFs, AccessNet, LandlockStatus, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetStatus, Scope,
};
use nix::sys::prctl;
use std::fs::File;
use std::io;

pub(crate) const WALL: [Layer; 2] = [
    Layer {
        name: "Landlock",
        purpose: "keeps workers from files outside their grants",
        lack: "it needs Linux 5.13, with `landlock` in the `lsm=` list",
    },
    Layer {
        name: "seccomp",
        purpose: "limits workers to a list of system calls",
        lack: "the kernel refused the filter",
    },
];

/// Landlock only binds the calling thread and those that it starts later, and the filter would keep them from being set up.
/// So `start_threads` runs between the two.
pub(crate) fn raise_wall<T>(
    grants: &[(&File, Access)],
    start_threads: impl FnOnce() -> io::Result<T>,
) -> io::Result<(Wall, T)> {
    let landlock = hide_files(grants)?;
    let made = start_threads()?;
    let is_filtered = filter_system_calls(grants.iter().map(|&(_, access)| access).max())?;
    Ok((Wall { landlock, ..Wall::of([landlock.is_some(), is_filtered]) }, made))
}

/// Hides this process from debuggers, and every file but those under `grants` from it.
///
/// Returns the version of Landlock that is in force, or `None` if the kernel has none.
pub(super) fn hide_files(grants: &[(&File, Access)]) -> io::Result<Option<u32>> {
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
        for &(folder, access) in grants {
            let allowed = if access == Access::Read { read } else { read | write };
            rules = rules.add_rule(PathBeneath::new(folder, allowed))?;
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
pub(super) fn filter_system_calls(files: Option<Access>) -> io::Result<bool> {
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
