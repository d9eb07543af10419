//! Engines: interpreters that run the script of their plugin. `wexec-engine-abi` has all that passes between them.

use super::core_module::{self, CoreInstance, CoreModule, abi};
use super::{Artifacts, Call, Calling, Guest, Kind, Linked, Live, Returned, Runtime};
use crate::compile::outline::Outline;
use bytes::Bytes;
use std::rc::Rc;
use std::time::Duration;
use wasmtime::{Caller, ImportType, Linker, ModuleExport, Result, Store};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p1::types::Errno;
use wexec_engine_abi::imports::{self, MODULE};
use wexec_engine_abi::{Device, Ending, Fact, Task, exports, shape};
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{self, ArgumentShape, Description, Entry, Failure, PluginSetup, Refusal, ResultKind};
use wexec_wire::text::{clip, clip_middle};

/// An engine's part of the store's data.
#[derive(Default)]
pub(super) struct ScriptData {
    /// What it last passed to `finish`.
    ending: Option<Result<Bytes, Failure>>,
    /// The address on the native stack at which its current export began.
    stack_base: Option<usize>,
}

pub(super) struct Script;

impl Kind for Script {
    fn name(&self) -> ModuleKind {
        ModuleKind::Script
    }

    fn detect(&self, outline: &Outline<'_>) -> bool {
        outline.exported_functions().contains_key(exports::START_ENGINE)
    }

    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
        description.info.has_init = true;
        description.engine_abi = outline.exported_functions().into_keys().find_map(exports::version_in);
        core_module::describe_imports(runtime, outline, description)
    }

    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
        core_module::compile(runtime, outline, description)
    }

    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>> {
        let module = runtime.engine(artifacts, || CoreModule::link(runtime, artifacts, [exports::CALL].iter()))?;
        // An engine has no image only while it is being built.
        let init = module
            .export(if setup.has_image { exports::INIT } else { exports::START_ENGINE })
            .filter(|_| setup.runs_init);
        let (start, describe) = (module.export(exports::RUN_PROGRAM), module.export(exports::DESCRIBE));
        Ok(Box::new(LinkedScript { module, init, start, describe }))
    }

    fn provides(&self, outline: &Outline<'_>, import_module: &str) -> bool {
        import_module == MODULE && self.detect(outline)
    }

    fn define(&self, linker: &mut Linker<Guest>, import: &ImportType<'_>) -> Result<()> {
        match (import.module(), import.name()) {
            (MODULE, name @ imports::FACT) => linker.func_wrap(MODULE, name, fact).map(drop),
            (MODULE, name @ imports::CALL_HOST) => linker.func_wrap(MODULE, name, call_host).map(drop),
            (MODULE, name @ imports::START_CALL) => linker.func_wrap(MODULE, name, start_call).map(drop),
            (MODULE, name @ imports::START_REQUEST) => linker.func_wrap(MODULE, name, start_request).map(drop),
            (MODULE, name @ imports::ABANDON) => linker.func_wrap(MODULE, name, abandon).map(drop),
            (MODULE, name @ imports::NEXT_REPLY) => linker.func_wrap(MODULE, name, next_reply).map(drop),
            (MODULE, name @ imports::FINISH) => linker.func_wrap(MODULE, name, finish).map(drop),
            (MODULE, name @ imports::STACK_LEFT) => linker.func_wrap(MODULE, name, stack_left).map(drop),
            (MODULE, name @ imports::OPEN_DEVICE) => linker.func_wrap(MODULE, name, open_device).map(drop),
            (MODULE, name @ imports::DUPLICATE) => linker.func_wrap(MODULE, name, duplicate).map(drop),
            _ => Ok(()),
        }
    }
}

struct LinkedScript {
    module: Rc<CoreModule>,
    init: Option<ModuleExport>,
    start: Option<ModuleExport>,
    describe: Option<ModuleExport>,
}

