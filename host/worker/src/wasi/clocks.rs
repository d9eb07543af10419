//! The clocks of CPU time, and waiting.

use super::MAX_RESOURCES;
use super::calls::Call;
use super::files::code;
use std::time::Duration;
use wasmtime::Result;
use wasmtime_wasi::p0::wasi_unstable;
use wasmtime_wasi::p1::types::{Errno, Eventtype};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self, WasiSnapshotPreview1};
use wiggle::GuestMemory;

/// The size of an `event`.
const EVENT: usize = 32;
/// Where a `subscription` has its type, and its descriptor if it has one.
const TYPE_AT: usize = 8;
const FD_AT: usize = 16;

/// The ids of the process's and the thread's.
pub(super) fn is_cpu_clock(clock: i32) -> bool {
    matches!(clock, 2 | 3)
}

/// Both CPU clocks count the time that the instance's jobs have been charged for.
pub(super) fn read_cpu_clock(call: &mut Call<'_>, result: i32) -> Result<i32> {
    let wasi = &mut *call.wasi;
    // A reading that was extrapolated may be ahead of the next.
    wasi.cpu_reading = wasi.cpu_reading.max(wasi.earlier_cpu + wasi.host.meter.cpu_used());
    let nanos = wasi.cpu_reading.as_nanos() as u64;
    call.answer(result, &nanos.to_le_bytes())
}

/// wasmtime gets a copy of the subscriptions, which has its own numbers for the descriptors.
pub(super) async fn poll_oneoff(call: &mut Call<'_>, from: i32, events: i32, count: u32, result: i32) -> Result<i32> {
    // A clock's timeout is followed by its precision and its flags.
    let (size, timeout_at, count) = if call.is_old { (56, 32, count as usize) } else { (48, 24, count as usize) };
    if count > MAX_RESOURCES {
        return Ok(code(Err(Errno::Inval)));
    }
    let (events_at, result_at) = (count * size, count * (size + EVENT));
    let mut buffer = vec![0; result_at + 2 * size_of::<u64>()];
    let padding = buffer.as_ptr().align_offset(align_of::<u64>());
    let copy = &mut buffer[padding..];
    copy[..events_at].copy_from_slice(call.bytes(from, events_at)?);
    for subscription in copy[..events_at].chunks_mut(size) {
        if subscription[TYPE_AT] != Eventtype::Clock as u8 {
            let fd = call.translate(i32::from_le_bytes(subscription[FD_AT..][..4].try_into()?));
            subscription[FD_AT..][..4].copy_from_slice(&fd.to_le_bytes());
        } else if count == 1 && subscription[timeout_at + 16] & 1 == 0 {
            // For a lone relative clock, wasmtime puts the whole thread to sleep, out of reach of the deadline. So this
            // sleeps here, and shows it a sleep of no time.
            let timeout = &mut subscription[timeout_at..][..8];
            tokio::time::sleep(Duration::from_nanos(u64::from_le_bytes(timeout.try_into()?))).await;
            timeout.fill(0);
        }
    }

    let (wasi, memory) = (call.wasi.context(), &mut GuestMemory::Unshared(copy));
    wasi.set_hostcall_fuel(call.fuel);
    let errno = if call.is_old {
        wasi_unstable::poll_oneoff(wasi, memory, 0, events_at as i32, count as i32, result_at as i32).await?
    } else {
        wasi_snapshot_preview1::poll_oneoff(wasi, memory, 0, events_at as i32, count as i32, result_at as i32).await?
    };
    if errno != code(Ok(())) {
        return Ok(errno);
    }
    let ready = u32::from_le_bytes(copy[result_at..][..4].try_into()?);
    call.answer(events, &copy[events_at..][..ready as usize * EVENT])?;
    call.answer(result, &ready.to_le_bytes())
}
