//! wasmtime with one set of settings, and the imports that modules get in it.

use super::core_module::{abi, toolchains};
use super::{Artifacts, CoreModule, Guest};
use crate::compile::config;
use crate::compile::instrument::IMAGE_MODULE;
use crate::wasi;
use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};
use wasmtime::{Config, Linker, Module, Result, component};
use wexec_sys::SealedArtifact;
use wexec_wire::message::RuntimeSettings;

/// Those of the artifacts of an engine's code and image.
type EngineIds = (u64, Option<u64>);

pub(crate) struct Runtime {
    pub(crate) wasmtime: wasmtime::Engine,
    core: OnceCell<Linker<Guest>>,
    component: OnceCell<component::Linker<Guest>>,
    /// By the id of the artifact.
    modules: RefCell<HashMap<u64, Weak<Module>>>,
    last_engine: RefCell<Option<(EngineIds, Rc<CoreModule>)>>,
}

impl Runtime {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            wasmtime: wasmtime::Engine::new(config)?,
            core: OnceCell::new(),
            component: OnceCell::new(),
            modules: RefCell::default(),
            last_engine: RefCell::default(),
        })
    }

    /// Maps an artifact, unless that has been done: all the scripts of a language have the same code.
    pub(crate) fn module(&self, artifact: &SealedArtifact) -> Result<Rc<Module>> {
        let mut modules = self.modules.borrow_mut();
        if let Some(module) = modules.get(&artifact.id()).and_then(Weak::upgrade) {
            return Ok(module);
        }
        modules.retain(|_, module| module.strong_count() > 0);
        // SAFETY: a sealed artifact is what wasmtime serialized, and cannot change.
        let module = Rc::new(unsafe { Module::deserialize_open_file(&self.wasmtime, artifact.open()?) }?);
        modules.insert(artifact.id(), Rc::downgrade(&module));
        Ok(module)
    }

    /// Returns the engine of the last script if it has the same artifacts, and else what `link` gives.
    ///
    /// Scripts are often loaded, run and dropped one by one. Mapping and linking their engine again would cost more than that.
    pub(super) fn engine(
        &self,
        Artifacts { code, image, .. }: &Artifacts,
        link: impl FnOnce() -> Result<CoreModule>,
    ) -> Result<Rc<CoreModule>> {
        let ids = (code.id(), image.as_ref().map(SealedArtifact::id));
        let kept = self.last_engine.borrow().clone().filter(|(last, _)| *last == ids);
        let engine = kept.map_or_else(|| link().map(Rc::new), |(_, engine)| Ok(engine))?;
        self.last_engine.replace(Some((ids, engine.clone())));
        Ok(engine)
    }

    /// wasmtime maps a component only by a path. Where the artifact has none, it is copied.
    pub(super) fn component(&self, artifact: &SealedArtifact) -> Result<component::Component> {
        // SAFETY: a sealed artifact is what wasmtime serialized, and cannot change.
        unsafe {
            match artifact.path() {
                Some(path) => component::Component::deserialize_file(&self.wasmtime, path),
                None => component::Component::deserialize(&self.wasmtime, artifact.read()?),
            }
        }
    }

    fn core_linker(&self) -> Result<&Linker<Guest>> {
        if let Some(linker) = self.core.get() {
            return Ok(linker);
        }
        let mut linker = Linker::new(&self.wasmtime);
        // A module may import one function twice.
        linker.allow_shadowing(true);
        wasi::add_to_linker(&mut linker, wasi::MODULE)?;
        abi::add_to_linker(&mut linker)?;
        Ok(self.core.get_or_init(|| linker))
    }

    /// Most modules import only what the core linker has. All else is defined for the module that imports it.
    pub(crate) fn linker_for(&self, module: &Module) -> Result<Cow<'_, Linker<Guest>>> {
        let mut linker = Cow::Borrowed(self.core_linker()?);
        if module.imports().any(|import| import.module() == wasi::OLD_MODULE) {
            wasi::add_to_linker(linker.to_mut(), wasi::OLD_MODULE)?;
        }
        for import in
            module.imports().filter(|import| ![wasi::MODULE, abi::MODULE, IMAGE_MODULE].contains(&import.module()))
        {
            toolchains::define(linker.to_mut(), &import)?;
            super::define(linker.to_mut(), &import)?;
        }
        Ok(linker)
    }

    pub(crate) fn component_linker(&self) -> Result<&component::Linker<Guest>> {
        if let Some(linker) = self.component.get() {
            return Ok(linker);
        }
        let mut linker = component::Linker::new(&self.wasmtime);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasi::add_to_component_linker(&mut linker)?;
        Ok(self.component.get_or_init(|| linker))
    }
}

/// The runtimes of one worker. Plugins with the same settings share one.
#[derive(Default)]
pub(crate) struct Runtimes(HashMap<RuntimeSettings, Rc<Runtime>>);

impl Runtimes {
    /// Sets one up ahead of its first plugin. If that fails, so will loading the plugin, which reports it.
    pub(crate) fn prepare(&mut self, settings: RuntimeSettings) {
        let _ = self.get(settings).and_then(|runtime| runtime.core_linker().map(drop));
    }

    pub(crate) fn get(&mut self, settings: RuntimeSettings) -> Result<Rc<Runtime>> {
        if let Some(runtime) = self.0.get(&settings) {
            return Ok(runtime.clone());
        }
        self.0.retain(|_, runtime| Rc::strong_count(runtime) > 1);
        let runtime = Rc::new(Runtime::new(&config::for_running(settings))?);
        Ok(self.0.entry(settings).insert_entry(runtime).get().clone())
    }
}
