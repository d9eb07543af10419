//! What the kinds that are core modules have in common.

pub(super) mod abi;
pub(super) mod toolchains;
mod unmet;

use super::{Artifacts, Guest, Runtime};
use crate::compile::instrument::{self, IMAGE_MODULE, Instrumented, global_name, memory_name};
use crate::compile::lines;
use crate::compile::outline::Outline;
use crate::wasi;
use abi::{Exchange, Pending};
use bytes::Bytes;
use std::collections::BTreeSet;
use std::rc::Rc;
use wasmparser::ValType;
use wasmtime::{
    Extern, ExternType, Func, Instance, InstancePre, Linker, Memory, MemoryType, Module, ModuleExport, Result, Store,
    TypedFunc, Val, bail, format_err,
};
use wexec_wire::message::Description;

pub(super) const START: &str = "_start";
pub(super) const INITIALIZE: &str = "_initialize";

/// A core module's part of the store's data.
#[derive(Default)]
pub(crate) struct CoreData {
    /// An instance that was made before its job came. None of its code has run.
    pub(crate) ready: Option<CoreInstance>,
    /// The exported memory, once it has been looked up.
    pub(crate) memory: Option<Memory>,
    exchange: Exchange,
}

impl CoreData {
    pub(super) fn end_job(&mut self) {
        self.exchange = Exchange::default();
    }

    /// The kind, the address and the length that the guest last gave to `set_result`.
    pub(super) fn take_result(&mut self) -> Option<(u32, u32, u32)> {
        self.exchange.result.take()
    }
}

/// Adds what the module imports to `description`.
pub(super) fn describe_imports(runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
    let names = |from| outline.imports().filter(move |import| import.module == from).map(|import| import.name);
    let host_functions = outline.imports().filter(|import| super::with_host_module(import.module).is_some());
    description.info.host_functions = sorted(host_functions.map(|import| import.name));
    description.info.wasi = sorted(wasi::MODULES.into_iter().flat_map(names).map(capability));
    description.info.unmet_imports = unmet::find(runtime, outline)?;
    Ok(())
}

pub(super) fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

fn capability(function: &str) -> &'static str {
    match (function, function.split('_').next().unwrap_or_default()) {
        ("fd_read" | "fd_write" | "fd_close" | "fd_seek" | "fd_fdstat_get", _) => "stdio",
        (_, "fd" | "path") => "filesystem",
        (_, "args") => "arguments",
        (_, "environ") => "environment",
        (_, "clock") => "clocks",
        (_, "poll" | "sched") => "sleep",
        (_, "random") => "random",
        (_, "sock") => "sockets",
        _ => "exit",
    }
}

/// Whether all its parameters and results are plain numbers.
pub(super) fn has_only_numbers(ty: &wasmparser::FuncType) -> bool {
    use ValType::{F32, F64, I32, I64};
    ty.params().iter().chain(ty.results()).all(|ty| matches!(ty, I32 | I64 | F32 | F64))
}

/// Checks the types of the exports that wexec calls by their names.
pub(super) fn check_entry_points(outline: &Outline<'_>) -> Result<()> {
    for (name, ty) in outline.exported_functions() {
        let parameters = match name {
            START if ty.params().is_empty() && ty.results().len() == 1 && has_only_numbers(ty) => continue,
            START | INITIALIZE | abi::INIT => 0,
            name if name.starts_with(abi::FUNCTION_PREFIX) => 2,
            _ => continue,
        };
        if ty.params() != &[ValType::I32; 2][..parameters] || !ty.results().is_empty() {
            bail!("its export `{name}` must take {parameters} `i32` and return nothing, but it is {ty}");
        }
    }
    Ok(())
}

/// A module with an `init` is split, unless it cannot be snapshotted.
pub(super) fn compile(runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
    let mut compile = || {
        let Instrumented { wasm, obstacle } = instrument::instrument(outline.wasm, description.info.has_init)?;
        description.snapshot_obstacle = obstacle;
        Module::from_binary(&runtime.wasmtime, &wasm).map(|module| (module, wasm))
    };
    let (module, wasm) = compile().map_err(|error| outline.explain(error))?;
    // A probe does not repeat every detail of a type, such as its recursion group.
    Imports::resolve(runtime, &module)?;
    description.lines = lines::table(&wasm);
    module.serialize()
}

