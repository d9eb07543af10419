//! What `std::fs` does in the same way on no two systems.

use crate::os;
use std::fs::{DirEntry, File};
use std::io;
use std::path::Path;
use std::time::Duration;

pub use os::file::{
    create_private_folders, create_scratch_folder, cut, guest_path, is_open_stream, is_ours, is_private, open_any,
    read_exact_at, removable, replace, touch, try_lock, user_folder,
};

/// Whether a file that was opened as if it might be a folder can be neither removed nor renamed, unlike its [`removable`] copy.
pub const OPENING_PINS: bool = cfg!(windows);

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

/// Whether `path` is `folder` or lies in it. Both are canonical, but on macOS most files have two such paths.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let on_data_volume = |path: &Path| Path::new("/System/Volumes/Data").join(path.strip_prefix("/").unwrap_or(path));
    let by_other_path = || on_data_volume(path).starts_with(folder) || path.starts_with(on_data_volume(folder));
    path.starts_with(folder) || (cfg!(target_os = "macos") && by_other_path())
}
