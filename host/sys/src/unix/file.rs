//! Files, and who may use them.

use crate::file::{FileId, FileInfo, Keeping};
use std::fs::{DirBuilder, DirEntry, File, Metadata, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const OWNER_ONLY: u32 = 0o700;

fn info(metadata: Metadata) -> FileInfo {
    FileInfo {
        id: FileId { device: metadata.dev(), inode: metadata.ino() },
        is_file: metadata.is_file(),
        is_dir: metadata.is_dir(),
        len: metadata.len(),
        modified_at: [metadata.mtime(), metadata.mtime_nsec()],
        changed_at: Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
    }
}

pub(crate) fn info_of(file: &File) -> io::Result<FileInfo> {
    file.metadata().map(info)
}

pub(crate) fn info_at(path: &Path) -> io::Result<FileInfo> {
    path.metadata().map(info)
}

pub(crate) fn info_of_entry(entry: &DirEntry) -> io::Result<FileInfo> {
    entry.metadata().map(info)
}

/// Opens a file or a folder, to ask about it.
pub fn open_any(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Fills `buffer` from `offset` on, and leaves the file's position alone.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Every open file can be removed.
pub fn removable(file: &Arc<File>, _read: bool, _write: bool) -> io::Result<Arc<File>> {
    Ok(file.clone())
}

/// Sets the length of a file that is open for appending.
pub fn cut(file: &File, len: u64) -> io::Result<()> {
    file.set_len(len)
}

/// Sets the time of modification of a file that is open for reading.
pub fn touch(file: &File) -> io::Result<()> {
    file.set_modified(SystemTime::now())
}

/// Takes a lock that keeps others from taking it, but not from reading the file.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    file.try_lock()
}

/// Renames a file, even if it or the one that it replaces is open.
pub fn replace(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::rename(from, to)
}

fn is_own(metadata: &Metadata) -> bool {
    metadata.uid() == nix::unistd::geteuid().as_raw()
}

/// Whether it belongs to the user that this process runs as.
pub fn is_ours(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| is_own(&metadata))
}

/// Whether no other user can write to it.
pub fn is_private(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| is_own(&metadata) && metadata.mode() & 0o022 == 0)
}

/// Makes a new folder that only its owner and their workers can use.
pub fn create_scratch_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(OWNER_ONLY).create(path)
}

/// Makes the folders of `path` that are missing, for their owner alone.
pub fn create_private_folders(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path)
}

/// Whether `path` stands for something that this process has open, so that no file can be put beside it.
pub fn is_open_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix))
}

/// Spells a path of the host's as a guest would.
pub fn guest_path(path: &str) -> String {
    path.to_owned()
}

/// It is in one of XDG's folders.
pub fn user_folder(keeping: Keeping) -> Option<PathBuf> {
    let (xdg, in_home, name) = match keeping {
        Keeping::Cache => ("XDG_CACHE_HOME", ".cache", "wexec"),
        Keeping::Engines => ("XDG_DATA_HOME", ".local/share", "wexec/engines"),
    };
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    Some(variable(xdg).filter(|path| path.is_absolute()).or_else(|| Some(variable("HOME")?.join(in_home)))?.join(name))
}
