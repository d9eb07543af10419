//! Blocking: a thread that waits for an outcome first fetches it itself, and only then sleeps.

use super::state::State;
use super::supervisor::Supervisor;
use crate::error::{BoxError, Interrupted};
use crate::sys::clock::monotonic;
use crate::sys::memory::{futex_wait, futex_wake};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

pub(super) type SignalCheck = Box<dyn Fn() -> Result<(), BoxError> + Send + Sync>;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);
/// About twice what it costs to sleep and be woken through the background thread.
const PATIENCE: Duration = Duration::from_micros(150);
/// The longest job that is polled for, if a core is free.
const SHORT_JOB: Duration = Duration::from_millis(1);

/// Whether a wait runs the signal check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signals {
    Check,
    Ignore,
}

/// Unlike `Thread::park`, sleeping on this ends when a signal arrives.
#[derive(Default)]
struct Bell(AtomicU32);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        if self.0.swap(1, Ordering::SeqCst) == 0 {
            futex_wake(&self.0);
        }
    }
}

/// Tells the supervisor, for as long as it lives, that someone relies on the pipes being read.
pub(crate) struct Present<'a> {
    supervisor: &'a Arc<Supervisor>,
    is_polling: bool,
}

impl Present<'_> {
    fn stop_polling(&mut self) {
        self.is_polling = false;
        self.supervisor.with(|state| {
            state.presence.pollers -= 1;
            state.presence.dependants += 1;
        });
    }
}

impl Drop for Present<'_> {
    fn drop(&mut self) {
        self.supervisor.with(|state| {
            let presence = &mut state.presence;
            *(if self.is_polling { &mut presence.pollers } else { &mut presence.dependants }) -= 1;
        });
    }
}

impl Supervisor {
    /// For a task that awaits jobs which no thread blocks for.
    pub(crate) fn depend(self: &Arc<Self>) -> Present<'_> {
        self.with(|state| state.presence.dependants += 1);
        Present { supervisor: self, is_polling: false }
    }

    /// Does `start`, and then blocks until `poll` is ready.
    pub(crate) fn wait<T>(
        self: &Arc<Self>,
        signals: Signals,
        start: impl FnOnce(&mut State),
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> Result<T, Interrupted> {
        let (began, mut patience) = self.with(|state| {
            state.presence.pollers += 1;
            start(state);
            state.pump();
            state.settle();
            (state.now, self.patience(state))
        });
        let mut present = Present { supervisor: self, is_polling: true };
        let (mut last_progress, mut last_check) = (began, began);
        loop {
            if let Poll::Ready(value) = poll(&mut Context::from_waker(Waker::noop())) {
                return Ok(value);
            }
            let now = monotonic();
            if now - last_check > SIGNAL_INTERVAL {
                self.check_signals(signals)?;
                last_check = now;
            }
            if let Some(renewed) = self.try_pump() {
                (last_progress, patience) = (monotonic(), renewed);
            } else if now.saturating_sub(last_progress) < patience {
                std::thread::yield_now();
            } else {
                present.stop_polling();
                return self.sleep(signals, poll);
            }
        }
    }

    /// Returns how long to go on polling, if any bytes moved.
    fn try_pump(self: &Arc<Self>) -> Option<Duration> {
        let state = self.state.try_lock().ok().filter(|state| state.channels.iter().any(|it| it.has_traffic()))?;
        let ((has_read, patience), has_written) = self.within(state, |state| {
            let has_read = state.pump();
            state.settle();
            (has_read, self.patience(state))
        });
        (has_read || has_written).then_some(patience)
    }

    /// Polling only pays for a job that ends soon, and should not take a core from one that does not.
    fn patience(&self, state: &State) -> Duration {
        let (busy, Some(soonest)) = state.scheduler.outlook() else { return Duration::ZERO };
        let is_transferring = state.channels.iter().any(|channel| channel.is_transferring());
        match busy < self.cores {
            // That includes the time which a sleeping worker takes to wake.
            true if soonest <= SHORT_JOB || is_transferring => SHORT_JOB + soonest.min(SHORT_JOB),
            true => PATIENCE,
            false if soonest <= PATIENCE || is_transferring => PATIENCE,
            false => Duration::ZERO,
        }
    }

    /// Blocks for a future that other threads drive.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T, Interrupted> {
        let mut future = pin!(future);
        self.sleep(Signals::Check, |context| future.as_mut().poll(context))
    }

    fn sleep<T>(&self, signals: Signals, mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>) -> Result<T, Interrupted> {
        let bell = Arc::new(Bell::default());
        let waker = Waker::from(bell.clone());
        let timeout = self.signal_check.as_ref().map(|_| SIGNAL_INTERVAL);
        let mut result = poll(&mut Context::from_waker(&waker));
        loop {
            if let Poll::Ready(value) = result {
                return Ok(value);
            }
            futex_wait(&bell.0, 0, timeout);
            bell.0.store(0, Ordering::SeqCst);
            result = poll(&mut Context::from_waker(&waker));
            if result.is_pending() {
                self.check_signals(signals)?;
            }
        }
    }

    fn check_signals(&self, signals: Signals) -> Result<(), Interrupted> {
        let check = self.signal_check.as_ref().filter(|_| signals == Signals::Check);
        check.map_or(Ok(()), |check| check().map_err(|error| Interrupted(Arc::new(error))))
    }
}
