//! What `std::fs` does in the same way on no two systems.

use crate::os;
use std::fs::{DirEntry, File};
use std::io;
use std::path::Path;
use std::time::Duration;

pub use os::file::{
    create_private_folders, create_scratch_folder, cut, guest_path, is_open_stream, is_ours, is_private, open_any,
    read_exact_at, replace, touch, try_lock, user_folder,
};

/// Equal for the same file, by whatever path it was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId {
    pub(crate) device: u64,
    pub(crate) inode: u64,
}

/// Unlike `Metadata`, this names its file on every system, and never takes a pipe for a regular file.
#[derive(Clone, Copy)]
pub struct FileInfo {
    pub id: FileId,
    pub is_file: bool,
    pub is_dir: bool,
    pub len: u64,
    /// Its time of modification, as whole seconds since 1970 and the nanoseconds after them.
    pub modified_at: [i64; 2],
    /// When its contents or attributes last changed, since 1970. Copying and unpacking do not set this back.
    pub changed_at: Duration,
}

impl FileInfo {
    pub fn of(file: &File) -> io::Result<Self> {
        os::file::info_of(file)
    }

    /// This follows a symlink.
    pub fn at(path: impl AsRef<Path>) -> io::Result<Self> {
        os::file::info_at(path.as_ref())
    }

    /// This does not.
    pub fn of_entry(entry: &DirEntry) -> io::Result<Self> {
        os::file::info_of_entry(entry)
    }
}

/// What a folder of the user's is for.
#[derive(Clone, Copy)]
pub enum Keeping {
    Cache,
    Engines,
}
