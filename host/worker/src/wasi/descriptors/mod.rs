//! The numbers by which a core module names its streams and files.
//!
//! A guest keeps these numbers in its memory, so they are part of its state. After a rollback or a snapshot, each names
//! the file that it named before, at the same position, or else fails with `EBADF`. It never names another file.

mod stored;

pub(super) use stored::Stored;

use super::files::{Bookmark, Cursor, OpenFile, Origin, Unused};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::Errno;
use wexec_engine_abi::Device;
use wexec_wire::message::PluginSetup;

const STREAMS: [Stream; 3] = [Stream::In, Stream::Out, Stream::Err];
/// wasmtime has nothing under this number, and so answers `EBADF`.
const NOTHING: u32 = u32::MAX;
/// More than a worker can have open. It only bounds what a snapshot may say.
const MAX_NUMBER: usize = 1 << 16;
/// Not every system limits how many files a worker has open.
const MAX_FILES: usize = 1 << 10;
/// Copies and devices get numbers below this one. They hold no file open, so nothing else bounds them.
const MAX_COPY: usize = 1 << 12;

/// Each has wasmtime's number for it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stream {
    In = 0,
    Out = 1,
    Err = 2,
}

#[derive(Clone)]
enum Slot {
    Free,
    Stream(Stream),
    Device(Device),
    /// A granted folder, by wasmtime's number. That stays open when the guest closes it.
    Folder(u32),
    File(Arc<OpenFile>),
    /// It was open in the snapshot, and is opened again when it is first used.
    Bookmark(Arc<Bookmark>),
    /// Its file is gone, but the guest has not closed it.
    Stale,
}

/// A descriptor that a snapshot has, and a new instance would not.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum LeftOpen {
    Stream(Stream),
    File(Arc<Bookmark>),
    Stale,
    /// By its number in the engines' ABI.
    Device(u32),
}

/// The descriptors in a `State`, which keeps their files open.
#[derive(Default)]
pub(crate) struct SavedDescriptors(Vec<(Slot, Cursor)>);

pub(crate) struct Descriptors {
    slots: Vec<Slot>,
    /// The mount of each granted folder, in wasmtime's order. `None` is the scratch folder.
    mounts: Vec<Option<usize>>,
    /// No file gets a number after those of the streams and before this one.
    first_for_files: usize,
    /// In a restored engine, the highest number of a granted folder.
    last_folder: usize,
    unused: Unused,
}

/// The granted folders in the order of their numbers: the index of each mount or `None` for the scratch folder, and its
/// path in the guest.
pub(super) fn folders(setup: &PluginSetup) -> Vec<(Option<usize>, &str)> {
    let mounts = setup.mounts.iter().enumerate().map(|(index, mount)| (Some(index), &*mount.guest));
    let mut folders: Vec<_> = setup.scratch.as_deref().map(|guest| (None, guest)).into_iter().chain(mounts).collect();
    // Go and Zig resolve relative paths in the first folder, so one at `/` or `.` goes there.
    folders.sort_by_key(|(_, guest)| !guest.split('/').all(|part| matches!(part, "" | ".")));
    folders
}

impl Descriptors {
    pub(crate) fn new(setup: &PluginSetup, left_open: &[(usize, LeftOpen)]) -> Self {
        let mounts: Vec<_> = folders(setup).into_iter().map(|(mount, _)| mount).collect();
        let mut slots: Vec<_> = STREAMS.map(Slot::Stream).into();
        slots.extend((STREAMS.len() as u32..).take(mounts.len()).map(Slot::Folder));
        // A job of a script may get a scratch folder that its top level did not have, and folders must have no gap.
        let first_for_files = slots.len() + usize::from(setup.script.is_some() && setup.scratch.is_none());
        let mut descriptors = Self { slots, mounts, first_for_files, last_folder: 0, unused: Unused::default() };
        for (number, left) in left_open.iter().filter(|(number, _)| *number < MAX_NUMBER) {
            *descriptors.slot_or_new(*number) = match left {
                LeftOpen::Stream(stream) => Slot::Stream(*stream),
                LeftOpen::File(bookmark) => Slot::Bookmark(bookmark.clone()),
                LeftOpen::Stale => Slot::Stale,
                LeftOpen::Device(device) => Device::try_from(*device).map_or(Slot::Stale, Slot::Device),
            };
        }
        descriptors
    }

