//! Makes stores and instances, and drives the futures that run in them.

use super::{Plugin, Resources};
use crate::host::TICK;
use crate::kinds::{CoreInstance, Guest, Profile};
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use wasmtime::error::Context as _;
use wasmtime::{Result, Store, UpdateDeadline};

pub(super) fn new_guest(resources: &Resources, plugin: &Plugin) -> Guest {
    Guest::new(resources.host, plugin.setup.clone(), &plugin.holdings, resources.footprint)
}

pub(super) fn new_store(plugin: &Plugin, guest: Guest) -> Store<Guest> {
    let mut store = Store::new(&plugin.runtime.wasmtime, guest);
    store.limiter(|guest| &mut guest.account);
    store.epoch_deadline_callback(|mut store| {
        if store.data().setup.settings.fuel {
            let used = store.data().fuel_at_start - store.get_fuel()?;
            store.data().host.control.progress.fuel.store(used, Relaxed);
        }
        Profile::sample(&mut store);
        store.data().host.check()?;
        store.data().host.note_waiting(false);
        store.data_mut().wasi.audit()?;
        Ok(UpdateDeadline::Continue(1))
    });
    store
}

/// Makes the store and the instance of a job that has not come yet.
pub(crate) fn make_ready(resources: &Resources, plugin: &Plugin) -> Option<Store<Guest>> {
    // A job must report the same usage each time. Instantiating can use fuel, and a job's files can fail it before that.
    if plugin.setup.settings.fuel || resources.scratch.is_some() || plugin.code.core().is_none() {
        return None;
    }
    let (mut store, instance) = allocate(resources, plugin, new_guest(resources, plugin)).ok()?;
    store.data_mut().core.ready = Some(instance);
    Some(store)
}

/// Makes an instance between jobs, and runs none of its code.
pub(super) fn allocate(resources: &Resources, plugin: &Plugin, guest: Guest) -> Result<(Store<Guest>, CoreInstance)> {
    let mut store = new_store(plugin, guest);
    // No job is running, so no limit applies.
    lift_limits(&mut store, plugin)?;
    let module = plugin.code.core().context("it is not a core module")?;
    let instance = drive(resources, module.allocate(&mut store))?;
    Ok((store, instance))
}

/// Lets instances be made in `store` whatever the time and the fuel.
pub(super) fn lift_limits<T>(store: &mut Store<T>, plugin: &Plugin) -> Result<()> {
    store.set_epoch_deadline(u64::from(u32::MAX));
    if plugin.setup.settings.fuel {
        store.set_fuel(u64::MAX)?;
    }
    Ok(())
}

/// Runs `future` to its end, or drops it when a limit is reached while it waits.
pub(super) fn drive<T>(resources: &Resources, future: impl Future<Output = Result<T>>) -> Result<T> {
    let mut future = pin!(future);
    // Most jobs never wait, and entering the executor costs as much as they do.
    if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return result;
    }
    resources.executor.block_on(async {
        loop {
            if let Ok(result) = tokio::time::timeout(TICK, future.as_mut()).await {
                return result;
            }
            if let Err(stopped) = resources.host.check() {
                // A call that is `stoppable` now fails by itself, and so the error has the guest's frames.
                return match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(result) => result,
                    Poll::Pending => Err(stopped.into()),
                };
            }
        }
    })
}

/// Frees the tasks of requests that a job has left. The executor only does that while it runs, which most jobs never make it.
pub(super) fn drop_ended_tasks(Resources { executor, .. }: &Resources) {
    let mut before = usize::MAX;
    while let alive @ 1.. = executor.metrics().num_alive_tasks()
        && alive < before
    {
        before = alive;
        executor.block_on(tokio::task::yield_now());
    }
}
