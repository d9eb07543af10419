//! The kinds of module. Each has a file that detects, describes, links and calls it, and a line in [`KINDS`].

mod command;
mod component;
mod core_module;
mod numeric;
mod plugin;
mod script;

pub(crate) use core_module::{CoreModule, Live};

use crate::engine::Runtime;
use crate::guest::Guest;
use crate::outline::Outline;
use bytes::Bytes;
use std::fs::File;
use std::ops::Range;
use std::pin::Pin;
use wasmtime::{Linker, Result, Store, format_err};
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{Description, Entry, Failure, PluginSetup, ResultKind};

/// A module is of the first of these that detects it.
const KINDS: &[&dyn Kind] =
    &[&component::Component, &script::Script, &plugin::Plugin, &command::Command, &numeric::Numeric];

pub(crate) trait Kind {
    fn name(&self) -> ModuleKind;

    fn detect(&self, outline: &Outline<'_>) -> bool;

    /// Adds the module's functions and imports to `description`, without compiling it.
    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()>;

    /// Returns the artifact of a module whose imports are met, or nothing if compiling shows that they are not.
    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>>;

    /// Maps that artifact in a worker, and resolves its imports.
    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>>;

    /// The module of the imports that only this kind has, if there are any.
    fn import_module(&self) -> Option<&'static str> {
        None
    }

    /// Defines those imports.
    fn add_to_linker(&self, _: &mut Linker<Guest>) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn detect(outline: &Outline<'_>) -> Result<&'static dyn Kind> {
    KINDS.iter().copied().find(|kind| kind.detect(outline)).ok_or_else(|| format_err!("it is of no known kind"))
}

pub(crate) fn named(name: ModuleKind) -> Result<&'static dyn Kind> {
    KINDS.iter().copied().find(|kind| kind.name() == name).ok_or_else(|| format_err!("no {name} can be run"))
}

pub(crate) fn provides(import_module: &str) -> bool {
    KINDS.iter().any(|kind| kind.import_module() == Some(import_module))
}

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    KINDS.iter().try_for_each(|kind| kind.add_to_linker(linker))
}

/// The sealed files of a plugin.
pub(crate) struct Artifacts {
    pub(crate) code: File,
    pub(crate) image: Option<File>,
}

/// A module that is ready to be instantiated.
pub(crate) trait Linked {
    /// Runs a job in the instance `live`, or in a new one. One that can take further jobs is left in `live`.
    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a>;

    /// Only the instances of a core module can be rolled back.
    fn core(&self) -> Option<&CoreModule> {
        None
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
}

impl Call {
    fn take_input(self, store: &Store<Guest>) -> Bytes {
        self.kept.unwrap_or_else(|| store.data().link.take_bulk())
    }
}

/// What a job gave.
pub(crate) enum Returned {
    /// It is sent straight from the guest's memory.
    InMemory(ResultKind, Range<usize>),
    Owned(ResultKind, Bytes),
}

impl Returned {
    pub(crate) const NOTHING: Self = Self::Owned(ResultKind::Nothing, Bytes::new());

    pub(crate) fn view<'a>(&'a self, store: &'a Store<Guest>) -> (ResultKind, &'a [u8]) {
        match self {
            Self::InMemory(kind, range) => {
                (*kind, store.data().memory.map_or(&[], |it| &it.data(store)[range.clone()]))
            }
            Self::Owned(kind, bytes) => (*kind, bytes),
        }
    }
}