    fn slot(&self, fd: u32) -> &Slot {
        self.slots.get(fd as usize).unwrap_or(&Slot::Free)
    }

    fn slot_or_new(&mut self, number: usize) -> &mut Slot {
        self.slots.resize(self.slots.len().max(number + 1), Slot::Free);
        &mut self.slots[number]
    }

    pub(super) fn stream(&self, fd: u32) -> Option<Stream> {
        if let Slot::Stream(stream) = self.slot(fd) { Some(*stream) } else { None }
    }

    pub(super) fn device(&self, fd: u32) -> Option<Device> {
        if let Slot::Device(device) = self.slot(fd) { Some(*device) } else { None }
    }

    /// wasmtime's number for the mount, or with `None` for the scratch folder.
    fn number_of(&self, mount: Option<usize>) -> Option<u32> {
        self.mounts.iter().position(|&other| other == mount).map(|index| (STREAMS.len() + index) as u32)
    }

    /// Returns wasmtime's number for `fd`.
    pub(super) fn translate(&mut self, wasi: &mut WasiP1Ctx, fd: u32) -> u32 {
        if let Slot::Bookmark(bookmark) = self.slot(fd) {
            let file = self.number_of(Some(bookmark.origin.mount)).and_then(|it| bookmark.open(wasi, it, &self.unused));
            self.slots[fd as usize] = file.map_or(Slot::Stale, |file| Slot::File(Arc::new(file)));
        }
        match self.slot(fd) {
            Slot::Stream(stream) => *stream as u32,
            Slot::Folder(number) => *number,
            Slot::File(file) => file.number,
            Slot::Free | Slot::Device(_) | Slot::Bookmark(_) | Slot::Stale => NOTHING,
        }
    }

    /// Gives the lowest free number to the file that wasmtime has just opened as `number`, at `path` in `folder`.
    pub(super) fn add(&mut self, number: u32, folder: u32, path: &[u8]) -> u32 {
        let origin = match self.slot(folder) {
            Slot::Folder(folder) => self.mounts[*folder as usize - STREAMS.len()].map(Origin::of_mount),
            Slot::File(folder) => folder.origin.clone(),
            _ => None,
        };
        let file = OpenFile::new(number, origin.and_then(|origin| origin.join(path)), &self.unused);
        let fd = self.lowest_free();
        *self.slot_or_new(fd) = Slot::File(Arc::new(file));
        fd as u32
    }

    pub(super) fn has_room_for_a_file(&self) -> bool {
        let files =
            self.slots.iter().filter_map(|slot| if let Slot::File(file) = slot { Some(file.number) } else { None });
        self.slots.len() < MAX_FILES || files.collect::<std::collections::HashSet<_>>().len() < MAX_FILES
    }

    fn lowest_free(&self) -> usize {
        let mut numbers = (0..STREAMS.len()).chain(self.first_for_files..);
        numbers.find(|&fd| matches!(self.slot(fd as u32), Slot::Free)).unwrap_or_default()
    }

    pub(crate) fn open_device(&mut self, device: Device) -> Result<u32, Errno> {
        self.put(Slot::Device(device), None)
    }

    /// Makes `to`, or else the lowest free number, name what `fd` names. The two share a position.
    pub(crate) fn duplicate(&mut self, wasi: &mut WasiP1Ctx, fd: u32, to: Option<u32>) -> Result<u32, Errno> {
        // Two copies of a bookmark would each open the file.
        self.translate(wasi, fd);
        let copy = match self.slot(fd) {
            Slot::Free | Slot::Stale => return Err(Errno::Badf),
            _ if to == Some(fd) => return Ok(fd),
            slot => self.put(slot.clone(), to),
        };
        self.unused.close_all(wasi);
        copy
    }

