//! Runs one job, from setting up its store to sending its report.

use crate::checkpoint::Checkpoint;
use crate::collect::Collected;
use crate::guest::{Guest, Pending};
use crate::guests::{Call, CoreInstance, Live, Returned};
use crate::link::{Ending, Link};
use crate::plugin::Plugin;
use crate::profile::Profile;
use crate::scratch::Scratch;
use crate::ticker::{TICK, Ticker};
use crate::wasi::{Input, Invocation};
use crate::{linear_stack, verdict};
use wexec_wire::frame::MAX_BULK;
use wexec_wire::sys::confine::Access;
use wexec_wire::sys::memory::Footprint;
use wexec_wire::sys::process::exit_now;
use wexec_wire::text::clip;

use bytes::Bytes;
use std::collections::HashMap;
use std::fs::File;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use wasmtime::error::Context as _;
use wasmtime::{Result, Store, UpdateDeadline};
use wexec_wire::message::{
    Attachments, Codec, Entry, Extras, Failure, FromWorker, JobOrder, KeptId, Measures, Refusal, Report, ResultKind,
};

/// A job that takes longer gains nothing from a ready instance.
const WORTH_MAKING_READY: Duration = Duration::from_millis(1);

/// What a worker has for all of its jobs.
pub(crate) struct Resources {
    pub(crate) link: &'static Link,
    pub(crate) ticker: Ticker,
    pub(crate) executor: tokio::runtime::Runtime,
    pub(crate) grants: Vec<(File, Access)>,
    pub(crate) scratch: Option<Scratch>,
    pub(crate) is_dedicated: bool,
    pub(crate) footprint: Option<&'static Footprint>,
    pub(crate) kept: HashMap<KeptId, (ResultKind, Bytes)>,
}

type Verdict = Result<Returned, Failure>;

