//! Recognises a guest that has run off its stack in linear memory.
//!
//! Rust, and LLVM with `--stack-first`, put that stack at the start of memory, so it wraps round to just below 4 GiB.
//! A load or store there faults at an address that tells. `memory.fill` and `memory.copy` trap without one, so the
//! compiler also exports the stack pointer.

use wasmparser::{Operator, Parser, Payload, ValType};
use wasmtime::Error;

pub(super) const EXPORT: &str = "__wexec_stack_pointer";
const LARGEST_FRAME: u64 = 16 << 20;

/// Returns `wasm` with its first global exported, if that looks like LLVM's stack pointer.
pub(super) fn export_pointer(wasm: &[u8]) -> Option<Vec<u8>> {
    let (mut has_pointer, mut section_start) = (false, 0);
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload.ok()?;
        match &payload {
            Payload::GlobalSection(globals) => {
                let first = globals.clone().into_iter().next()?.ok()?;
                let start = first.init_expr.get_operators_reader().read().ok()?;
                let is_stack_top = matches!(start, Operator::I32Const { value } if value >= 4096 && value % 16 == 0);
                has_pointer = first.ty.mutable && first.ty.content_type == ValType::I32 && is_stack_top;
            }
            Payload::ExportSection(exports) if has_pointer => {
                if exports.clone().into_iter().map_while(Result::ok).any(|export| export.name == EXPORT) {
                    return None;
                }
                let (entries, end) = (exports.original_position(), exports.range().end);
                // A name, the kind "global", and the index 0.
                let entry = [&[EXPORT.len() as u8], EXPORT.as_bytes(), &[3, 0]].concat();
                let body = [&leb128(exports.count() + 1), &wasm[entries..end], &entry].concat();
                return Some([&wasm[..=section_start], &leb128(body.len() as u32), &body, &wasm[end..]].concat());
            }
            _ => {}
        }
        section_start = payload.as_section().map_or(8, |(_, range)| range.end);
    }
    None
}

fn leb128(number: u32) -> [u8; 5] {
    [0, 7, 14, 21, 28].map(|shift| (number >> shift) as u8 & 0x7f | if shift < 28 { 0x80 } else { 0 })
}

/// Whether an access out of bounds was to the stack, given the stack pointer after it.
pub(super) fn has_overflowed(error: &Error, pointer: Option<u32>) -> bool {
    // wasmtime tells the address of a fault only in the text of its error.
    let address = error.chain().find_map(|cause| {
        let text = cause.to_string();
        u64::from_str_radix(text.strip_prefix("memory fault at wasm address 0x")?.split(' ').next()?, 16).ok()
    });
    address.or(pointer.map(u64::from)).is_some_and(|address| address.abs_diff(1 << 32) < LARGEST_FRAME)
}
