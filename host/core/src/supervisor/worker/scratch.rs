//! The folder in the temporary directory that holds one worker's scratch folders.
//!
//! Its host keeps it locked, so one that is not locked was left by a host that was killed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use wexec_sys::{Folder, FolderLock, file};

const PREFIX: &str = "wexec-scratch-";

/// Dropping it removes it, which can take a while.
pub(crate) struct ScratchRoot {
    path: PathBuf,
    /// Locked.
    folder: Folder,
}

impl ScratchRoot {
    pub(crate) fn create() -> io::Result<Self> {
        let parent = std::env::temp_dir().canonicalize()?;
        loop {
            let mut builder = tempfile::Builder::new();
            let made = builder.prefix(PREFIX).disable_cleanup(true).make_in(&parent, file::create_scratch_folder)?;
            let path = made.into_temp_path();
            // Another host may be sweeping it away this very moment.
            match Self::lock(&path) {
                Ok(Some(root)) => return Ok(root),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }

    fn lock(path: &Path) -> io::Result<Option<Self>> {
        let folder = Folder::open(path)?;
        Ok((folder.try_lock()? == FolderLock::Taken).then(|| Self { path: path.to_owned(), folder }))
    }

    /// Opens it for its worker, which must not share the lock.
    pub(crate) fn open(&self) -> io::Result<Folder> {
        self.folder.reopen()
    }

    /// Removes those that this user's dead hosts left.
    pub(crate) fn sweep() {
        for entry in std::env::temp_dir().canonicalize().and_then(fs::read_dir).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && file::open_any(&entry.path()).is_ok_and(|folder| file::is_ours(&folder))
            {
                drop(Self::lock(&entry.path()));
            }
        }
    }
}

impl Drop for ScratchRoot {
    fn drop(&mut self) {
        // What cannot be removed now is unlocked from here on, so a later sweep tries again.
        let _ = self.open().and_then(|folder| folder.clear()).and_then(|()| fs::remove_dir(&self.path));
    }
}
