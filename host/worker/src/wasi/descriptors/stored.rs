//! Descriptors as a saved state has them. They name folders by the guest's paths, since a restored instance has other grants.

use super::{Descriptors, MAX_NUMBER, STREAMS, Slot, Stream};
use crate::wasi::files::{Bookmark, OpenFile, Opened, Origin};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use wasmtime::{Result, ensure};
use wasmtime_wasi::p1::WasiP1Ctx;
use wexec_engine_abi::Device;
use wexec_wire::message::PluginSetup;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(in crate::wasi) enum Stored {
    Stream(Stream),
    /// By its number in the engines' ABI.
    Device(u32),
    Scratch,
    Folder(String),
    InScratch {
        path: String,
        opened: Opened,
    },
    InFolder {
        folder: String,
        path: String,
        inode: u64,
        opened: Opened,
    },
    /// It shares its position with this lower descriptor.
    SameAs(u32),
    Stale,
}

impl Descriptors {
    /// `locate` gives the path in the scratch folder of a file that has been opened there.
    pub(in crate::wasi) fn store(
        &self,
        wasi: &mut WasiP1Ctx,
        setup: &PluginSetup,
        mut locate: impl FnMut(&mut WasiP1Ctx, &OpenFile) -> Option<String>,
    ) -> BTreeMap<u32, Stored> {
        let in_folder = |Bookmark { origin: Origin { mount, path }, inode, opened }| {
            let folder = setup.mounts.get(mount).map(|mount| mount.guest.clone());
            folder.map_or(Stored::Stale, |folder| Stored::InFolder { folder, path, inode, opened })
        };
        let (mut stored, mut first_names) = (BTreeMap::new(), HashMap::new());
        for (fd, slot) in (0..).zip(&self.slots) {
            let descriptor = match slot {
                Slot::Free => continue,
                Slot::Stream(stream) => Stored::Stream(*stream),
                Slot::Device(device) => Stored::Device(*device as u32),
                Slot::Folder(number) => match self.mounts[*number as usize - STREAMS.len()] {
                    Some(mount) => Stored::Folder(setup.mounts[mount].guest.clone()),
                    None => Stored::Scratch,
                },
                Slot::File(file) => match *first_names.entry(file.number).or_insert(fd) {
                    first if first != fd => Stored::SameAs(first),
                    _ if file.origin.is_some() => file.bookmark(wasi).map_or(Stored::Stale, in_folder),
                    _ => match locate(wasi, file).zip(file.opened(wasi)) {
                        Some((path, opened)) => Stored::InScratch { path, opened },
                        None => Stored::Stale,
                    },
                },
                Slot::Bookmark(bookmark) => in_folder(Bookmark::clone(bookmark)),
                Slot::Stale => Stored::Stale,
            };
            stored.insert(fd, descriptor);
        }
        stored
    }

    /// Replaces those of a new instance. Each file is opened as the guest would open it, and is stale if that fails.
    pub(in crate::wasi) fn load(
        &mut self,
        wasi: &mut WasiP1Ctx,
        setup: &PluginSetup,
        stored: BTreeMap<u32, Stored>,
    ) -> Result<()> {
        let mount_at = |guest: &str| setup.mounts.iter().position(|mount| mount.guest == guest);
        self.slots.clear();
        for (fd, descriptor) in stored {
            ensure!((fd as usize) < MAX_NUMBER, "it has a descriptor with the number {fd}");
            let slot = match descriptor {
                Stored::Stream(stream) => Some(Slot::Stream(stream)),
                Stored::Device(device) => {
                    Device::try_from(device).ok().filter(|_| setup.script.is_some()).map(Slot::Device)
                }
                Stored::Scratch => self.number_of(None).map(Slot::Folder),
                Stored::Folder(guest) => mount_at(&guest).and_then(|it| self.number_of(Some(it))).map(Slot::Folder),
                Stored::InScratch { path, opened } => self
                    .number_of(None)
                    .and_then(|folder| opened.open(wasi, folder, &path, None, &self.unused))
                    .map(|file| Slot::File(Arc::new(file))),
                Stored::InFolder { folder, path, inode, opened } => mount_at(&folder)
                    .map(|mount| Slot::Bookmark(Arc::new(Bookmark { origin: Origin { mount, path }, inode, opened }))),
                Stored::SameAs(first) => {
                    self.translate(wasi, first);
                    Some(self.slot(first).clone())
                }
                Stored::Stale => None,
            };
            *self.slot_or_new(fd as usize) = slot.unwrap_or(Slot::Stale);
        }
        if setup.script.is_some() {
            self.add_new_folders();
        }
        Ok(())
    }

    /// An engine looks for its folders again. Those that are new get free numbers, perhaps among those of files.
    fn add_new_folders(&mut self) {
        for number in (STREAMS.len() as u32..).take(self.mounts.len()) {
            if !self.slots.iter().any(|slot| matches!(slot, Slot::Folder(other) if *other == number)) {
                let free = (STREAMS.len()..).find(|&fd| matches!(self.slot(fd as u32), Slot::Free));
                *self.slot_or_new(free.unwrap_or_default()) = Slot::Folder(number);
            }
        }
        self.last_folder = self.slots.iter().rposition(|slot| matches!(slot, Slot::Folder(_))).unwrap_or_default();
    }

    /// Whether a search for granted folders has to go on after `fd`, though that is none.
    pub(in crate::wasi) fn is_between_folders(&self, fd: u32) -> bool {
        (STREAMS.len()..self.last_folder).contains(&(fd as usize)) && !matches!(self.slot(fd), Slot::Folder(_))
    }
}
