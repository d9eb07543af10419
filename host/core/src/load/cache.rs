//! The disk cache of compiled modules, and of the bytecode of packages.
//!
//! An entry is the code, its description in postcard, the description's length as a little-endian `u32`, and a BLAKE3 hash,
//! keyed with the entry's name. That is of the hash of each [`PIECE`] of the code, and of the rest. It catches damage and
//! mix-ups. Against forgery, the folder is private to its user.

use super::loader::Key;
use crate::supervisor::Artifact;
use serde::Serialize;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use wexec_sys::HeldFile;
use wexec_sys::file::{self, Keeping, create_private_folders, is_private, read_exact_at};
use wexec_wire::message::CodeSettings;

/// An entry's time of last use is kept to within this.
const USE_PRECISION: Duration = Duration::from_secs(60);
/// Storing an entry takes a look at all the others.
const MAX_ENTRIES: usize = 8192;

/// How much of an entry is read at once.
const CHUNK: u64 = 64 << 10;
/// The code is hashed in pieces of this size, so that several threads can check it.
const PIECE: u64 = 1 << 20;
const MAX_CHECKING_THREADS: usize = 4;

/// A folder in which compiled modules are kept between runs. Losing it costs only time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cache {
    path: PathBuf,
    max_size: u64,
}

/// How much a [`Cache`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// The number of compiled modules, and of parts of packages.
    pub entries: usize,
    /// Their size together.
    pub bytes: u64,
}

impl Cache {
    /// A cache of at most 2 GiB in the folder `path`, which is made when it is first needed.
    pub fn new(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self { path: std::path::absolute(path).unwrap_or_else(|_| path.to_owned()), max_size: 2 << 30 }
    }

    /// The cache at `$WEXEC_CACHE_DIR`, `$XDG_CACHE_HOME/wexec` or `$HOME/.cache/wexec`, whichever is set first. On
    /// Windows the default is `%LOCALAPPDATA%\wexec\cache`.
    pub fn from_env() -> Option<Self> {
        user_folder("WEXEC_CACHE_DIR", Keeping::Cache).map(Self::new)
    }

