//! The state of an instance of a core module. Snapshots and rollback both go through the one [`State`].

pub(crate) mod image;
mod pages;
mod variables;

pub(crate) use variables::Variables;

use crate::compile::instrument::{global_name, memory_name};
use crate::wasi::{LeftOpen, SavedDescriptors, Wasi};
use pages::Pages;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use wasmtime::{Global, Instance, Memory, Result, Store, Val, bail};

/// The data of a store, as far as it is a part of its instance's state.
pub(crate) trait Holder: 'static {
    /// `None` if the instance has no descriptors.
    fn files(&mut self) -> Option<&mut Wasi>;

    /// `None` if it cannot have any.
    fn variables(&mut self) -> Option<&mut Option<Arc<Variables>>>;
}

/// All that an instance of an [instrumented](crate::compile::instrument) module can change.
///
/// A built engine holds its encoding, so raise `wexec_engine_abi::VERSION` when that changes.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct State {
    memories: Vec<Pages>,
    /// Those that are mutable.
    globals: Vec<Number>,
    /// The instance shares them until it changes one.
    variables: Option<Arc<Variables>>,
    /// Open files cannot leave the process, so [`State::encode`] says how to open them again.
    #[serde(skip)]
    descriptors: SavedDescriptors,
}

/// The part of a snapshot that a worker holds for an instance, outside its memories and globals.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Holdings {
    pub(crate) descriptors: Arc<[(usize, LeftOpen)]>,
    pub(crate) variables: Option<Arc<Variables>>,
}

impl Holdings {
    /// A plugin without a snapshot has no bytes.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(if bytes.is_empty() { Self::default() } else { postcard::from_bytes(bytes)? })
    }
}

/// Floats are their bits.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Number {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
}

impl State {
    pub(crate) fn capture(store: &mut Store<impl Holder>, instance: Instance) -> Result<Self> {
        let mut state = Self::default();
        state.update(store, instance).map(|()| state)
    }

    /// Copies what has changed in `instance` since it was captured.
    pub(crate) fn update(&mut self, store: &mut Store<impl Holder>, instance: Instance) -> Result<()> {
        self.globals.clear();
        for global in globals(store, instance) {
            self.globals.push(match global.get(&mut *store) {
                Val::I32(value) => Number::I32(value),
                Val::I64(value) => Number::I64(value),
                Val::F32(bits) => Number::F32(bits),
                Val::F64(bits) => Number::F64(bits),
                Val::V128(value) => Number::V128(value.as_u128()),
                _ => bail!("a global holds a reference"),
            });
        }
        let memories = memories(store, instance);
        self.memories.resize_with(memories.len(), Pages::default);
        for (memory, saved) in memories.into_iter().zip(&mut self.memories) {
            saved.update(&*store, memory);
        }
        self.variables = store.data_mut().variables().and_then(|variables| variables.clone());
        if let Some((descriptors, context)) = store.data_mut().files().map(Wasi::files) {
            descriptors.save(context, &mut self.descriptors);
        }
        Ok(())
    }

    /// `instance` must be new, since a memory cannot shrink.
    pub(crate) fn restore(&self, store: &mut Store<impl Holder>, instance: Instance) -> Result<()> {
        for (global, &number) in globals(store, instance).iter().zip(&self.globals) {
            let value = match number {
                Number::I32(value) => Val::I32(value),
                Number::I64(value) => Val::I64(value),
                Number::F32(bits) => Val::F32(bits),
                Number::F64(bits) => Val::F64(bits),
                Number::V128(value) => Val::V128(value.into()),
            };
            global.set(&mut *store, value)?;
        }
        for (memory, saved) in memories(store, instance).into_iter().zip(&self.memories) {
            saved.restore(&mut *store, memory)?;
        }
        if let Some(variables) = store.data_mut().variables() {
            variables.clone_from(&self.variables);
        }
        if let Some((descriptors, context)) = store.data_mut().files().map(Wasi::files) {
            descriptors.restore(context, &self.descriptors);
        }
        Ok(())
    }

    /// Gives the bytes that an [`image`] is made from. `holder` is the one that this has just been captured from.
    pub(crate) fn encode(&self, holder: &mut impl Holder) -> Result<Vec<u8>> {
        let left_open = holder.files().map(Wasi::files).map(|(descriptors, context)| descriptors.left_open(context));
        Ok(postcard::to_stdvec(&(self, left_open.unwrap_or_default()))?)
    }

    fn decode(bytes: &[u8]) -> Result<(Self, Holdings)> {
        let (state, descriptors): (Self, _) = postcard::from_bytes(bytes)?;
        let holdings = Holdings { descriptors, variables: state.variables.clone() };
        Ok((state, holdings))
    }
}

fn memories<T>(store: &mut Store<T>, instance: Instance) -> Vec<Memory> {
    (0..).map_while(|index| instance.get_memory(&mut *store, &memory_name(index))).collect()
}

fn globals<T>(store: &mut Store<T>, instance: Instance) -> Vec<Global> {
    (0..).map_while(|index| instance.get_global(&mut *store, &global_name(index))).collect()
}

#[cfg(test)]
mod tests;
