//! The memory of this process, and of the machine.

use crate::native::page_size;
use nix::sys::mman::{self, MmapAdvise};
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr::NonNull;

pub use crate::native::Footprint;
pub use crate::unix::confine::address_space_limit;

/// Whether wasmtime can map a module's memory from its artifact. If not, it copies that for each instance.
pub const CAN_MAP_IMAGES: bool = true;

/// Gives the pages that lie wholly within `memory` back to the kernel. They then read as when they were mapped.
pub fn discard(memory: &mut [u8]) {
    // The kernel would round the length up, and so reach past the slice.
    let Some(aligned) = memory.get_mut(memory.as_ptr().align_offset(page_size())..) else { return };
    let len = aligned.len() - aligned.len() % page_size();
    // SAFETY: these whole pages are exclusively borrowed and stay mapped, and any bytes are valid in them.
    let _ = unsafe { mman::madvise(NonNull::from(aligned).cast(), len, MmapAdvise::MADV_DONTNEED) };
}

/// Asks for huge pages in a buffer that is about to be filled, if it is large. The allocator maps such a buffer afresh,
/// and a fault for each small page costs several times what copying into it does.
pub fn prefer_huge_pages(buffer: &mut [MaybeUninit<u8>]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = buffer.as_ptr().align_offset(HUGE_PAGE);
    let Some(aligned) = buffer.get_mut(skipped..).filter(|aligned| aligned.len() >= 4 * HUGE_PAGE) else { return };
    let len = aligned.len() - aligned.len() % HUGE_PAGE;
    // SAFETY: these pages are exclusively borrowed, and the advice changes none of their contents.
    let _ = unsafe { mman::madvise(NonNull::from(aligned).cast(), len, MmapAdvise::MADV_HUGEPAGE) };
}

/// How much memory this process and its children can have: that of the machine, or the lowest limit of its cgroups.
pub fn total() -> u64 {
    let machine = nix::sys::sysinfo::sysinfo().map_or(u64::MAX, |info| info.ram_total());
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let limit = |group: &Path| {
        std::fs::read_to_string(Path::new("/sys/fs/cgroup").join(group).join("memory.max")).ok()?.trim().parse().ok()
    };
    Path::new(own).ancestors().filter_map(limit).fold(machine, u64::min)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn discarding_reaches_no_byte_outside_the_slice() {
        let page = page_size();
        for (skipped, len, discarded) in [(0, 1, 0..0), (0, page + 1, 0..page), (1, 2 * page, page..2 * page)] {
            let mut memory = vec![1_u8; 5 * page];
            let start = memory.as_ptr().align_offset(page);
            let pages = &mut memory[start..start + 4 * page];
            discard(&mut pages[skipped..skipped + len]);
            assert!(pages.iter().enumerate().all(|(at, &byte)| (byte == 0) == discarded.contains(&at)), "{len}");
        }
    }
}
