//! The state of an instance of a core module: its [`Values`], its memories and its descriptors.
//!
//! A [`State`] keeps a copy of them for rolling back. The [`image`] of a snapshot, and the [`stored`] form that saving and
//! forking use, hold the same parts.

pub(crate) mod image;
mod pages;
pub(crate) mod stored;
mod values;
mod variables;

pub(crate) use variables::Variables;

use crate::compile::instrument::memory_name;
use crate::wasi::{LeftOpen, Readings, SavedDescriptors, Wasi};
use pages::Memories;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use values::Values;
use wasmtime::{Instance, Memory, Result, Store};
use wexec_sys::PageTable;

/// The data of a store, as far as it is a part of its instance's state.
pub(crate) trait Holder: 'static {
    /// `None` if the instance has no descriptors, clocks or random numbers.
    fn files(&mut self) -> Option<&mut Wasi>;

    /// `None` if it cannot have any.
    fn variables(&mut self) -> Option<&mut Option<Arc<Variables>>>;
}

/// A copy of all that an instance of an [instrumented](crate::compile::instrument) module can change.
///
/// Once it has been updated, it must last as long as that instance, whose memories then map its files.
pub(crate) struct State {
    memories: Memories,
    values: Values,
    descriptors: SavedDescriptors,
    is_current: bool,
}

/// The part of a snapshot that a worker holds for an instance, outside its memories and globals.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Holdings {
    pub(crate) descriptors: Arc<[(usize, LeftOpen)]>,
    pub(crate) variables: Option<Arc<Variables>>,
    pub(crate) clocks: Readings,
}

impl Holdings {
    /// A plugin without a snapshot has no bytes.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(if bytes.is_empty() { Self::default() } else { postcard::from_bytes(bytes)? })
    }
}

impl State {
    /// It is of no instance until it is updated.
    pub(crate) fn new(table: Option<&'static PageTable>) -> Box<Self> {
        let (values, descriptors) = Default::default();
        Box::new(Self { memories: Memories::new(table), values, descriptors, is_current: false })
    }

    pub(crate) fn is_current(&self) -> bool {
        self.is_current
    }

    /// Copies what has changed in `instance`. `job` is how long its last job took.
    pub(crate) fn update(&mut self, store: &mut Store<impl Holder>, instance: Instance, job: Duration) -> Result<()> {
        self.values = Values::capture(store, instance)?;
        let memories = memories(store, instance);
        self.memories.update(store, &memories, job);
        if let Some((descriptors, context)) = store.data_mut().files().map(Wasi::files) {
            descriptors.save(context, &mut self.descriptors);
        }
        self.is_current = true;
        Ok(())
    }

    /// For a job that is not to be rolled back. The copy then keeps no file open.
    pub(crate) fn fall_behind(&mut self) {
        (self.descriptors, self.is_current) = (SavedDescriptors::default(), false);
    }

    /// `instance` must be new, and takes the place of the one that this is a copy of.
    pub(crate) fn restore(&self, store: &mut Store<impl Holder>, instance: Instance) -> Result<()> {
        self.values.restore(store, instance)?;
        let memories = memories(store, instance);
        self.memories.restore(store, &memories)?;
        if let Some((descriptors, context)) = store.data_mut().files().map(Wasi::files) {
            descriptors.restore(context, &self.descriptors);
        }
        Ok(())
    }
}

/// These are those of an image too.
pub(crate) fn memories<T>(store: &mut Store<T>, instance: Instance) -> Vec<Memory> {
    (0..).map_while(|index| instance.get_memory(&mut *store, &memory_name(index))).collect()
}

#[cfg(test)]
mod tests;
