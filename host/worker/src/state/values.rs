//! The small part of an instance's state: all but its memories and files.

use super::{Holder, Variables};
use crate::compile::instrument::global_name;
use crate::wasi::Readings;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use wasmtime::{Global, Instance, Result, Store, Val, bail, ensure};

/// Its JSON is a part of a saved state.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Values {
    /// Those that are mutable.
    pub(super) globals: Vec<Number>,
    /// The instance shares them until it changes one.
    pub(super) variables: Option<Arc<Variables>>,
    pub(super) clocks: Readings,
    /// The state of its generator, if it has a seed.
    pub(super) random: Option<u64>,
}

/// Floats are their bits.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Number {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
}

impl Values {
    pub(super) fn capture(store: &mut Store<impl Holder>, instance: Instance) -> Result<Self> {
        let mut values = Self::default();
        for global in globals(store, instance) {
            values.globals.push(match global.get(&mut *store) {
                Val::I32(value) => Number::I32(value),
                Val::I64(value) => Number::I64(value),
                Val::F32(bits) => Number::F32(bits),
                Val::F64(bits) => Number::F64(bits),
                Val::V128(value) => Number::V128(value.as_u128()),
                _ => bail!("a global holds a reference"),
            });
        }
        values.variables = store.data_mut().variables().and_then(|variables| variables.clone());
        if let Some(wasi) = store.data_mut().files() {
            (values.clocks, values.random) = (wasi.clocks.readings(), wasi.random.as_ref().map(|it| it.state()));
        }
        Ok(values)
    }

    pub(super) fn restore(&self, store: &mut Store<impl Holder>, instance: Instance) -> Result<()> {
        let globals = globals(store, instance);
        ensure!(globals.len() == self.globals.len(), "it has other globals than its module");
        for (global, &number) in globals.iter().zip(&self.globals) {
            let value = match number {
                Number::I32(value) => Val::I32(value),
                Number::I64(value) => Val::I64(value),
                Number::F32(bits) => Val::F32(bits),
                Number::F64(bits) => Val::F64(bits),
                Number::V128(value) => Val::V128(value.into()),
            };
            global.set(&mut *store, value)?;
        }
        if let Some(variables) = store.data_mut().variables() {
            variables.clone_from(&self.variables);
        }
        if let Some(wasi) = store.data_mut().files() {
            wasi.clocks.roll_back(self.clocks);
            wasi.random.iter().zip(self.random).for_each(|(random, state)| random.set_state(state));
        }
        Ok(())
    }
}

pub(super) fn globals<T>(store: &mut Store<T>, instance: Instance) -> Vec<Global> {
    (0..).map_while(|index| instance.get_global(&mut *store, &global_name(index))).collect()
}
