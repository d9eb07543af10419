//! A plugin as a worker holds it: mapped, linked, and ready to instantiate.

use super::abi;
use super::engine::{Allocator, Runtime, Runtimes};
use super::execute::Live;
use super::guest::Guest;
use super::reset::Reset;
use crate::wire::info::ModuleKind;
use crate::wire::message::{BoundsChecks, PluginSetup};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::sync::Arc;
use wasmtime::component::Component;
use wasmtime::{InstancePre, Module, ModuleExport, Result, Store};
use wasmtime_wasi::p2::bindings::CommandPre;

pub(super) struct Plugin {
    pub(super) runtime: Rc<Runtime>,
    pub(super) setup: Arc<PluginSetup>,
    pub(super) code: Code,
    /// The instance that the last job left, if the plugin reuses them.
    pub(super) lasting: Option<(Store<Guest>, Live)>,
    pub(super) reset: Reset,
}

pub(super) enum Code {
    Core(Core),
    Component(CommandPre<Guest>),
}

/// A core module, with its exports looked up once.
pub(super) struct Core {
    pub(super) pre: InstancePre<Guest>,
    pub(super) memory: Option<ModuleExport>,
    pub(super) start: Option<ModuleExport>,
    pub(super) initialize: Option<ModuleExport>,
    pub(super) init: Option<ModuleExport>,
    pub(super) functions: Vec<Option<ModuleExport>>,
}

impl Plugin {
    pub(super) fn load(runtimes: &mut Runtimes, setup: PluginSetup, artifact: &File) -> Result<Self> {
        let mut load = |allocator| -> Result<_> {
            let runtime = runtimes.get(setup.settings, setup.stack, allocator)?;
            Ok((map(&runtime, &setup, artifact)?, runtime))
        };
        let may_pool = setup.settings.bounds == BoundsChecks::GuardPages && !setup.memory64;
        // The pool may get no address space, or find the module too large for its slots.
        let pooled = may_pool.then(|| load(Allocator::Pooling).ok()).flatten();
        let (code, runtime) = pooled.map_or_else(|| load(Allocator::OnDemand), Ok)?;
        Ok(Self { runtime, setup: Arc::new(setup), code, lasting: None, reset: Reset::default() })
    }
}

fn map(runtime: &Runtime, setup: &PluginSetup, artifact: &File) -> Result<Code> {
    if setup.kind == ModuleKind::Component {
        let mut bytes = vec![0; artifact.metadata()?.len() as usize];
        artifact.read_exact_at(&mut bytes, 0)?;
        // SAFETY: the host only sends what a compiler process of this build made, in a file that is sealed.
        let component = unsafe { Component::deserialize(&runtime.engine, bytes) }?;
        return Ok(Code::Component(CommandPre::new(runtime.component_linker()?.instantiate_pre(&component)?)?));
    }
    // SAFETY: as above.
    let module = unsafe { Module::deserialize_open_file(&runtime.engine, artifact.try_clone()?) }?;
    let is_plugin = setup.kind == ModuleKind::Plugin;
    let prefix = if is_plugin { abi::FUNCTION_PREFIX } else { "" };
    Ok(Code::Core(Core {
        pre: link(runtime, &module)?,
        memory: module.get_export_index("memory"),
        start: module.get_export_index("_start"),
        initialize: module.get_export_index("_initialize"),
        init: module.get_export_index(abi::INIT).filter(|_| is_plugin),
        functions: setup.functions.iter().map(|name| module.get_export_index(&format!("{prefix}{name}"))).collect(),
    }))
}

/// Resolves the imports of `module`. The host has checked that it has each host function.
pub(super) fn link(runtime: &Runtime, module: &Module) -> Result<InstancePre<Guest>> {
    let mut host_functions = module.imports().filter(|import| import.module() == abi::HOST_MODULE).peekable();
    if host_functions.peek().is_none() {
        return runtime.core_linker()?.instantiate_pre(module);
    }
    let mut linker = runtime.core_linker()?.clone();
    host_functions.try_for_each(|import| abi::add_host_function(&mut linker, import.name()))?;
    linker.instantiate_pre(module)
}
