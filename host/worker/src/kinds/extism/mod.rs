//! Plugins that were built for Extism. Its kernel is [merged](merge) into each, and [`imports`] has the rest of its host.

mod http;
mod imports;
mod inline;
mod merge;

use super::core_module::{self, CoreInstance, CoreModule, INITIALIZE, START};
use super::{Artifacts, Call, Called, Calling, Guest, Kind, Linked, Live, Returned, Runtime};
use crate::compile::outline::Outline;
use crate::state::{Holdings, Variables};
use std::ops::Range;
use std::sync::Arc;
use wasmparser::ValType::I32;
use wasmtime::{Error, ExternType, ImportType, Linker, Memory, ModuleExport, Result, Store, Trap, Val, format_err};
use wasmtime_wasi::I32Exit;
use wexec_wire::info::{InputKind, ModuleKind};
use wexec_wire::message::{Description, Entry, Failure, PluginSetup, ResultKind};
use wexec_wire::text::clip;

const ENV_MODULE: &str = "extism:host/env";
const USER_MODULE: &str = "extism:host/user";

/// The kernel's exports, as the merged module has them.
const KERNEL_PREFIX: &str = "extism:";
const KERNEL_MEMORY: &str = "extism:memory";
const BEGIN: &str = "extism:begin";
const ALLOC: &str = "extism:alloc";
const FREE: &str = "extism:free";
const LENGTH: &str = "extism:length";
/// Where its memory has the address and length of the output, and the handle of the error.
const OUTPUT_AT: usize = 24;
const ERROR_AT: usize = 40;

const HASKELL_INIT: &str = "hs_init";
const CONSTRUCTORS: &str = "__wasm_call_ctors";

/// An Extism plugin's part of the store's data.
pub(super) struct ExtismData {
    variables: Option<Arc<Variables>>,
    response: http::Response,
}

impl ExtismData {
    pub(super) fn new(holdings: &Holdings) -> Self {
        Self { variables: holdings.variables.clone(), response: http::Response::default() }
    }

    pub(super) fn end_job(&mut self) {
        self.response = http::Response::default();
    }

    pub(super) fn variables(&mut self) -> &mut Option<Arc<Variables>> {
        &mut self.variables
    }
}

pub(super) struct Extism;

impl Kind for Extism {
    fn name(&self) -> ModuleKind {
        ModuleKind::Extism
    }

    fn detect(&self, outline: &Outline<'_>) -> bool {
        outline.imports().any(|import| [ENV_MODULE, USER_MODULE].contains(&import.module))
    }

    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
        for (name, ty) in outline.exported_functions() {
            if [HASKELL_INIT, CONSTRUCTORS, INITIALIZE].contains(&name) {
                description.info.has_init = true;
            } else if ty.params().is_empty()
                && matches!(ty.results(), [] | [I32])
                && !name.starts_with("__")
                && !name.starts_with(KERNEL_PREFIX)
            {
                description.add_function(name, InputKind::Bytes, format!("fn {name}(bytes) -> bytes"), String::new());
            }
        }
        let merged = merge::with_kernel(outline).map_err(|error| outline.explain(error))?;
        core_module::describe_imports(runtime, &Outline::read(&merged)?, description)
    }

    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
        core_module::compile(runtime, &Outline::read(&merge::with_kernel(outline)?)?, description)
    }

    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>> {
        let module = CoreModule::link(runtime, artifacts, setup.functions.iter())?.without_initialize();
        let constructors = match (module.export(HASKELL_INIT), module.export(INITIALIZE)) {
            _ if setup.has_image => Vec::new(),
            (Some(haskell), initialize) => initialize.into_iter().chain([haskell]).collect(),
            (None, initialize) => module.export(CONSTRUCTORS).or(initialize).into_iter().collect(),
        };
        let (begin, memory) =
            module.export(BEGIN).zip(module.export(KERNEL_MEMORY)).ok_or_else(|| format_err!("it has no kernel"))?;
        let start = setup.functions.iter().position(|name| name == START);
        Ok(Box::new(LinkedExtism { module, constructors, begin, memory, start }))
    }

    fn provides(&self, _: &Outline<'_>, import_module: &str) -> bool {
        import_module == ENV_MODULE
    }

    fn host_module(&self) -> Option<&'static str> {
        Some(USER_MODULE)
    }

    fn is_host_function(&self, ty: &wasmparser::FuncType) -> bool {
        core_module::has_only_numbers(ty) && ty.results().len() <= 1
    }

    fn define(&self, linker: &mut Linker<Guest>, import: &ImportType<'_>) -> Result<()> {
        match (import.module(), import.ty()) {
            (ENV_MODULE, _) => imports::add_env(linker, import.name()),
            (USER_MODULE, ExternType::Func(ty)) => imports::add_host_function(linker, import.name(), ty),
            _ => Ok(()),
        }
    }
}

struct LinkedExtism {
    module: CoreModule,
    constructors: Vec<ModuleExport>,
    begin: ModuleExport,
    memory: ModuleExport,
    /// The index of `_start` among the functions.
    start: Option<usize>,
}