    /// Beyond this many bytes, the entries that were used longest ago are removed. One that would take more than a
    /// third of them is not kept.
    #[must_use]
    pub fn max_size(self, max_size: u64) -> Self {
        Self { max_size, ..self }
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Measures it.
    ///
    /// # Errors
    ///
    /// Fails if its folder is there but cannot be read.
    pub fn usage(&self) -> io::Result<CacheUsage> {
        let entries = self.entries()?;
        Ok(CacheUsage { entries: entries.len(), bytes: entries.iter().map(|(_, metadata)| metadata.len()).sum() })
    }

    /// Removes every entry, and nothing else. Running pools are not affected.
    ///
    /// # Errors
    ///
    /// Fails if an entry cannot be removed.
    pub fn clear(&self) -> io::Result<()> {
        self.entries()?.into_iter().try_for_each(|(path, _)| fs::remove_file(path).or_else(unless_missing))
    }

    /// The user may have named a folder that holds other things, or that others can read.
    fn folder(&self) -> PathBuf {
        self.path.join("artifacts")
    }

    fn entries(&self) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let Some(listing) = fs::read_dir(self.folder()).map(Some).or_else(unless_missing)? else {
            return Ok(Vec::new());
        };
        let is_ours = |name: &str| name.starts_with(".partial-") || Key::from_hex(name).is_ok();
        let ours = listing.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_ours));
        Ok(ours.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect())
    }

    /// Whether a guest that can write under `grant`, a canonical path, could change or replace an entry.
    pub(crate) fn is_reachable_from(&self, grant: &Path) -> bool {
        is_reachable(&self.folder(), grant)
    }

    pub(super) fn fetch(&self, key: &Key, settings: CodeSettings) -> Option<Artifact> {
        self.open(key)?.copy(key, settings)
    }

    /// Like [`Cache::fetch`], but a large entry is not copied if its file can be held. Its workers then die if anyone writes
    /// to that.
    pub(super) fn fetch_in_place(&self, key: &Key, settings: CodeSettings, cores: usize) -> Option<Artifact> {
        let entry = self.open(key)?;
        let Some(held) = (entry.code_len > PIECE).then(|| HeldFile::hold(&entry.file).ok()).flatten() else {
            return entry.copy(key, settings);
        };
        entry.check_code(key, cores.min(MAX_CHECKING_THREADS)).ok()?;
        Some(Artifact::held(postcard::from_bytes(&entry.description).ok()?, settings, entry.code_len as usize, held))
    }

    pub(super) fn fetch_bytecode(&self, key: &Key) -> Option<Vec<u8>> {
        let entry = self.open(key)?;
        let mut code = Vec::with_capacity(entry.code_len as usize);
        entry.copy_code(key, &mut code).ok().map(|()| code)
    }

    fn open(&self, key: &Key) -> Option<Entry> {
        let path = self.folder().join(key.to_hex().as_str());
        // Opening anything but a regular file could block.
        fs::symlink_metadata(&path).ok().filter(Metadata::is_file)?;
        let file = File::open(path).ok()?;
        let metadata = file.metadata().ok().filter(|metadata| is_private(&file) && metadata.len() <= self.max_size)?;
        if age(&metadata) > USE_PRECISION {
            let _ = file::touch(&file);
        }
        Entry::read(file, metadata.len()).ok()
    }

    pub(super) fn store(&self, key: &Key, description: &impl Serialize, code: &[u8]) -> io::Result<()> {
        let mut trailer = postcard::to_stdvec(description).map_err(io::Error::other)?;
        let hash = hash_entry(key, code.chunks(PIECE as usize).map(blake3::hash), &trailer);
        trailer.extend((trailer.len() as u32).to_le_bytes());
        trailer.extend(hash.as_bytes());
        let len = (code.len() + trailer.len()) as u64;
        if len > self.max_size / 3 {
            return Err(io::Error::other("the entry would take more than a third of it"));
        }

        let folder = self.folder();
        create_private_folders(&folder)?;
        if !is_private(&file::open_any(&folder)?) {
            return Err(io::Error::other("another user can write to it"));
        }
        self.shrink_to(self.max_size - len)?;
        let mut file = tempfile::Builder::new().prefix(".partial-").tempfile_in(&folder)?;
        file.write_all(code)?;
        file.write_all(&trailer)?;
        file.persist(folder.join(key.to_hex().as_str())).map(drop).map_err(|failure| failure.error)
    }

    fn shrink_to(&self, size: u64) -> io::Result<()> {
        let mut entries = self.entries()?;
        entries.sort_by_key(|(_, metadata)| metadata.modified().ok());
        let mut total: u64 = entries.iter().map(|(_, metadata)| metadata.len()).sum();
        for (count, (path, metadata)) in (1..=entries.len()).rev().zip(entries) {
            if total <= size && count < MAX_ENTRIES {
                break;
            }
            fs::remove_file(path).or_else(unless_missing)?;
            total -= metadata.len();
        }
        Ok(())
    }
}

/// The folder that the variable `own` names, or else the system's usual one.
pub(super) fn user_folder(own: &str, keeping: Keeping) -> Option<PathBuf> {
    std::env::var_os(own).filter(|value| !value.is_empty()).map(PathBuf::from).or_else(|| file::user_folder(keeping))
}

/// Whether a guest that can write under `grant`, a canonical path, could change or replace what is in `folder`.
pub(super) fn is_reachable(folder: &Path, grant: &Path) -> bool {
    let mut on_the_way = folder.ancestors().filter_map(|ancestor| ancestor.canonicalize().ok());
    on_the_way.any(|ancestor| file::is_within(&ancestor, grant))
        || folder.canonicalize().is_ok_and(|it| file::is_within(grant, &it))
}

