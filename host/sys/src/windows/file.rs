//! Files, and who may use them.

use super::security::{Descriptor, Rights};
use super::win32::{check, from_ticks, has_code, own, random, size, wide};
use crate::file::{FileId, FileInfo, Keeping};
use crate::lock;
use std::fs::{self, DirEntry, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Seek, SeekFrom};
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};
use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::OVERLAPPED;
use windows_sys::Win32::System::SystemServices::FILE_SUPPORTS_POSIX_UNLINK_RENAME;

/// Windows counts time from 1601.
const TICKS_BEFORE_1970: i64 = 116_444_736_000_000_000;
const TICKS_IN_A_SECOND: i64 = 10_000_000;

/// Options that open a folder too, with `access` and `flags`.
pub(super) fn any(access: u32, flags: u32) -> OpenOptions {
    let mut options = File::options();
    options.access_mode(access).custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags);
    options
}

/// It is `None` for a pipe, a console or a device.
pub(super) fn describe(file: &File) -> io::Result<Option<BY_HANDLE_FILE_INFORMATION>> {
    let (file, mut found) = (file.as_raw_handle(), BY_HANDLE_FILE_INFORMATION::default());
    // SAFETY: `found` is valid to write.
    unsafe {
        if GetFileType(file) != FILE_TYPE_DISK {
            return Ok(None);
        }
        check(GetFileInformationByHandle(file, &mut found)).map(|()| Some(found))
    }
}

pub(super) fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

pub(crate) fn info_of(file: &File) -> io::Result<FileInfo> {
    let Some(found) = describe(file)? else {
        // Windows does not number these, so all count as one.
        let id = FileId { device: u64::MAX, inode: 0 };
        return Ok(FileInfo {
            id,
            is_file: false,
            is_dir: false,
            len: 0,
            modified_at: [0; 2],
            changed_at: Duration::ZERO,
        });
    };
    let (mut times, len) = (FILE_BASIC_INFO::default(), size::<FILE_BASIC_INFO>());
    // SAFETY: there is room for `len` bytes.
    check(unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut times).cast(), len) })?;
    let (modified, is_dir) =
        (times.LastWriteTime - TICKS_BEFORE_1970, found.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY != 0);
    Ok(FileInfo {
        id: FileId {
            device: found.dwVolumeSerialNumber.into(),
            inode: join(found.nFileIndexHigh, found.nFileIndexLow),
        },
        is_file: !is_dir,
        is_dir,
        len: join(found.nFileSizeHigh, found.nFileSizeLow),
        modified_at: [modified.div_euclid(TICKS_IN_A_SECOND), modified.rem_euclid(TICKS_IN_A_SECOND) * 100],
        // FAT has no time of change.
        changed_at: from_ticks((times.ChangeTime - TICKS_BEFORE_1970).max(modified).max(0).cast_unsigned()),
    })
}

pub(crate) fn info_at(path: &Path) -> io::Result<FileInfo> {
    info_of(&any(FILE_READ_ATTRIBUTES, 0).open(path)?)
}

pub(crate) fn info_of_entry(entry: &DirEntry) -> io::Result<FileInfo> {
    let info = info_of(&any(FILE_READ_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT).open(entry.path())?)?;
    let kind = entry.file_type()?;
    Ok(FileInfo { is_file: kind.is_file(), is_dir: kind.is_dir(), ..info })
}

/// Opens a file or a folder, to ask about it.
pub fn open_any(path: &Path) -> io::Result<File> {
    any(FILE_READ_ATTRIBUTES | READ_CONTROL, 0).open(path)
}

/// Fills `buffer` from `offset` on. Unless two threads do so at once, it leaves the file's position alone.
pub fn read_exact_at(mut file: &File, mut buffer: &mut [u8], mut offset: u64) -> io::Result<()> {
    let position = file.stream_position()?;
    let read = loop {
        match file.seek_read(buffer, offset) {
            Ok(count) if count == buffer.len() => break Ok(()),
            Ok(0) => break Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => (buffer, offset) = (&mut buffer[count..], offset + count as u64),
            Err(error) => break Err(error),
        }
    };
    file.seek(SeekFrom::Start(position)).and(read)
}

fn reopen(file: &File, access: u32) -> io::Result<File> {
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the handle that it returns is new.
    unsafe { own(ReOpenFile(file.as_raw_handle(), access, sharing, 0)) }.map(File::from)
}

/// What [`removable`] has opened. A process cannot list its handles, and these count against a guest's disk once they are removed.
pub(super) static REMOVABLE: Mutex<Vec<Weak<File>>> = Mutex::new(Vec::new());

