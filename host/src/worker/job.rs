//! Runs one job, from making its instance to sending its report.

use super::guest::{Guest, Pending};
use super::link::{Link, Stopped};
use super::plugin::{Code, Core, Plugin};
use super::scratch::Scratch;
use super::stdio::Input;
use super::ticker::{TICK, Ticker};
use super::wasi::Invocation;
use super::{abi, linear_stack, numeric, snapshot, verdict};
use crate::sys::memory::Footprint;
use crate::text::clip;
use crate::wire::frame::MAX_BULK;
use crate::wire::info::ModuleKind;
use crate::wire::message::{Entry, Extras, Failure, FromWorker, JobOrder, KeptId, Measures, Report, ResultKind};
use bytes::Bytes;
use std::collections::HashMap;
use std::ops::Range;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use wasmtime::{Extern, Func, Instance, ModuleExport, Result, Store, UpdateDeadline, bail, format_err};
use wasmtime_wasi::I32Exit;

/// What a worker has for all of its jobs.
pub(super) struct Workplace {
    pub(super) link: &'static Link,
    pub(super) ticker: Ticker,
    pub(super) executor: tokio::runtime::Runtime,
    pub(super) scratch: Option<Scratch>,
    pub(super) footprint: Option<&'static Footprint>,
    pub(super) kept: HashMap<KeptId, (ResultKind, Bytes)>,
}

/// What a job gave.
pub(super) enum Returned {
    /// It is sent straight from the guest's memory.
    InMemory(ResultKind, Range<usize>),
    Owned(ResultKind, Bytes),
}

impl Returned {
    const NOTHING: Self = Self::Owned(ResultKind::Nothing, Bytes::new());

    fn view<'a>(&'a self, store: &'a Store<Guest>) -> (ResultKind, &'a [u8]) {
        match self {
            Self::InMemory(kind, range) => {
                (*kind, store.data().memory.map_or(&[], |it| &it.data(store)[range.clone()]))
            }
            Self::Owned(kind, bytes) => (*kind, bytes),
        }
    }
}

/// Runs a job that has been claimed, and reports its outcome.
pub(super) fn run(place: &mut Workplace, plugin: &mut Plugin, order: &JobOrder, extras: &Extras) {
    let link = place.link;
    let may_last = plugin.setup.reuse && order.entry != Entry::Command;
    if !may_last {
        plugin.lasting = None;
    }
    let (mut store, mut instance) = match plugin.lasting.take() {
        Some((store, instance)) => (store, Some(instance)),
        None => (new_store(place, plugin), None),
    };

    place.ticker.job_starts(&plugin.runtime.engine);
    let result = prepare(place, &mut store, instance.is_none(), order, extras).and_then(|()| {
        let gone = || Failure::InvalidInput("the call that was to leave this result failed".to_owned());
        let kept = extras.kept_input.map(|id| place.kept.get(&id).cloned().ok_or_else(gone)).transpose()?;
        Ok(drive(place, execute(&mut store, &mut instance, &plugin.code, order.entry, kept)))
    });
    let ending = link.finish();
    let mut verdict = match (ending.stop, result) {
        (Some(failure), _) | (None, Err(failure)) => Err(verdict::reconsider(failure, store.data())),
        (None, Ok(Ok(verdict))) => verdict,
        (None, Ok(Err(error))) => {
            let pointer = instance.and_then(|instance| instance.get_global(&mut store, linear_stack::EXPORT));
            let pointer = pointer.and_then(|pointer| pointer.get(&mut store).i32()).map(i32::cast_unsigned);
            verdict::of_error(&error, store.data(), order.entry, pointer).map(|()| Returned::NOTHING)
        }
    };

    let result_len = verdict.as_ref().map_or(0, |returned| returned.view(&store).1.len() as u64);
    if result_len > if order.entry == Entry::Snapshot { MAX_BULK } else { link.output_left() } {
        verdict = Err(Failure::OutputLimit);
    }
    let (mut collected, mut files) = (Vec::new(), Vec::new());
    if let Some(scratch) = &mut store.data_mut().scratch {
        let room = link.output_left().saturating_sub(result_len);
        let ended_by_itself =
            verdict.as_ref().map_or_else(|it| it.spares_instance() || matches!(it, Failure::Exit(_)), |_| true);
        match if scratch.is_over_limit() {
            Err(Failure::DiskLimit)
        } else {
            scratch.collect(&extras.collect, room, &mut files)
        } {
            Ok(lengths) => collected = lengths,
            Err(failure) => {
                files.clear();
                if ended_by_itself || failure == Failure::DiskLimit {
                    verdict = Err(failure);
                }
            }
        }
    }

    let guest = store.data();
    let usage = Measures {
        wall_nanos: ending.wall.as_nanos() as u64,
        cpu_nanos: ending.cpu.as_nanos() as u64,
        memory: guest.account.used,
        memory_refused: guest.account.refused,
        fuel: if guest.setup.settings.fuel { guest.fuel_at_start - store.get_fuel().unwrap_or(0) } else { 0 },
    };
    let is_intact = verdict.as_ref().map_or_else(Failure::spares_instance, |_| true);
    let (verdict, mut bytes) = match &verdict {
        Ok(returned) => (Ok(returned.view(&store).0), returned.view(&store).1),
        Err(failure) => (Err(failure.clone()), &[][..]),
    };
    if let (Some(id), Ok(kind)) = (extras.keep_result, &verdict) {
        place.kept.insert(id, (*kind, Bytes::copy_from_slice(std::mem::take(&mut bytes))));
    }
    // Before the store is dropped, so that the host works on the outcome while the memory is reset.
    link.send(&FromWorker::Done(Report { seq: order.seq, verdict, usage, collected }), [bytes, &files]);
    place.ticker.job_ends();

    if let Some(instance) = instance.filter(|_| may_last && is_intact) {
        let guest = store.data_mut();
        (guest.input, guest.reply) = (Pending::Nothing, Vec::new());
        if guest.scratch.as_ref().is_some_and(|scratch| scratch.clear().is_err()) {
            // The next job must find neither files nor, silently, a new instance.
            crate::sys::process::exit_now(1);
        }
        plugin.lasting = Some((store, instance));
    }
}

