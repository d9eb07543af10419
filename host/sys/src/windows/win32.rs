//! Small helpers for calling Win32.

use std::ffi::OsStr;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::time::Duration;
use windows_sys::Win32::Foundation::{DuplicateHandle, FILETIME, HANDLE, INVALID_HANDLE_VALUE};
use windows_sys::Win32::System::Threading::GetCurrentProcess;
use windows_sys::core::BOOL;

pub(super) fn check(has_succeeded: BOOL) -> io::Result<()> {
    if has_succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(super) fn has_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

/// Takes what a call has returned that makes a handle.
///
/// # Safety
///
/// If it is valid, nothing else may own it.
pub(super) unsafe fn own(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the caller promises it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// It needs no closing, and has all rights.
pub(super) fn this_process() -> HANDLE {
    // SAFETY: the call has no preconditions.
    unsafe { GetCurrentProcess() }
}

/// Returns a copy of `handle` that is valid in `process`. It has `access`, or else the same rights.
pub(super) fn duplicate(handle: &impl AsRawHandle, process: HANDLE, access: Option<u32>) -> io::Result<HANDLE> {
    use windows_sys::Win32::Foundation::DUPLICATE_SAME_ACCESS;
    let (access, options) = access.map_or((0, DUPLICATE_SAME_ACCESS), |access| (access, 0));
    let mut copy = std::ptr::null_mut();
    // SAFETY: `copy` is valid to write, and the call fails cleanly for a handle that is not valid.
    check(unsafe { DuplicateHandle(this_process(), handle.as_raw_handle(), process, &mut copy, access, 0, options) })?;
    Ok(copy)
}

/// The text with a NUL at its end.
pub(super) fn wide(text: impl AsRef<OsStr>) -> io::Result<Vec<u16>> {
    let mut units: Vec<_> = text.as_ref().encode_wide().collect();
    if units.contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "a name cannot have a NUL in it"));
    }
    units.push(0);
    Ok(units)
}

/// Windows counts time in steps of 100 ns.
pub(super) fn from_ticks(ticks: u64) -> Duration {
    Duration::new(ticks / 10_000_000, (ticks % 10_000_000) as u32 * 100)
}

pub(super) fn from_file_time(time: FILETIME) -> Duration {
    from_ticks(u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime))
}

/// A number that no other process can guess.
pub(super) fn random() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id())
}

/// The size of a `T`, as calls take it.
pub(super) const fn size<T>() -> u32 {
    size_of::<T>() as u32
}
