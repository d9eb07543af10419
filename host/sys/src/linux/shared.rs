//! Memory that is shared with another process, and sleeping until a word of memory changes.

use super::ends::Handle;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::mman::{self, MapFlags, ProtFlags};
use nix::sys::time::TimeSpec;
use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub(super) const FIXED_SIZE: SealFlag =
    SealFlag::F_SEAL_GROW.union(SealFlag::F_SEAL_SHRINK).union(SealFlag::F_SEAL_SEAL);

pub(super) fn memory_file(name: &str) -> io::Result<File> {
    Ok(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?.into())
}

/// A type that can live in memory which an untrusted process writes to.
///
/// # Safety
///
/// It must consist only of atomic integers, so that any bytes are a valid value and may change at any time.
pub unsafe trait Shareable: Sync {}

/// A `T` that is mapped into two processes.
pub struct Shared<T>(NonNull<T>);

// SAFETY: this owns its mapping and only hands out `&T`, which is `Sync`.
unsafe impl<T: Shareable> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Shareable> Sync for Shared<T> {}

impl<T: Shareable> Shared<T> {
    /// Makes a zeroed `T`, and the handle with which another process can map it. Its size is sealed, or
    /// that process could shrink it and have this one killed by `SIGBUS`.
    pub fn create() -> io::Result<(Self, Handle)> {
        let handle = Handle(memory_file("wexec-control")?);
        handle.0.set_len(size_of::<T>() as u64)?;
        fcntl(&handle.0, FcntlArg::F_ADD_SEALS(FIXED_SIZE))?;
        Ok((Self::map(&handle)?, handle))
    }

    /// Maps what [`Shared::create`] made.
    pub fn map(Handle(file): &Handle) -> io::Result<Self> {
        let file_size = file.metadata()?.len();
        let size = NonZeroUsize::new(size_of::<T>()).filter(|size| size.get() as u64 == file_size);
        let size = size.ok_or_else(|| io::Error::other("the shared memory has the wrong size"))?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no existing memory is affected.
        Ok(Self(unsafe { mman::mmap(None, size, access, MapFlags::MAP_SHARED, file, 0) }?.cast()))
    }
}

impl<T: Shareable> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the mapping is page-aligned, as large as `T` and lives as long as `self`; `T` is `Shareable`.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and no reference into it outlives `self`.
        let _ = unsafe { mman::munmap(self.0.cast(), size_of::<T>()) };
    }
}

/// An atomic word that threads can sleep on, in one process or in [`Shared`] memory.
#[derive(Default)]
#[repr(transparent)]
pub struct Doorbell(AtomicU32);

impl Doorbell {
    /// Sleeps while the word is `expected`: until [`Doorbell::ring`], a signal, or the end of `timeout`.
    pub fn wait(&self, expected: u32, timeout: Option<Duration>) {
        let timeout = timeout.map(TimeSpec::from_duration);
        let timeout = timeout.as_ref().map_or(std::ptr::null(), |timeout| timeout.as_ref() as *const libc::timespec);
        // SAFETY: both pointers are valid for the call, which only reads them.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), libc::FUTEX_WAIT, expected, timeout) };
    }

    /// Wakes all who sleep on it.
    pub fn ring(&self) {
        // SAFETY: the pointer is valid, and only serves as a key.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
    }
}

impl Deref for Doorbell {
    type Target = AtomicU32;

    fn deref(&self) -> &AtomicU32 {
        &self.0
    }
}
