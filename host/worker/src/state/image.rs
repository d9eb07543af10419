//! The image of a snapshot: a module with no code, whose memories and globals each instance of a plugin starts from.
//!
//! The worker that ran `init` is not trusted, so it hands over only bytes and numbers. A compiler makes the image.

use super::values::{Number, Values};
use super::{Holder, Holdings, memories};
use crate::compile::instrument::{global_name, memory_name};
use crate::wasi::{LeftOpen, Wasi};
use serde::{Deserialize, Serialize};
use wasm_encoder::{self as encoder, ConstExpr, ExportKind};
use wasmtime::{Instance, Result, Store};

/// Blocks of this size that are all zeros are left out. That keeps 4 GiB within wasm's limit on segments.
const BLOCK: usize = 32 << 10;

/// A built engine holds its encoding, so change the engines' sources too when that changes.
#[derive(Serialize, Deserialize)]
struct Snapshot<'a> {
    #[serde(borrow)]
    memories: Vec<Contents<'a>>,
    values: Values,
    descriptors: Vec<(usize, LeftOpen)>,
}

#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    /// These two are in wasm's pages.
    size: u64,
    maximum: Option<u64>,
    is_64: bool,
    /// The stretches that are in use, each with its address.
    #[serde(borrow)]
    runs: Vec<(usize, Run<'a>)>,
}

#[derive(Deserialize)]
struct Run<'a>(&'a [u8]);

/// serde would write a slice byte by byte.
impl Serialize for Run<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

fn runs(data: &[u8]) -> Vec<(usize, Run<'_>)> {
    let mut runs = Vec::<(usize, Run<'_>)>::new();
    for (index, _) in data.as_chunks().0.iter().enumerate().filter(|(_, block)| **block != [0; BLOCK]) {
        let address = index * BLOCK;
        let start = runs.pop_if(|(start, run)| *start + run.0.len() == address).map_or(address, |(start, _)| start);
        runs.push((start, Run(&data[start..address + BLOCK])));
    }
    runs
}

/// Gives the bytes that an image is made from.
pub(crate) fn encode(store: &mut Store<impl Holder>, instance: Instance) -> Result<Vec<u8>> {
    let (values, memories) = (Values::capture(store, instance)?, memories(store, instance));
    let files = store.data_mut().files().map(Wasi::files);
    let descriptors = files.map(|(descriptors, context)| descriptors.left_open(context)).unwrap_or_default();
    let memories = memories.iter().map(|memory| {
        let ty = memory.ty(&*store);
        Contents {
            size: memory.size(&*store),
            maximum: ty.maximum(),
            is_64: ty.is_64(),
            runs: runs(memory.data(&*store)),
        }
    });
    Ok(postcard::to_stdvec(&Snapshot { memories: memories.collect(), values, descriptors })?)
}

/// Makes the module of an image from what [`encode`] gave, or from whatever a worker sent in its place. Also returns the
/// encoded [`Holdings`].
pub(crate) fn to_module(snapshot: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
    let Snapshot { memories: contents, values, descriptors } = postcard::from_bytes(snapshot)?;
    let holdings = Holdings { descriptors: descriptors.into(), variables: values.variables, clocks: values.clocks };
    let (mut exports, mut data) = (encoder::ExportSection::new(), encoder::DataSection::new());
    let mut memories = encoder::MemorySection::new();
    for pages in contents {
        let (index, is_64) = (memories.len(), pages.is_64);
        memories.memory(encoder::MemoryType {
            minimum: pages.size,
            maximum: pages.maximum,
            memory64: is_64,
            shared: false,
            page_size_log2: None,
        });
        exports.export(&memory_name(index as usize), ExportKind::Memory, index);
        for (address, Run(bytes)) in pages.runs {
            let address =
                if is_64 { ConstExpr::i64_const(address as i64) } else { ConstExpr::i32_const(address as i32) };
            data.active(index, &address, bytes.iter().copied());
        }
    }
    let mut globals = encoder::GlobalSection::new();
    for number in values.globals {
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
    Ok((module.finish(), postcard::to_stdvec(&holdings)?))
}
