//! The steps of one job, from setting up its store to sending its report.

use super::lifetime::Lifetime;
use super::store::{drive, drop_ended_tasks, new_guest, new_store};
use super::verdict::Verdict;
use super::{Plugin, Resources, report, saving};
use crate::kinds::{Call, Called, Guest, Live, Profile, Returned};
use crate::state::stored::Restoring;
use crate::wasi::{Input, Invocation};
use std::time::Duration;
use wasmtime::Store;
use wexec_wire::message::{Codec, Entry, Extras, Failure, JobOrder, Refusal, ResultKind};
use wexec_wire::text::clip;

/// A job that takes longer gains nothing from a ready instance.
const WORTH_MAKING_READY: Duration = Duration::from_millis(1);

/// Runs a job that has been claimed, and reports its outcome. `ready` is what `make_ready` gave for its plugin.
///
/// Returns whether `make_ready` may follow. That has no limits, so this job must have shown that making an instance is
/// quick and stays within them.
pub(crate) fn run(
    resources: &mut Resources,
    plugin: &mut Plugin,
    ready: Option<Store<Guest>>,
    order: &JobOrder,
    extras: &Extras,
) -> bool {
    let ready = ready.filter(|store| order.limits.memory.is_none_or(|limit| store.data().account.used <= limit));
    let (mut lifetime, lasting) = Lifetime::begin(resources, plugin, order.entry, extras.rollback);
    let (mut store, mut live) = match lasting {
        Some((store, live)) => (store, Some(live)),
        None => (ready.unwrap_or_else(|| new_store(plugin, new_guest(resources, plugin))), None),
    };
    if extras.profile {
        store.data_mut().profile = plugin.code.profiler(&plugin.setup.name).ok().map(Profile::start);
    }

    resources.ticker.job_starts(&plugin.runtime.wasmtime, order.limits.timeout);
    let called = match prepare(resources, &mut store, live.is_none(), order, extras) {
        Ok(()) => call(resources, plugin, (&mut store, &mut live), &mut lifetime, order, extras),
        Err(failure) => Ok(Err(failure)),
    };
    let mut reading = resources.host.meter.finish();
    resources.ticker.job_ends();

    let verdict = Verdict::decide(called, reading.stop.take(), &mut store, live.as_ref(), order.entry);
    let has_run_guest = verdict.result.is_ok() && matches!(order.entry, Entry::Function(..) | Entry::Command);
    let may_make_ready = has_run_guest && matches!(lifetime, Lifetime::Fresh) && reading.wall < WORTH_MAKING_READY;
    // Before the store is dropped, so that the host works on the outcome while the memory is reset.
    let is_intact = report::send(resources, &mut store, verdict, &reading, order, extras);
    lifetime.end(resources, plugin, store, live.filter(|_| is_intact), &reading);
    resources.layers.clear();
    if plugin.setup.has_network {
        drop_ended_tasks(resources);
    }
    may_make_ready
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
        let folder = scratch.folder(order.plugin, guest.setup.keeps_scratch);
        guest.wasi.scratch =
            Some(folder.map_err(|error| internal(&format_args!("cannot make a scratch folder: {error}")))?);
    }
    guest.begin_job(&order.limits);
    if is_new {
        guest.wasi.seed(extras.index, order.entry == Entry::Snapshot);
    }
    if guest.account.used > guest.account.limit {
        return Err(Failure::MemoryLimit(Refusal::Limit));
    }
    if let Some(scratch) = &mut guest.wasi.scratch {
        scratch.fill(resources.host, &extras.files)?;
    }
    let invocation = match order.entry {
        Entry::Command => {
            Invocation { args: &extras.args, env: &extras.env, stdin: Some(Input::new(resources.host, extras.stdin)) }
        }
        _ if is_new && (guest.wasi.scratch.is_some() || !guest.setup.mounts.is_empty()) => Invocation::NONE,
        _ => return Ok(()),
    };
    guest.wasi.prepare(invocation, &resources.grants).map_err(|error| internal(&error))
}

fn call(
    resources: &mut Resources,
    plugin: &Plugin,
    (store, live): (&mut Store<Guest>, &mut Option<Live>),
    lifetime: &mut Lifetime,
    &JobOrder { entry, limits, .. }: &JobOrder,
    extras: &Extras,
) -> Called {
    match entry {
        Entry::Save(form) => return saving::save(resources, plugin, (store, live.as_ref()), lifetime, form),
        Entry::Restore { form, reseeds } => {
            match saving::restore(
                resources,
                plugin,
                store,
                lifetime,
                (form, Restoring { reseeds, disk_limit: limits.disk }),
            ) {
                Ok(restored) => *live = Some(restored),
                Err(failure) => return Ok(Err(failure)),
            }
        }
        Entry::Fetch(_) => {}
        _ if plugin.setup.is_restored && live.is_none() => {
            return Ok(Err(Failure::InvalidInput("a saved state only runs as a session or an instance".to_owned())));
        }
        _ => {}
    }
    let kept = match extras.kept_input.map(|id| resources.kept.get(&id)) {
        Some(None) => {
            return Ok(Err(Failure::InvalidInput("the call that was to leave this result failed".to_owned())));
        }
        kept => kept.flatten().cloned(),
    };
    if let Entry::Fetch(_) = entry {
        return Ok(Ok(kept.map_or(Returned::NOTHING, |(kind, bytes)| Returned::Owned(kind, bytes))));
    }
    let must_keep_instance = resources.is_dedicated && !matches!(lifetime, Lifetime::RolledBack(_));
    let call = Call { entry, kept: kept.map(|(_, bytes)| bytes), must_keep_instance };
    let result = drive(resources, plugin.code.call(store, live, call))?;
    let checks_json = extras.checks_json && matches!(entry, Entry::Function(_, Codec::Json));
    Ok(if checks_json { result.and_then(|returned| check_json(returned, store)) } else { result })
}

fn check_json(returned: Returned, store: &Store<Guest>) -> Result<Returned, Failure> {
    if let (ResultKind::Value, json) = returned.view(store) {
        let checked = serde_json::from_slice::<&serde_json::value::RawValue>(json);
        checked.map_err(|error| Failure::InvalidOutput(format!("it is not JSON: {error}")))?;
    }
    Ok(returned)
}
