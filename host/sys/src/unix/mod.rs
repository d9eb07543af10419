//! What the back ends `linux` and `posix` share. Where it needs a child or an event, it takes that of the chosen one.

pub mod confine;
pub mod ends;
pub mod file;
pub mod folder;
pub mod mapping;
pub mod process;
pub mod signals;
pub mod spawn;
pub mod stdio;

use std::io;
use std::os::fd::RawFd;

/// The most descriptors that a child, and so a guest, can have open.
pub(crate) const MAX_DESCRIPTORS: RawFd = 1024;

/// Repeats `call` for as long as a signal interrupts it.
pub(crate) fn restart<T>(mut call: impl FnMut() -> nix::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(nix::Error::EINTR) => {}
            result => return Ok(result?),
        }
    }
}
