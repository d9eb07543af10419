//! Recognises a guest that has run off its stack in linear memory.
//!
//! Rust, and LLVM with `--stack-first`, put that stack at the start of memory, so it wraps round to just below 4 GiB.
//! A load or store there faults at an address that tells. `memory.fill` and `memory.copy` trap without one, so the
//! compiler also exports the stack pointer.

use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ExportKind, ExportSection, RawSection};
use wasmparser::{Operator, Parser, Payload, ValType};
use wasmtime::Error;

pub(crate) const EXPORT: &str = "__wexec_stack_pointer";
const LARGEST_FRAME: u64 = 16 << 20;

/// Returns `wasm` with its first global exported, if that looks like LLVM's stack pointer.
pub(crate) fn export_pointer(wasm: &[u8]) -> Option<Vec<u8>> {
    let (mut module, mut has_pointer, mut is_exported) = (wasm_encoder::Module::new(), false, false);
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload.ok()?;
        match &payload {
            Payload::GlobalSection(globals) => {
                let first = globals.clone().into_iter().next()?.ok()?;
                let start = first.init_expr.get_operators_reader().read().ok()?;
                let is_stack_top = matches!(start, Operator::I32Const { value } if value >= 4096 && value % 16 == 0);
                has_pointer = first.ty.mutable && first.ty.content_type == ValType::I32 && is_stack_top;
            }
            Payload::ExportSection(exports) => {
                if !has_pointer || exports.clone().into_iter().map_while(Result::ok).any(|it| it.name == EXPORT) {
                    return None;
                }
                let mut section = ExportSection::new();
                RoundtripReencoder.parse_export_section(&mut section, exports.clone()).ok()?;
                module.section(section.export(EXPORT, ExportKind::Global, 0));
                is_exported = true;
                continue;
            }
            _ => {}
        }
        if let Some((id, range)) = payload.as_section() {
            module.section(&RawSection { id, data: wasm.get(range)? });
        }
    }
    is_exported.then(|| module.finish())
}

/// Whether an access out of bounds was to the stack, given the stack pointer after it.
pub(crate) fn has_overflowed(error: &Error, pointer: Option<u32>) -> bool {
    // wasmtime tells the address of a fault only in the text of its error.
    let address = error.chain().find_map(|cause| {
        let text = cause.to_string();
        u64::from_str_radix(text.strip_prefix("memory fault at wasm address 0x")?.split(' ').next()?, 16).ok()
    });
    address.or(pointer.map(u64::from)).is_some_and(|address| address.abs_diff(1 << 32) < LARGEST_FRAME)
}
