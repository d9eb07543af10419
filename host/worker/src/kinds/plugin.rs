//! Plugins: modules that are built against the guest ABI of `docs/abi.md`.

use super::core_module::{self, CoreInstance, CoreModule, abi};
use super::{Artifacts, Call, Called, Calling, Guest, Kind, Linked, Live, Returned, Runtime};
use crate::compile::outline::Outline;
use crate::wasi;
use std::collections::BTreeMap;
use wasmparser::ValType::{I32, I64};
use wasmparser::{FuncType, Payload};
use wasmtime::{ImportType, Linker, ModuleExport, Result, Store, bail};
use wasmtime_wasi::I32Exit;
use wexec_wire::info::{ABI_VERSION, InputKind, ModuleKind};
use wexec_wire::message::{Description, Entry, Failure, PluginSetup, ResultKind};
use wexec_wire::text::clip;

pub(super) struct Plugin;

impl Kind for Plugin {
    fn name(&self) -> ModuleKind {
        ModuleKind::Plugin
    }

    fn detect(&self, outline: &Outline<'_>) -> bool {
        abi_version(outline).is_some()
            || outline.exported_functions().keys().any(|name| name.starts_with(abi::FUNCTION_PREFIX))
    }

    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
        let Some(version) = abi_version(outline) else {
            bail!("it has plugin functions but no ABI version; export a function `wexec_abi_{ABI_VERSION}`")
        };
        // Another version may give these names other types. The host refuses it by its number.
        if version == ABI_VERSION {
            core_module::check_entry_points(outline)?;
        }
        let (exports, mut notes) = (outline.exported_functions(), notes(outline));
        description.info.abi_version = Some(version);
        description.info.has_init = exports.contains_key(abi::INIT);
        for name in exports.keys().filter_map(|name| name.strip_prefix(abi::FUNCTION_PREFIX)) {
            let Note { signature, doc, input, .. } = notes.remove(name).unwrap_or_default();
            description.add_function(name, input, signature, doc);
        }
        core_module::describe_imports(runtime, outline, description)
    }

    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
        core_module::compile(runtime, outline, description)
    }

    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>> {
        let exports = setup.functions.iter().map(|name| format!("{}{name}", abi::FUNCTION_PREFIX));
        let module = CoreModule::link(runtime, artifacts, exports)?;
        Ok(Box::new(LinkedPlugin { init: module.export(abi::INIT).filter(|_| setup.runs_init), module }))
    }

    fn host_module(&self) -> Option<&'static str> {
        Some(abi::HOST_MODULE)
    }

    fn is_host_function(&self, ty: &FuncType) -> bool {
        ty.params() == [I32, I32] && ty.results() == [I64]
    }

    fn define(&self, linker: &mut Linker<Guest>, import: &ImportType<'_>) -> Result<()> {
        if import.module() == abi::HOST_MODULE { abi::add_host_function(linker, import.name()) } else { Ok(()) }
    }
}

fn abi_version(outline: &Outline<'_>) -> Option<u32> {
    outline.exported_functions().keys().find_map(|name| name.strip_prefix(abi::VERSION_PREFIX)?.parse().ok())
}

/// A line of the `wexec` custom section.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Note {
    name: String,
    signature: String,
    doc: String,
    input: InputKind,
}

fn notes(outline: &Outline<'_>) -> BTreeMap<String, Note> {
    let sections = outline.payloads().filter_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == "wexec" => Some(section.data()),
        _ => None,
    });
    let notes = sections.flat_map(|data| data.split(|&byte| byte == b'\n')).flat_map(serde_json::from_slice::<Note>);
    notes.map(|note| (note.name.clone(), note)).collect()
}

struct LinkedPlugin {
    module: CoreModule,
    init: Option<ModuleExport>,
}

impl Linked for LinkedPlugin {
    fn core(&self) -> Option<&CoreModule> {
        Some(&self.module)
    }

    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a> {
        Box::pin(async move {
            let live = Live::core(live, async || self.instantiate(store).await).await?;
            match call.entry {
                Entry::Function(index, codec) => {
                    live.call_with_input(store, (&self.module, index), codec as u32, call.kept).await?;
                    take_result(store)
                }
                Entry::Snapshot => Returned::snapshot(store, live),
                _ => Ok(Ok(Returned::NOTHING)),
            }
        })
    }
}

impl LinkedPlugin {
    async fn instantiate(&self, store: &mut Store<Guest>) -> Result<CoreInstance> {
        let live = self.module.instantiate(store).await?;
        if self.init.is_none() {
            return Ok(live);
        }
        let why = match live.call_without_arguments(store, self.init.as_ref()).await {
            Err(error) if error.is::<I32Exit>() => "it exited".to_owned(),
            Err(error) => return Err(error),
            Ok(()) => match take_result(store)? {
                Err(Failure::Error(why) | Failure::InvalidInput(why) | Failure::InvalidOutput(why)) => why,
                _ => return Ok(live),
            },
        };
        Err(store.data().host.meter.stop(Failure::Init(why)).into())
    }
}

/// Takes what the guest gave to `set_result`. If it gave nothing, that is the value `null`.
fn take_result(store: &mut Store<Guest>) -> Called {
    let (Some((kind, pointer, len)), Some(memory)) = (store.data_mut().core.take_result(), store.data().core.memory)
    else {
        return Ok(Ok(Returned::NOTHING));
    };
    let bytes = memory.data(&*store);
    let range = wasi::range(bytes, pointer, len as usize)?;
    Ok(match kind {
        0 => Ok(Returned::InMemory(ResultKind::Value, memory, range)),
        1 => Ok(Returned::InMemory(ResultKind::Bytes, memory, range)),
        2 => Err(Failure::Error(clip(&bytes[range]))),
        3 => Err(Failure::InvalidInput(clip(&bytes[range]))),
        4 => Err(Failure::InvalidOutput(clip(&bytes[range]))),
        _ => bail!("`set_result` has no kind {kind}"),
    })
}
