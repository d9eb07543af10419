//! The clocks of one instance. They go on from their last readings in any copy of it, and so never run backwards.
//!
//! A plugin that has a start time has *fixed* clocks, which move only when they are read and when the guest sleeps.

use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock};
use wexec_sys::clock::monotonic;
use wexec_wire::lock;

/// How far each reading moves fixed clocks, in nanoseconds.
const STEP: u64 = 1000;

/// In nanoseconds. It is a part of a saved state.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Readings {
    pub(super) monotonic: u64,
    pub(super) wall: u64,
    cpu: u64,
}

#[derive(Clone)]
pub(crate) struct Clocks(Arc<Mutex<Time>>);

struct Time {
    is_fixed: bool,
    last: Readings,
    /// The machine's monotonic time when the instance's was `last.monotonic`, once that runs.
    last_seen: Option<Duration>,
    /// The CPU time of the instance's earlier jobs.
    earlier_cpu: u64,
    /// When each timer that a component waits for is due.
    awaited: Vec<u64>,
}

/// Lists a timer among those that the guest waits for, until it is dropped.
pub(super) struct Awaited<'a>(&'a Clocks, u64);

impl Awaited<'_> {
    pub(super) fn is_first(&self) -> bool {
        lock(&self.0.0).awaited.iter().all(|&other| other >= self.1)
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        // All timers of one wait are dropped together.
        lock(&self.0.0).awaited.clear();
    }
}

/// The ids in WASI 0.1 of the process's and the thread's.
pub(super) fn is_cpu_clock(clock: i32) -> bool {
    matches!(clock, 2 | 3)
}

fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl Time {
    fn advance(&mut self, by: u64) {
        self.last.monotonic = self.last.monotonic.saturating_add(by);
        self.last.wall = self.last.wall.saturating_add(by);
    }

    /// Returns what fixed clocks show, and moves them on.
    fn step(&mut self) -> Readings {
        let shown = self.last;
        self.advance(STEP);
        self.last.cpu = self.last.cpu.saturating_add(STEP);
        shown
    }

    fn catch_up(&mut self) {
        let now = monotonic();
        let passed = now.saturating_sub(self.last_seen.replace(now).unwrap_or(now));
        self.last.monotonic = self.last.monotonic.saturating_add(nanos(passed));
    }
}

impl Clocks {
    /// They are fixed if there is a `start`. `earlier` are the readings in the instance's snapshot.
    pub(super) fn new(start: Option<u64>, earlier: Readings) -> Self {
        let last = Readings { wall: earlier.wall.max(start.unwrap_or_default()), ..earlier };
        let time =
            Time { is_fixed: start.is_some(), last, last_seen: None, earlier_cpu: last.cpu, awaited: Vec::new() };
        Self(Arc::new(Mutex::new(time)))
    }

    pub(crate) fn are_fixed(&self) -> bool {
        lock(&self.0).is_fixed
    }

    /// The monotonic clock stands still until this is first called.
    pub(super) fn run(&self) {
        let mut time = lock(&self.0);
        if !time.is_fixed {
            time.catch_up();
        }
    }

    /// Moves fixed clocks on, in place of a wait.
    pub(crate) fn skip(&self, nanos: u64) {
        lock(&self.0).advance(nanos);
    }

    pub(super) fn await_timer(&self, due: u64) -> Awaited<'_> {
        lock(&self.0).awaited.push(due);
        Awaited(self, due)
    }

    pub(crate) fn add_job(&self, cpu: Duration) {
        let mut time = lock(&self.0);
        time.earlier_cpu = time.earlier_cpu.saturating_add(nanos(cpu));
    }

    /// Both CPU clocks count the time that the instance's jobs have been charged for. `used` is what the running job has
    /// taken.
    pub(super) fn read_cpu(&self, used: Duration) -> u64 {
        let mut time = lock(&self.0);
        if time.is_fixed {
            return time.step().cpu;
        }
        // A reading that was extrapolated may be ahead of the next.
        time.last.cpu = time.last.cpu.max(time.earlier_cpu.saturating_add(nanos(used)));
        time.last.cpu
    }

    /// None is earlier than what the guest has seen. This does not move fixed clocks.
    pub(crate) fn readings(&self) -> Readings {
        let mut time = lock(&self.0);
        if time.last_seen.is_some() {
            time.catch_up();
        }
        time.last
    }

    /// Real time is not undone.
    pub(crate) fn roll_back(&self, readings: Readings) {
        let mut time = lock(&self.0);
        if time.is_fixed {
            time.last = readings;
        }
    }

    /// Has the clocks of a new instance go on from those of a saved one. `start` is as for [`Clocks::new`].
    pub(super) fn resume(&self, start: Option<u64>, saved: Readings) {
        std::mem::swap(&mut *lock(&self.0), &mut *lock(&Self::new(start, saved).0));
        self.run();
    }
}

impl HostMonotonicClock for Clocks {
    fn resolution(&self) -> u64 {
        if self.are_fixed() { STEP } else { 1 }
    }

    fn now(&self) -> u64 {
        let mut time = lock(&self.0);
        if time.is_fixed {
            return time.step().monotonic;
        }
        time.catch_up();
        time.last.monotonic
    }
}

impl HostWallClock for Clocks {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(HostMonotonicClock::resolution(self))
    }

    fn now(&self) -> Duration {
        let mut time = lock(&self.0);
        if time.is_fixed {
            return Duration::from_nanos(time.step().wall);
        }
        time.last.wall = time.last.wall.max(nanos(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()));
        Duration::from_nanos(time.last.wall)
    }
}
