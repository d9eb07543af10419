//! Handing work between threads.

use std::task::{Context, Waker};

pub(crate) use wexec_wire::lock;

/// A map whose keys are numbers that the pool counts out, so that no guest can choose them.
pub(crate) type IdMap<K, V> = rustc_hash::FxHashMap<K, V>;

/// Runs `work`, which may reach the embedder's code, on a thread that has to go on. The panic hook tells of a panic.
pub(crate) fn contain(work: impl FnOnce()) {
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
}

/// Remembers whom to wake. A thread that is polling passes a waker that does nothing, which costs nothing to keep.
pub(crate) fn register(slot: &mut Option<Waker>, context: &Context<'_>) {
    if !slot.as_ref().is_some_and(|waker| waker.will_wake(context.waker())) {
        *slot = Some(context.waker().clone());
    }
}

/// Wakes whoever has registered. Call it with no lock held, since a waker is the embedder's code.
pub(crate) fn wake(waker: Option<Waker>) {
    if let Some(waker) = waker {
        waker.wake();
    }
}