/// A core module in a worker, with its exports looked up once.
pub(crate) struct CoreModule {
    module: Rc<Module>,
    imports: Imports,
    image: Option<Image>,
    memory: Option<ModuleExport>,
    /// What a new instance runs, unless it has an image: the module's start function, and `_initialize`.
    constructors: [Option<ModuleExport>; 2],
    /// In the order in which the host numbers them.
    functions: Vec<Option<ModuleExport>>,
}

enum Imports {
    /// They are the same for every instance.
    Resolved(InstancePre<Guest>),
    /// The functions, by module and name, are followed by memories that each instance has its own of.
    Split { linker: Linker<Guest>, functions: Vec<(String, String)>, memories: Vec<MemoryType> },
}

struct Image {
    pre: InstancePre<Guest>,
    /// Keeps the artifact known to the runtime, since the programs of a language share their image.
    _module: Rc<Module>,
    memories: Vec<ModuleExport>,
    /// Each global of the image, and that of the code which it is copied to.
    globals: Vec<(ModuleExport, ModuleExport)>,
}

impl Imports {
    /// The host has checked that it has each host function.
    fn resolve(runtime: &Runtime, module: &Module) -> Result<Self> {
        let linker = runtime.linker_for(module)?;
        let (mut functions, mut memories) = (Vec::new(), Vec::new());
        for import in module.imports() {
            match import.ty() {
                ExternType::Memory(ty) if import.module() == IMAGE_MODULE => memories.push(ty),
                _ => functions.push((import.module().to_owned(), import.name().to_owned())),
            }
        }
        if memories.is_empty() {
            return Ok(Self::Resolved(linker.instantiate_pre(module)?));
        }
        Ok(Self::Split { linker: linker.into_owned(), functions, memories })
    }
}

impl Image {
    fn link(runtime: &Runtime, module: Rc<Module>, code: &Module) -> Result<Self> {
        let global = |name: String| module.get_export_index(&name).zip(code.get_export_index(&name));
        Ok(Self {
            pre: Linker::new(&runtime.wasmtime).instantiate_pre(&module)?,
            memories: (0..).map_while(|index| module.get_export_index(&memory_name(index))).collect(),
            globals: (0..).map(global_name).map_while(global).collect(),
            _module: module,
        })
    }
}

type PluginFunction = TypedFunc<(u32, u32), ()>;

/// An instance of a core module.
pub(crate) struct CoreInstance {
    pub(crate) instance: Instance,
    /// The function of a plugin that was called last, and its index. Looking one up costs as much as calling it.
    last_called: Option<(u32, PluginFunction)>,
}

impl CoreModule {
    /// `functions` names the export of each function that the host can call.
    pub(super) fn link(
        runtime: &Runtime,
        artifacts: &Artifacts,
        functions: impl Iterator<Item: AsRef<str>>,
    ) -> Result<Self> {
        let module = runtime.module(&artifacts.code)?;
        let image =
            artifacts.image.as_ref().map(|image| Image::link(runtime, runtime.module(image)?, &module)).transpose()?;
        let constructors =
            [instrument::START, INITIALIZE].map(|name| module.get_export_index(name).filter(|_| image.is_none()));
        Ok(Self {
            imports: Imports::resolve(runtime, &module)?,
            image,
            memory: module.get_export_index("memory"),
            constructors,
            functions: functions.map(|name| module.get_export_index(name.as_ref())).collect(),
            module,
        })
    }

    /// For a kind that decides for itself whether `_initialize` runs.
    pub(super) fn without_initialize(self) -> Self {
        Self { constructors: [self.constructors[0], None], ..self }
    }

    pub(super) fn code(&self) -> &Module {
        &self.module
    }

    pub(super) fn export(&self, name: &str) -> Option<ModuleExport> {
        self.module.get_export_index(name)
    }

