//! Linux: starting and killing children, confining them, and the primitives that host and worker talk over.
//!
//! This is the only module that names `nix`, `rustix` or `libc`.

pub mod clock;
pub mod confine;
pub mod cores;
pub mod fd;
pub mod folder;
pub mod memory;
pub mod poll;
pub mod process;
mod seccomp;
pub mod tree;

use std::io;

/// Repeats `call` for as long as a signal interrupts it.
fn restart<T>(mut call: impl FnMut() -> nix::Result<T>) -> io::Result<T> {
    loop {
        match call() {
            Err(nix::Error::EINTR) => {}
            result => return Ok(result?),
        }
    }
}

/// The effective user id.
pub fn user_id() -> u32 {
    nix::unistd::geteuid().as_raw()
}
