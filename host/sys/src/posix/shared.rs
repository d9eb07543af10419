//! Memory that is shared with another process.

use super::ends::Handle;
use nix::fcntl::OFlag;
use nix::sys::mman::{shm_open, shm_unlink};
use nix::sys::stat::Mode;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::num::NonZeroUsize;

pub(crate) use crate::unix::mapping::{map, unmap};

/// macOS lets the size of such an object be set only once.
pub(crate) fn create(size: NonZeroUsize) -> io::Result<Handle> {
    // A name may have 31 bytes.
    let name = format!("/wexec-{:016x}", RandomState::new().hash_one(std::process::id()));
    let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL;
    let file = File::from(shm_open(name.as_str(), flags, Mode::S_IRUSR | Mode::S_IWUSR)?);
    shm_unlink(name.as_str())?;
    file.set_len(size.get() as u64).map(|()| Handle(file))
}