/// Runs a job that has been claimed, and reports its outcome. `ready` is what [`make_ready`] gave for its plugin.
///
/// Returns whether [`make_ready`] may follow. That has no limits, so this job must have shown that making an instance is
/// quick and stays within them.
pub(crate) fn run(
    resources: &mut Resources,
    plugin: &mut Plugin,
    ready: Option<Store<Guest>>,
    order: &JobOrder,
    extras: &Extras,
) -> bool {
    let ready = ready.filter(|store| order.limits.memory.is_none_or(|limit| store.data().account.used <= limit));
    let may_last = plugin.setup.reuse && !matches!(order.entry, Entry::Command | Entry::Describe);
    let (mut store, mut live) = match plugin.lasting.take().filter(|_| may_last) {
        Some((store, live)) => (store, Some(live)),
        None => (ready.unwrap_or_else(|| new_store(plugin, new_guest(resources, plugin))), None),
    };
    let checkpoint = live.as_ref().filter(|_| extras.rollback).and_then(Live::as_core).map(|instance| {
        plugin.checkpoint.take().unwrap_or_else(|| {
            let mut checkpoint = Checkpoint::default();
            checkpoint.update(&mut store, instance);
            checkpoint
        })
    });
    if extras.profile {
        store.data_mut().profile = plugin.code.profiler(&plugin.setup.name).ok().map(Profile::start);
    }
    resources.ticker.job_starts(&plugin.runtime.engine, order.limits.timeout);
    let result = prepare(resources, &mut store, live.is_none(), order, extras).and_then(|()| {
        let gone = || Failure::InvalidInput("the call that was to leave this result failed".to_owned());
        let kept = extras.kept_input.map(|id| resources.kept.get(&id).cloned().ok_or_else(gone)).transpose()?;
        if let Entry::Fetch(_) = order.entry {
            return Ok(Ok(Ok(kept.map_or(Returned::NOTHING, |(kind, bytes)| Returned::Owned(kind, bytes)))));
        }
        let must_keep_instance = resources.is_dedicated && checkpoint.is_none();
        let call = Call { entry: order.entry, kept: kept.map(|(_, bytes)| bytes), must_keep_instance };
        let result = drive(resources, plugin.code.call(&mut store, &mut live, call));
        let checks_json = extras.checks_json && matches!(order.entry, Entry::Function(_, Codec::Json));
        Ok(result.map(|verdict| if checks_json { verdict.and_then(|it| check_json(it, &store)) } else { verdict }))
    });
    let mut ending = resources.link.finish();
    resources.ticker.job_ends();
    let (result, error) = match result {
        Ok(Ok(verdict)) => (verdict, None),
        Ok(Err(error)) => (Ok(Returned::NOTHING), Some(error)),
        Err(failure) => (Err(verdict::reconsider(failure, store.data())), None),
    };
    let verdict = match (ending.stop.take(), &error) {
        (Some(failure), _) => Err(verdict::reconsider(failure, store.data())),
        (None, None) => result,
        (None, Some(error)) => {
            let pointer = stack_pointer(&mut store, live.as_ref());
            verdict::of_error(error, store.data(), order.entry, pointer).and(result)
        }
    };
    let backtrace = match (&verdict, error) {
        (Err(failure), Some(error)) => verdict::frames_of(failure, &error, store.data()),
        _ => String::new(),
    };
    let has_run_guest = verdict.is_ok() && matches!(order.entry, Entry::Function(..) | Entry::Command);
    // Before the store is dropped, so that the host works on the outcome while the memory is reset.
    let is_intact = report(resources, &mut store, (verdict, backtrace), &ending, order, extras);

    let (mut store, live) = match (live.filter(|_| may_last && is_intact), checkpoint) {
        (Some(live), mut checkpoint) => {
            if let Some((checkpoint, instance)) = checkpoint.as_mut().zip(live.as_core()) {
                checkpoint.update(&mut store, instance);
            }
            plugin.checkpoint = checkpoint;
            (store, live)
        }
        (None, Some(checkpoint)) => {
            // If this fails, the next job must learn that the state is lost.
            let restored = roll_back(resources, plugin, store, &checkpoint).unwrap_or_else(|_| exit_now(1));
            plugin.checkpoint = Some(checkpoint);
            restored
        }
        (None, None) => {
            plugin.reset.drop_store(store, ending.wall);
            return has_run_guest && !may_last && ending.wall < WORTH_MAKING_READY;
        }
    };

    let guest = store.data_mut();
    (guest.input, guest.reply) = (Pending::Nothing, Vec::new());
    guest.earlier_cpu += ending.cpu;
    if guest.scratch.as_ref().is_some_and(|scratch| scratch.clear().is_err()) {
        // The next job must find neither files nor, silently, a new instance.
        exit_now(1);
    }
    plugin.lasting = Some((store, live));
    false
}

/// Makes the store and the instance of a job that has not come yet.
pub(crate) fn make_ready(resources: &Resources, plugin: &Plugin) -> Option<Store<Guest>> {
    // A job must report the same usage each time. Instantiating can use fuel, and a job's files can fail it before that.
    if plugin.setup.settings.fuel || resources.scratch.is_some() || plugin.code.core().is_none() {
        return None;
    }
    let (mut store, instance) = allocate(resources, plugin, new_guest(resources, plugin)).ok()?;
    store.data_mut().ready = Some(instance);
    Some(store)
}

/// Makes an instance between jobs, and runs none of its code.
fn allocate(resources: &Resources, plugin: &Plugin, guest: Guest) -> Result<(Store<Guest>, CoreInstance)> {
    let mut store = new_store(plugin, guest);
    // No job is running, so no limit applies.
    store.set_epoch_deadline(u64::from(u32::MAX));
    if plugin.setup.settings.fuel {
        store.set_fuel(u64::MAX)?;
    }
    let module = plugin.code.core().context("it is not a core module")?;
    let instance = drive(resources, module.allocate(&mut store))?;
    Ok((store, instance))
}

