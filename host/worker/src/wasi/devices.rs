//! The calls of WASI 0.1 on a device, such as the one that an engine shows as `/dev/null`. No file of the host is
//! behind it. Only engines can open one, and they do not use the old WASI.

use super::MAX_RANDOM;
use super::calls::Call;
use super::stdio::part;
use wasmtime::Result;
use wasmtime_wasi::p1::types::{Filetype, Rights};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wexec_engine_abi::Device;
use wiggle::{GuestMemory, GuestPtr};

/// wasmtime reports 0 for the streams and 1 for files.
const FILE_SYSTEM: u64 = 2;

pub(super) fn write(call: &mut Call<'_>, parts: i32, count: i32, result: i32) -> Result<i32> {
    let mut written = 0_u32;
    for index in 0..count as u32 as usize {
        written = written.saturating_add(part(call, parts, count, index)?.len() as u32);
    }
    call.answer(result, &written.to_le_bytes())
}

/// One call gives no more bytes than one of `random_get` may.
pub(super) fn read(call: &mut Call<'_>, device: Device, parts: i32, count: i32, result: i32) -> Result<i32> {
    let mut total = 0;
    for index in 0..count as u32 as usize {
        let part = part(call, parts, count, index)?;
        let len = part.len().min(MAX_RANDOM as usize - total);
        let bytes = &mut call.memory[part][..len];
        match device {
            Device::Null => break,
            Device::Zero => bytes.fill(0),
            Device::Random => {
                call.wasi.context().random_get(&mut GuestMemory::Unshared(bytes), GuestPtr::new(0), len as u32)?;
            }
        }
        total += len;
    }
    call.answer(result, &(total as u32).to_le_bytes())
}

/// A device is always at its start, even after a seek.
pub(super) fn tell(call: &mut Call<'_>, result: i32) -> Result<i32> {
    call.answer(result, &0_u64.to_le_bytes())
}

/// Writes an `fdstat`. Without the rights to seek and tell, libc would take it for a terminal.
pub(super) fn describe_descriptor(call: &mut Call<'_>, result: i32) -> Result<i32> {
    let rights = Rights::FD_READ | Rights::FD_WRITE | Rights::FD_SEEK | Rights::FD_TELL | Rights::FD_FILESTAT_GET;
    call.answer(result, [Filetype::CharacterDevice as u64, rights.bits(), 0].map(u64::to_le_bytes).as_flattened())
}

/// Writes a `filestat`: device, inode, type, links, size and three times.
pub(super) fn describe_file(call: &mut Call<'_>, device: Device, result: i32) -> Result<i32> {
    let words = [FILE_SYSTEM, 1 + device as u64, Filetype::CharacterDevice as u64, 1, 0, 0, 0, 0];
    call.answer(result, words.map(u64::to_le_bytes).as_flattened())
}
