//! Open folders: those that are granted, and those that a guest writes to.

mod tree;

pub use tree::{BLOCK, Inventory, Usage};

use super::ends::Handle;
use super::file::FileId;
use nix::fcntl::{AT_FDCWD, OFlag, openat};
use nix::sys::stat::Mode;
use rustix::fs::{FileType, RawDir};
use std::fs::{File, TryLockError};
use std::io::{self, Seek, SeekFrom};
use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// It stays the same folder, whatever a guest renames or links.
pub struct Folder(File);

/// What came of [`Folder::try_lock`].
#[derive(PartialEq, Eq)]
pub enum FolderLock {
    /// Until the folder is dropped, or its process dies.
    Taken,
    HeldByAnother,
    Removed,
}

impl Folder {
    /// Opens the folder at the absolute `path`. It fails if any part of the path is a symlink.
    pub fn open(path: &Path) -> io::Result<Self> {
        let step = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let mut folder = openat(AT_FDCWD, "/", step, Mode::empty())?;
        for name in path.iter().skip(1) {
            folder = openat(&folder, name, step, Mode::empty())?;
        }
        reopen(folder).map(Self)
    }

    /// Opens it again, with a position and a lock of its own.
    pub fn reopen(&self) -> io::Result<Self> {
        reopen(&self.0).map(Self)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    pub fn id(&self) -> io::Result<FileId> {
        Ok(FileId::of(&self.0.metadata()?))
    }

    /// Makes it the working folder of this process.
    pub fn enter(&self) -> io::Result<()> {
        Ok(nix::unistd::fchdir(&self.0)?)
    }

    pub fn try_lock(&self) -> io::Result<FolderLock> {
        match self.0.try_lock() {
            Ok(()) if self.0.metadata()?.nlink() == 0 => Ok(FolderLock::Removed),
            Ok(()) => Ok(FolderLock::Taken),
            Err(TryLockError::WouldBlock) => Ok(FolderLock::HeldByAnother),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub(super) fn file(&self) -> &File {
        &self.0
    }
}

impl From<Folder> for Handle {
    fn from(folder: Folder) -> Self {
        Self(folder.0)
    }
}

impl From<Handle> for Folder {
    fn from(handle: Handle) -> Self {
        Self(handle.0)
    }
}

fn reopen(folder: impl AsFd) -> io::Result<File> {
    Ok(openat(folder, ".", OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?.into())
}

#[derive(Clone, Copy)]
pub enum Kind {
    File,
    Folder,
    Symlink,
    /// Anything else, or a file system that does not say.
    Unknown,
}

fn kind_of(kind: FileType) -> Kind {
    match kind {
        FileType::RegularFile => Kind::File,
        FileType::Directory => Kind::Folder,
        FileType::Symlink => Kind::Symlink,
        _ => Kind::Unknown,
    }
}

/// One name in a folder.
pub struct Entry<'a> {
    pub name: &'a [u8],
    pub kind: Kind,
    /// Where to list from, to go on after this entry.
    pub next_position: u64,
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
