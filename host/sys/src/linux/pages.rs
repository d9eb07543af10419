//! Finding the pages of this process that have been written, and moving them to files in memory.

use super::ends::Handle;
use super::memory::page_size;
use super::shared::{FIXED_SIZE, memory_file};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::libc;
use nix::sys::mman::{self, MapFlags, ProtFlags};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

/// `_IOWR('f', 16, struct pm_scan_arg)`, from Linux 6.7.
pub(super) const PAGEMAP_SCAN: u64 = 0xc060_6610;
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

/// A file in memory. All who map it share its pages, until they write to one.
pub struct PageFile(File);

impl PageFile {
    pub fn new() -> io::Result<Self> {
        memory_file("wexec-pages").map(Self)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        // A worker without a folder may not call `pwrite`.
        (&self.0).seek(SeekFrom::Start(offset))?;
        (&self.0).write_all(bytes)
    }

    /// Nobody can change it afterwards.
    pub fn seal(&self) -> io::Result<()> {
        Ok(fcntl(&self.0, FcntlArg::F_ADD_SEALS(FIXED_SIZE | SealFlag::F_SEAL_WRITE)).map(drop)?)
    }

    pub fn is_sealed(&self) -> bool {
        let seals = fcntl(&self.0, FcntlArg::F_GET_SEALS).map(SealFlag::from_bits_truncate);
        seals.is_ok_and(|seals| seals.contains(FIXED_SIZE | SealFlag::F_SEAL_WRITE))
    }

    /// Makes `memory` a private copy of the file from `offset` on, and frees the pages that it had.
    ///
    /// # Safety
    ///
    /// `memory` must be whole pages of a mapping whose owner only ever unmaps or replaces them. While they are mapped,
    /// that part of the file may only be written with what `memory` holds at that time. After an error, `memory` must not
    /// be used again.
    pub unsafe fn map_over(&self, memory: &mut [u8], offset: u64) -> io::Result<()> {
        let Some(len) = NonZeroUsize::new(memory.len()) else { return Ok(()) };
        let address = NonZeroUsize::new(memory.as_mut_ptr().expose_provenance());
        let (access, flags) =
            (ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::MAP_PRIVATE | MapFlags::MAP_FIXED);
        // SAFETY: the pages are exclusively borrowed, any bytes are valid in them, and the caller promises the rest.
        unsafe { mman::mmap(address, len, access, flags, &self.0, offset.cast_signed()) }?;
        Ok(())
    }
}

impl From<PageFile> for Handle {
    fn from(file: PageFile) -> Self {
        Self(file.0)
    }
}

impl From<Handle> for PageFile {
    fn from(handle: Handle) -> Self {
        Self(handle.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
