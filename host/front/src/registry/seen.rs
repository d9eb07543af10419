//! Remembers what has lately been asked for, in a fixed amount of memory.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};

const PLACES: usize = 4096;

/// It has the hash of each value, until another takes its place. So it may forget one at any time.
pub(super) struct Seen {
    hasher: RandomState,
    hashes: Vec<AtomicU64>,
}

impl Default for Seen {
    fn default() -> Self {
        Self { hasher: RandomState::new(), hashes: std::iter::repeat_with(AtomicU64::default).take(PLACES).collect() }
    }
}

impl Seen {
    /// Returns whether it had `value` already.
    pub(super) fn note(&self, value: &impl Hash) -> bool {
        let hash = self.hasher.hash_one(value);
        self.hashes[hash as usize % PLACES].swap(hash, Ordering::Relaxed) == hash
    }
}