/// Checks an address and a length in the kernel's memory.
fn block(memory: &[u8], address: u64, len: u64) -> Result<Range<usize>> {
    let end = address.checked_add(len).filter(|&end| end <= memory.len() as u64);
    let end = end.ok_or_else(|| format_err!("invalid handle: {len} bytes at {address} are outside Extism's memory"))?;
    Ok(address as usize..end as usize)
}

fn number_at(memory: &[u8], address: usize) -> u64 {
    memory.get(address..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

/// Reads an address and the length that follows it.
fn block_at(memory: &[u8], address: usize) -> Result<Range<usize>> {
    block(memory, number_at(memory, address), number_at(memory, address + 8))
}

/// The text of the error, if one is set and its block has not been freed. A block that is in use has its handle inverted 12
/// bytes before it, and its length 4 bytes before it.
fn error_text(memory: &[u8]) -> Option<String> {
    let handle = Some(number_at(memory, ERROR_AT)).filter(|&handle| handle >= 12)?;
    let is_in_use = number_at(memory, handle as usize - 12) as u32 == !(handle as u32);
    let len = Some(number_at(memory, handle as usize - 8) >> 32).filter(|_| is_in_use)?;
    Some(block(memory, handle, len).map_or_else(|error| error.to_string(), |text| clip(&memory[text])))
}

impl Linked for LinkedExtism {
    fn core(&self) -> Option<&CoreModule> {
        Some(&self.module)
    }

    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a> {
        Box::pin(async move {
            let instance = Live::core(live, async || self.instantiate(store).await).await?;
            let index = match call.entry {
                Entry::Function(index, _) => index,
                Entry::Snapshot => return Returned::snapshot(store, instance),
                _ => return Ok(Ok(Returned::NOTHING)),
            };
            let memory = self.begin(store, instance, call.kept.as_deref()).await?;
            let function = self.module.function(store, instance, index)?;
            let ended = core_module::call_for_code(store, function).await;
            // As in Extism, a program that has run is not run again in the same instance.
            let is_spent =
                self.start == Some(index as usize) || ended.as_ref().is_err_and(|error| exit_code(error) != Some(0));
            let called = conclude(store, memory, ended);
            if is_spent && !call.must_keep_instance {
                *live = None;
            }
            called
        })
    }
}

fn exit_code(error: &Error) -> Option<i32> {
    error.downcast_ref().map(|&I32Exit(code)| code)
}

fn conclude(store: &Store<Guest>, memory: Memory, ended: Result<i32>) -> Called {
    let is_abort =
        |error: &Error| error.downcast_ref() == Some(&Trap::UnreachableCodeReached) || exit_code(error).is_some();
    let bytes = memory.data(store);
    match (error_text(bytes), ended) {
        // A kit sets the error before it aborts.
        (Some(text), Ok(_)) => Ok(Err(Failure::Error(text))),
        (Some(text), Err(error)) if is_abort(&error) && store.data().account.refusal.is_none() => {
            Ok(Err(Failure::Error(text)))
        }
        (_, Err(error)) if exit_code(&error) != Some(0) => Err(error),
        (_, Ok(0) | Err(_)) => Ok(Ok(Returned::InMemory(ResultKind::Bytes, memory, block_at(bytes, OUTPUT_AT)?))),
        (None, Ok(code)) => Ok(Err(Failure::Error(format!("it returned {code}, and set no error")))),
    }
}

impl LinkedExtism {
    fn memory(&self, store: &mut Store<Guest>, instance: &CoreInstance) -> Result<Memory> {
        let memory = instance.instance.get_module_export(store, &self.memory).and_then(|it| it.into_memory());
        memory.ok_or_else(|| format_err!("it has no kernel"))
    }

    async fn instantiate(&self, store: &mut Store<Guest>) -> Result<CoreInstance> {
        let instance = self.module.instantiate(store).await?;
        for constructor in &self.constructors {
            let function = instance.function(store, Some(constructor))?;
            let ty = function.ty(&*store);
            // `hs_init` takes the arguments of a program, of which there are none.
            let (arguments, mut results) =
                (vec![Val::I32(0); ty.params().len()], vec![Val::I32(0); ty.results().len()]);
            function.call_async(&mut *store, &arguments, &mut results).await?;
        }
        Ok(instance)
    }

    /// Empties the kernel's memory and puts an input there: `given`, or else the rest of the job's frame.
    async fn begin(&self, store: &mut Store<Guest>, instance: &CoreInstance, given: Option<&[u8]>) -> Result<Memory> {
        let host = store.data().host;
        let len = given.map_or_else(|| host.transport.bulk_left(), <[u8]>::len) as u64;
        let address = instance.function(store, Some(&self.begin))?.typed(&*store)?.call_async(&mut *store, len).await?;
        let memory = self.memory(store, instance)?;
        let range = block(memory.data(&*store), address, len)?;
        match given {
            Some(given) => memory.data_mut(store)[range].copy_from_slice(given),
            None => host.transport.read_bulk(&mut memory.data_mut(store)[range]),
        }
        Ok(memory)
    }
}
