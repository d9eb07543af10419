//! Linux, from version 5.4.

pub mod artifact;
pub mod child;
pub mod clock;
pub mod confine;
pub mod cores;
pub mod ends;
pub mod file;
pub mod folder;
pub mod memory;
pub mod pages;
pub mod poll;
pub mod process;
pub mod shared;
pub mod signals;
pub mod stdio;

use std::io;
use std::os::fd::RawFd;

/// The most descriptors that a child, and so a guest, can have open.
const MAX_DESCRIPTORS: RawFd = 1024;

/// Repeats `call` for as long as a signal interrupts it.
fn restart<T>(mut call: impl FnMut() -> nix::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(nix::Error::EINTR) => {}
            result => return Ok(result?),
        }
    }
}
