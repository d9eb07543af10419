//! Checks the directories that a plugin is granted.

use crate::error::LoadError;
use crate::load::Loader;
use crate::pool::order::Grant;
use crate::sys::confine::Access;
use crate::wire::message::Mount;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Makes the host path of each mount canonical, and returns what a worker has to be confined to.
pub(super) fn resolve(mounts: &mut [Mount], loader: &Loader) -> Result<Vec<Grant>, LoadError> {
    let mut grants = mounts.iter_mut().map(|mount| resolve_one(mount, loader)).collect::<Result<Vec<_>, _>>()?;
    grants.sort();
    grants.dedup();
    Ok(grants)
}

fn resolve_one(mount: &mut Mount, loader: &Loader) -> Result<Grant, LoadError> {
    let given = Path::new(&mount.host);
    let refuse = |reason| LoadError::Grant { path: given.to_owned(), reason };
    let path = given.canonicalize().map_err(|error| refuse(error.to_string()))?;
    // Opening it finds out now what a worker would otherwise find out for each job.
    let metadata = path.read_dir().and_then(|_| path.metadata()).map_err(|error| refuse(error.to_string()))?;
    if mount.access == Access::ReadWrite
        && let Some(cache) = loader.guarded_caches().find(|cache| cache.is_reachable_from(&path))
    {
        return Err(refuse(format!(
            "a guest could plant native code in the compile cache, `{}`; grant a narrower folder, or move the cache \
             with `WEXEC_CACHE_DIR`",
            cache.path().display()
        )));
    }
    mount.host = path.clone().into();
    Ok(Grant { path, access: mount.access, identity: (metadata.dev(), metadata.ino()) })
}
