//! The state that a plugin's `init` leaves.
//!
//! The worker that ran `init` is not trusted, so it hands over only bytes and numbers. A compiler turns those into the
//! image: a module with no code, whose memories and globals each instance of the plugin starts from.

use crate::guest::Guest;
use crate::guests::Variables;
use crate::instrument::{global_name, memory_name};
use crate::wasi::LeftOpen;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;
use wasm_encoder::{self as encoder, ConstExpr, ExportKind};
use wasmtime::{Global, Instance, Memory, Result, Store, Val, bail};

/// Memory is left out in blocks of this size that are all zeros. That keeps 4 GiB within wasm's limit on segments.
const BLOCK: usize = 32 << 10;

#[derive(Serialize, Deserialize)]
struct State {
    globals: Vec<Number>,
    memories: Vec<Contents>,
    holdings: Holdings,
}

/// The part of an instance's state that its worker holds for it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Holdings {
    pub(crate) descriptors: Vec<(usize, LeftOpen)>,
    pub(crate) variables: Option<Arc<Variables>>,
}

impl Holdings {
    /// A plugin without a snapshot has no bytes.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(if bytes.is_empty() { Self::default() } else { postcard::from_bytes(bytes)? })
    }
}

/// Floats are their bits.
#[derive(Serialize, Deserialize)]
enum Number {
    I32(i32),
    I64(i64),
    F32(u32),
    F64(u64),
    V128(u128),
}

#[derive(Serialize, Deserialize)]
struct Contents {
    pages: u64,
    maximum: Option<u64>,
    is_64: bool,
    /// Each with its address.
    runs: Vec<(u64, Bytes)>,
}

/// The memories of an instance of an [instrumented](crate::instrument) module.
pub(crate) fn memories(store: &mut Store<Guest>, instance: Instance) -> Vec<Memory> {
    (0..).map_while(|index| instance.get_memory(&mut *store, &memory_name(index))).collect()
}

/// Its mutable globals.
pub(crate) fn globals(store: &mut Store<Guest>, instance: Instance) -> Vec<Global> {
    (0..).map_while(|index| instance.get_global(&mut *store, &global_name(index))).collect()
}

pub(crate) fn capture(store: &mut Store<Guest>, instance: Instance) -> Result<Vec<u8>> {
    let (descriptors, wasi) = store.data_mut().files();
    let holdings = Holdings { descriptors: descriptors.left_open(wasi), variables: store.data().variables.clone() };
    let mut state = State { globals: Vec::new(), memories: Vec::new(), holdings };
    for global in globals(store, instance) {
        state.globals.push(match global.get(&mut *store) {
            Val::I32(value) => Number::I32(value),
            Val::I64(value) => Number::I64(value),
            Val::F32(bits) => Number::F32(bits),
            Val::F64(bits) => Number::F64(bits),
            Val::V128(value) => Number::V128(value.as_u128()),
            _ => bail!("a global holds a reference"),
        });
    }
    for memory in memories(store, instance) {
        let (ty, bytes) = (memory.ty(&*store), memory.data(&*store));
        let runs =
            used_runs(bytes).into_iter().map(|run| (run.start as u64, Bytes::copy_from_slice(&bytes[run]))).collect();
        state.memories.push(Contents { pages: memory.size(&*store), maximum: ty.maximum(), is_64: ty.is_64(), runs });
    }
    Ok(postcard::to_stdvec(&state)?)
}

fn used_runs(memory: &[u8]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (index, block) in memory.chunks(BLOCK).enumerate().filter(|(_, block)| **block != [0; BLOCK][..block.len()]) {
        let (start, end) = (index * BLOCK, index * BLOCK + block.len());
        match runs.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => runs.push(start..end),
        }
    }
    runs
}

/// Makes the module of an image from what [`capture`] gave, or from whatever a worker sent in its place. Also
/// returns the encoded [`Holdings`].
pub(crate) fn to_module(state: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
    let state: State = postcard::from_bytes(state)?;
    let (mut exports, mut data) = (encoder::ExportSection::new(), encoder::DataSection::new());
    let mut memories = encoder::MemorySection::new();
    for Contents { pages, maximum, is_64, runs } in state.memories {
        let index = memories.len();
        memories.memory(encoder::MemoryType {
            minimum: pages,
            maximum,
            memory64: is_64,
            shared: false,
            page_size_log2: None,
        });
        exports.export(&memory_name(index as usize), ExportKind::Memory, index);
        for (address, bytes) in runs {
            let address =
                if is_64 { ConstExpr::i64_const(address as i64) } else { ConstExpr::i32_const(address as i32) };
            data.active(index, &address, bytes.iter().copied());
        }
    }
    let mut globals = encoder::GlobalSection::new();
    for number in state.globals {
        let (val_type, value) = match number {
            Number::I32(value) => (encoder::ValType::I32, ConstExpr::i32_const(value)),
            Number::I64(value) => (encoder::ValType::I64, ConstExpr::i64_const(value)),
            Number::F32(bits) => (encoder::ValType::F32, ConstExpr::f32_const(encoder::Ieee32::new(bits))),
            Number::F64(bits) => (encoder::ValType::F64, ConstExpr::f64_const(encoder::Ieee64::new(bits))),
            Number::V128(value) => (encoder::ValType::V128, ConstExpr::v128_const(value as i128)),
        };
        exports.export(&global_name(globals.len() as usize), ExportKind::Global, globals.len());
        globals.global(encoder::GlobalType { val_type, mutable: false, shared: false }, &value);
    }
    let mut module = encoder::Module::new();
    module.section(&memories).section(&globals).section(&exports).section(&data);
    Ok((module.finish(), postcard::to_stdvec(&state.holdings)?))
}
