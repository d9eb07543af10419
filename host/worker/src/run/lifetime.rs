//! What becomes of a job's instance when the job has ended.

use super::plugin::Lasting;
use super::store::allocate;
use super::{Plugin, Resources};
use crate::host::Reading;
use crate::kinds::{Guest, Live};
use crate::state::State;
use crate::wasi::Invocation;
use std::time::Duration;
use wasmtime::error::Context;
use wasmtime::{Result, Store};
use wexec_sys::process::exit_now;
use wexec_wire::message::Entry;

pub(super) enum Lifetime {
    /// It is dropped.
    Fresh,
    /// It takes the next job, unless this one leaves it broken. It keeps any copy that an earlier job has needed.
    Lasting(Option<Box<State>>),
    /// It takes the next job. If this one leaves it broken, it is first put back into this state.
    RolledBack(Box<State>),
    /// It has just been restored. Its copy is made after this job, so that the next one does not spend its time on that.
    Restored(Box<State>),
}

impl Lifetime {
    /// Also returns the instance that an earlier job has left, if this job is to run in it.
    pub(super) fn begin(
        resources: &Resources,
        plugin: &mut Plugin,
        entry: Entry,
        rolls_back: bool,
    ) -> (Self, Option<(Store<Guest>, Live)>) {
        let lasting = plugin.lasting.take();
        if !plugin.setup.reuse || matches!(entry, Entry::Command | Entry::Describe) {
            return (Self::Fresh, None);
        }
        let Some(Lasting { mut store, live, mut state }) = lasting else { return (Self::Lasting(None), None) };
        let lifetime = match live.as_core().filter(|_| rolls_back && resources.is_dedicated) {
            Some(instance) => {
                let mut state = state.unwrap_or_else(|| State::new(resources.page_table));
                if !state.is_current() {
                    or_lose_worker(state.update(&mut store, instance, Duration::MAX));
                }
                Self::RolledBack(state)
            }
            None => {
                state.iter_mut().for_each(|state| state.fall_behind());
                Self::Lasting(state)
            }
        };
        (lifetime, Some((store, live)))
    }

    /// Keeps, restores or drops the instance. `intact` is that instance, if it is fit for another job.
    pub(super) fn end(
        self,
        resources: &Resources,
        plugin: &mut Plugin,
        mut store: Store<Guest>,
        intact: Option<Live>,
        reading: &Reading,
    ) {
        let mut lasting = match (self, intact) {
            (Self::Fresh, _) | (Self::Lasting(_) | Self::Restored(_), None) => {
                return plugin.reset.drop_store(store, reading.wall);
            }
            (Self::Lasting(state), Some(live)) => Lasting { store, live, state },
            (Self::RolledBack(mut state) | Self::Restored(mut state), Some(live)) => {
                or_lose_worker(
                    live.as_core()
                        .context("it is not a core module")
                        .and_then(|it| state.update(&mut store, it, reading.wall)),
                );
                Lasting { store, live, state: Some(state) }
            }
            (Self::RolledBack(state), None) => or_lose_worker(roll_back(resources, plugin, store, state)),
        };
        let guest = lasting.store.data_mut();
        guest.end_job();
        guest.wasi.clocks.add_job(reading.cpu);
        if let Some(scratch) = &mut guest.wasi.scratch {
            or_lose_worker(scratch.end_job());
        }
        plugin.lasting = Some(lasting);
    }
}

/// The next job must learn that the state is lost, and not find a new instance or this job's files without a word.
fn or_lose_worker<T, E>(result: Result<T, E>) -> T {
    result.unwrap_or_else(|_| exit_now(1))
}

/// Replaces the instance in `store` by a new one that is in `state`.
fn roll_back(resources: &Resources, plugin: &Plugin, store: Store<Guest>, state: Box<State>) -> Result<Lasting> {
    let mut guest = store.into_data();
    guest.forget_instance();
    if guest.wasi.has_lost_context {
        guest.wasi.prepare(Invocation::NONE, &resources.grants)?;
    }
    let (mut store, live) = allocate(resources, plugin, guest)?;
    state.restore(&mut store, live.instance)?;
    Ok(Lasting { store, live: Live::Core(live), state: Some(state) })
}
