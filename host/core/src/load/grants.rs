//! The folders that plugins are granted.
//!
//! A guest that can write above a granted folder can put a symlink in its place. So a path is resolved once, at load,
//! and workers get the open folder. A later load finds the symlink, and refuses it if it leads out of the writable grant.

use super::cache::{Cache, is_reachable};
use super::engines::Engines;
use crate::spec::LoadError;
use crate::supervisor::{Grant, OpenFolders};
use crate::sync::lock;
use std::collections::HashSet;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use wexec_sys::Access;
use wexec_sys::folder::true_spelling;
use wexec_wire::text::escape_path;

/// A worker needs two of its 1024 descriptors for each.
const MAX_GRANTS: usize = 500;
/// As in Linux.
const MAX_SYMLINKS: usize = 40;

/// What a pool has granted.
#[derive(Default)]
pub(crate) struct Granted {
    /// Every folder that a guest of the pool has been allowed to change, even if its plugin is gone.
    writable: Mutex<HashSet<PathBuf>>,
    open: OpenFolders,
}

impl Granted {
    /// Returns a grant for each of `wanted`. No guest may write to `caches` or `engines`.
    pub(crate) fn grant(
        &self,
        wanted: &[(PathBuf, Access)],
        caches: &[Cache],
        engines: &[Engines],
    ) -> Result<Vec<Grant>, LoadError> {
        let refuse = |path: &Path, reason: String| LoadError::Grant { path: path.to_owned(), reason };
        if let Some((path, _)) = wanted.get(MAX_GRANTS) {
            return Err(refuse(path, format!("a plugin can have at most {MAX_GRANTS} grants")));
        }
        let mut routes = Vec::new();
        let mut writable = HashSet::new();
        for (path, access) in wanted {
            let route = Route::follow(path).map_err(|error| refuse(path, error.to_string()))?;
            if *access == Access::ReadWrite {
                route.check_writable(caches, engines).map_err(|reason| refuse(path, reason))?;
                writable.extend([route.end.clone(), route.as_written.clone()]);
            }
            routes.push(route);
        }
        let (mut grants, mut changeable) = (Vec::new(), Vec::new());
        for ((path, access), route) in wanted.iter().zip(routes) {
            let earlier = lock(&self.writable);
            let checked = route.check_stays_inside(|folder| writable.contains(folder) || earlier.contains(folder));
            drop(earlier);
            checked.map_err(|reason| refuse(path, reason))?;
            let end = route.end;
            grants.push(self.open.grant(end.clone(), *access).map_err(|error| refuse(path, error.to_string()))?);
            if *access == Access::ReadWrite {
                changeable.push(end);
            }
        }
        lock(&self.writable).extend(changeable);
        Ok(grants)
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
        route.end = true_spelling(route.end)?;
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
            // A drive alone is no folder yet.
            if !matches!(part, Component::Prefix(_)) && self.end.symlink_metadata()?.is_symlink() {
                if self.symlinks.len() == MAX_SYMLINKS {
                    return Err(io::Error::other("it leads through too many symlinks"));
                }
                let target = self.end.read_link()?;
                self.end.pop();
                self.symlinks.push(true_spelling(self.end.clone())?.join(part));
                self.advance(&target)?;
            }
        }
        Ok(())
    }

    fn check_writable(&self, caches: &[Cache], engines: &[Engines]) -> Result<(), String> {
        if let Some(cache) = caches.iter().find(|cache| cache.is_reachable_from(&self.end)) {
            return Err(format!(
                "a guest could plant native code in the compile cache, `{}`; grant a narrower folder, or move the \
                 cache with `WEXEC_CACHE_DIR`",
                cache.path().display()
            ));
        }
        if let Some(path) =
            engines.iter().map(Engines::path).find(|path| path.exists() && is_reachable(path, &self.end))
        {
            return Err(format!(
                "a guest could change the engines in `{}`, which run all scripts; grant a narrower folder, or move them \
                 with `WEXEC_ENGINE_DIR`",
                path.display()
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
                    escape_path(symlink),
                    grant.display()
                ));
            }
        }
        Ok(())
    }
}