/// Replaces the instance in `store` by one that is as `checkpoint` has it.
fn roll_back(
    resources: &Resources,
    plugin: &Plugin,
    store: Store<Guest>,
    checkpoint: &Checkpoint,
) -> Result<(Store<Guest>, Live)> {
    let mut guest = store.into_data();
    guest.forget_instance();
    if guest.has_lost_wasi {
        guest.prepare_wasi(Invocation::NONE, &resources.grants)?;
    }
    let (mut store, live) = allocate(resources, plugin, guest)?;
    checkpoint.restore(&mut store, live.instance)?;
    Ok((store, Live::Core(live)))
}

fn check_json(returned: Returned, store: &Store<Guest>) -> Verdict {
    if let (ResultKind::Value, json) = returned.view(store) {
        let checked = serde_json::from_slice::<&serde_json::value::RawValue>(json);
        checked.map_err(|error| Failure::InvalidOutput(format!("it is not JSON: {error}")))?;
    }
    Ok(returned)
}

fn stack_pointer(store: &mut Store<Guest>, live: Option<&Live>) -> Option<u32> {
    live?.as_core()?.get_global(&mut *store, linear_stack::EXPORT)?.get(store).i32().map(i32::cast_unsigned)
}

/// Applies the limits that can only be checked at the end, and sends the report. Returns whether the instance is fit
/// for another job.
fn report(
    resources: &mut Resources,
    store: &mut Store<Guest>,
    (mut verdict, backtrace): (Verdict, String),
    ending: &Ending,
    order: &JobOrder,
    extras: &Extras,
) -> bool {
    let allowed = if order.entry == Entry::Snapshot { MAX_BULK } else { resources.link.output_left() };
    let room = allowed.checked_sub(verdict.as_ref().map_or(0, |returned| returned.view(store).1.len() as u64));
    if room.is_none() {
        verdict = Err(Failure::OutputLimit);
    }
    let scratch = store.data_mut().scratch.as_mut();
    let room = room.unwrap_or(allowed);
    let Collected { files, mut contents, unmatched } = match scratch.map(|it| it.collect(&extras.collect, room)) {
        None => Collected::default(),
        Some(Ok(collected)) => collected,
        Some(Err(failure)) => {
            // Files that do not fit must not hide why a job was stopped. A full disk may well be why.
            let was_stopped =
                verdict.as_ref().is_err_and(|it| !it.spares_instance() && !matches!(it, Failure::Exit(_)));
            if !was_stopped || failure == Failure::DiskLimit {
                verdict = Err(failure);
            }
            Collected::default()
        }
    };
    let profile = store.data_mut().profile.take().and_then(|profile| profile.finish(room - contents.len() as u64));
    let profile = profile.unwrap_or_default();
    contents.extend_from_slice(&profile);
    let attachments = Attachments { files, unmatched, backtrace, profile_len: profile.len() as u64 };
    let attachments = (attachments != Attachments::default()).then(|| Box::new(attachments));
    let guest = store.data();
    let usage = Measures {
        started_nanos: ending.started.as_nanos() as u64,
        wall_nanos: ending.wall.as_nanos() as u64,
        cpu_nanos: ending.cpu.as_nanos() as u64,
        memory: guest.account.used,
        refusal: guest.account.refusal,
        fuel: if guest.setup.settings.fuel { guest.fuel_at_start - store.get_fuel().unwrap_or(0) } else { 0 },
    };
    let is_intact = verdict.as_ref().map_or_else(Failure::spares_instance, |_| true);
    let (verdict, mut result) = match verdict.as_ref().map(|returned| returned.view(store)) {
        Ok((kind, bytes)) => (Ok(kind), bytes),
        Err(failure) => (Err(failure.clone()), &[][..]),
    };
    if let (Some(id), Ok(kind)) = (extras.keep_result, &verdict) {
        resources.kept.insert(id, (*kind, Bytes::copy_from_slice(std::mem::take(&mut result))));
    }
    // The next job must not wait while this one's files are removed.
    let large = guest.scratch.as_ref().filter(|scratch| scratch.is_large());
    let retires = match large {
        // No other worker could take its place, so this job waits for that itself.
        Some(scratch) if resources.is_dedicated && guest.setup.reuse && (is_intact || extras.rollback) => {
            scratch.clear().is_err()
        }
        large => large.is_some(),
    };
    if retires {
        resources.link.send(&FromWorker::Retiring, [&[]; 2]);
    }
    resources.link.report(Report { seq: order.seq, verdict, usage, attachments }, [result, &contents]);
    if retires {
        exit_now(0);
    }
    is_intact
}

