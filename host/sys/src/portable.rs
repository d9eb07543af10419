//! What stands in, on other systems, for the ways in which Linux only saves time.

use crate::folder::{Entry, Kind};
use crate::lock;
use crate::os::child::Child;
use crate::os::ends::Handle;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::ops::{ControlFlow, Deref, Range};
use std::path::PathBuf;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

fn unsupported<T>() -> io::Result<T> {
    Err(io::ErrorKind::Unsupported.into())
}

/// An atomic word that the threads of one process can sleep on.
#[derive(Default)]
pub struct Doorbell {
    word: AtomicU32,
    sleepers: (Mutex<()>, Condvar),
}

impl Doorbell {
    /// Sleeps while the word is `expected`: until [`Doorbell::ring`], or the end of `timeout`.
    pub fn wait(&self, expected: u32, timeout: Option<Duration>) {
        let guard = lock(&self.sleepers.0);
        match timeout {
            _ if self.word.load(SeqCst) != expected => {}
            Some(timeout) => drop(self.sleepers.1.wait_timeout(guard, timeout)),
            None => drop(self.sleepers.1.wait(guard)),
        }
    }

    /// Wakes all who sleep on it.
    pub fn ring(&self) {
        drop(lock(&self.sleepers.0));
        self.sleepers.1.notify_all();
    }
}

impl Deref for Doorbell {
    type Target = AtomicU32;

    fn deref(&self) -> &AtomicU32 {
        &self.word
    }
}

/// An atomic word in [`Shared`](crate::Shared) memory. No ring reaches another process, so whoever waits for it only naps.
#[repr(transparent)]
pub struct SharedDoorbell(AtomicU32);

impl SharedDoorbell {
    const NAP: Duration = Duration::from_micros(100);

    /// It may return while the word is still `expected`.
    pub fn wait(&self, expected: u32, timeout: Option<Duration>) {
        if self.0.load(SeqCst) == expected {
            std::thread::sleep(timeout.map_or(Self::NAP, |timeout| timeout.min(Self::NAP)));
        }
    }

    pub fn ring(&self) {}
}

impl Deref for SharedDoorbell {
    type Target = AtomicU32;

    fn deref(&self) -> &AtomicU32 {
        &self.0
    }
}

/// No child is pinned to a core.
#[derive(Default)]
pub struct Affinity(());

impl Affinity {
    pub fn pin_here(&mut self, _: &Child) -> io::Result<()> {
        unsupported()
    }

    pub fn unpin(&mut self, _: &Child) {}
}

/// No file can be held, so each artifact is a sealed copy.
pub enum HeldFile {}

impl HeldFile {
    pub fn hold(_: &File) -> io::Result<Self> {
        unsupported()
    }

    pub fn lend(&self, _: &Child) -> io::Result<Handle> {
        match *self {}
    }
}

/// No path opens an artifact.
pub(crate) fn path(_: &File) -> Option<PathBuf> {
    None
}

/// The system does not tell which pages have been written.
pub enum PageTable {}

impl PageTable {
    pub fn open() -> io::Result<Self> {
        unsupported()
    }

    pub fn written(&self, _: &[u8]) -> io::Result<Vec<Range<usize>>> {
        match *self {}
    }
}

/// A file of pages has no seals.
pub(crate) fn seal(_: &File) -> io::Result<()> {
    Ok(())
}

pub(crate) fn is_sealed(_: &File) -> bool {
    true
}

/// The pages stay as they are.
pub fn discard(_: &mut [u8]) {}

pub fn prefer_huge_pages(_: &mut [MaybeUninit<u8>]) {}

/// A listing always reads a folder from its start.
pub const CAN_RESUME_LISTING: bool = false;

/// Visits `names` from `position` on, which counts them.
pub(crate) fn list_from(
    names: impl Iterator<Item = io::Result<Vec<u8>>>,
    position: u64,
    mut visit: impl FnMut(Entry<'_>) -> ControlFlow<()>,
) -> io::Result<()> {
    for (name, next_position) in names.zip(1..).skip(position as usize) {
        if visit(Entry { name: &name?, kind: Kind::Unknown, next_position }).is_break() {
            break;
        }
    }
    Ok(())
}
