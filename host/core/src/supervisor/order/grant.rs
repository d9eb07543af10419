//! A granted folder, as workers get it: open, so that nothing which a guest renames or links can redirect it.

use crate::sync::lock;
use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use wexec_sys::process::max_handles;
use wexec_sys::{Access, FileId, Folder};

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
    id: FileId,
}

impl Place {
    fn open(path: PathBuf) -> io::Result<(Self, Folder)> {
        let folder = Folder::open(&path)?;
        Ok((Self { path, id: folder.id()? }, folder))
    }
}

struct OpenFolder(Folder);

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
    pub(crate) fn open(&self) -> Result<Folder, String> {
        let opened = match &self.held {
            Some(held) => held.0.reopen(),
            None => Place::open(self.place.path.clone()).and_then(|(place, folder)| {
                if place == self.place { Ok(folder) } else { Err(io::Error::other("it has been replaced")) }
            }),
        };
        opened.map_err(|error| format!("cannot open the granted folder `{}`: {error}", self.place.path.display()))
    }
}

/// The folders that a pool holds open, each once.
#[derive(Default)]
pub(crate) struct OpenFolders(Mutex<HashMap<Place, Weak<OpenFolder>>>);

impl OpenFolders {
    /// `path` must be absolute, and is refused if it has a symlink.
    pub(crate) fn grant(&self, path: PathBuf, access: Access) -> io::Result<Grant> {
        let (place, folder) = Place::open(path)?;
        Ok(Grant { held: self.hold(&place, folder), place, access })
    }

    fn hold(&self, place: &Place, folder: Folder) -> Option<Arc<OpenFolder>> {
        let mut open = lock(&self.0);
        if let Some(held) = open.get(place).and_then(Weak::upgrade) {
            return Some(held);
        }
        if HELD.load(Ordering::Relaxed) >= max_handles() / 4 {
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
