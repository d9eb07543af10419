//! The memory of this process, and of the machine.

use nix::libc;

pub use crate::native::Footprint;
pub use crate::portable::{discard, prefer_huge_pages};
pub use crate::unix::confine::address_space_limit;

/// Whether wasmtime can map a module's memory from its artifact.
pub const CAN_MAP_IMAGES: bool = true;

/// How much memory the machine has.
pub fn total() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    if pages > 0 && size > 0 { pages.cast_unsigned() * size.cast_unsigned() } else { u64::MAX }
}
