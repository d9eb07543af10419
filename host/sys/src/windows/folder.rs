//! Open folders: those that are granted, and those that a guest writes to.
//!
//! Win32 opens nothing relative to a handle, so each step asks for the folder's present path, and adds one name to that.

use super::ends::Handle;
use super::file::{REMOVABLE, any, describe, join};
use super::win32::{check, has_code, own, size, wide};
use crate::folder::{Entry, Facts, FolderLock, Kind};
use crate::{FileId, FileInfo, lock};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt};
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};
use std::sync::{OnceLock, Weak};
use windows_sys::Win32::Foundation::ERROR_ALREADY_EXISTS;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::Threading::CreateEventW;

pub use crate::portable::CAN_RESUME_LISTING;

/// It stays the same folder, whatever a guest renames or links.
pub struct Folder {
    file: File,
    lock: OnceLock<OwnedHandle>,
}

impl From<File> for Folder {
    fn from(file: File) -> Self {
        Self { file, lock: OnceLock::new() }
    }
}

/// It starts with `\\?\`, so it may be long and no name in it stands for a device.
fn path_of(file: &File) -> io::Result<PathBuf> {
    let mut path = vec![0; 512];
    loop {
        // SAFETY: there is room for as many units as the call is told.
        let len = unsafe { GetFinalPathNameByHandleW(file.as_raw_handle(), path.as_mut_ptr(), path.len() as u32, 0) };
        check(len.cast_signed())?;
        match path.get(..=len as usize) {
            Some(_) => return Ok(OsString::from_wide(&path[..len as usize]).into()),
            None => path.resize(len as usize + 1, 0),
        }
    }
}

/// Opens a folder that is neither a symlink nor a junction. While one that `is_pinned` is open, nobody can rename it.
fn open_folder(path: &Path, is_pinned: bool) -> io::Result<File> {
    let (access, sharing) = if is_pinned { (FILE_TRAVERSE, 0) } else { (0, FILE_SHARE_DELETE) };
    let mut options = any(FILE_READ_ATTRIBUTES | access, FILE_FLAG_OPEN_REPARSE_POINT);
    let file = options.share_mode(FILE_SHARE_READ | FILE_SHARE_WRITE | sharing).open(path)?;
    if file.metadata()?.is_dir() { Ok(file) } else { Err(ErrorKind::NotADirectory.into()) }
}

impl Folder {
    /// Opens the folder at the absolute `path`. It fails if any part of the path is a symlink.
    pub fn open(path: &Path) -> io::Result<Self> {
        // A user may be allowed to go through a folder, and yet not to open it.
        let pin = |step| open_folder(step, true).or_else(|_| open_folder(step, false));
        let steps: Vec<_> = path.ancestors().skip(1).collect();
        let _pinned = steps.into_iter().rev().map(pin).collect::<io::Result<Vec<_>>>()?;
        open_folder(path, false).map(Self::from)
    }

    /// The copy has no part in its lock.
    pub fn reopen(&self) -> io::Result<Self> {
        self.try_clone()
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.file.try_clone().map(Self::from)
    }

    pub fn id(&self) -> io::Result<FileId> {
        Ok(FileInfo::of(&self.file)?.id)
    }

    /// Gives `open` a path of this folder that no guest can redirect.
    pub fn with_path<T>(&self, open: impl FnOnce(&Path) -> T) -> io::Result<T> {
        // Nor can any folder be renamed that has an open one in it.
        let pinned = Self::from(open_folder(&path_of(&self.file)?, true)?);
        if pinned.id()? != self.id()? {
            return Err(io::Error::other("it has been replaced"));
        }
        Ok(open(&path_of(&pinned.file)?))
    }

    /// A folder cannot be locked here, so the lock is an object that is named after it.
    pub fn try_lock(&self) -> io::Result<FolderLock> {
        let FileId { device, inode } = self.id()?;
        let name = wide(format!(r"Global\wexec-folder-{device:x}-{inode:x}"))?;
        // SAFETY: the name ends in a NUL, and the handle is new.
        let (made, notice) = unsafe { (own(CreateEventW(null(), 0, 0, name.as_ptr())), io::Error::last_os_error()) };
        let lock = made?;
        if has_code(&notice, ERROR_ALREADY_EXISTS) {
            return Ok(FolderLock::HeldByAnother);
        }
        self.lock.get_or_init(|| lock);
        Ok(if is_removed(&self.file) { FolderLock::Removed } else { FolderLock::Taken })
    }

    /// Whether this thread may add files to it.
    pub(super) fn is_writable(&self) -> bool {
        path_of(&self.file).and_then(|path| any(FILE_ADD_FILE, 0).open(path)).is_ok()
    }

    /// The path of what is called `name` in it. A name that could lead anywhere else is refused.
    fn place(&self, name: impl AsRef<OsStr>) -> io::Result<PathBuf> {
        let name = name.as_ref();
        if name.is_empty()
            || name == "."
            || name == ".."
            || name.as_encoded_bytes().iter().any(|it| br"\/:".contains(it))
        {
            return Err(ErrorKind::InvalidFilename.into());
        }
        Ok(path_of(&self.file)?.join(name))
    }