impl Linked for LinkedScript {
    fn core(&self) -> Option<&CoreModule> {
        Some(&self.module)
    }

    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a> {
        Box::pin(async move {
            let live = Live::core(live, async || self.instantiate(store).await).await?;
            store.data_mut().script.stack_base = None;
            match call.entry {
                Entry::Function(index, _) => live.call_with_input(store, (&self.module, 0), index, call.kept).await?,
                Entry::Command => live.call_without_arguments(store, self.start.as_ref()).await?,
                Entry::Describe => live.call_without_arguments(store, self.describe.as_ref()).await?,
                Entry::MakeBytecode => {
                    live.call_with_input(store, (&self.module, 0), Task::MakeBytecode as u32, None).await?;
                }
                Entry::Step => live.call_with_input(store, (&self.module, 0), Task::RunStep as u32, None).await?,
                Entry::Snapshot => return Returned::snapshot(store, live),
                Entry::Restore { reseeds, .. } => {
                    let input = Some(Bytes::from_static(if reseeds { b"reseed" } else { b"" }));
                    live.call_with_input(store, (&self.module, 0), Task::Resume as u32, input).await?;
                }
                Entry::Instantiate | Entry::Fetch(_) | Entry::Save(_) => {}
            }
            let ending = store.data_mut().script.ending.take();
            Ok(ending.map_or(Ok(Returned::NOTHING), |it| it.map(|json| Returned::Owned(ResultKind::Value, json))))
        })
    }
}

impl LinkedScript {
    async fn instantiate(&self, store: &mut Store<Guest>) -> Result<CoreInstance> {
        let live = self.module.instantiate(store).await?;
        if self.init.is_none() {
            return Ok(live);
        }
        store.data_mut().script.stack_base = None;
        let failure = match live.call_without_arguments(store, self.init.as_ref()).await {
            Err(error) if error.is::<I32Exit>() => Failure::Init("it exited".to_owned()),
            Err(error) => return Err(error),
            Ok(()) => match store.data_mut().script.ending.take() {
                Some(Err(failure)) => failure,
                _ => return Ok(live),
            },
        };
        Err(store.data().host.meter.stop(failure).into())
    }
}

fn fact(mut caller: Caller<'_, Guest>, which: u32) -> Result<i64> {
    let guest = caller.data_mut();
    let script = guest.setup.script.as_ref();
    let joined;
    let fact = match Fact::try_from(which)? {
        Fact::Source => script.and_then(|script| script.source.as_deref()),
        Fact::Name => script.map(|script| &*script.path),
        Fact::Location => script.and_then(|script| script.location.as_deref()),
        Fact::Language => script.map(|script| &*script.language),
        Fact::Prepared => script.and_then(|script| script.prepared.as_deref()),
        Fact::HostFunctions => script.map(|script| &*script.host_functions),
        Fact::Functions => script.map(|script| &*script.functions),
        Fact::Packages => {
            joined = script.map(|script| script.packages.join(":"));
            joined.as_deref().filter(|paths| !paths.is_empty())
        }
        Fact::Preload => {
            joined = script.filter(|script| !script.preload.is_empty()).map(|script| script.preload.join(","));
            joined.as_deref()
        }
        Fact::HasRichValues => script.filter(|script| script.has_rich_values).map(|_| ""),
        Fact::OutputLeft => {
            joined = Some(guest.host.meter.output_left().to_string());
            joined.as_deref()
        }
        Fact::Refusal => guest.account.refusal.map(|_| ""),
        Fact::IsLasting => guest.setup.reuse.then_some(""),
        Fact::Scratch => guest.setup.scratch.as_deref(),
    };
    Ok(abi::answer(guest, fact.map(|text| text.as_bytes().to_vec()).ok_or_else(Vec::new)))
}

/// This runs on the guest's own native stack, just below its deepest frame.
fn stack_left(mut caller: Caller<'_, Guest>) -> u64 {
    let here = std::ptr::from_ref(&caller).addr();
    let guest = caller.data_mut();
    guest.setup.stack.saturating_sub(guest.script.stack_base.get_or_insert(here).saturating_sub(here) as u64)
}

fn open_device(mut caller: Caller<'_, Guest>, which: u32) -> Result<i32> {
    let (descriptors, _) = caller.data_mut().wasi.files();
    Ok(descriptor_or_errno(descriptors.open_device(Device::try_from(which)?)))
}

