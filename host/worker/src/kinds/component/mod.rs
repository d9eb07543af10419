//! WASI 0.2 components: programs that export `wasi:cli/run`, and any function that one exports.

mod bytes;
mod from_json;
mod http;
mod imports;
mod to_json;
mod wit;

pub(super) use http::HttpData;

use super::{Artifacts, Call, Called, Calling, Guest, Kind, Linked, Live, Returned, Runtime};
use crate::compile::outline::Outline;
use crate::compile::{error_texts, lines};
use crate::host::TICK;
use std::cell::OnceCell;
use wasmtime::component::types::{ComponentFunc, ComponentItem, Type};
use wasmtime::component::{self, ComponentExportIndex, Instance, InstancePre, Val};
use wasmtime::{Result, Store, WasmBacktrace, ensure, format_err};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandIndices;
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{Description, Entry, Failure, PluginSetup, Refusal, ResultKind};
use wexec_wire::text::clip;

const RUN: &str = "wasi:cli/run@";

/// wasmtime holds each element of a list in about 48 bytes. A result may take this many times the output limit in that
/// form, and at least [`MIN_RESULT_ROOM`].
const RESULT_ROOM_PER_BYTE: u64 = 8;
const MIN_RESULT_ROOM: u64 = 64 << 20;

pub(super) const COMMAND: Component = Component(ModuleKind::Component);
pub(super) const LIBRARY: Component = Component(ModuleKind::LibraryComponent);

pub(super) struct Component(ModuleKind);

impl Kind for Component {
    fn name(&self) -> ModuleKind {
        self.0
    }

    fn detect(&self, outline: &Outline<'_>) -> bool {
        outline.is_component()
            && outline.component_exports.iter().any(|name| name.starts_with(RUN)) == self.0.is_command()
    }

    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
        description.snapshot_obstacle = Some("it is a component".to_owned());
        wit::describe_exports(outline, description);
        imports::describe(runtime, outline, description)
    }

    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
        if let Some(name) = outline.component_exports.iter().find(|name| imports::is_wasi_0_3(name)) {
            return Err(format_err!(
                "it exports `{name}` of WASI 0.3, but wexec runs WASI 0.2; build it for `wasm32-wasip2`"
            ));
        }
        let component = component::Component::from_binary(&runtime.wasmtime, outline.wasm)
            .map_err(|error| outline.explain(error))?;
        // The probe only had the imports that the component starts with.
        description.info.unmet_imports.extend(imports::first_unmet(runtime, &component)?);
        if !description.info.unmet_imports.is_empty() {
            return Ok(Vec::new());
        }
        let pre = imports::link(runtime, &component, false)?;
        ensure!(
            !self.0.is_command() || CommandIndices::new(&pre).is_ok(),
            "its `wasi:cli/run` is not that of WASI 0.2"
        );
        description.lines = lines::table(outline.wasm);
        component.serialize()
    }

    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>> {
        let pre = imports::link(runtime, &runtime.component(&artifacts.code)?, setup.has_network)?;
        let command = self.0.is_command().then(|| CommandIndices::new(&pre)).transpose()?;
        Ok(Box::new(LinkedComponent {
            pre,
            command,
            functions: setup.functions.iter().map(|_| OnceCell::new()).collect(),
        }))
    }
}

struct LinkedComponent {
    pre: InstancePre<Guest>,
    command: Option<CommandIndices>,
    /// In the order in which the host numbers them. Each is looked up by its first call.
    functions: Vec<OnceCell<Option<Function>>>,
}

struct Function {
    export: ComponentExportIndex,
    parameters: Vec<(String, Type)>,
    result: Option<Type>,
    /// Set if its bytes can pass without becoming a value each.
    direct: Option<bytes::Direct>,
}

fn is_bytes(ty: &Type) -> bool {
    matches!(ty, Type::List(list) if matches!(list.ty(), Type::U8))
}

fn to_bytes(value: &Val) -> Vec<u8> {
    let Val::List(items) = value else { return Vec::new() };
    items.iter().filter_map(|item| if let Val::U8(byte) = item { Some(*byte) } else { None }).collect()
}

fn parameters(ty: &ComponentFunc) -> Vec<(String, Type)> {
    ty.params().map(|(name, ty)| (name.to_owned(), ty)).collect()
}

