//! The memory of this process, and of the machine.

use nix::libc;
use nix::sys::mman::{self, MmapAdvise};
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::ptr::NonNull;

pub(super) fn page_size() -> usize {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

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

/// The limit that `ulimit -v` sets, in bytes.
pub fn address_space_limit() -> Option<u64> {
    getrlimit(Resource::RLIMIT_AS).ok().map(|(soft, _)| soft).filter(|&soft| soft != RLIM_INFINITY)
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

/// Reads how much private memory a process has in use.
pub struct Footprint(File);

impl Footprint {
    /// That of this process. Open it before confinement hides `/proc`.
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/statm").map(Self)
    }

    pub(super) fn of(pid: u32) -> io::Result<Self> {
        File::open(format!("/proc/{pid}/statm")).map(Self)
    }

    pub fn bytes(&self) -> Option<u64> {
        let mut line = [0; 128];
        let len = self.0.read_at(&mut line, 0).ok()?;
        let mut pages = str::from_utf8(&line[..len]).ok()?.split(' ').skip(1).map(str::parse::<u64>);
        let (resident, shared) = (pages.next()?.ok()?, pages.next()?.ok()?);
        Some(resident.saturating_sub(shared) * page_size() as u64)
    }
}

/// Names the instructions that this processor has, as far as generated code can depend on them.
pub fn cpu_features() -> Vec<u8> {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! detect {
            ($($feature:tt)*) => { vec![$(u8::from(is_x86_feature_detected!($feature))),*] };
        }
        detect!("cmpxchg16b" "sse3" "ssse3" "sse4.1" "sse4.2" "popcnt" "avx" "avx2" "fma" "bmi1" "bmi2" "lzcnt"
            "avx512f" "avx512dq" "avx512vl" "avx512vbmi" "avx512bitalg" "avx512vnni" "avxvnni")
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: `getauxval` has no preconditions.
    [libc::AT_HWCAP, libc::AT_HWCAP2].iter().flat_map(|&key| unsafe { libc::getauxval(key) }.to_le_bytes()).collect()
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
