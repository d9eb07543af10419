//! What `std::fs` does in the same way on no two systems.

use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

const OWNER_ONLY: u32 = 0o700;

/// Equal for the same file, by whatever path it was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// When its contents or attributes last changed, since 1970. Unlike the time of modification, no program can set this.
pub fn changed_at(metadata: &Metadata) -> Duration {
    Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

/// Its time of modification, as whole seconds since 1970 and the nanoseconds after them.
pub fn modified_at(metadata: &Metadata) -> [i64; 2] {
    [metadata.mtime(), metadata.mtime_nsec()]
}

/// Fills `buffer` from `offset` on, and leaves the file's position alone.
pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Whether it belongs to the user that this process runs as.
pub fn is_ours(metadata: &Metadata) -> bool {
    metadata.uid() == nix::unistd::geteuid().as_raw()
}

/// Whether no other user can write to it.
pub fn is_private(metadata: &Metadata) -> bool {
    is_ours(metadata) && metadata.mode() & 0o022 == 0
}

/// Those of a folder that only its owner can use.
pub fn private_permissions() -> Permissions {
    Permissions::from_mode(OWNER_ONLY)
}

/// Makes the folders of `path` that are missing, for their owner alone.
pub fn create_private_folders(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(path)
}

/// Whether `path` stands for something that this process has open, so that no file can be put beside it.
pub fn is_open_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/fd", "/proc"].iter().any(|prefix| path.starts_with(prefix))
}
