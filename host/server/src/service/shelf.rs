//! The folder in which idle sessions are saved. Each tenant has a folder in it, and each session a file.
//!
//! All of this blocks.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const EXTENSION: &str = "wexec-state";

pub(super) struct Shelf {
    root: PathBuf,
    /// How many sessions of one tenant it keeps.
    most: usize,
}

pub(super) struct Draft {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Draft {
    /// The session's file is whole or missing, whenever the server or the machine stops.
    pub(super) fn publish(self) -> io::Result<()> {
        Ok(self.file.persist(self.destination).map(drop)?)
    }
}

impl Shelf {
    pub(super) fn open(root: &Path, most: usize) -> io::Result<Self> {
        wexec_sys::file::create_private_folders(root)?;
        // A folder that cannot be written must show now, and not when the first session is lost.
        tempfile::tempfile_in(root)?;
        Ok(Self { root: std::path::absolute(root)?, most })
    }

    /// A tenant's name may be any text, so it does not become a path.
    fn folder(&self, tenant: Option<&str>) -> PathBuf {
        self.root.join(tenant.map_or("default".to_owned(), |name| blake3::hash(name.as_bytes()).to_string()))
    }

    /// Only what could be the id of a session has one.
    fn file(&self, tenant: Option<&str>, id: &str) -> io::Result<PathBuf> {
        let is_id = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id.then(|| self.folder(tenant).join(id).with_extension(EXTENSION)).ok_or(ErrorKind::NotFound.into())
    }

    pub(super) fn has(&self, tenant: Option<&str>, id: &str) -> bool {
        self.file(tenant, id).is_ok_and(|file| file.is_file())
    }

    pub(super) fn read(&self, tenant: Option<&str>, id: &str) -> io::Result<Vec<u8>> {
        fs::read(self.file(tenant, id)?)
    }

    pub(super) fn remove(&self, tenant: Option<&str>, id: &str) -> io::Result<()> {
        fs::remove_file(self.file(tenant, id)?)
    }

    /// Writes a file that is no session's yet. Dropping it removes it.
    pub(super) fn draft(&self, tenant: Option<&str>, id: &str, state: &[u8]) -> io::Result<Draft> {
        let folder = self.folder(tenant);
        wexec_sys::file::create_private_folders(&folder)?;
        let mut file = tempfile::Builder::new().prefix(".partial-").tempfile_in(&folder)?;
        file.write_all(state)?;
        file.as_file().sync_all()?;
        Ok(Draft { file, destination: self.file(tenant, id)? })
    }

    /// Removes the tenant's oldest sessions, if it has too many.
    pub(super) fn make_room(&self, tenant: Option<&str>) -> io::Result<()> {
        // A draft that a crash has left goes in its turn too.
        let dated = |entry: fs::DirEntry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()));
        let mut files: Vec<_> = fs::read_dir(self.folder(tenant))?.flatten().filter_map(dated).collect();
        files.retain(|(_, path)| is_own(path));
        files.sort();
        for (_, oldest) in &files[..files.len().saturating_sub(self.most)] {
            if fs::remove_file(oldest).is_ok() {
                tracing::warn!(
                    "a tenant's oldest saved session has made room; `--max-saved-sessions` is {}",
                    self.most
                );
            }
        }
        Ok(())
    }
}

fn is_own(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == EXTENSION)
        || path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(".partial-"))
}
