//! Lays out the heap of an engine's image so that a job writes to few of its pages, each of which has to be restored.

use std::arch::wasm32::memory_size;
use std::ffi::c_void;
use std::hint::black_box;

const WASM_PAGE: usize = 64 << 10;
/// A gap of this size is worth filling.
const LARGE_GAP: usize = 16 << 10;
/// What a small program needs, so that its memory need not grow.
const HEADROOM: usize = 512 << 10;

unsafe extern "C" {
    safe fn malloc(len: usize) -> *mut c_void;
    fn free(block: *mut c_void);
}

/// Uses up the small gaps between blocks for good. A job's objects then lie together, and not in gaps all over the heap.
pub fn close_gaps() {
    // The compiler would drop an allocation that nothing uses.
    let allocate = |len| black_box(malloc(len));
    let end = memory_size::<0>() * WASM_PAGE;
    let mut large = Vec::with_capacity(end / LARGE_GAP);
    while large.last().is_none_or(|last: &*mut c_void| last.addr() + LARGE_GAP <= end) {
        large.push(allocate(LARGE_GAP));
    }
    // The allocator takes from the end of the heap only once no gap is left.
    while allocate(1).addr() < end {}
    large.push(allocate(HEADROOM.saturating_sub(large.len() * LARGE_GAP)));
    // SAFETY: each has come from `malloc`, and nothing else has it.
    large.into_iter().for_each(|block| unsafe { free(block) });
}
