//! The image of a snapshot: a module with no code, whose memories and globals each instance of a plugin starts from.
//!
//! The worker that ran `init` is not trusted, so it hands over only bytes and numbers. A compiler makes the image.

use super::{Number, State};
use crate::compile::instrument::{global_name, memory_name};
use wasm_encoder::{self as encoder, ConstExpr, ExportKind};
use wasmtime::Result;

/// Makes the module of an image from what [`State::encode`] gave, or from whatever a worker sent in its place. Also
/// returns the encoded [`Holdings`](super::Holdings).
pub(crate) fn to_module(state: &[u8]) -> Result<(Vec<u8>, Vec<u8>)> {
    let (state, holdings) = State::decode(state)?;
    let (mut exports, mut data) = (encoder::ExportSection::new(), encoder::DataSection::new());
    let mut memories = encoder::MemorySection::new();
    for pages in state.memories {
        let (index, is_64) = (memories.len(), pages.is_64);
        memories.memory(encoder::MemoryType {
            minimum: pages.size(),
            maximum: pages.maximum,
            memory64: is_64,
            shared: false,
            page_size_log2: None,
        });
        exports.export(&memory_name(index as usize), ExportKind::Memory, index);
        for (address, bytes) in pages.runs() {
            let address =
                if is_64 { ConstExpr::i64_const(address as i64) } else { ConstExpr::i32_const(address as i32) };
            data.active(index, &address, bytes);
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
    Ok((module.finish(), postcard::to_stdvec(&holdings)?))
}
