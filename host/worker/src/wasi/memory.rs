//! Pointers into a guest's memory, as every import checks them.

use std::ops::Range;
use wasmtime::{Result, format_err};

/// Checks a pointer and a length from the guest before anything is done with them.
pub(crate) fn range(memory: &[u8], pointer: u32, len: usize) -> Result<Range<usize>> {
    let range = pointer as usize..pointer as usize + len;
    let size = memory.len();
    if range.end > size {
        return Err(format_err!("{len} bytes at address {pointer:#x} are outside the guest's memory of {size} bytes"));
    }
    Ok(range)
}
