//! Handing values between threads.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

/// Locks `mutex`. No code of the embedder's runs under these locks, so poison tells nothing.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, which may reach the embedder's code, on a thread that has to go on. The panic hook tells of a panic.
pub(crate) fn contain(work: impl FnOnce()) {
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
}

/// A map whose keys are numbers that the pool counts out, so that no guest can choose them.
pub(crate) type IdMap<K, V> = HashMap<K, V, BuildHasherDefault<IdHasher>>;

#[derive(Default)]
pub(crate) struct IdHasher(u64);

impl Hasher for IdHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, id: u64) {
        self.0 = (self.0 ^ id).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Remembers whom to wake. A thread that is polling passes a waker that does nothing, which costs nothing to keep.
pub(crate) fn register(slot: &mut Option<Waker>, context: &Context<'_>) {
    if !slot.as_ref().is_some_and(|waker| waker.will_wake(context.waker())) {
        *slot = Some(context.waker().clone());
    }
}

/// A place for one value that another thread will provide.
pub(crate) struct Slot<T>(Mutex<(Option<T>, Option<Waker>)>);

impl<T> Slot<T> {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new((None, None))))
    }

    pub(crate) fn fill(&self, value: T) {
        let mut slot = lock(&self.0);
        slot.0 = Some(value);
        let waker = slot.1.take();
        drop(slot);
        waker.into_iter().for_each(Waker::wake);
    }

    pub(crate) fn is_filled(&self) -> bool {
        lock(&self.0).0.is_some()
    }

    pub(crate) fn poll(&self, context: &Context<'_>) -> Poll<T> {
        let (value, waker) = &mut *lock(&self.0);
        value.take().map_or_else(
            || {
                register(waker, context);
                Poll::Pending
            },
            Poll::Ready,
        )
    }
}
