//! Granted folders: opening one that a guest may have tampered with, entering it, and listing it.

use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::Mode;
use rustix::fs::RawDir;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::path::Path;

pub use rustix::fs::FileType;

/// Opens the folder at the absolute `path`. It fails if any part of the path is a symlink.
pub fn open_without_symlinks(path: &Path) -> io::Result<File> {
    let step = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    let mut folder = openat(AT_FDCWD, "/", step, Mode::empty())?;
    for name in path.iter().skip(1) {
        folder = openat(&folder, name, step, Mode::empty())?;
    }
    reopen(folder)
}

/// Opens `folder` for reading, with a position and locks of its own.
pub fn reopen(folder: impl AsFd) -> io::Result<File> {
    Ok(openat(folder, ".", OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?.into())
}

/// Makes `folder` the working folder of this process.
pub fn enter(folder: impl AsFd) -> io::Result<()> {
    Ok(nix::unistd::fchdir(folder)?)
}

/// One name in a folder.
pub struct Entry<'a> {
    pub name: &'a [u8],
    /// Some file systems leave this unknown.
    pub kind: FileType,
    /// Where to list from, to go on after this entry.
    pub next_position: u64,
}

/// Visits the entries of `folder` from `position` on, without `.` and `..`. The cost follows the entries visited.
pub fn list(folder: impl AsFd, position: u64, mut visit: impl FnMut(Entry<'_>) -> ControlFlow<()>) -> io::Result<()> {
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
            && visit(Entry { name, kind: entry.file_type(), next_position: entry.next_entry_cookie() }).is_break()
        {
            break;
        }
    }
    Ok(())
}
