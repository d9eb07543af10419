//! The variables of an Extism plugin, which last as long as its instance.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use wasmtime::{Result, ensure};

/// Extism's default, and what it counts for each variable beyond its key and value.
const MAX_BYTES: usize = 1 << 20;
const ENTRY_BYTES: usize = 48;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Pairs", into = "Pairs")]
pub(crate) struct Variables {
    values: BTreeMap<Vec<u8>, Vec<u8>>,
    bytes: usize,
}

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

impl From<Variables> for Pairs {
    fn from(variables: Variables) -> Self {
        variables.values.into_iter().collect()
    }
}

impl TryFrom<Pairs> for Variables {
    type Error = wasmtime::Error;

    fn try_from(pairs: Pairs) -> Result<Self> {
        let mut variables = Self::default();
        pairs.into_iter().try_for_each(|(key, value)| variables.set(key, Some(value))).map(|()| variables)
    }
}

impl Variables {
    pub(crate) fn get(&self, key: &[u8]) -> Option<&Vec<u8>> {
        self.values.get(key)
    }

    /// `None` removes it.
    pub(crate) fn set(&mut self, key: Vec<u8>, value: Option<Vec<u8>>) -> Result<()> {
        let size = |value: Option<&Vec<u8>>| value.map_or(0, |value| ENTRY_BYTES + key.len() + value.len());
        let bytes = self.bytes.saturating_sub(size(self.get(&key))) + size(value.as_ref());
        ensure!(bytes <= MAX_BYTES, "the variable store is full: variables can have 1 MiB together");
        self.bytes = bytes;
        match value {
            Some(value) => self.values.insert(key, value),
            None => self.values.remove(&key),
        };
        Ok(())
    }
}
