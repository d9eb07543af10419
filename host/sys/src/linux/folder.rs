//! Listing a folder in pieces.

use crate::folder::{Entry, Kind};
use nix::fcntl::OFlag;
use rustix::fs::{FileType, RawDir};
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::ops::ControlFlow;

pub use crate::unix::folder::*;

/// Opens a folder only to go through it. Landlock does not check that, and its checks take longer the deeper a folder is.
pub(crate) const PASSING: OFlag = OFlag::O_PATH;

/// Whether [`list`] can go to a position without reading all that comes before it.
pub const CAN_RESUME_LISTING: bool = true;

fn kind_of(kind: FileType) -> Kind {
    match kind {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Symlink,
        _ => Kind::Unknown,
    }
}

/// Visits the entries of `folder` from `position` on, without `.` and `..`. The cost follows the entries visited.
pub fn list(folder: &File, position: u64, mut visit: impl FnMut(Entry<'_>) -> ControlFlow<()>) -> io::Result<()> {
    let mut folder = reopen(folder)?;
    folder.seek(SeekFrom::Start(position))?;
    let mut buffer = [MaybeUninit::uninit(); 8 << 10];
    let mut entries = RawDir::new(&folder, &mut buffer);
    while let Some(entry) = entries.next() {
        let entry = match entry {
            // The folder has been removed.
            Err(rustix::io::Errno::NOENT) => break,
            entry => entry?,
        };
        let name = entry.file_name().to_bytes();
        if name != b"."
            && name != b".."
            && visit(Entry { name, kind: kind_of(entry.file_type()), next_position: entry.next_entry_cookie() })
                .is_break()
        {
            break;
        }
    }
    Ok(())
}
