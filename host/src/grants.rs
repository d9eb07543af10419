//! The folders that plugins are granted.
//!
//! A guest that can write above a granted folder can put a symlink in its place. So a path is resolved once, at load,
//! and workers get the open folder. A later load finds the symlink, and refuses it if it leads out of the writable grant.

use crate::error::LoadError;
use crate::load::Cache;
use crate::sync::lock;
use crate::sys::confine::Access;
use crate::sys::{fd, folder};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

/// A worker needs two of its 1024 descriptors for each.
const MAX_GRANTS: usize = 500;
/// As in Linux.
const MAX_SYMLINKS: usize = 40;

/// How many folders this process holds open.
static HELD: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub(crate) struct Grant {
    place: Place,
    pub(crate) access: Access,
    /// `None` if a quarter of the process's descriptors already go to granted folders.
    held: Option<Arc<OpenFolder>>,
}

/// Equal for two grants of the same access to the same folder. One that was made anew under its path is another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GrantKey(Place, Access);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Place {
    /// Absolute, and without symlinks.
    path: PathBuf,
    device: u64,
    inode: u64,
}

impl Place {
    fn open(path: PathBuf) -> io::Result<(Self, File)> {
        let folder = folder::open_without_symlinks(&path)?;
        let metadata = folder.metadata()?;
        Ok((Self { path, device: metadata.dev(), inode: metadata.ino() }, folder))
    }
}

struct OpenFolder(File);

impl Drop for OpenFolder {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Grant {
    pub(crate) fn key(&self) -> GrantKey {
        GrantKey(self.place.clone(), self.access)
    }

    /// Opens the very folder that was granted, for a worker.
    pub(crate) fn open(&self) -> Result<File, String> {
        let opened = match &self.held {
            Some(held) => folder::reopen(&held.0),
            None => Place::open(self.place.path.clone()).and_then(|(place, folder)| {
                if place == self.place { Ok(folder) } else { Err(io::Error::other("it has been replaced")) }
            }),
        };
        opened.map_err(|error| format!("cannot open the granted folder `{}`: {error}", self.place.path.display()))
    }
}

/// What a pool has granted.
#[derive(Default)]
pub(crate) struct Granted {
    /// Every folder that a guest of the pool has been allowed to change, even if its plugin is gone.
    writable: Mutex<HashSet<PathBuf>>,
    open: Mutex<HashMap<Place, Weak<OpenFolder>>>,
}

impl Granted {
    /// Returns a grant for each of `wanted`. No guest may write to `caches`.
    pub(crate) fn grant(&self, wanted: &[(PathBuf, Access)], caches: &[Cache]) -> Result<Vec<Grant>, LoadError> {
        let refuse = |path: &Path, reason: String| LoadError::Grant { path: path.to_owned(), reason };
        if let Some((path, _)) = wanted.get(MAX_GRANTS) {
            return Err(refuse(path, format!("a plugin can have at most {MAX_GRANTS} grants")));
        }
        let mut routes = Vec::new();
        let mut writable = HashSet::new();
        for (path, access) in wanted {
            let route = Route::follow(path).map_err(|error| refuse(path, error.to_string()))?;
            if *access == Access::ReadWrite {
                route.check_writable(caches).map_err(|reason| refuse(path, reason))?;
                writable.extend([route.end.clone(), route.as_written.clone()]);
            }
            routes.push(route);
        }
        let mut grants = Vec::new();
        for ((path, access), route) in wanted.iter().zip(routes) {
            let earlier = lock(&self.writable);
            let checked = route.check_stays_inside(|folder| writable.contains(folder) || earlier.contains(folder));
            drop(earlier);
            checked.map_err(|reason| refuse(path, reason))?;
            let (place, folder) = Place::open(route.end).map_err(|error| refuse(path, error.to_string()))?;
            grants.push(Grant { held: self.hold(&place, folder), place, access: *access });
        }
        let granted = grants.iter().filter(|grant| grant.access == Access::ReadWrite);
        lock(&self.writable).extend(granted.map(|grant| grant.place.path.clone()));
        Ok(grants)
    }

    fn hold(&self, place: &Place, folder: File) -> Option<Arc<OpenFolder>> {
        let mut open = lock(&self.open);
        if let Some(held) = open.get(place).and_then(Weak::upgrade) {
            return Some(held);
        }
        if HELD.load(Ordering::Relaxed) >= fd::limit() / 4 {
            return None;
        }
        if open.len() == open.capacity() {
            open.retain(|_, held| held.strong_count() > 0);
        }
        HELD.fetch_add(1, Ordering::Relaxed);
        let held = Arc::new(OpenFolder(folder));
        open.insert(place.clone(), Arc::downgrade(&held));
        Some(held)
    }
}

/// Where a path leads, and through which symlinks.
struct Route {
    end: PathBuf,
    /// Where it would lead if none of its parts were a symlink.
    as_written: PathBuf,
    symlinks: Vec<PathBuf>,
}

impl Route {
    fn follow(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let mut route = Self { end: PathBuf::new(), as_written: PathBuf::new(), symlinks: Vec::new() };
        route.advance(&path)?;
        for part in path.components() {
            match part {
                Component::ParentDir => drop(route.as_written.pop()),
                part => route.as_written.push(part),
            }
        }
        Ok(route)
    }

    fn advance(&mut self, path: &Path) -> io::Result<()> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(self.end.pop()),
                part => self.end.push(part),
            }
            if self.end.symlink_metadata()?.is_symlink() {
                if self.symlinks.len() == MAX_SYMLINKS {
                    return Err(io::Error::other("it leads through too many symlinks"));
                }
                let target = self.end.read_link()?;
                self.symlinks.push(self.end.clone());
                self.end.pop();
                self.advance(&target)?;
            }
        }
        Ok(())
    }

    fn check_writable(&self, caches: &[Cache]) -> Result<(), String> {
        if let Some(cache) = caches.iter().find(|cache| cache.is_reachable_from(&self.end)) {
            return Err(format!(
                "a guest could plant native code in the compile cache, `{}`; grant a narrower folder, or move the \
                 cache with `WEXEC_CACHE_DIR`",
                cache.path().display()
            ));
        }
        match self.symlinks.iter().find(|symlink| symlink.starts_with(&self.end)) {
            Some(symlink) => Err(format!(
                "a guest could redirect the symlink `{}`, which is inside it; name the folder by its real path",
                symlink.display()
            )),
            None => Ok(()),
        }
    }

    fn check_stays_inside(&self, is_writable: impl Fn(&Path) -> bool) -> Result<(), String> {
        for symlink in &self.symlinks {
            let innermost = symlink.ancestors().skip(1).find(|folder| is_writable(folder));
            if let Some(grant) = innermost.filter(|grant| !self.end.starts_with(grant)) {
                return Err(format!(
                    "the symlink `{}` leads out of the writable grant `{}`, and a guest may have made it; if it is \
                     yours, name the folder by its real path",
                    crate::text::tame_line(&symlink.to_string_lossy()),
                    grant.display()
                ));
            }
        }
        Ok(())
    }
}
