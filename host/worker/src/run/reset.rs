//! Resets an instance's memory in whichever way is cheaper for its plugin.
//!
//! wasmtime scans the page tables for dirty pages and restores only those. But pages that were only read stay mapped,
//! so jobs that read all over a large image make that scan cost far more than they do. Unmapping is cheaper then.

use crate::kinds::Guest;
use std::time::Duration;
use wasmtime::Store;
use wexec_sys::clock::monotonic;
use wexec_sys::memory::discard;

/// Scanning a smaller memory is always cheap.
const LARGE_MEMORY: u64 = 8 << 20;
const SLOW_SCAN: Duration = Duration::from_micros(60);
/// Switch to unmapping after this many slow scans in a row.
const SLOW_SCANS_BEFORE_UNMAP: u32 = 4;
/// After this many jobs, scanning gets another try.
const UNMAPPINGS_BEFORE_SCAN: u32 = 2048;

#[derive(Default)]
pub(super) struct Reset {
    slow_scans: u32,
    unmappings_left: u32,
}

impl Reset {
    /// `job` is how long the job took. One that wrote a lot is slow to reset too, but would be slower to fault in.
    pub(super) fn drop_store(&mut self, mut store: Store<Guest>, job: Duration) {
        let Some(memory) = store.data().core.memory.filter(|_| store.data().account.used >= LARGE_MEMORY) else {
            return;
        };
        if self.unmappings_left > 0 {
            self.unmappings_left -= 1;
            return discard(memory.data_mut(&mut store));
        }
        let start = monotonic();
        drop(store);
        self.slow_scans = if monotonic() - start > SLOW_SCAN.max(2 * job) { self.slow_scans + 1 } else { 0 };
        if self.slow_scans == SLOW_SCANS_BEFORE_UNMAP {
            *self = Self { slow_scans: 0, unmappings_left: UNMAPPINGS_BEFORE_SCAN };
        }
    }
}