fn new_store(place: &Workplace, plugin: &Plugin) -> Store<Guest> {
    let mut store = Store::new(&plugin.runtime.engine, Guest::new(place.link, plugin.setup.clone(), place.footprint));
    store.limiter(|guest| &mut guest.account);
    store.epoch_deadline_callback(|mut store| {
        if store.data().setup.settings.fuel {
            let used = store.data().fuel_at_start - store.get_fuel()?;
            store.data().link.control.progress.fuel.store(used, Relaxed);
        }
        store.data().link.check()?;
        store.data_mut().audit()?;
        Ok(UpdateDeadline::Continue(1))
    });
    store
}

/// Applies the job's limits and gives it its files and streams. No guest code runs here.
fn prepare(
    place: &Workplace,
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
    if let Some(scratch) = place.scratch.as_ref().filter(|_| is_new) {
        let folder = scratch.folder(order.plugin);
        guest.scratch = Some(folder.map_err(|error| internal(&format_args!("cannot make a scratch folder: {error}")))?);
    }
    guest.begin_job(&order.limits);
    if guest.account.used > guest.account.limit {
        return Err(Failure::MemoryLimit);
    }
    if let Some(scratch) = &mut guest.scratch {
        scratch.fill(place.link, &extras.files)?;
    }
    let invocation = match order.entry {
        Entry::Command => {
            let link = place.link;
            let stdin = if extras.streams_stdin { Input::streamed(link) } else { Input::fixed(link, link.take_bulk()) };
            Invocation { args: &extras.args, env: &extras.env, stdin: Some(stdin) }
        }
        _ if is_new && (guest.scratch.is_some() || !guest.setup.mounts.is_empty()) => Invocation::NONE,
        _ => return Ok(()),
    };
    guest.prepare_wasi(invocation).map_err(|error| internal(&error))
}

/// Runs `future` to its end, or drops it when a limit is reached while it waits.
fn drive<T>(place: &Workplace, future: impl Future<Output = Result<T>>) -> Result<T> {
    let mut future = pin!(future);
    // Most jobs never wait, and entering the executor costs as much as they do.
    if let Poll::Ready(result) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return result;
    }
    place.executor.block_on(async {
        loop {
            match tokio::time::timeout(TICK, future.as_mut()).await {
                Ok(result) => return result,
                Err(_) => place.link.check()?,
            }
        }
    })
}

