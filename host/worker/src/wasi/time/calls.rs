//! The calls of WASI 0.1 that read CPU time, and that wait.

use super::Readings;
use crate::wasi::MAX_RESOURCES;
use crate::wasi::calls::Call;
use crate::wasi::files::code;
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
/// Where an `event` has its type.
const EVENT_TYPE_AT: usize = 10;

/// The ids of the process's and the thread's.
pub(in crate::wasi) fn is_cpu_clock(clock: i32) -> bool {
    matches!(clock, 2 | 3)
}

/// Both CPU clocks count the time that the instance's jobs have been charged for.
pub(in crate::wasi) fn read_cpu_clock(call: &mut Call<'_>, result: i32) -> Result<i32> {
    let nanos = call.wasi.clocks.read_cpu(call.wasi.host.meter.cpu_used());
    call.answer(result, &nanos.to_le_bytes())
}

/// wasmtime gets a copy of the subscriptions, which has its own numbers for the descriptors.
pub(in crate::wasi) async fn poll_oneoff(
    call: &mut Call<'_>,
    from: i32,
    events: i32,
    count: u32,
    result: i32,
) -> Result<i32> {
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
    let skipped = match call.wasi.clocks.are_fixed() {
        true => shorten_timeouts(
            &mut copy[..events_at],
            (size, timeout_at),
            call.wasi.clocks.readings(),
            call.wasi.host.has_open_calls(),
        ),
        false => None,
    };
    for subscription in copy[..events_at].chunks_mut(size) {
        if subscription[TYPE_AT] != Eventtype::Clock as u8 {
            let fd = call.translate(i32::from_le_bytes(subscription[FD_AT..][..4].try_into()?));
            subscription[FD_AT..][..4].copy_from_slice(&fd.to_le_bytes());
        } else if count == 1 && subscription[timeout_at + 16] & 1 == 0 {
            // For a lone relative clock, wasmtime puts the whole thread to sleep, out of reach of the deadline. So this
            // sleeps here, and shows it a sleep of no time.
            let timeout = &mut subscription[timeout_at..][..8];
            let nanos = u64::from_le_bytes(timeout.try_into()?);
            if nanos > 0 || skipped.is_none() {
                tokio::time::sleep(Duration::from_nanos(nanos)).await;
            }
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
    let mut happened: Vec<_> = copy[events_at..].chunks(EVENT).take(ready as usize).collect();
    if let Some(skipped @ 1..) = skipped {
        // No time passes if a descriptor is ready.
        let is_clock = |event: &&[u8]| event[EVENT_TYPE_AT] == Eventtype::Clock as u8;
        if happened.iter().all(is_clock) {
            call.wasi.clocks.skip(skipped);
        } else {
            happened.retain(|event| !is_clock(event));
        }
    }
    call.answer(events, &happened.concat())?;
    call.answer(result, &(happened.len() as u32).to_le_bytes())
}

/// On fixed clocks, only the first timeouts become due. They do at once, unless the guest also `waits_for_host`, which
/// takes real time. Returns how far the clocks move for them.
fn shorten_timeouts(
    subscriptions: &mut [u8],
    (size, timeout_at): (usize, usize),
    now: Readings,
    waits_for_host: bool,
) -> Option<u64> {
    // The id of the clock comes before the timeout.
    let (id_at, flags_at) = (timeout_at - 8, timeout_at + 16);
    let left = |subscription: &[u8]| {
        let timeout = u64::from_le_bytes(*subscription[timeout_at..].first_chunk().unwrap_or(&[0; 8]));
        match (subscription[flags_at] & 1, subscription[id_at]) {
            (0, _) => timeout,
            (_, 0) => timeout.saturating_sub(now.wall),
            _ => timeout.saturating_sub(now.monotonic),
        }
    };
    let clocks: Vec<_> = subscriptions.chunks_mut(size).filter(|it| it[TYPE_AT] == Eventtype::Clock as u8).collect();
    let first = clocks.iter().map(|subscription| left(subscription)).min()?;
    for subscription in clocks {
        let timeout = if left(subscription) > first {
            u64::MAX
        } else if waits_for_host {
            first
        } else {
            0
        };
        subscription[timeout_at..][..8].copy_from_slice(&timeout.to_le_bytes());
        subscription[flags_at] = 0;
    }
    Some(first)
}
