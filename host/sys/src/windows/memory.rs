//! The memory of this process, and of the machine.

use super::win32::{size, this_process};
use std::io;
use windows_sys::Win32::Foundation::HANDLE;
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};

pub use crate::portable::{discard, prefer_huge_pages};

/// Whether wasmtime can map a module's memory from its artifact. Here it copies that for each instance.
pub const CAN_MAP_IMAGES: bool = false;

pub fn address_space_limit() -> Option<u64> {
    None
}

/// How much memory the machine has.
pub fn total() -> u64 {
    let mut status =
        MEMORYSTATUSEX { dwLength: size::<MEMORYSTATUSEX>(), ullTotalPhys: u64::MAX, ..Default::default() };
    // SAFETY: it is valid to write, and has its size.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys
}

/// Reads how much private memory this process has committed.
pub struct Footprint(());

impl Footprint {
    pub fn open() -> io::Result<Self> {
        Ok(Self(()))
    }

    pub fn bytes(&self) -> Option<u64> {
        private_bytes(this_process())
    }
}

pub(super) fn private_bytes(process: HANDLE) -> Option<u64> {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    // SAFETY: it is valid to write, for the size that is given.
    let has_succeeded = unsafe { K32GetProcessMemoryInfo(process, &mut counters, size::<PROCESS_MEMORY_COUNTERS>()) };
    (has_succeeded != 0).then_some(counters.PagefileUsage as u64)
}