/// The outer error is a trap. The inner one is a failure after which the instance is still whole.
async fn execute(
    store: &mut Store<Guest>,
    lasting: &mut Option<Instance>,
    code: &Code,
    entry: Entry,
    kept: Option<(ResultKind, Bytes)>,
) -> Result<Result<Returned, Failure>> {
    let link = store.data().link;
    let core = match code {
        Code::Core(core) => core,
        Code::Component(pre) => {
            let run =
                Box::pin(async { pre.instantiate_async(&mut *store).await?.wasi_cli_run().call_run(store).await });
            return run.await?.map_or(Err(I32Exit(1).into()), |()| Ok(Ok(Returned::NOTHING)));
        }
    };
    let instance = match *lasting {
        Some(instance) => instance,
        None => *lasting.insert(instantiate(store, core).await?),
    };
    match entry {
        Entry::Function(index, codec) => {
            let function = function(store, instance, core.functions.get(index as usize).and_then(Option::as_ref))?;
            let kept = kept.map(|(_, bytes)| bytes);
            if store.data().setup.kind != ModuleKind::Plugin {
                return Box::pin(numeric::call(store, function, &kept.unwrap_or_else(|| link.take_bulk()))).await;
            }
            let len = kept.as_ref().map_or_else(|| link.bulk_left(), Bytes::len);
            store.data_mut().input = kept.map_or(Pending::InPipe, Pending::Kept);
            function.typed::<(u32, u32), ()>(&*store)?.call_async(&mut *store, (len as u32, codec as u32)).await?;
            result(store)
        }
        Entry::Command => call_plain(store, instance, core.start.as_ref()).await.map(|()| Ok(Returned::NOTHING)),
        Entry::Instantiate => Ok(Ok(Returned::NOTHING)),
        Entry::Snapshot => {
            let wasm = Box::pin(snapshot::take(store, instance, &link.take_bulk())).await?;
            Ok(Ok(Returned::Owned(ResultKind::Bytes, wasm.into())))
        }
        Entry::Fetch(_) => Ok(Ok(kept.map_or(Returned::NOTHING, |(kind, bytes)| Returned::Owned(kind, bytes)))),
    }
}

async fn instantiate(store: &mut Store<Guest>, core: &Core) -> Result<Instance> {
    let instance = core.pre.instantiate_async(&mut *store).await?;
    let memory = core.memory.as_ref().and_then(|export| instance.get_module_export(&mut *store, export));
    store.data_mut().memory = memory.and_then(Extern::into_memory);
    if core.initialize.is_some() {
        call_plain(store, instance, core.initialize.as_ref()).await?;
    }
    if core.init.is_some() {
        let refuse =
            |store: &Store<Guest>, why: &str| -> Stopped { store.data().link.stop(Failure::Init(why.to_owned())) };
        match call_plain(store, instance, core.init.as_ref()).await {
            Err(error) if error.is::<I32Exit>() => return Err(refuse(store, "it exited").into()),
            result => result?,
        }
        if let Err(Failure::Error(why) | Failure::InvalidInput(why) | Failure::InvalidOutput(why)) = result(store)? {
            return Err(refuse(store, &why).into());
        }
    }
    Ok(instance)
}

fn function(store: &mut Store<Guest>, instance: Instance, export: Option<&ModuleExport>) -> Result<Func> {
    let function = export.and_then(|export| instance.get_module_export(store, export)).and_then(Extern::into_func);
    function.ok_or_else(|| format_err!("the module does not export the function"))
}

async fn call_plain(store: &mut Store<Guest>, instance: Instance, export: Option<&ModuleExport>) -> Result<()> {
    function(store, instance, export)?.typed::<(), ()>(&*store)?.call_async(store, ()).await
}

/// Takes what the guest gave to `set_result`. If it gave nothing, that is the value `null`.
fn result(store: &mut Store<Guest>) -> Result<Result<Returned, Failure>> {
    let (Some((kind, pointer, len)), Some(memory)) = (store.data_mut().result.take(), store.data().memory) else {
        return Ok(Ok(Returned::NOTHING));
    };
    let memory = memory.data(&*store);
    let range = abi::range(memory, pointer, len as usize)?;
    Ok(match kind {
        0 => Ok(Returned::InMemory(ResultKind::Value, range)),
        1 => Ok(Returned::InMemory(ResultKind::Bytes, range)),
        2 => Err(Failure::Error(clip(&memory[range]))),
        3 => Err(Failure::InvalidInput(clip(&memory[range]))),
        4 => Err(Failure::InvalidOutput(clip(&memory[range]))),
        _ => bail!("`set_result` has no kind {kind}"),
    })
}
