//! This process.

use nix::unistd::{getegid, geteuid, getgid, getuid};
use std::path::PathBuf;

pub use crate::unix::process::*;

/// How many descriptors the host holds for each worker.
pub const HANDLES_PER_WORKER: u64 = 10;

/// The path of this executable. If its file is replaced by another build, no more workers can start.
pub fn executable() -> PathBuf {
    std::env::current_exe().unwrap_or_default()
}

/// Whether this process is set-uid or set-gid.
pub fn is_privileged_exec() -> bool {
    getuid() != geteuid() || getgid() != getegid()
}
