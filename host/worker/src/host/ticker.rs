//! The thread that interrupts a running guest so that its limits are checked.

use crate::link::Link;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use wasmtime::Engine;
use wexec_wire::lock;
use wexec_wire::sys::clock::{Alarm, CpuClock};

use wexec_wire::sys::poll::{self, Interest};
use wexec_wire::sys::process::exit_now;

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
    engine: Mutex<Option<Engine>>,
    /// Wakes the thread when it is parked. Most jobs have ended before it rings.
    alarm: Alarm,
}

pub(crate) struct Ticker {
    state: Arc<State>,
    engine: Option<Engine>,
}

impl Ticker {
    /// Starts the thread, which also ends the process when the host closes `input`.
    pub(crate) fn start(link: &'static Link, input: File) -> io::Result<Self> {
        let state =
            Arc::new(State { phase: PARKED.into(), timeout: 0.into(), engine: Mutex::default(), alarm: Alarm::new()? });
        let (shared, cpu) = (state.clone(), CpuClock::of_this_thread());
        std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
            loop {
                // A tick falls right on the deadline.
                let deadline = link.control.progress.started.load(Relaxed).saturating_add(shared.timeout.load(Relaxed));
                let left =
                    Duration::from_nanos(deadline).checked_sub(link.control.now()).map_or(TICK, |left| left.min(TICK));
                let (closing, left) =
                    ((input.as_fd(), Interest::Close), (shared.phase.load(SeqCst) != PARKED).then_some(left));
                let is_woken = poll::wait([closing, (shared.alarm.as_fd(), Interest::Read)], left);
                if is_woken && !shared.alarm.clear() && poll::wait([closing], Some(Duration::ZERO)) {
                    exit_now(0);
                }
                let count_idle_tick = |phase| (IDLE..PARKED).contains(&phase).then_some(phase + 1);
                if shared.phase.fetch_update(SeqCst, SeqCst, count_idle_tick) == Err(RUNNING) {
                    link.control.progress.cpu.store(cpu.read().as_nanos() as u64, Relaxed);
                    if let Some(engine) = &*lock(&shared.engine) {
                        engine.increment_epoch();
                    }
                }
            }
        })?;
        Ok(Self { state, engine: None })
    }

    pub(crate) fn job_starts(&mut self, engine: &Engine, timeout: Option<Duration>) {
        self.state.timeout.store(timeout.and_then(|it| it.as_nanos().try_into().ok()).unwrap_or(u64::MAX), Relaxed);
        if !self.engine.as_ref().is_some_and(|current| Engine::same(current, engine)) {
            self.engine = Some(engine.clone());
            lock(&self.state.engine).clone_from(&self.engine);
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