/// Opens it again, so that it can be removed or renamed while it is open. That is refused where its name would then linger, as
/// on FAT and under Wine: SQLite would take a journal that it has removed for one to roll back.
pub fn removable(file: &Arc<File>, read: bool, write: bool) -> io::Result<Arc<File>> {
    let (handle, mut flags) = (file.as_raw_handle(), 0);
    // SAFETY: `flags` is valid to write, and nothing else is asked for.
    unsafe { GetVolumeInformationByHandleW(handle, null_mut(), 0, null_mut(), null_mut(), &mut flags, null_mut(), 0) };
    if flags & FILE_SUPPORTS_POSIX_UNLINK_RENAME == 0 {
        return Err(ErrorKind::Unsupported.into());
    }
    let access = if read { FILE_GENERIC_READ } else { 0 } | if write { FILE_GENERIC_WRITE } else { 0 };
    let (file, mut all) = (Arc::new(reopen(file, access)?), lock(&REMOVABLE));
    all.retain(|file| file.strong_count() > 0);
    all.push(Arc::downgrade(&file));
    Ok(file)
}

/// Sets the length of a file that is open for appending.
pub fn cut(file: &File, len: u64) -> io::Result<()> {
    // Wine cannot reopen a file that has been renamed, which is then new and empty.
    if file.metadata()?.len() == len {
        return Ok(());
    }
    reopen(file, FILE_GENERIC_WRITE)?.set_len(len)
}

/// Sets the time of modification of a file that is open for reading.
pub fn touch(file: &File) -> io::Result<()> {
    reopen(file, FILE_WRITE_ATTRIBUTES)?.set_modified(SystemTime::now())
}

/// Takes a lock that keeps others from taking it, but not from reading the file.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    // Nobody else can read what is locked, so the lock is on a byte that no file has.
    let (mut place, flags) = (OVERLAPPED::default(), LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY);
    place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
    // SAFETY: the call returns at once, and then no longer uses `place`.
    check(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, 1, 0, &mut place) }).map_err(|error| {
        if has_code(&error, ERROR_LOCK_VIOLATION) { TryLockError::WouldBlock } else { TryLockError::Error(error) }
    })
}

/// Renames a file, even if it or the one that it replaces is open.
pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to).or_else(|error| {
        // Only NTFS replaces an open file in one step.
        let aside = to.with_added_extension(format!("{:x}", random()));
        fs::rename(to, &aside).map_err(|_| error)?;
        fs::rename(from, to).inspect_err(|_| _ = fs::rename(&aside, to))?;
        let _ = fs::remove_file(aside);
        Ok(())
    })
}

/// Whether it belongs to the user that this process runs as.
pub fn is_ours(file: &File) -> bool {
    Rights::of(file).is_some_and(|rights| rights.is_ours())
}

/// Whether no other user can write to it.
pub fn is_private(file: &File) -> bool {
    Rights::of(file).is_some_and(|rights| rights.is_private())
}

fn create_folder(path: &Path, descriptor: &Descriptor) -> io::Result<()> {
    // SAFETY: the path ends in a NUL, and the descriptor outlives the call.
    check(unsafe { CreateDirectoryW(wide(path)?.as_ptr(), &descriptor.attributes()) })
}

/// Makes a new folder that only its owner and their workers can use.
pub fn create_scratch_folder(path: &Path) -> io::Result<()> {
    // The label of low integrity.
    create_folder(path, &Descriptor::private("S:(ML;OICI;NW;;;LW)")?)
}

/// Makes the folders of `path` that are missing, for their owner alone.
pub fn create_private_folders(path: &Path) -> io::Result<()> {
    let (path, private) = (std::path::absolute(path)?, Descriptor::private("")?);
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
    // Another process may be making it too.
    let create = |path: &Path| create_folder(path, &private).or_else(|error| path.is_dir().then_some(()).ok_or(error));
    missing.into_iter().rev().try_for_each(create)
}

/// No regular file has a path that only stands for a handle.
pub fn is_open_stream(_: &Path) -> bool {
    false
}

/// Spells a path of the host's as a guest would. `C:\data` becomes `/c/data`.
pub fn guest_path(path: &str) -> String {
    let path = path.strip_prefix(r"\\?\").unwrap_or(path).replace('\\', "/");
    match path.as_bytes() {
        [drive, b':', ..] => format!("/{}/{}", drive.to_ascii_lowercase() as char, path[2..].trim_start_matches('/')),
        _ => path,
    }
}

/// It is in the user's folder for local data.
pub fn user_folder(keeping: Keeping) -> Option<PathBuf> {
    let local = std::env::var_os("LOCALAPPDATA").map(PathBuf::from).filter(|path| path.is_absolute())?;
    Some(local.join("wexec").join(match keeping {
        Keeping::Cache => "cache",
        Keeping::Engines => "engines",
    }))
}
