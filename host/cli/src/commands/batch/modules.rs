//! The module files of a batch: each is read once, and again whenever it may have been rewritten.

use crate::module::{self, Contents};
use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use wexec::LoadError;

/// How many bytes of modules are kept.
const BUDGET: usize = 256 << 20;
/// The coarsest that a file system's clock is. Within this of a change, another could leave the same stamp.
const SETTLING: Duration = Duration::from_secs(2);

/// The file's device, inode, size, and time of last change.
type Stamp = (u64, u64, u64, Duration);

fn stamp(metadata: &Metadata) -> Stamp {
    (
        metadata.dev(),
        metadata.ino(),
        metadata.len(),
        Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
    )
}

#[derive(Default)]
pub(super) struct Modules {
    known: HashMap<PathBuf, (Stamp, Contents)>,
    bytes: usize,
}

impl Modules {
    pub(super) fn get(&mut self, path: &Path, limit: u64) -> Result<Contents, LoadError> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let Ok(metadata) = path.metadata() else { return Contents::read(path, limit) };
        // A line must not be able to block the batch on a pipe, or take its stdin.
        if !metadata.is_file() {
            let reason = "it is not a regular file; name a `.wasm` or `.wat` file".to_owned();
            return Err(LoadError::Invalid { module: module::display(path), reason });
        }
        let stamp = stamp(&metadata);
        if let Some((_, contents)) =
            self.known.get(path).filter(|(known, _)| *known == stamp && metadata.len() <= limit)
        {
            return Ok(contents.clone());
        }
        let contents = Contents::read(path, limit)?;
        if stamp.3 + SETTLING < now {
            if self.bytes > BUDGET {
                *self = Self::default();
            }
            self.bytes += contents.bytes.len();
            self.known.insert(path.to_owned(), (stamp, contents.clone()));
        }
        Ok(contents)
    }
}
