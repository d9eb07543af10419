//! The work that the benchmark gives to every contender. `plugins/bench/ours` compiles this file to wasm.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) id: u64,
    pub(crate) text: String,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) id: u64,
    pub(crate) words: usize,
}

pub(crate) fn summarize(record: &Record) -> Summary {
    Summary { id: record.id, words: record.text.split(' ').count() }
}

/// Sorts `len` pseudo-random numbers and hashes them in order: calls, branches and memory, as in most real code.
pub(crate) fn compute(len: u32) -> u64 {
    let next =
        |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    let mut numbers: Vec<u32> =
        std::iter::successors(Some(1), next).take(len as usize).map(|state| (state >> 32) as u32).collect();
    numbers.sort_unstable();
    numbers.into_iter().fold(0, |hash, number| (hash ^ u64::from(number)).wrapping_mul(0x100_0000_01b3))
}
