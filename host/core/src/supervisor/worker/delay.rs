//! How long a worker may keep the host waiting while no job's clock runs: before it claims a job, and while it sends the
//! report of one that is past its deadline.
//!
//! It gets the same grace as for stopping a job, and more only for work that the host knows it has. Time in which the
//! machine gave it no core does not count.

use crate::supervisor::scheduler::LAG;
use std::time::Duration;

/// How long a worker has to stop a job by itself before it is killed.
pub(crate) const GRACE: Duration = Duration::from_millis(100);
/// The least that a worker gets through in a second: bytes in a pipe, of a module that it links, and of memory that it
/// gives back.
const TRANSFER_RATE: f64 = (64 << 20) as f64;
const LOAD_RATE: f64 = (8 << 20) as f64;
const RESET_RATE: f64 = (1 << 30) as f64;
/// No worker is excused for longer than this.
const MAX_STARVED: Duration = Duration::from_secs(5);

/// What the kernel says of a worker.
pub(crate) trait Process {
    fn cpu_time(&self) -> Duration;
    fn is_runnable(&self) -> bool;
}

impl Process for wexec_sys::Child {
    fn cpu_time(&self) -> Duration {
        self.cpu_time()
    }

    fn is_runnable(&self) -> bool {
        self.is_runnable()
    }
}

#[derive(Default)]
pub(crate) struct Delay {
    /// For the work that it has.
    allowance: Duration,
    /// At the first tick: the worker's CPU time, and the bytes moved.
    start: Option<(Duration, u64)>,
    /// Counted in ticks, so that a host which was suspended blames nobody for that.
    waited: Duration,
    starved: Duration,
}

impl Delay {
    pub(crate) fn allow(&mut self, time: Duration) {
        self.allowance += time;
    }

    /// For a load. Under an emulator, starting takes a worker a hundred times as long, and reserving memory for instances
    /// several times that.
    pub(crate) fn allow_slow_machine(&mut self, start_cost: Duration) {
        self.allow(start_cost.saturating_mul(20).min(MAX_STARVED));
    }

    pub(crate) fn allow_load(&mut self, bytes: usize) {
        self.allow(Duration::from_secs_f64(bytes as f64 / LOAD_RATE));
    }

    pub(crate) fn allow_reset(&mut self, bytes: u64) {
        self.allow(Duration::from_secs_f64(bytes.min(16 << 30) as f64 / RESET_RATE));
    }

    /// Notes a tick, and returns whether the worker has had long enough. `moved` counts the bytes of the transfer that
    /// the host is waiting for.
    pub(crate) fn tick(&mut self, worker: &impl Process, moved: u64) -> bool {
        let Some((cpu_at_start, moved_at_start)) = self.start else {
            self.start = Some((worker.cpu_time(), moved));
            return false;
        };
        let allowed = GRACE + self.allowance + Duration::from_secs_f64((moved - moved_at_start) as f64 / TRANSFER_RATE);
        if worker.is_runnable() && self.starved < MAX_STARVED + allowed {
            self.starved += LAG;
        } else {
            self.waited += LAG;
        }
        self.waited >= allowed || worker.cpu_time().saturating_sub(cpu_at_start) > allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    struct Fake {
        cpu: Cell<Duration>,
        is_runnable: bool,
    }

    impl Process for Fake {
        fn cpu_time(&self) -> Duration {
            self.cpu.get()
        }

        fn is_runnable(&self) -> bool {
            self.is_runnable
        }
    }

    /// How many milliseconds a worker lasts that gets `cpu` and moves `bytes` in each tick.
    fn lasts(mut delay: Delay, is_runnable: bool, cpu: Duration, bytes: u64) -> Option<u128> {
        let worker = Fake { cpu: Cell::default(), is_runnable };
        let ticks = (0..2000).find(|&tick| {
            worker.cpu.set(cpu * tick);
            delay.tick(&worker, bytes * u64::from(tick))
        });
        ticks.map(|ticks| (LAG * ticks).as_millis())
    }

    #[test]
    fn a_worker_that_sleeps_spins_or_trickles_gets_only_the_grace() {
        assert_eq!(lasts(Delay::default(), false, Duration::ZERO, 0), Some(100));
        assert_eq!(lasts(Delay::default(), true, LAG, 0), Some(110));
        assert_eq!(lasts(Delay::default(), false, Duration::ZERO, 64 << 10), Some(120));
    }

    #[test]
    fn a_worker_that_has_work_or_no_core_gets_longer() {
        let mut loading = Delay::default();
        loading.allow_load(8 << 20);
        assert_eq!(lasts(loading, true, LAG, 0), Some(1110));
        assert_eq!(lasts(Delay::default(), false, Duration::ZERO, 1 << 20), None);
        assert_eq!(lasts(Delay::default(), true, Duration::ZERO, 0), Some(5200));
    }

    #[test]
    fn a_worker_that_was_slow_to_start_gets_longer_for_a_load_but_not_for_ever() {
        for (start_cost, millis) in [(Duration::from_millis(50), 1110), (Duration::MAX, 5110)] {
            let mut loading = Delay::default();
            loading.allow_slow_machine(start_cost);
            assert_eq!(lasts(loading, true, LAG, 0), Some(millis));
        }
    }
}
