//! Waiting, in both versions of WASI. On fixed [clocks](super::clocks), a wait moves them on in place of taking time.

use super::MAX_RESOURCES;
use super::calls::Call;
use super::clocks::{Clocks, Readings};
use super::context::HasWasi;
use super::files::code;
use crate::host::Host;
use std::time::Duration;
use wasmtime::component::{self, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p0::wasi_unstable;
use wasmtime_wasi::p1::types::{Errno, Eventtype};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self, WasiSnapshotPreview1};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host as _;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};
use wiggle::GuestMemory;

/// The interface as wasmtime defines it. Components that import an earlier version get this one too.
const MONOTONIC_CLOCK: &str = "wasi:clocks/monotonic-clock@0.2.12";
/// The size of an `event`.
const EVENT: usize = 32;
/// Where a `subscription` has its type, and its descriptor if it has one.
const TYPE_AT: usize = 8;
const FD_AT: usize = 16;
/// Where an `event` has its type.
const EVENT_TYPE_AT: usize = 10;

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

/// Gives WASI 0.2 timers that go by fixed clocks.
pub(super) fn add_to_component_linker<T: HasWasi>(linker: &mut component::Linker<T>) -> Result<()> {
    let mut interface = linker.allow_shadowing(true).instance(MONOTONIC_CLOCK)?;
    interface.func_wrap("subscribe-duration", |mut store: StoreContextMut<'_, T>, (nanos,): (u64,)| {
        let clocks = &store.data_mut().wasi().clocks;
        if !clocks.are_fixed() {
            return Ok((store.data_mut().clocks().subscribe_duration(nanos)?,));
        }
        let due = clocks.readings().monotonic.saturating_add(nanos);
        start(store.data_mut(), due)
    })?;
    interface.func_wrap("subscribe-instant", |mut store: StoreContextMut<'_, T>, (due,): (u64,)| {
        if !store.data_mut().wasi().clocks.are_fixed() {
            return Ok((store.data_mut().clocks().subscribe_instant(due)?,));
        }
        start(store.data_mut(), due)
    })
}

fn start(data: &mut impl HasWasi, due: u64) -> Result<(Resource<DynPollable>,)> {
    let timer = Timer { host: data.wasi().host, clocks: data.wasi().clocks.clone(), due };
    let table = data.ctx().table;
    let timer = table.push(timer)?;
    Ok((subscribe(table, timer)?,))
}

struct Timer {
    host: &'static Host,
    clocks: Clocks,
    due: u64,
}

#[wasmtime_wasi::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        let left = || self.due.saturating_sub(self.clocks.readings().monotonic);
        if left() == 0 {
            return;
        }
        // All else that the guest waits for gets its turn first.
        let awaited = self.clocks.await_timer(self.due);
        tokio::task::yield_now().await;
        if !awaited.is_first() {
            std::future::pending::<()>().await;
        }
        if self.host.has_open_calls() {
            tokio::time::sleep(Duration::from_nanos(left())).await;
        }
        self.clocks.skip(left());
    }
}
