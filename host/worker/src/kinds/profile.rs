//! Samples a guest's stack at each tick, in the format of the Firefox Profiler.

use super::Guest;
use std::time::Duration;
use wasmtime::{GuestProfiler, StoreContextMut};
use wexec_sys::clock::CpuClock;

/// Sampling stops once it has taken this long. That bounds its memory, however deep the guest's stacks are.
const MAX_COST: Duration = Duration::from_millis(300);

pub(crate) struct Profile {
    profiler: GuestProfiler,
    /// The CPU clock at the last sample.
    sampled: Duration,
    cost: Duration,
}

impl Profile {
    pub(crate) fn start(profiler: GuestProfiler) -> Box<Self> {
        Box::new(Self { profiler, sampled: CpuClock::of_this_thread().read(), cost: Duration::ZERO })
    }

    /// Takes a sample, if the job is being profiled.
    pub(crate) fn sample(store: &mut StoreContextMut<'_, Guest>) {
        let Some(mut profile) = store.data_mut().profile.take_if(|profile| profile.cost < MAX_COST) else { return };
        let clock = CpuClock::of_this_thread();
        let before = clock.read();
        profile.profiler.sample(&*store, before - profile.sampled);
        profile.sampled = clock.read();
        profile.cost += profile.sampled - before;
        store.data_mut().profile = Some(profile);
    }

    /// Returns its JSON, if that is no longer than `most`.
    pub(crate) fn finish(self, most: u64) -> Option<Vec<u8>> {
        let mut json = Vec::new();
        (self.profiler.finish(&mut json).is_ok() && json.len() as u64 <= most).then_some(json)
    }
}
