//! The timers of WASI 0.2 on fixed clocks. Waiting for one moves the clocks to its time.

use super::Clocks;
use crate::host::Host;
use crate::wasi::HasWasi;
use std::time::Duration;
use wasmtime::component::{self, Resource};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host as _;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};
use wexec_wire::lock;

/// The interface as wasmtime defines it. Components that import an earlier version get this one too.
const MONOTONIC_CLOCK: &str = "wasi:clocks/monotonic-clock@0.2.12";

pub(crate) fn add_to_component_linker<T: HasWasi>(linker: &mut component::Linker<T>) -> Result<()> {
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

/// Lists a timer among those that the guest waits for, until it is dropped.
struct Awaited<'a>(&'a Timer);

impl<'a> Awaited<'a> {
    fn new(timer: &'a Timer) -> Self {
        lock(&timer.clocks.0).awaited.push(timer.due);
        Self(timer)
    }

    fn is_first(&self) -> bool {
        lock(&self.0.clocks.0).awaited.iter().all(|&other| other >= self.0.due)
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        // All timers of one wait are dropped together.
        lock(&self.0.clocks.0).awaited.clear();
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        let left = || self.due.saturating_sub(self.clocks.readings().monotonic);
        if left() == 0 {
            return;
        }
        // All else that the guest waits for gets its turn first.
        let awaited = Awaited::new(self);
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
