//! The module files that jobs name: each is read once, and again whenever it may have been rewritten.

use super::recent::Recent;
use crate::spec::escape_path;
use bytes::Bytes;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use wexec_core::LoadError;
use wexec_core::internals::read_module;
use wexec_sys::{FileId, FileInfo};

/// How many bytes of modules are kept.
const BUDGET: usize = 256 << 20;
/// The coarsest that a file system's clock is. Within this of a change, another could leave the same stamp.
const SETTLING: Duration = Duration::from_secs(2);

/// The file's identity, size, and time of last change.
type Stamp = (FileId, u64, Duration);

/// The bytes of a module's file, and their hash.
#[derive(Clone)]
pub struct Module {
    /// As they are in the file.
    pub bytes: Bytes,
    /// Their BLAKE3 hash.
    pub digest: blake3::Hash,
}

impl Module {
    /// Reads a file of at most `limit` bytes.
    pub fn read(path: &Path, limit: u64) -> Result<Self, LoadError> {
        read_module(path, limit).map(|bytes| Self { digest: blake3::hash(&bytes), bytes })
    }
}

/// Remembers the files that were named most recently.
pub struct ModuleFiles(Recent<PathBuf, (Stamp, Module)>);

impl Default for ModuleFiles {
    fn default() -> Self {
        Self(Recent::new(BUDGET))
    }
}

impl ModuleFiles {
    /// Like [`Module::read`], but only for a regular file. It is kept in the share of the tenant that names it first.
    pub fn get(&mut self, path: &Path, limit: u64, tenant: Option<&str>) -> Result<Module, LoadError> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let Ok(info) = FileInfo::at(path) else { return Module::read(path, limit) };
        // A job must not be able to block the host on a pipe, or take its stdin.
        if !info.is_file {
            let reason = "it is not a regular file; name a `.wasm` or `.wat` file".to_owned();
            return Err(LoadError::Invalid { module: escape_path(path), reason });
        }
        let (key, stamp) = (path.to_owned(), (info.id, info.len, info.changed_at));
        if let Some((_, contents)) = self.0.get(&key).filter(|(known, _)| *known == stamp && info.len <= limit) {
            return Ok(contents.clone());
        }
        let contents = Module::read(path, limit)?;
        if stamp.2 + SETTLING < now {
            self.0.insert(key, (stamp, contents.clone()), tenant.map(str::to_owned), contents.bytes.len());
        }
        Ok(contents)
    }
}