    pub(super) async fn instantiate(&self, store: &mut Store<Guest>) -> Result<CoreInstance> {
        let live = match store.data_mut().core.ready.take() {
            Some(live) => live,
            None => self.allocate(store).await?,
        };
        for constructor in self.constructors.iter().flatten() {
            live.call_without_arguments(store, Some(constructor)).await?;
        }
        Ok(live)
    }

    /// Makes an instance without running any of its code.
    pub(crate) async fn allocate(&self, store: &mut Store<Guest>) -> Result<CoreInstance> {
        let image = match &self.image {
            Some(image) => Some((image, image.pre.instantiate_async(&mut *store).await?)),
            None => None,
        };
        let instance = match &self.imports {
            Imports::Resolved(pre) => pre.instantiate_async(&mut *store).await?,
            Imports::Split { linker, functions, memories } => {
                let mut imports = Vec::with_capacity(functions.len() + memories.len());
                for (module, name) in functions {
                    imports.push(linker.get(&mut *store, module, name)?);
                }
                if let Some((image, source)) = image {
                    imports.extend(image.memories.iter().filter_map(|it| source.get_module_export(&mut *store, it)));
                } else {
                    for ty in memories {
                        imports.push(Memory::new_async(&mut *store, ty.clone()).await?.into());
                    }
                }
                Instance::new_async(&mut *store, &self.module, &imports).await?
            }
        };
        if let Some((image, source)) = image {
            for (from, to) in &image.globals {
                let mut global =
                    |instance: Instance, export| instance.get_module_export(&mut *store, export)?.into_global();
                if let Some((from, to)) = global(source, from).zip(global(instance, to)) {
                    let value = from.get(&mut *store);
                    to.set(&mut *store, value)?;
                }
            }
        }
        let memory = self.memory.as_ref().and_then(|export| instance.get_module_export(&mut *store, export));
        store.data_mut().core.memory = memory.and_then(Extern::into_memory);
        Ok(CoreInstance { instance, last_called: None })
    }

    pub(super) fn function(&self, store: &mut Store<Guest>, live: &CoreInstance, index: u32) -> Result<Func> {
        live.function(store, self.functions.get(index as usize).and_then(Option::as_ref))
    }
}

impl CoreInstance {
    pub(super) fn function(&self, store: &mut Store<Guest>, export: Option<&ModuleExport>) -> Result<Func> {
        let found = export.and_then(|export| self.instance.get_module_export(store, export));
        found.and_then(Extern::into_func).ok_or_else(|| format_err!("the module does not export the function"))
    }

    /// Calls a function that takes the length of its input and one more number, with the job's input ready for it.
    pub(super) async fn call_with_input(
        &mut self,
        store: &mut Store<Guest>,
        (module, index): (&CoreModule, u32),
        argument: u32,
        kept: Option<Bytes>,
    ) -> Result<()> {
        let len = kept.as_ref().map_or_else(|| store.data().host.transport.bulk_left(), Bytes::len);
        store.data_mut().core.exchange.input = kept.map_or(Pending::InPipe, Pending::Kept);
        let function = match self.last_called.take() {
            Some((last, function)) if last == index => function,
            _ => module.function(store, self, index)?.typed(&*store)?,
        };
        function.call_async(&mut *store, (len as u32, argument)).await?;
        self.last_called = Some((index, function));
        Ok(())
    }

    pub(super) async fn call_without_arguments(
        &self,
        store: &mut Store<Guest>,
        export: Option<&ModuleExport>,
    ) -> Result<()> {
        self.function(store, export)?.typed::<(), ()>(&*store)?.call_async(store, ()).await
    }
}

/// Calls a function that takes nothing, and returns what it does as an exit code.
pub(super) async fn call_for_code(store: &mut Store<Guest>, function: Func) -> Result<i32> {
    if let Ok(typed) = function.typed(&*store) {
        return typed.call_async(store, ()).await;
    }
    let mut results = vec![Val::I32(0); function.ty(&*store).results().len()];
    function.call_async(store, &[], &mut results).await?;
    Ok(results.first().and_then(Val::i64).map_or(0, |code| code.try_into().unwrap_or(-1)))
}
