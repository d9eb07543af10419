//! Recognises a guest that has run off its stack in linear memory.
//!
//! Rust, and LLVM with `--stack-first`, put that stack at the start of memory, so it wraps round to just below 4 GiB.
//! A load or store there faults at an address that tells. `memory.fill` and `memory.copy` trap without one, so the
//! compiler also exports the stack pointer.

use super::error_texts;
use wasmparser::{Global, Operator, ValType};
use wasmtime::Error;

pub(crate) const EXPORT: &str = "__wexec_stack_pointer";
const LARGEST_FRAME: u64 = 16 << 20;

/// Whether a module's first global looks like LLVM's stack pointer.
pub(crate) fn is_stack_pointer(first: &Global<'_>) -> bool {
    let start = first.init_expr.get_operators_reader().read();
    let is_stack_top = matches!(start, Ok(Operator::I32Const { value }) if value >= 4096 && value % 16 == 0);
    first.ty.mutable && first.ty.content_type == ValType::I32 && is_stack_top
}

/// Whether an access out of bounds was to the stack, given the stack pointer after it.
pub(crate) fn has_overflowed(error: &Error, pointer: Option<u32>) -> bool {
    error_texts::fault_address(error)
        .or(pointer.map(u64::from))
        .is_some_and(|address| address.abs_diff(1 << 32) < LARGEST_FRAME)
}