    /// Opens the subdirectory `name`, making it if it is missing.
    pub fn make_directory(&self, name: &str) -> io::Result<Self> {
        match fs::create_dir(self.place(name)?) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => self.child(name.as_ref()),
        }
    }

    /// Removes the subdirectory `name`, which must be empty.
    pub fn remove_directory(&self, name: impl AsRef<OsStr>) -> io::Result<()> {
        fs::remove_dir(self.place(name)?)
    }

    /// Grows when anything on the folder's volume does.
    pub fn file_system_usage(&self) -> u64 {
        let (mut total, mut free) = (0, 0);
        if let Ok(path) = path_of(&self.file).and_then(|path| wide(path.join(""))) {
            // SAFETY: the path ends in a NUL, and both are valid to write.
            unsafe { GetDiskFreeSpaceExW(path.as_ptr(), &mut free, &mut total, null_mut()) };
        }
        total.saturating_sub(free)
    }
}

/// The steps from which walks and paths are made. None follows a symlink.
impl Folder {
    pub(crate) fn child(&self, name: &OsStr) -> io::Result<Self> {
        open_folder(&self.place(name)?, false).map(Self::from)
    }

    pub(crate) fn parent(&self) -> io::Result<Self> {
        open_folder(path_of(&self.file)?.parent().ok_or(ErrorKind::NotFound)?, false).map(Self::from)
    }

    pub(crate) fn facts(&self, name: &OsStr) -> io::Result<Facts> {
        facts_at(&self.place(name)?)
    }

    /// Visits all but `.` and `..`, until that breaks.
    pub(crate) fn each(
        &self,
        mut visit: impl FnMut(&OsStr, Facts) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<ControlFlow<()>> {
        for entry in path_of(&self.file)?.read_dir()? {
            let entry = entry?;
            let facts = match facts_at(&entry.path()) {
                // It has been removed, and is only listed until it is closed.
                Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotFound) => continue,
                facts => facts?,
            };
            if visit(&entry.file_name(), facts)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// A symlink at `name` is replaced.
    pub(crate) fn create(&self, name: &str) -> io::Result<File> {
        match self.facts(name.as_ref()).map(|facts| facts.kind) {
            Ok(Kind::Symlink) => self.remove(name.as_ref())?,
            Ok(Kind::Folder) => return Err(ErrorKind::IsADirectory.into()),
            _ => {}
        }
        File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .custom_flags(FILE_FLAG_OPEN_REPARSE_POINT)
            .open(self.place(name)?)
    }

    /// Only a regular file is returned.
    pub(crate) fn open_file(&self, name: &str) -> Option<File> {
        let file = any(FILE_GENERIC_READ, FILE_FLAG_OPEN_REPARSE_POINT).open(self.place(name).ok()?).ok()?;
        file.metadata().ok()?.is_file().then_some(file)
    }

    /// Removes anything but a directory.
    pub(crate) fn remove(&self, name: &OsStr) -> io::Result<()> {
        let path = self.place(name)?;
        if path.symlink_metadata()?.file_type().is_symlink_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }
    }

    pub(crate) fn cut(&self, name: &OsStr, len: u64) -> io::Result<()> {
        any(FILE_GENERIC_WRITE, FILE_FLAG_OPEN_REPARSE_POINT).open(self.place(name)?)?.set_len(len)
    }

    /// The files on its volume that guests of this process hold open after removing them. Some may be there twice.
    pub(crate) fn unlinked_files(&self) -> io::Result<Vec<Facts>> {
        let (device, all) = (self.id()?.device, lock(&REMOVABLE));
        let removed = all.iter().filter_map(Weak::upgrade).filter(|file| is_removed(file));
        let on_volume = removed.flat_map(|file| FileInfo::of(&file)).filter(|info| info.id.device == device);
        Ok(on_volume.map(|info| Facts { kind: Kind::File, len: info.len, inode: info.id.inode }).collect())
    }
}

fn is_removed(file: &File) -> bool {
    let (mut found, len) = (FILE_STANDARD_INFO::default(), size::<FILE_STANDARD_INFO>());
    // SAFETY: there is room for `len` bytes.
    let has_succeeded =
        unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileStandardInfo, (&raw mut found).cast(), len) };
    has_succeeded != 0 && (found.DeletePending || found.NumberOfLinks == 0)
}

/// It opens the file, since a listing has the length from when that was last closed.
fn facts_at(path: &Path) -> io::Result<Facts> {
    let file = any(FILE_READ_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT).open(path)?;
    let found = describe(&file)?.ok_or(ErrorKind::NotFound)?;
    let has = |attribute| found.dwFileAttributes & attribute != 0;
    let kind = match has(FILE_ATTRIBUTE_REPARSE_POINT) && file.metadata()?.is_symlink() {
        true => Kind::Symlink,
        false if has(FILE_ATTRIBUTE_DIRECTORY) => Kind::Folder,
        false => Kind::File,
    };
    Ok(Facts {
        kind,
        len: join(found.nFileSizeHigh, found.nFileSizeLow),
        inode: join(found.nFileIndexHigh, found.nFileIndexLow),
    })
}

impl From<Folder> for Handle {
    fn from(folder: Folder) -> Self {
        Self(folder.file)
    }
}

impl From<Handle> for Folder {
    fn from(handle: Handle) -> Self {
        handle.0.into()
    }
}

/// Returns the spelling that canonical paths have, with long names in their own case. `folder` must be absolute, and is
/// never followed through a symlink.
pub fn true_spelling(folder: PathBuf) -> io::Result<PathBuf> {
    path_of(&Folder::open(&folder)?.file)
}

/// Visits the entries of `folder` from `position` on, without `.` and `..`.
pub fn list(folder: &File, position: u64, visit: impl FnMut(Entry<'_>) -> ControlFlow<()>) -> io::Result<()> {
    let names = path_of(folder)?.read_dir()?.map(|entry| Ok(entry?.file_name().into_encoded_bytes()));
    crate::portable::list_from(names, position, visit)
}