fn duplicate(mut caller: Caller<'_, Guest>, fd: u32, to: i32) -> i32 {
    let (descriptors, wasi) = caller.data_mut().wasi.files();
    descriptor_or_errno(descriptors.duplicate(wasi, fd, u32::try_from(to).ok()))
}

fn descriptor_or_errno(result: Result<u32, Errno>) -> i32 {
    result.map_or_else(|errno| -(errno as i32), u32::cast_signed)
}

fn host_function(name: &[u8], bits: u32, overlaps: bool) -> message::Call {
    let (is_spread, has_keywords) = (bits & shape::SPREAD != 0, bits & shape::KEYWORDS != 0);
    message::Call::HostFn(clip(name), ArgumentShape { is_spread, has_keywords, is_bytes: false, overlaps })
}

fn call_host(mut caller: Caller<'_, Guest>, name: u32, name_len: u32, json: u32, len: u32, bits: u32) -> Result<i64> {
    let call = host_function(abi::bytes(&mut caller, name, name_len as usize)?.0, bits, false);
    abi::call(caller, call, json, len)
}

fn start_call(mut caller: Caller<'_, Guest>, name: u32, name_len: u32, json: u32, len: u32, bits: u32) -> Result<i64> {
    let call = host_function(abi::bytes(&mut caller, name, name_len as usize)?.0, bits, true);
    start(caller, call, json, len)
}

fn start_request(caller: Caller<'_, Guest>, request: u32, len: u32) -> Result<i64> {
    start(caller, message::Call::Http { overlaps: true }, request, len)
}

fn start(mut caller: Caller<'_, Guest>, call: message::Call, pointer: u32, len: u32) -> Result<i64> {
    let (argument, guest) = abi::bytes(&mut caller, pointer, len as usize)?;
    Ok(guest.host.start(call, argument)?.map_or(-1, u64::cast_signed))
}

fn abandon(caller: Caller<'_, Guest>, number: u64) {
    caller.data().host.abandon(number);
}

fn next_reply(mut caller: Caller<'_, Guest>, nanos: u64, number_at: u32) -> Result<i64> {
    let (place, guest) = abi::bytes(&mut caller, number_at, size_of::<i64>())?;
    // Fixed clocks skip a wait that nothing can end early, and move on by one that has run out.
    let is_fixed = guest.wasi.clocks.are_fixed();
    let timeout = if is_fixed && !guest.host.has_open_calls() { Duration::ZERO } else { Duration::from_nanos(nanos) };
    let reply = guest.host.next_reply(timeout)?;
    if is_fixed && reply.is_none() {
        guest.wasi.clocks.skip(nanos);
    }
    let (number, answer) = reply.unwrap_or((u64::MAX, Ok(Vec::new())));
    place.copy_from_slice(&number.to_le_bytes());
    Ok(abi::answer(guest, answer))
}

fn finish(mut caller: Caller<'_, Guest>, ending: u32, text: u32, len: u32, trace: u32, trace_len: u32) -> Result<()> {
    let backtrace = clip_middle(abi::bytes(&mut caller, trace, trace_len as usize)?.0);
    let (text, guest) = abi::bytes(&mut caller, text, len as usize)?;
    guest.script.ending = Some(match Ending::try_from(ending)? {
        Ending::Value => guest.host.meter.check_argument(text).map(|()| Ok(Bytes::copy_from_slice(text)))?,
        Ending::Exception => Err(Failure::Exception { message: clip(text), backtrace }),
        Ending::InvalidInput => Err(Failure::InvalidInput(clip(text))),
        Ending::InvalidOutput => Err(Failure::InvalidOutput(clip(text))),
        Ending::SyntaxError => Err(Failure::Load(clip(text))),
        Ending::OutOfMemory => Err(Failure::MemoryLimit(guest.account.refusal.unwrap_or(Refusal::Limit))),
        Ending::TooDeep => Err(Failure::StackOverflow { in_linear_memory: false, backtrace }),
    });
    Ok(())
}
