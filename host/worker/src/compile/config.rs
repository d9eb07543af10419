//! How wasmtime is configured.

use crate::guest::Guest;
use crate::instrument::IMAGE_MODULE;
use crate::{abi, backtrace, guests, toolchains, wasi};
use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::rc::{Rc, Weak};
use wasmtime::{
    Config, Enabled, Engine, Linker, Module, ModuleVersionStrategy, PoolingAllocationConfig, Result, component,
};
use wexec_wire::message::{BoundsChecks, Build, CodeSettings, RuntimeSettings};

/// Room on a fiber for host functions, below the deepest frame of the guest.
const HOST_STACK: usize = 1 << 20;
/// How many plugins in a worker keep their memories mapped between jobs.
const WARM_MEMORIES: u32 = 18;
/// The size of a slot for a table. Unlike those for memories, slots for tables and stacks are writable from the start, so
/// strict overcommit charges for all of them. One job runs at a time, and so there are few.
pub(crate) const TABLE_ELEMENTS: u64 = 1 << 16;
const TABLES: u32 = 16;

/// The version of wasmtime that runs guests, such as `48.0.1`.
pub fn wasmtime_version() -> String {
    struct Recorder(Vec<u8>);
    impl Hasher for Recorder {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend(bytes.iter().filter(|byte| byte.is_ascii_graphic()));
        }

        fn finish(&self) -> u64 {
            0
        }
    }
    // Hashing is the only way in which wasmtime gives its full version without an `Engine`, which a host never makes.
    let mut recorder = Recorder(Vec::new());
    ModuleVersionStrategy::WasmtimeVersion.hash(&mut recorder);
    String::from_utf8_lossy(&recorder.0).into_owned()
}

/// Hashes this crate's sources and wasmtime's version.
pub(crate) fn build() -> Build {
    Build(blake3::hash(format!("{} {}", env!("WEXEC_SOURCE_HASH"), wasmtime_version()).as_bytes()).into())
}

/// What the compiler and the workers must agree on.
pub(crate) fn config(settings: CodeSettings) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).consume_fuel(settings.fuel);
    config.wasm_gc(true).wasm_function_references(true).wasm_exceptions(true).wasm_wide_arithmetic(true);
    config.concurrency_support(false);
    // Backtraces use frame pointers, and registering unwind tables slows loading down.
    config.native_unwind_info(false).wasm_backtrace_max_frames(backtrace::CAPTURED_FRAMES);

    if settings.bounds == BoundsChecks::Explicit {
        config.memory_reservation(0).memory_guard_size(64 << 10).memory_reservation_for_growth(64 << 20);
        config.gc_heap_reservation(0).gc_heap_guard_size(64 << 10).gc_heap_reservation_for_growth(64 << 20);
    }
    config
}

fn pooling() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    // A GC heap takes the slot of a memory, and so does Extism's kernel.
    pool.total_memories(2 * WARM_MEMORIES).total_gc_heaps(WARM_MEMORIES).max_unused_warm_slots(WARM_MEMORIES);
    pool.total_tables(TABLES).table_elements(TABLE_ELEMENTS as usize).total_stacks(2);
    pool.max_memories_per_module(2).max_tables_per_module(3).max_core_instance_size(16 << 20);
    pool.max_memories_per_component(4).max_tables_per_component(TABLES);
    // Resetting costs only the dirty pages with the scan, but all the resident ones without it.
    let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { 64 << 20 } else { 64 << 10 };
    pool.pagemap_scan(Enabled::Auto).linear_memory_keep_resident(resident).table_keep_resident(64 << 10);
    pool
}

/// An engine, and the imports that modules get in it.
pub(crate) struct Runtime {
    pub(crate) engine: Engine,
    core: OnceCell<Linker<Guest>>,
    component: OnceCell<component::Linker<Guest>>,
    /// By the inode of the artifact, which a module keeps open.
    modules: RefCell<HashMap<u64, Weak<Module>>>,
}

impl Runtime {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        Ok(Self {
            engine: Engine::new(config)?,
            core: OnceCell::new(),
            component: OnceCell::new(),
            modules: RefCell::default(),
        })
    }

    /// Maps an artifact, unless that has been done: all the scripts of a language have the same code.
    pub(crate) fn module(&self, artifact: &File) -> Result<Rc<Module>> {
        let (mut modules, inode) = (self.modules.borrow_mut(), artifact.metadata()?.ino());
        if let Some(module) = modules.get(&inode).and_then(Weak::upgrade) {
            return Ok(module);
        }
        modules.retain(|_, module| module.strong_count() > 0);
        // SAFETY: the host only sends what a compiler process of this build made, in a file that is sealed.
        let module = Rc::new(unsafe { Module::deserialize_open_file(&self.engine, artifact.try_clone()?) }?);
        modules.insert(inode, Rc::downgrade(&module));
        Ok(module)
    }

    fn core_linker(&self) -> Result<&Linker<Guest>> {
        if let Some(linker) = self.core.get() {
            return Ok(linker);
        }
        let mut linker = Linker::new(&self.engine);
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
            guests::define(linker.to_mut(), &import)?;
        }
        Ok(linker)
    }

    pub(crate) fn component_linker(&self) -> Result<&component::Linker<Guest>> {
        if let Some(linker) = self.component.get() {
            return Ok(linker);
        }
        let mut linker = component::Linker::new(&self.engine);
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
        let (mut config, stack) = (config(settings.code), settings.stack as usize);
        config.enable_compiler(false).max_wasm_stack(stack).async_stack_size(stack + HOST_STACK);
        if settings.is_pooled {
            config.allocation_strategy(pooling());
        }
        Ok(self.0.entry(settings).insert_entry(Rc::new(Runtime::new(&config)?)).get().clone())
    }
}
