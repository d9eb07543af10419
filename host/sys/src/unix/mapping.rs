//! Mapping files into memory.

use super::ends::Handle;
use nix::sys::mman::{self, MapFlags, ProtFlags};
use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

const READ_WRITE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);

pub(crate) fn map(Handle(file): &Handle, size: NonZeroUsize) -> io::Result<NonNull<c_void>> {
    if file.metadata()?.len() < size.get() as u64 {
        return Err(io::Error::other("the shared memory has the wrong size"));
    }
    // SAFETY: the kernel picks the address, so no existing memory is affected.
    Ok(unsafe { mman::mmap(None, size, READ_WRITE, MapFlags::MAP_SHARED, file, 0) }?)
}

/// # Safety
///
/// This must be all that [`map`] gave, and must not be used again.
pub(crate) unsafe fn unmap(start: NonNull<c_void>, size: usize) {
    // SAFETY: the caller promises it.
    let _ = unsafe { mman::munmap(start, size) };
}

/// # Safety
///
/// As for [`PageFile::map_over`](crate::PageFile::map_over).
pub(crate) unsafe fn map_over(file: &File, memory: &mut [u8], offset: u64) -> io::Result<()> {
    let Some(len) = NonZeroUsize::new(memory.len()) else { return Ok(()) };
    let address = NonZeroUsize::new(memory.as_mut_ptr().expose_provenance());
    let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_FIXED;
    // SAFETY: the pages are exclusively borrowed, any bytes are valid in them, and the caller promises the rest.
    unsafe { mman::mmap(address, len, READ_WRITE, flags, file, offset.cast_signed()) }?;
    Ok(())
}
