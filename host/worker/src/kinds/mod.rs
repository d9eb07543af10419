//! The kinds of module. Each has a file that detects, describes, links and calls it, and a line in [`KINDS`].
//!
//! All kinds run in a [`Runtime`], in a store whose data is a [`Guest`].

mod account;
mod command;
mod component;
mod core_module;
mod extism;
mod guest;
mod numeric;
mod plugin;
mod profile;
mod runtime;
mod script;

pub(crate) use core_module::{CoreInstance, CoreModule};
pub(crate) use guest::Guest;
pub(crate) use profile::Profile;
pub(crate) use runtime::{Runtime, Runtimes};

use crate::compile::outline::Outline;
use crate::host::TICK;
use crate::state::image;
use bytes::Bytes;
use std::ops::Range;
use std::pin::Pin;
use wasmtime::{GuestProfiler, ImportType, Instance, Linker, Memory, Result, Store, format_err};
use wexec_sys::SealedArtifact;
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{Description, Entry, Failure, PluginSetup, ResultKind};

/// A module is of the first of these that detects it.
const KINDS: &[&dyn Kind] = &[
    &component::COMMAND,
    &component::LIBRARY,
    &script::Script,
    &plugin::Plugin,
    &extism::Extism,
    &command::Command,
    &numeric::Numeric,
];

pub(crate) trait Kind {
    fn name(&self) -> ModuleKind;

    fn detect(&self, outline: &Outline<'_>) -> bool;

    /// Adds the module's functions and imports to `description`, without compiling it.
    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()>;

    /// Returns the artifact of a module whose imports are met, or nothing if compiling shows that they are not.
    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>>;

    /// Maps that artifact in a worker, and resolves its imports.
    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>>;

    /// Whether this kind gives a module with this outline the imports from `import_module`, apart from host functions.
    fn provides(&self, _: &Outline<'_>, _import_module: &str) -> bool {
        false
    }

    /// The module from which its core modules import the embedder's host functions.
    fn host_module(&self) -> Option<&'static str> {
        None
    }

    /// Whether a host function can have this type.
    fn is_host_function(&self, _: &wasmparser::FuncType) -> bool {
        false
    }

    /// Defines `import`, if it is of either sort.
    fn define(&self, _: &mut Linker<Guest>, _import: &ImportType<'_>) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn detect(outline: &Outline<'_>) -> Result<&'static dyn Kind> {
    KINDS.iter().copied().find(|kind| kind.detect(outline)).ok_or_else(|| format_err!("it is of no known kind"))
}

pub(crate) fn named(name: ModuleKind) -> Result<&'static dyn Kind> {
    KINDS.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| format_err!("no {name} can be run"))
}

fn provides(outline: &Outline<'_>, import_module: &str) -> bool {
    KINDS.iter().any(|kind| kind.provides(outline, import_module))
}

/// The kind that takes imports from `module` for host functions.
fn with_host_module(module: &str) -> Option<&'static dyn Kind> {
    KINDS.iter().copied().find(|kind| kind.host_module() == Some(module))
}

fn define(linker: &mut Linker<Guest>, import: &ImportType<'_>) -> Result<()> {
    KINDS.iter().try_for_each(|kind| kind.define(linker, import))
}

/// An instance that can take further jobs.
pub(crate) enum Live {
    Core(CoreInstance),
    Component(wasmtime::component::Instance),
}

impl Live {
    /// Returns the instance in `live`, after putting a new one there if there is none.
    async fn core(
        live: &mut Option<Self>,
        new: impl AsyncFnOnce() -> Result<CoreInstance>,
    ) -> Result<&mut CoreInstance> {
        let kept = match live {
            Some(kept) => kept,
            None => live.insert(Self::Core(new().await?)),
        };
        match kept {
            Self::Core(instance) => Ok(instance),
            Self::Component(_) => Err(format_err!("the instance is of another kind")),
        }
    }

    pub(crate) fn as_core(&self) -> Option<Instance> {
        if let Self::Core(core) = self { Some(core.instance) } else { None }
    }
}

/// The sealed files of a plugin.
pub(crate) struct Artifacts {
    pub(crate) code: SealedArtifact,
    pub(crate) image: Option<SealedArtifact>,
    pub(crate) baseline: Option<SealedArtifact>,
}

/// A module that is ready to be instantiated.
pub(crate) trait Linked {
    /// Runs a job in the instance `live`, or in a new one. One that can take further jobs is left in `live`.
    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a>;

    /// Only the instances of a core module can be rolled back.
    fn core(&self) -> Option<&CoreModule> {
        None
    }

    /// Makes a profiler that knows the module's functions.
    fn profiler(&self, name: &str) -> Result<GuestProfiler> {
        let module = self.core().ok_or_else(|| format_err!("it cannot be profiled"))?.code();
        GuestProfiler::new(module.engine(), name, TICK, [(name.to_owned(), module.clone())])
    }
}

/// The outer error is a trap. The inner one is a failure after which the instance is still whole.
pub(crate) type Called = Result<Result<Returned, Failure>>;
pub(crate) type Calling<'a> = Pin<Box<dyn Future<Output = Called> + 'a>>;

/// What a job asks of its guest.
pub(crate) struct Call {
    pub(crate) entry: Entry,
    /// The input, if it is a result that was kept here. Any other is the rest of the job's frame.
    pub(crate) kept: Option<Bytes>,
    /// Whether the host relies on the instance after any failure that spares it, and no rollback could replace it.
    pub(crate) must_keep_instance: bool,
}

impl Call {
    fn take_input(self, store: &Store<Guest>) -> Bytes {
        self.kept.unwrap_or_else(|| store.data().host.transport.take_bulk())
    }
}

/// What a job gave.
pub(crate) enum Returned {
    /// It is sent straight from the guest's memory.
    InMemory(ResultKind, Memory, Range<usize>),
    Owned(ResultKind, Bytes),
}

impl Returned {
    pub(crate) const NOTHING: Self = Self::Owned(ResultKind::Nothing, Bytes::new());

    /// The result of [`Entry::Snapshot`].
    fn snapshot(store: &mut Store<Guest>, live: &CoreInstance) -> Called {
        Ok(Ok(Self::Owned(ResultKind::Bytes, image::encode(store, live.instance)?.into())))
    }

    pub(crate) fn view<'a>(&'a self, store: &'a Store<Guest>) -> (ResultKind, &'a [u8]) {
        match self {
            Self::InMemory(kind, memory, range) => (*kind, &memory.data(store)[range.clone()]),
            Self::Owned(kind, bytes) => (*kind, bytes),
        }
    }
}
