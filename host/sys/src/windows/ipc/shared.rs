//! Memory that is shared with another process.

use super::ends::Handle;
use crate::os::security::Descriptor;
use crate::os::win32::{has_code, own, wide};
use std::ffi::c_void;
use std::io;
use std::num::NonZeroUsize;
use std::os::windows::io::AsRawHandle;
use std::ptr::{NonNull, null};
use windows_sys::Win32::Foundation::{ERROR_ALREADY_EXISTS, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Memory::*;

const READ_WRITE: u32 = FILE_MAP_READ | FILE_MAP_WRITE;

/// A mapping of the paging file keeps the size that it is made with.
pub(crate) fn create(size: NonZeroUsize) -> io::Result<Handle> {
    create_as(None, size)
}

/// With a name, this user's processes can [`open`] it.
pub(super) fn create_as(name: Option<&str>, size: NonZeroUsize) -> io::Result<Handle> {
    let (name, private) = (name.map(wide).transpose()?, Descriptor::private("")?);
    let (name, attributes) = (name.as_ref().map_or(null(), Vec::as_ptr), private.attributes());
    // SAFETY: any name ends in a NUL, the descriptor outlives the call, and the handle is new.
    let (made, notice) = unsafe {
        let made = CreateFileMappingW(INVALID_HANDLE_VALUE, &attributes, PAGE_READWRITE, 0, size.get() as u32, name);
        (own(made)?, io::Error::last_os_error())
    };
    if !name.is_null() && has_code(&notice, ERROR_ALREADY_EXISTS) { Err(notice) } else { Ok(Handle(made.into())) }
}

pub(super) fn open(name: &str) -> io::Result<Handle> {
    // SAFETY: the name ends in a NUL, and the handle is new.
    Ok(Handle(unsafe { own(OpenFileMappingW(READ_WRITE, 0, wide(name)?.as_ptr())) }?.into()))
}

/// It fails if there is less than `size`.
pub(crate) fn map(Handle(mapping): &Handle, size: NonZeroUsize) -> io::Result<NonNull<c_void>> {
    // SAFETY: the system picks the address, so no existing memory is affected.
    let view = unsafe { MapViewOfFile(mapping.as_raw_handle(), READ_WRITE, 0, 0, size.get()) };
    NonNull::new(view.Value).ok_or_else(io::Error::last_os_error)
}

/// # Safety
///
/// This must be what [`map`] gave, and must not be used again.
pub(crate) unsafe fn unmap(start: NonNull<c_void>, _: usize) {
    // SAFETY: the caller promises it.
    unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: start.as_ptr() }) };
}
