//! This process.

use nix::libc;
use std::path::PathBuf;

pub use crate::unix::process::*;

/// How many descriptors the host holds for each worker.
pub const HANDLES_PER_WORKER: u64 = 7;

/// A path that runs this very executable, even after its file has been replaced.
pub fn executable() -> PathBuf {
    "/proc/self/exe".into()
}

/// Whether this process gained privileges when it was executed: set-uid, set-gid or file capabilities.
pub fn is_privileged_exec() -> bool {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}
