//! Files that hold pages of memory.

use crate::file::read_exact_at;
use crate::os::artifact::unshared_file;
use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::ptr::{null, null_mut};
use windows_sys::Win32::System::IO::DeviceIoControl;

pub use crate::portable::PageTable;
pub(crate) use crate::portable::{is_sealed, seal};

/// `FSCTL_SET_SPARSE`.
const SET_SPARSE: u32 = 0x0009_00c4;

/// It has long gaps, which must take no room.
pub(crate) fn create() -> io::Result<File> {
    let file = unshared_file()?;
    // SAFETY: the call is given no buffer, and its count is valid to write.
    unsafe { DeviceIoControl(file.as_raw_handle(), SET_SPARSE, null(), 0, null_mut(), 0, &mut 0, null_mut()) };
    Ok(file)
}

/// No file can be mapped over a part of what wasmtime has reserved, so this reads.
///
/// # Safety
///
/// It is always safe here.
pub(crate) unsafe fn map_over(file: &File, memory: &mut [u8], offset: u64) -> io::Result<()> {
    read_exact_at(file, memory, offset)
}