fn new_guest(resources: &Resources, plugin: &Plugin) -> Guest {
    Guest::new(resources.link, plugin.setup.clone(), plugin.holdings.clone(), resources.footprint)
}

fn new_store(plugin: &Plugin, guest: Guest) -> Store<Guest> {
    let mut store = Store::new(&plugin.runtime.engine, guest);
    store.limiter(|guest| &mut guest.account);
    store.epoch_deadline_callback(|mut store| {
        if store.data().setup.settings.fuel {
            let used = store.data().fuel_at_start - store.get_fuel()?;
            store.data().link.control.progress.fuel.store(used, Relaxed);
        }
        Profile::sample(&mut store);
        store.data().link.check()?;
        store.data_mut().audit()?;
        Ok(UpdateDeadline::Continue(1))
    });
    store
}

/// Applies the job's limits and gives it its files and streams. No guest code runs here.
fn prepare(
    resources: &Resources,
    store: &mut Store<Guest>,
    is_new: bool,
    order: &JobOrder,
    extras: &Extras,
) -> Result<(), Failure> {
    let internal = |error: &dyn std::fmt::Display| Failure::Internal(clip(format!("{error:#}").as_bytes()));
    store.set_epoch_deadline(1);
    store.set_hostcall_fuel(order.limits.memory.map_or(usize::MAX, |limit| limit as usize));
    if store.data().setup.settings.fuel {
        store.data_mut().fuel_at_start = order.limits.fuel.unwrap_or(u64::MAX);
        store.set_fuel(store.data().fuel_at_start).map_err(|error| internal(&error))?;
    }
    let guest = store.data_mut();
    if let Some(scratch) = resources.scratch.as_ref().filter(|_| is_new) {
        let folder = scratch.folder(order.plugin);
        guest.scratch = Some(folder.map_err(|error| internal(&format_args!("cannot make a scratch folder: {error}")))?);
    }
    guest.begin_job(&order.limits);
    if guest.account.used > guest.account.limit {
        return Err(Failure::MemoryLimit(Refusal::Limit));
    }
    if let Some(scratch) = &mut guest.scratch {
        scratch.fill(resources.link, &extras.files)?;
    }
    let invocation = match order.entry {
        Entry::Command => {
            Invocation { args: &extras.args, env: &extras.env, stdin: Some(Input::new(resources.link, extras.stdin)) }
        }
        _ if is_new && (guest.scratch.is_some() || !guest.setup.mounts.is_empty()) => Invocation::NONE,
        _ => return Ok(()),
    };
    guest.prepare_wasi(invocation, &resources.grants).map_err(|error| internal(&error))
}

/// Runs `future` to its end, or drops it when a limit is reached while it waits.
fn drive<T>(resources: &Resources, future: impl Future<Output = Result<T>>) -> Result<T> {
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
            if let Err(stopped) = resources.link.check() {
                // A call that is `stoppable` now fails by itself, and so the error has the guest's frames.
                return match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(result) => result,
                    Poll::Pending => Err(stopped.into()),
                };
            }
        }
    })
}