impl Linked for LinkedComponent {
    fn profiler(&self, name: &str) -> Result<wasmtime::GuestProfiler> {
        let component = self.pre.component();
        wasmtime::GuestProfiler::new_component(component.engine(), name, TICK, component.clone(), [])
    }

    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a> {
        Box::pin(async move {
            let instance = match *live {
                Some(Live::Component(instance)) => instance,
                _ => self.pre.instantiate_async(&mut *store).await?,
            };
            *live = Some(Live::Component(instance));
            match (call.entry, &self.command) {
                (Entry::Command, Some(command)) => {
                    let ran = command.load(&mut *store, &instance)?.wasi_cli_run().call_run(store).await?;
                    ran.map(|()| Ok(Returned::NOTHING)).map_err(|()| I32Exit(1).into())
                }
                (Entry::Function(index, _), _) => {
                    let function = self.function(&store.data().setup, index as usize)?;
                    function.call(store, instance, call).await
                }
                _ => Ok(Ok(Returned::NOTHING)),
            }
        })
    }
}

impl LinkedComponent {
    fn function(&self, setup: &PluginSetup, index: usize) -> Result<&Function> {
        let look_up = || {
            let (component, name) = (self.pre.component(), &setup.functions[index]);
            let (interface, name) = match name.split_once('#') {
                Some((interface, name)) => (Some(component.get_export_index(None, interface)?), name),
                None => (None, &**name),
            };
            let (ComponentItem::ComponentFunc(ty), export) = component.get_export(interface.as_ref(), name)? else {
                return None;
            };
            let direct = bytes::Direct::find(&ty, &self.pre);
            Some(Function { export, parameters: parameters(&ty), result: ty.results().next(), direct })
        };
        let found = self.functions.get(index).and_then(|function| function.get_or_init(look_up).as_ref());
        found.ok_or_else(|| format_err!("the component does not export the function"))
    }
}

impl Function {
    async fn call(&self, store: &mut Store<Guest>, instance: Instance, call: Call) -> Called {
        let function =
            instance.get_func(&mut *store, self.export).ok_or_else(|| format_err!("it is not a function"))?;
        let (input, allowed) = (call.take_input(store), store.data().host.meter.output_left());
        let room = store.data().account.limit.min((RESULT_ROOM_PER_BYTE * allowed).max(MIN_RESULT_ROOM));
        store.set_hostcall_fuel(room as usize);
        let called = match self.direct {
            Some(direct) => direct.call(store, function, &input).await,
            None => self.call_with_values(store, function, &input).await,
        };
        match called {
            // With a backtrace, it was the argument of an import and not the result.
            Err(error) if error_texts::is_too_large_to_copy(&error) => {
                let is_output = !error.is::<WasmBacktrace>() && room >= RESULT_ROOM_PER_BYTE * allowed;
                Ok(Err(if is_output { Failure::OutputLimit } else { Failure::MemoryLimit(Refusal::Limit) }))
            }
            called => called,
        }
    }

    async fn call_with_values(&self, store: &mut Store<Guest>, function: component::Func, input: &[u8]) -> Called {
        let arguments = match from_json::arguments(store.data(), &self.parameters, input) {
            Ok(arguments) => arguments,
            Err(failure) => return Ok(Err(failure)),
        };
        let mut results = [Val::Bool(false)];
        function.call_async(&mut *store, &arguments, &mut results[..self.result.iter().len()]).await?;
        let (ty, value) = match (&self.result, &results[0]) {
            (Some(Type::Result(_)), Val::Result(Err(error))) => {
                return Ok(Err(Failure::Error(error_text(error.as_deref()))));
            }
            (Some(Type::Result(ty)), Val::Result(Ok(value))) => (ty.ok(), value.as_deref()),
            (ty, value) => (ty.clone(), Some(value)),
        };
        Ok(match ty.zip(value) {
            None => Ok(Returned::NOTHING),
            Some((ty, value)) if is_bytes(&ty) => Ok(Returned::Owned(ResultKind::Bytes, to_bytes(value).into())),
            Some((_, value)) => to_json::write(&to_json::Json(value), store.data().host.meter.output_left())
                .map(|json| Returned::Owned(ResultKind::Value, json.into())),
        })
    }
}

/// Text stands for itself, and so does the name of a case. Any other value is its JSON.
fn error_text(error: Option<&Val>) -> String {
    match error {
        None => "it returned an error".to_owned(),
        Some(Val::String(text) | Val::Enum(text) | Val::Variant(text, None)) => clip(text.as_bytes()),
        Some(value) => to_json::clipped(value),
    }
}