    fn put(&mut self, slot: Slot, at: Option<u32>) -> Result<u32, Errno> {
        let fd = at.map_or_else(|| self.lowest_free(), |fd| fd as usize);
        if fd >= MAX_COPY {
            return Err(if at.is_some() { Errno::Badf } else { Errno::Mfile });
        }
        // The guest's libc would go on taking that number for a granted folder.
        if (STREAMS.len()..self.first_for_files).contains(&fd) {
            return Err(Errno::Busy);
        }
        *self.slot_or_new(fd) = slot;
        Ok(fd as u32)
    }

    pub(super) fn close(&mut self, wasi: &mut WasiP1Ctx, fd: u32) -> Result<(), Errno> {
        self.take(fd)?;
        self.unused.close_all(wasi);
        Ok(())
    }

    /// Both must be open.
    pub(super) fn renumber(&mut self, wasi: &mut WasiP1Ctx, from: u32, to: u32) -> Result<(), Errno> {
        if matches!(self.slot(to), Slot::Free) {
            return Err(Errno::Badf);
        }
        self.slots[to as usize] = self.take(from)?;
        self.unused.close_all(wasi);
        Ok(())
    }

    fn take(&mut self, fd: u32) -> Result<Slot, Errno> {
        match self.slot(fd) {
            Slot::Free => Err(Errno::Badf),
            _ => Ok(std::mem::replace(&mut self.slots[fd as usize], Slot::Free)),
        }
    }
}

/// As a part of an instance's state.
impl Descriptors {
    /// Replaces `saved`, and closes the files that only that had kept open.
    pub(crate) fn save(&self, wasi: &mut WasiP1Ctx, saved: &mut SavedDescriptors) {
        let mut cursor = |slot: &Slot| if let Slot::File(file) = slot { file.cursor(wasi) } else { Cursor::default() };
        saved.0 = self.slots.iter().map(|slot| (slot.clone(), cursor(slot))).collect();
        self.unused.close_all(wasi);
    }

    /// Closes the files that have been opened since. Those of an earlier context are stale.
    pub(crate) fn restore(&mut self, wasi: &mut WasiP1Ctx, saved: &SavedDescriptors) {
        let restore = |(slot, cursor): &(Slot, Cursor)| match slot {
            Slot::File(file) if !file.belongs_with(&self.unused) => Slot::Stale,
            Slot::File(file) => {
                file.set_cursor(wasi, *cursor);
                slot.clone()
            }
            _ => slot.clone(),
        };
        self.slots = saved.0.iter().map(restore).collect();
        self.unused.close_all(wasi);
    }

    /// For a snapshot. A stream that the guest has closed is not mentioned, since each job has streams of its own.
    pub(crate) fn left_open(&self, wasi: &mut WasiP1Ctx) -> Vec<(usize, LeftOpen)> {
        let describe = |(number, slot): (usize, &Slot)| {
            let left = match slot {
                Slot::Free => return None,
                Slot::Stream(stream) if *stream as usize == number => return None,
                Slot::Folder(folder) if *folder as usize == number => return None,
                Slot::Stream(stream) => LeftOpen::Stream(*stream),
                Slot::Device(device) => LeftOpen::Device(*device as u32),
                Slot::File(file) => file.bookmark(wasi).map_or(LeftOpen::Stale, |it| LeftOpen::File(Arc::new(it))),
                Slot::Bookmark(bookmark) => LeftOpen::File(bookmark.clone()),
                Slot::Folder(_) | Slot::Stale => LeftOpen::Stale,
            };
            Some((number, left))
        };
        self.slots.iter().enumerate().filter_map(describe).collect()
    }
}
