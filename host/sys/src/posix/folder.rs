//! Listing a folder.

use crate::folder::Entry;
use nix::dir::Dir;
use nix::fcntl::OFlag;
use std::fs::File;
use std::io;
use std::ops::ControlFlow;

pub use crate::portable::CAN_RESUME_LISTING;
pub use crate::unix::folder::*;

/// To go through a folder, it is opened for reading.
pub(crate) const PASSING: OFlag = OFlag::O_RDONLY;

/// Visits the entries of `folder` from `position` on, without `.` and `..`.
pub fn list(folder: &File, position: u64, visit: impl FnMut(Entry<'_>) -> ControlFlow<()>) -> io::Result<()> {
    let names = Dir::from_fd(reopen(folder)?.into())?.into_iter().map(|it| Ok(it?.file_name().to_bytes().to_owned()));
    crate::portable::list_from(names.filter(|name| !matches!(name.as_deref(), Ok(b"." | b".."))), position, visit)
}
