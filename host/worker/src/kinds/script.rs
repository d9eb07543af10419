//! Engines: interpreters that run the script of their plugin. `plugins/engines/abi` is the other side.

use super::core_module::{self, CoreInstance, CoreModule, START};
use super::{Artifacts, Call, Calling, Kind, Linked, Live, Returned};
use crate::engine::Runtime;
use crate::guest::Guest;
use crate::outline::Outline;
use crate::{abi, image};
use bytes::Bytes;
use wasmtime::{Caller, ImportType, Linker, ModuleExport, Result, Store, bail};
use wasmtime_wasi::I32Exit;
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{self, ArgumentShape, Description, Entry, Failure, PluginSetup, Refusal, ResultKind};
use wexec_wire::text::{clip, clip_middle};

const MODULE: &str = "wexec_engine";
const START_ENGINE: &str = "wexec_engine_start";
const DESCRIBE: &str = "wexec_describe";
const CALL: &str = "wexec_call";

pub(super) struct Script;

impl Kind for Script {
    fn name(&self) -> ModuleKind {
        ModuleKind::Script
    }

    fn detect(&self, outline: &Outline<'_>) -> bool {
        outline.exported_functions().contains_key(START_ENGINE)
    }

    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
        description.info.has_init = true;
        core_module::describe_imports(runtime, outline, description)
    }

    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
        core_module::compile(runtime, outline, description)
    }

    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>> {
        let module = CoreModule::link(runtime, artifacts, [CALL].iter())?;
        // An engine has no image only while it is being built.
        let init = module.export(if setup.has_image { abi::INIT } else { START_ENGINE }).filter(|_| setup.runs_init);
        Ok(Box::new(Engine { init, start: module.export(START), describe: module.export(DESCRIBE), module }))
    }

    fn provides(&self, outline: &Outline<'_>, import_module: &str) -> bool {
        import_module == MODULE && self.detect(outline)
    }

    fn define(&self, linker: &mut Linker<Guest>, import: &ImportType<'_>) -> Result<()> {
        match (import.module(), import.name()) {
            (MODULE, name @ "fact") => linker.func_wrap(MODULE, name, fact).map(drop),
            (MODULE, name @ "call_host") => linker.func_wrap(MODULE, name, call_host).map(drop),
            (MODULE, name @ "finish") => linker.func_wrap(MODULE, name, finish).map(drop),
            (MODULE, name @ "stack_left") => linker.func_wrap(MODULE, name, stack_left).map(drop),
            _ => Ok(()),
        }
    }
}

struct Engine {
    module: CoreModule,
    init: Option<ModuleExport>,
    start: Option<ModuleExport>,
    describe: Option<ModuleExport>,
}

impl Linked for Engine {
    fn core(&self) -> Option<&CoreModule> {
        Some(&self.module)
    }

    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a> {
        Box::pin(async move {
            store.data_mut().is_interpreter = true;
            let live = Live::core(live, async || self.instantiate(store).await).await?;
            store.data_mut().stack_base = None;
            match call.entry {
                Entry::Function(index, _) => live.call_with_input(store, (&self.module, 0), index, call.kept).await?,
                Entry::Command => live.call_without_arguments(store, self.start.as_ref()).await?,
                Entry::Describe => live.call_without_arguments(store, self.describe.as_ref()).await?,
                Entry::Snapshot => {
                    return Ok(Ok(Returned::Owned(ResultKind::Bytes, image::capture(store, live.instance)?.into())));
                }
                Entry::Instantiate | Entry::Fetch(_) => {}
            }
            let ending = store.data_mut().ending.take();
            Ok(ending.map_or(Ok(Returned::NOTHING), |it| it.map(|json| Returned::Owned(ResultKind::Value, json))))
        })
    }
}

impl Engine {
    async fn instantiate(&self, store: &mut Store<Guest>) -> Result<CoreInstance> {
        let live = self.module.instantiate(store).await?;
        if self.init.is_none() {
            return Ok(live);
        }
        store.data_mut().stack_base = None;
        let failure = match live.call_without_arguments(store, self.init.as_ref()).await {
            Err(error) if error.is::<I32Exit>() => Failure::Init("it exited".to_owned()),
            Err(error) => return Err(error),
            Ok(()) => match store.data_mut().ending.take() {
                Some(Err(failure)) => failure,
                _ => return Ok(live),
            },
        };
        Err(store.data().link.stop(failure).into())
    }
}

fn fact(mut caller: Caller<'_, Guest>, which: u32) -> Result<i64> {
    let guest = caller.data_mut();
    let script = guest.setup.script.as_ref();
    let fact = match which {
        0 => script.and_then(|script| script.source.as_deref()),
        1 => script.map(|script| &*script.path),
        2 => script.map(|script| &*script.host_functions),
        3 => script.map(|script| &*script.functions),
        4 => guest.account.refusal.map(|_| ""),
        5 => guest.setup.reuse.then_some(""),
        _ => bail!("there is no fact {which}"),
    };
    Ok(abi::answer(guest, fact.map(|text| text.as_bytes().to_vec()).ok_or_else(Vec::new)))
}

/// This runs on the guest's own native stack, just below its deepest frame.
fn stack_left(mut caller: Caller<'_, Guest>) -> u64 {
    let here = std::ptr::from_ref(&caller).addr();
    let guest = caller.data_mut();
    guest.setup.stack.saturating_sub(guest.stack_base.get_or_insert(here).saturating_sub(here) as u64)
}

fn call_host(mut caller: Caller<'_, Guest>, name: u32, name_len: u32, json: u32, len: u32, shape: u32) -> Result<i64> {
    let name = clip(abi::bytes(&mut caller, name, name_len as usize)?.0);
    let shape = ArgumentShape { is_spread: shape & 1 != 0, has_keywords: shape & 2 != 0, is_bytes: false };
    abi::call(caller, message::Call::HostFn(name, shape), json, len)
}

fn finish(mut caller: Caller<'_, Guest>, ending: u32, text: u32, len: u32, trace: u32, trace_len: u32) -> Result<()> {
    let backtrace = clip_middle(abi::bytes(&mut caller, trace, trace_len as usize)?.0);
    let (text, guest) = abi::bytes(&mut caller, text, len as usize)?;
    guest.ending = Some(match ending {
        0 => guest.link.check_argument(text).map(|()| Ok(Bytes::copy_from_slice(text)))?,
        1 => Err(Failure::Exception { message: clip(text), backtrace }),
        2 => Err(Failure::InvalidInput(clip(text))),
        3 => Err(Failure::InvalidOutput(clip(text))),
        4 => Err(Failure::Load(clip(text))),
        5 => Err(Failure::MemoryLimit(guest.account.refusal.unwrap_or(Refusal::Limit))),
        6 => Err(Failure::StackOverflow { in_linear_memory: false, backtrace }),
        _ => bail!("there is no ending {ending}"),
    });
    Ok(())
}
