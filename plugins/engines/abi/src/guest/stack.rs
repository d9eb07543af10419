//! An interpreter's stack in linear memory, which grows in segments for as long as the job's native stack has room.
//!
//! So `--stack` alone limits recursion, and a job pays only for the depth that it reaches. The first segment is at the start
//! of memory, and the others come from the heap. `engine-linker` makes each function through which an interpreter recurses
//! start with this:
//!
//! ```text
//! if stack pointer < STACK_FLOOR:
//!     stack pointer = STACK_PUSH(stack pointer); STACK_MOVED()
//!     result = call the function again
//!     stack pointer = what it was; STACK_POP(); STACK_MOVED()
//!     return result
//! ```
//!
//! Those are [`exports`](crate::exports). Each engine defines `STACK_MOVED`, to tell its interpreter of the [`current`]
//! segment. Where there is no further one, the interpreter soon reaches the end of that, and raises its own error.

use crate::{export_name, imports};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread_local;
use std::vec::Vec;

/// The size of each segment but the first, which the engine's recipe sets and which must not be larger.
const SEGMENT: usize = 2 << 20;
/// What a segment keeps for the functions that cannot move to the next.
const RESERVE: usize = 384 << 10;
/// More native stack than the frames of one segment take, so that the interpreter's error comes before wasmtime's trap.
const NATIVE_PER_SEGMENT: u64 = 8 << 20;

/// While the stack is on its last segment, this is where that ends.
#[unsafe(export_name = export_name!(STACK_FLOOR))]
static FLOOR: AtomicUsize = AtomicUsize::new(RESERVE);

/// A unit of the stack's alignment.
#[repr(align(16))]
struct Unit(#[expect(dead_code, reason = "only frames use it")] [u8; 16]);

#[derive(Default)]
struct Segments {
    /// Only their capacity is used. They stay until the export ends, since a loop may cross a boundary in every turn.
    allocated: Vec<Vec<Unit>>,
    in_use: usize,
}

thread_local! {
    static SEGMENTS: RefCell<Segments> = const { RefCell::new(Segments { allocated: Vec::new(), in_use: 0 }) };
}

/// Runs the body of an export.
pub fn run<T>(body: impl FnOnce() -> T) -> T {
    imports::stack_left();
    let result = body();
    if SEGMENTS.with_borrow(|segments| !segments.allocated.is_empty()) {
        SEGMENTS.take();
    }
    result
}

/// The addresses of the segment that the stack is on.
pub fn current() -> Range<usize> {
    unsafe extern "C" {
        /// wasm-ld puts this at the end of the first segment.
        static __stack_high: u8;
    }
    let start = SEGMENTS.with_borrow(|it| it.in_use.checked_sub(1).map(|last| it.allocated[last].as_ptr().addr()));
    start.map_or(0..(&raw const __stack_high).addr(), |start| start..start + SEGMENT)
}

impl Segments {
    fn use_another(&mut self) -> Option<()> {
        if self.in_use == self.allocated.len() {
            let mut segment = Vec::new();
            segment.try_reserve_exact(SEGMENT / size_of::<Unit>()).and_then(|()| self.allocated.try_reserve(1)).ok()?;
            self.allocated.push(segment);
        }
        self.in_use += 1;
        Some(())
    }
}

/// Returns the stack pointer to go on with.
#[unsafe(export_name = export_name!(STACK_PUSH))]
extern "C" fn push(pointer: usize) -> usize {
    if pointer < current().start {
        overflow();
    }
    let has_moved =
        imports::stack_left() >= NATIVE_PER_SEGMENT && SEGMENTS.with_borrow_mut(Segments::use_another).is_some();
    FLOOR.store(if has_moved { current().start + RESERVE } else { current().start }, Relaxed);
    if has_moved { current().end } else { pointer }
}

/// Ends the job as a stack overflow, by using up the native stack. Some recursion, such as that which closes nested
/// generators, has no check of the interpreter's own, and has by now written past the last segment.
#[expect(unconditional_recursion, reason = "wasmtime ends it")]
fn overflow() {
    overflow();
    // This keeps the call from becoming a loop.
    imports::stack_left();
}

#[unsafe(export_name = export_name!(STACK_POP))]
extern "C" fn pop() {
    if FLOOR.load(Relaxed) != current().start {
        SEGMENTS.with_borrow_mut(|segments| segments.in_use -= 1);
    }
    FLOOR.store(current().start + RESERVE, Relaxed);
}
