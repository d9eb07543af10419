//! The random numbers of an instance whose plugin has a seed.

use rand_core::TryRng;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// SplitMix64. Its whole state is one number, which a saved state holds.
#[derive(Clone, Default)]
pub(crate) struct Seeded(Arc<AtomicU64>);

impl Seeded {
    /// Starts the stream that follows from all of `parts`.
    pub(super) fn start(&self, parts: &[u64]) {
        let mut hasher = blake3::Hasher::new_derive_key("wexec seed 1");
        parts.iter().for_each(|part| _ = hasher.update(&part.to_le_bytes()));
        let mut state = [0; size_of::<u64>()];
        hasher.finalize_xof().fill(&mut state);
        self.set_state(u64::from_le_bytes(state));
    }

    pub(crate) fn state(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(crate) fn set_state(&self, state: u64) {
        self.0.store(state, Relaxed);
    }

    fn next(&self) -> u64 {
        let state = self.state().wrapping_add(0x9e37_79b9_7f4a_7c15);
        self.set_state(state);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}

impl TryRng for Seeded {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.next() as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.next())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for part in bytes.chunks_mut(size_of::<u64>()) {
            part.copy_from_slice(&self.next().to_le_bytes()[..part.len()]);
        }
        Ok(())
    }
}
