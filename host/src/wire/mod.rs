//! All that the host and its children share: framing, messages and the control page.
//!
//! The host trusts none of it. `docs/abi.md` gives the overview.

pub(crate) mod control;
pub(crate) mod frame;
pub(crate) mod info;
pub(crate) mod message;

use crate::sys::process::FIRST_INHERITED;
use std::os::fd::RawFd;

/// The `argv[0]` that turns any executable that links wexec into a child.
pub(crate) const PROGRAM_NAME: &str = "wexec-worker";

/// Frames from the host.
pub(crate) const READ_FD: RawFd = FIRST_INHERITED;
/// Frames to the host.
pub(crate) const WRITE_FD: RawFd = FIRST_INHERITED + 1;
/// A socket with the replies to a running job's calls, which must not wait behind the jobs that follow it.
pub(crate) const REPLIES_FD: RawFd = FIRST_INHERITED + 2;
/// A socket with descriptors: the control page, and then the artifact of each plugin that is loaded.
pub(crate) const DESCRIPTORS_FD: RawFd = FIRST_INHERITED + 3;
