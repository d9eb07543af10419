//! The part of a job in which guest code runs: instantiating, calling, and finding the result.

use super::guest::{Guest, Pending};
use super::link::Stopped;
use super::plugin::{Code, Core};
use super::{abi, numeric, snapshot};
use crate::text::clip;
use crate::wire::info::ModuleKind;
use crate::wire::message::{Entry, Failure, ResultKind};
use bytes::Bytes;
use std::ops::Range;
use wasmtime::{Extern, Func, Instance, ModuleExport, Result, Store, TypedFunc, bail, format_err};
use wasmtime_wasi::I32Exit;

/// It takes the length of its input, and the codec.
type PluginFunction = TypedFunc<(u32, u32), ()>;

/// An instance of a core module.
pub(super) struct Live {
    pub(super) instance: Instance,
    /// The function that was called last, by its index. Looking one up costs as much as calling it.
    last_called: Option<(u32, PluginFunction)>,
}

/// What a job gave.
pub(super) enum Returned {
    /// It is sent straight from the guest's memory.
    InMemory(ResultKind, Range<usize>),
    Owned(ResultKind, Bytes),
}

impl Returned {
    pub(super) const NOTHING: Self = Self::Owned(ResultKind::Nothing, Bytes::new());

    pub(super) fn view<'a>(&'a self, store: &'a Store<Guest>) -> (ResultKind, &'a [u8]) {
        match self {
            Self::InMemory(kind, range) => {
                (*kind, store.data().memory.map_or(&[], |it| &it.data(store)[range.clone()]))
            }
            Self::Owned(kind, bytes) => (*kind, bytes),
        }
    }
}

/// The outer error is a trap. The inner one is a failure after which the instance is still whole.
pub(super) async fn execute(
    store: &mut Store<Guest>,
    live: &mut Option<Live>,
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
    let Live { instance, last_called } = match live {
        Some(live) => live,
        None => live.insert(Live { instance: instantiate(store, core).await?, last_called: None }),
    };
    let instance = *instance;
    match entry {
        Entry::Function(index, codec) => {
            let export = core.functions.get(index as usize).and_then(Option::as_ref);
            let kept = kept.map(|(_, bytes)| bytes);
            if store.data().setup.kind != ModuleKind::Plugin {
                let function = function(store, instance, export)?;
                return Box::pin(numeric::call(store, function, &kept.unwrap_or_else(|| link.take_bulk()))).await;
            }
            let len = kept.as_ref().map_or_else(|| link.bulk_left(), Bytes::len);
            store.data_mut().input = kept.map_or(Pending::InPipe, Pending::Kept);
            let (_, typed) = match last_called {
                Some(last) if last.0 == index => last,
                _ => last_called.insert((index, function(store, instance, export)?.typed(&*store)?)),
            };
            typed.call_async(&mut *store, (len as u32, codec as u32)).await?;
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
