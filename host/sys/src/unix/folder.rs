//! Open folders: those that are granted, and those that a guest writes to.

use super::MAX_DESCRIPTORS;
use super::ends::Handle;
use crate::folder::{Facts, FolderLock, Kind};
use crate::os::folder::PASSING;
use crate::{FileId, FileInfo, native};
use nix::NixPath;
use nix::dir::Dir;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat};
use nix::libc;
use nix::sys::stat::{FileStat, Mode, fstat, fstatat, mkdirat};
use nix::unistd::{UnlinkatFlags, ftruncate, unlinkat};
use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io;
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// It stays the same folder, whatever a guest renames or links.
pub struct Folder(File);

impl Folder {
    /// Opens the folder at the absolute `path`. It fails if any part of the path is a symlink.
    pub fn open(path: &Path) -> io::Result<Self> {
        path.iter().skip(1).try_fold(pass(AT_FDCWD, "/")?, |folder, name| pass(&folder.0, name))?.reopen()
    }

    /// Opens it again, with a position and a lock of its own.
    pub fn reopen(&self) -> io::Result<Self> {
        reopen(&self.0).map(Self)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    pub fn id(&self) -> io::Result<FileId> {
        Ok(FileInfo::of(&self.0)?.id)
    }

    /// Gives `open` a path of this folder that no guest can redirect. It may change the working folder of the process.
    pub fn with_path<T>(&self, open: impl FnOnce(&Path) -> T) -> io::Result<T> {
        nix::unistd::fchdir(&self.0)?;
        Ok(open(Path::new(".")))
    }

    pub fn try_lock(&self) -> io::Result<FolderLock> {
        match self.0.try_lock() {
            Ok(()) if self.0.metadata()?.nlink() == 0 => Ok(FolderLock::Removed),
            Ok(()) => Ok(FolderLock::Taken),
            Err(TryLockError::WouldBlock) => Ok(FolderLock::HeldByAnother),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub(crate) fn file(&self) -> &File {
        &self.0
    }

    /// Opens the subdirectory `name`, making it if it is missing.
    pub fn make_directory(&self, name: &str) -> io::Result<Self> {
        match mkdirat(&self.0, name, Mode::S_IRWXU) {
            Ok(()) | Err(nix::Error::EEXIST) => pass(&self.0, name),
            Err(error) => Err(error.into()),
        }
    }

    /// Removes the subdirectory `name`, which must be empty.
    pub fn remove_directory(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        Ok(unlinkat(&self.0, name.as_ref(), UnlinkatFlags::RemoveDir)?)
    }

    /// Grows when anything on the folder's file system does, and costs one system call.
    pub fn file_system_usage(&self) -> u64 {
        nix::sys::statfs::fstatfs(&self.0).map_or(0, |disk| {
            let blocks = disk.blocks().saturating_sub(disk.blocks_free()) * disk.block_size() as u64;
            blocks + disk.files().saturating_sub(disk.files_free()) * crate::folder::BLOCK
        })
    }
}

/// The steps from which walks and paths are made. None follows a symlink.
impl Folder {
    pub(crate) fn child(&self, name: &OsStr) -> io::Result<Self> {
        pass(&self.0, name)
    }

    pub(crate) fn parent(&self) -> io::Result<Self> {
        pass(&self.0, "..")
    }

    pub(crate) fn facts(&self, name: &OsStr) -> io::Result<Facts> {
        Ok(facts(&fstatat(&self.0, name, AtFlags::AT_SYMLINK_NOFOLLOW)?))
    }

    /// Visits all but `.` and `..`, until that breaks.
    pub(crate) fn each(
        &self,
        mut visit: impl FnMut(&OsStr, Facts) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<ControlFlow<()>> {
        for entry in Dir::openat(&self.0, ".", OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?.iter() {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name != "." && name != ".." && visit(name, self.facts(name)?)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// A symlink at `name` is replaced.
    pub(crate) fn create(&self, name: &str) -> io::Result<File> {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let create = || openat(&self.0, name, flags, Mode::S_IRUSR | Mode::S_IWUSR);
        let created = match create() {
            Err(nix::Error::ELOOP) => unlinkat(&self.0, name, UnlinkatFlags::NoRemoveDir).and_then(|()| create()),
            created => created,
        };
        Ok(created?.into())
    }

    /// Only a regular file is returned.
    pub(crate) fn open_file(&self, name: &str) -> Option<File> {
        let file = openat(&self.0, name, OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC, Mode::empty());
        file.ok().filter(|file| fstat(file).is_ok_and(|stat| facts(&stat).kind == Kind::File)).map(File::from)
    }

    /// Removes anything but a directory.
    pub(crate) fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, UnlinkatFlags::NoRemoveDir)?)
    }

    pub(crate) fn cut(&self, name: &OsStr, len: u64) -> io::Result<()> {
        let flags = OFlag::O_WRONLY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        Ok(ftruncate(openat(&self.0, name, flags, Mode::empty())?, len.cast_signed())?)
    }

    /// The files on its file system that this process holds open after unlinking them. Some may be there twice.
    pub(crate) fn unlinked_files(&self) -> io::Result<Vec<Facts>> {
        let device = fstat(&self.0)?.st_dev;
        let mut all: Vec<_> = (0..MAX_DESCRIPTORS).map(|fd| libc::pollfd { fd, events: 0, revents: 0 }).collect();
        // `poll` marks the closed ones in one call. It refuses more entries than the descriptor limit, so with a low
        // limit all of them stay unmarked, and `fstat` tells.
        // SAFETY: the pointer is valid for the length given.
        unsafe { libc::poll(all.as_mut_ptr(), all.len() as libc::nfds_t, 0) };
        let open = all.iter().filter(|entry| entry.revents & libc::POLLNVAL == 0).filter_map(|entry| {
            let mut stat = std::mem::MaybeUninit::uninit();
            // SAFETY: `fstat` fails cleanly on a closed descriptor, and has filled `stat` if it succeeds.
            unsafe { (libc::fstat(entry.fd, stat.as_mut_ptr()) == 0).then(|| stat.assume_init()) }
        });
        // Those of wexec's own are read-only, which no guest can make a file.
        let is_guests = |stat: &FileStat| stat.st_dev == device && stat.st_mode & libc::S_IWUSR != 0;
        Ok(open.filter(|stat| stat.st_nlink == 0 && is_guests(stat)).map(|stat| facts(&stat)).collect())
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

pub(crate) fn reopen(folder: impl AsFd) -> io::Result<File> {
    Ok(openat(folder, ".", OFlag::O_DIRECTORY | OFlag::O_CLOEXEC, Mode::empty())?.into())
}

/// Opens a folder only to go through it.
fn pass(parent: impl AsFd, name: &(impl NixPath + ?Sized)) -> io::Result<Folder> {
    let flags = PASSING | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    Ok(Folder(openat(parent, name, flags, Mode::empty())?.into()))
}

fn facts(stat: &FileStat) -> Facts {
    let kind = match stat.st_mode & libc::S_IFMT {
        libc::S_IFREG => Kind::File,
        libc::S_IFDIR => Kind::Folder,
        libc::S_IFLNK => Kind::Symlink,
        _ => Kind::Unknown,
    };
    Facts { kind, len: stat.st_size.cast_unsigned(), inode: stat.st_ino }
}

/// Where a file system takes several spellings for a name, returns the one that canonical paths have. `folder` must be
/// absolute, and is never followed through a symlink.
pub fn true_spelling(folder: PathBuf) -> io::Result<PathBuf> {
    if native::IGNORES_CASE { native::real_path(&Folder::open(&folder)?.0) } else { Ok(folder) }
}