/// An entry whose code has yet to be read and checked.
struct Entry {
    file: File,
    code_len: u64,
    description: Vec<u8>,
    hash: [u8; blake3::OUT_LEN],
}

fn damaged() -> io::Error {
    io::ErrorKind::InvalidData.into()
}

impl Entry {
    fn read(file: File, len: u64) -> io::Result<Self> {
        let (mut description_len, mut hash) = ([0; 4], [0; blake3::OUT_LEN]);
        let description_end = len.checked_sub((description_len.len() + hash.len()) as u64).ok_or_else(damaged)?;
        read_exact_at(&file, &mut description_len, description_end)?;
        read_exact_at(&file, &mut hash, len - blake3::OUT_LEN as u64)?;
        let code_len = description_end.checked_sub(u32::from_le_bytes(description_len).into()).ok_or_else(damaged)?;
        let mut description = vec![0; (description_end - code_len) as usize];
        read_exact_at(&file, &mut description, code_len)?;
        Ok(Self { file, code_len, description, hash })
    }

    fn copy(&self, key: &Key, settings: CodeSettings) -> Option<Artifact> {
        let description = postcard::from_bytes(&self.description).ok()?;
        Artifact::new(description, settings, self.code_len as usize, |code| self.copy_code(key, code)).ok()
    }

    /// Hashes the code as it copies that, since the artifact of an engine is too large to go over twice.
    fn copy_code(&self, key: &Key, to: &mut dyn Write) -> io::Result<()> {
        let pieces = (0..self.code_len.div_ceil(PIECE)).map(|piece| self.copy_piece(piece, to));
        self.check(key, pieces.collect::<io::Result<Vec<_>>>()?)
    }

    fn check_code(&self, key: &Key, threads: usize) -> io::Result<()> {
        let (next, count) = (AtomicU64::new(0), self.code_len.div_ceil(PIECE));
        let hashes: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
        let hash_pieces = || {
            while let piece = next.fetch_add(1, Ordering::Relaxed)
                && piece < count
            {
                hashes[piece as usize].get_or_init(|| self.copy_piece(piece, &mut io::sink()));
            }
        };
        std::thread::scope(|scope| {
            // This thread also does the work of those that cannot start.
            (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, hash_pieces)));
            hash_pieces();
        });
        self.check(key, hashes.into_iter().filter_map(OnceLock::into_inner).collect::<io::Result<_>>()?)
    }

    fn copy_piece(&self, piece: u64, to: &mut dyn Write) -> io::Result<blake3::Hash> {
        let (mut hasher, end) = (blake3::Hasher::new(), self.code_len.min((piece + 1) * PIECE));
        let mut buffer = vec![0; self.code_len.min(CHUNK) as usize];
        for start in (piece * PIECE..end).step_by(CHUNK as usize) {
            let chunk = &mut buffer[..(end - start).min(CHUNK) as usize];
            read_exact_at(&self.file, chunk, start)?;
            hasher.update(chunk);
            to.write_all(chunk)?;
        }
        Ok(hasher.finalize())
    }

    fn check(&self, key: &Key, pieces: Vec<blake3::Hash>) -> io::Result<()> {
        if hash_entry(key, pieces, &self.description) == self.hash { Ok(()) } else { Err(damaged()) }
    }
}

fn hash_entry(key: &Key, pieces: impl IntoIterator<Item = blake3::Hash>, description: &[u8]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new_keyed(key.as_bytes());
    pieces.into_iter().for_each(|piece| _ = hasher.update(piece.as_bytes()));
    hasher.update(description).update(&(description.len() as u32).to_le_bytes()).finalize()
}

fn age(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|modified| modified.elapsed().ok()).unwrap_or_default()
}

/// Other processes share the cache, so anything may be gone.
fn unless_missing<T: Default>(error: io::Error) -> io::Result<T> {
    if error.kind() == io::ErrorKind::NotFound { Ok(T::default()) } else { Err(error) }
}
