//! Finding the pages of this process that have been written, and moving them to files in memory.

use super::shared::{FIXED_SIZE, memory_file};
use crate::native::{PAGEMAP_SCAN, page_size};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::libc;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

const PAGE_IS_FILE: u64 = 1 << 2;
const PAGE_IS_PRESENT: u64 = 1 << 3;
const PAGE_IS_SWAPPED: u64 = 1 << 4;
/// The same in an entry of `pagemap`.
const ENTRY_IS_FILE: u64 = 1 << 61;
const ENTRY_IS_SWAPPED: u64 = 1 << 62;
const ENTRY_IS_PRESENT: u64 = 1 << 63;

/// `struct pm_scan_arg`.
#[repr(C)]
#[derive(Default)]
struct Scan {
    size: u64,
    flags: u64,
    start: u64,
    end: u64,
    walk_end: u64,
    regions: u64,
    regions_len: u64,
    max_pages: u64,
    category_inverted: u64,
    category_mask: u64,
    category_anyof_mask: u64,
    return_mask: u64,
}

/// The table of this process's pages.
pub struct PageTable(File);

impl PageTable {
    /// Open it before confinement hides `/proc`.
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/pagemap").map(Self)
    }

    /// Returns, in order, the parts of `memory` that may differ from what was mapped there. It must be whole pages of
    /// private mappings.
    pub fn written(&self, memory: &[u8]) -> io::Result<Vec<Range<usize>>> {
        self.scan(memory).or_else(|_| self.read_entries(memory))
    }

    fn scan(&self, memory: &[u8]) -> io::Result<Vec<Range<usize>>> {
        let (base, mut written, mut regions) = (memory.as_ptr().addr() as u64, Vec::new(), [[0_u64; 3]; 128]);
        let mut scan = Scan {
            size: size_of::<Scan>() as u64,
            start: base,
            end: base + memory.len() as u64,
            regions_len: regions.len() as u64,
            category_inverted: PAGE_IS_FILE,
            category_mask: PAGE_IS_FILE,
            category_anyof_mask: PAGE_IS_PRESENT | PAGE_IS_SWAPPED,
            ..Scan::default()
        };
        while scan.start < scan.end {
            scan.regions = regions.as_mut_ptr().expose_provenance() as u64;
            // SAFETY: the kernel writes only to `scan`, and to as many `page_region`s as `regions` has room for.
            let count = nix::Error::result(unsafe { libc::ioctl(self.0.as_raw_fd(), PAGEMAP_SCAN as _, &mut scan) })?;
            let found = regions.iter().take(count as usize);
            written.extend(found.map(|[start, end, _]| (start - base) as usize..(end - base) as usize));
            scan.start = scan.walk_end;
        }
        Ok(written)
    }

    fn read_entries(&self, memory: &[u8]) -> io::Result<Vec<Range<usize>>> {
        let (page, mut written) = (page_size(), Vec::<Range<usize>>::new());
        let mut entries = vec![[0; size_of::<u64>()]; memory.len() / page];
        self.0.read_exact_at(entries.as_flattened_mut(), (memory.as_ptr().addr() / page * size_of::<u64>()) as u64)?;
        for (index, entry) in entries.into_iter().map(u64::from_ne_bytes).enumerate() {
            if entry & (ENTRY_IS_PRESENT | ENTRY_IS_SWAPPED) != 0 && entry & ENTRY_IS_FILE == 0 {
                match written.last_mut() {
                    Some(last) if last.end == index * page => last.end += page,
                    _ => written.push(index * page..(index + 1) * page),
                }
            }
        }
        Ok(written)
    }
}

pub(crate) use crate::unix::mapping::map_over;

pub(crate) fn create() -> io::Result<File> {
    memory_file("wexec-pages")
}

pub(crate) fn seal(file: &File) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_ADD_SEALS(FIXED_SIZE | SealFlag::F_SEAL_WRITE)).map(drop)?)
}

pub(crate) fn is_sealed(file: &File) -> bool {
    let seals = fcntl(file, FcntlArg::F_GET_SEALS).map(SealFlag::from_bits_truncate);
    seals.is_ok_and(|seals| seals.contains(FIXED_SIZE | SealFlag::F_SEAL_WRITE))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PageFile;
    use nix::sys::mman::{self, MapFlags, ProtFlags};
    use std::num::NonZeroUsize;

    #[test]
    fn both_ways_find_exactly_the_pages_that_were_written() {
        let (page, file, table) = (page_size(), PageFile::new().unwrap(), PageTable::open().unwrap());
        let len = NonZeroUsize::new(1000 * page).unwrap();
        file.write_at(0, &vec![7; len.get()]).unwrap();
        file.seal().unwrap();
        assert!(file.is_sealed() && file.write_at(0, &[1]).is_err() && !PageFile::new().unwrap().is_sealed());
        // SAFETY: the mapping is new, is never unmapped, and only this slice names it. The file is sealed.
        let memory = unsafe {
            let start = mman::mmap_anonymous(None, len, ProtFlags::PROT_READ, MapFlags::MAP_PRIVATE).unwrap();
            let memory = std::slice::from_raw_parts_mut(start.cast::<u8>().as_ptr(), len.get());
            file.map_over(memory, 0).unwrap();
            memory
        };
        assert!(memory.iter().all(|&byte| byte == 7));
        let expected: Vec<_> = (0..300).map(|index| 3 * index * page..(3 * index + 2) * page).collect();
        expected.iter().for_each(|range| memory[range.clone()].fill(0));
        assert_eq!(table.written(std::hint::black_box(memory)).unwrap(), expected);
        assert_eq!(table.read_entries(memory).unwrap(), expected);
    }
}
