//! The thread that interrupts a running guest so that its limits are checked.

use super::Host;
use std::io;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use wexec_sys::FrameReader;
use wexec_sys::clock::{Alarm, CpuClock};
use wexec_sys::process::exit_now;
use wexec_wire::lock;

/// How often limits are checked.
pub(crate) const TICK: Duration = Duration::from_millis(2);

const RUNNING: u32 = 0;
/// The state counts the ticks since a job ended, from this up to `PARKED`.
const IDLE: u32 = 1;
/// Setting the alarm costs as much as a small job, so the thread goes on for a while in case another comes.
const PARKED: u32 = 10;

struct State {
    phase: AtomicU32,
    /// That of the running job, in nanoseconds.
    timeout: AtomicU64,
    wasmtime: Mutex<Option<wasmtime::Engine>>,
    /// Wakes the thread when it is parked. Most jobs have ended before it rings.
    alarm: Alarm,
}

pub(crate) struct Ticker {
    state: Arc<State>,
    wasmtime: Option<wasmtime::Engine>,
}

impl Ticker {
    /// Starts the thread, which also ends the process when the host closes `input`.
    pub(crate) fn start(host: &'static Host, input: FrameReader) -> io::Result<Self> {
        let state = Arc::new(State {
            phase: PARKED.into(),
            timeout: 0.into(),
            wasmtime: Mutex::default(),
            alarm: Alarm::new()?,
        });
        let (shared, cpu) = (state.clone(), CpuClock::of_this_thread());
        std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
            loop {
                // A tick falls right on the deadline.
                let deadline = host.control.progress.started.load(Relaxed).saturating_add(shared.timeout.load(Relaxed));
                let left =
                    Duration::from_nanos(deadline).checked_sub(host.control.now()).map_or(TICK, |left| left.min(TICK));
                let left = (shared.phase.load(SeqCst) != PARKED).then_some(left);
                let is_woken = wexec_sys::wait([input.closed(), shared.alarm.rung()], left);
                if is_woken && !shared.alarm.clear() && input.closed().has_happened() {
                    exit_now(0);
                }
                let count_idle_tick = |phase| (IDLE..PARKED).contains(&phase).then_some(phase + 1);
                if shared.phase.fetch_update(SeqCst, SeqCst, count_idle_tick) == Err(RUNNING) {
                    host.control.progress.cpu.store(cpu.read().as_nanos() as u64, Relaxed);
                    if let Some(wasmtime) = &*lock(&shared.wasmtime) {
                        wasmtime.increment_epoch();
                    }
                }
            }
        })?;
        Ok(Self { state, wasmtime: None })
    }

    pub(crate) fn job_starts(&mut self, wasmtime: &wasmtime::Engine, timeout: Option<Duration>) {
        self.state.timeout.store(timeout.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(u64::MAX), Relaxed);
        if !self.wasmtime.as_ref().is_some_and(|current| wasmtime::Engine::same(current, wasmtime)) {
            self.wasmtime = Some(wasmtime.clone());
            lock(&self.state.wasmtime).clone_from(&self.wasmtime);
        }
        if self.state.phase.swap(RUNNING, SeqCst) == PARKED {
            self.state.alarm.set(timeout.map_or(TICK, |timeout| timeout.min(TICK)));
        }
    }

    pub(crate) fn job_ends(&self) {
        self.state.phase.store(IDLE, Relaxed);
    }

    /// Stops ticking now, between jobs. A thousand workers that each run a job now and then must not all tick.
    pub(crate) fn park(&self) {
        if self.state.phase.swap(PARKED, SeqCst) != PARKED {
            self.state.alarm.cancel();
        }
    }
}
