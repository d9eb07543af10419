//! Memory that is shared with another process, and sleeping until a word of memory changes.

use super::ends::Handle;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::time::TimeSpec;
use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::ops::Deref;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub(crate) use crate::unix::mapping::{map, unmap};

pub(super) const FIXED_SIZE: SealFlag =
    SealFlag::F_SEAL_GROW.union(SealFlag::F_SEAL_SHRINK).union(SealFlag::F_SEAL_SEAL);

pub(super) fn memory_file(name: &str) -> io::Result<File> {
    Ok(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?.into())
}

pub(crate) fn create(size: NonZeroUsize) -> io::Result<Handle> {
    let file = memory_file("wexec-control")?;
    file.set_len(size.get() as u64)?;
    fcntl(&file, FcntlArg::F_ADD_SEALS(FIXED_SIZE))?;
    Ok(Handle(file))
}

/// An atomic word that threads can sleep on, in one process or in [`Shared`](crate::Shared) memory.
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
