//! What the kinds that are core modules have in common.

use crate::engine::Runtime;
use crate::guest::Guest;
use crate::outline::Outline;
use crate::{abi, imports, linear_stack, wasi};
use std::collections::BTreeSet;
use std::fs::File;
use wasmparser::ValType;
use wasmtime::{Extern, Func, Instance, InstancePre, Module, ModuleExport, Result, Store, TypedFunc};
use wasmtime::{bail, format_err};
use wexec_wire::message::Description;

pub(super) const START: &str = "_start";
pub(super) const INITIALIZE: &str = "_initialize";

/// Adds what the module imports to `description`.
pub(super) fn describe_imports(runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
    let names = |from| outline.imports().filter(move |import| import.module == from).map(|import| import.name);
    description.info.host_functions = sorted(names(abi::HOST_MODULE));
    description.info.wasi = sorted(names(wasi::MODULE).map(capability));
    description.info.unmet_imports = imports::unmet_in_module(runtime, outline)?;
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

/// Checks the types of the exports that wexec calls by their names.
pub(super) fn check_entry_points(outline: &Outline<'_>) -> Result<()> {
    for (name, ty) in outline.exported_functions() {
        let parameters = match name {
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

/// `code` is the module of `outline`, or that module after instrumenting.
pub(super) fn compile(runtime: &Runtime, outline: &Outline<'_>, code: &[u8]) -> Result<Vec<u8>> {
    let exposed = linear_stack::export_pointer(code);
    let module = Module::from_binary(&runtime.engine, exposed.as_deref().unwrap_or(code))
        .map_err(|error| outline.explain(error))?;
    // A probe does not repeat every detail of a type, such as its recursion group.
    resolve_imports(runtime, &module)?;
    module.serialize()
}

/// Resolves the imports of `module`. The host has checked that it has each host function.
fn resolve_imports(runtime: &Runtime, module: &Module) -> Result<InstancePre<Guest>> {
    let mut host_functions = module.imports().filter(|import| import.module() == abi::HOST_MODULE).peekable();
    if host_functions.peek().is_none() {
        return runtime.core_linker()?.instantiate_pre(module);
    }
    let mut linker = runtime.core_linker()?.clone();
    host_functions.try_for_each(|import| abi::add_host_function(&mut linker, import.name()))?;
    linker.instantiate_pre(module)
}

/// A core module in a worker, with its exports looked up once.
pub(super) struct CoreModule {
    pre: InstancePre<Guest>,
    memory: Option<ModuleExport>,
    initialize: Option<ModuleExport>,
    /// In the order in which the host numbers them.
    functions: Vec<Option<ModuleExport>>,
}

/// It takes the length of its input, and the codec.
type PluginFunction = TypedFunc<(u32, u32), ()>;

/// An instance of a core module.
pub(crate) struct Live {
    pub(crate) instance: Instance,
    /// The function of a plugin that was called last, and its index. Looking one up costs as much as calling it.
    pub(super) last_called: Option<(u32, PluginFunction)>,
}

impl CoreModule {
    /// `functions` names the export of each function that the host can call.
    pub(super) fn link(runtime: &Runtime, artifact: &File, functions: impl Iterator<Item: AsRef<str>>) -> Result<Self> {
        // SAFETY: the host only sends what a compiler process of this build made, in a file that is sealed.
        let module = unsafe { Module::deserialize_open_file(&runtime.engine, artifact.try_clone()?) }?;
        Ok(Self {
            pre: resolve_imports(runtime, &module)?,
            memory: module.get_export_index("memory"),
            initialize: module.get_export_index(INITIALIZE),
            functions: functions.map(|name| module.get_export_index(name.as_ref())).collect(),
        })
    }

    pub(super) fn export(&self, name: &str) -> Option<ModuleExport> {
        self.pre.module().get_export_index(name)
    }

    pub(super) async fn instantiate(&self, store: &mut Store<Guest>) -> Result<Live> {
        let live = Live { instance: self.pre.instantiate_async(&mut *store).await?, last_called: None };
        let memory = self.memory.as_ref().and_then(|export| live.instance.get_module_export(&mut *store, export));
        store.data_mut().memory = memory.and_then(Extern::into_memory);
        if self.initialize.is_some() {
            live.call_without_arguments(store, self.initialize.as_ref()).await?;
        }
        Ok(live)
    }

    pub(super) fn function(&self, store: &mut Store<Guest>, live: &Live, index: u32) -> Result<Func> {
        live.function(store, self.functions.get(index as usize).and_then(Option::as_ref))
    }
}

impl Live {
    fn function(&self, store: &mut Store<Guest>, export: Option<&ModuleExport>) -> Result<Func> {
        let found = export.and_then(|export| self.instance.get_module_export(store, export));
        found.and_then(Extern::into_func).ok_or_else(|| format_err!("the module does not export the function"))
    }

    pub(super) async fn call_without_arguments(
        &self,
        store: &mut Store<Guest>,
        export: Option<&ModuleExport>,
    ) -> Result<()> {
        self.function(store, export)?.typed::<(), ()>(&*store)?.call_async(store, ()).await
    }
}
