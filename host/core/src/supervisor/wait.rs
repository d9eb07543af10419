//! Blocking: a thread that waits for an outcome first fetches it itself, and only then sleeps.

use super::Supervisor;
use super::order::Order;
use crate::spec::{BoxError, Interrupted, PoolError};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use tokio::task::unconstrained;
use wexec_sys::Doorbell;
use wexec_sys::clock::monotonic;

pub(crate) type SignalCheck = Box<dyn Fn() -> Result<(), BoxError> + Send + Sync>;

const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);
/// About twice what it costs to sleep and be woken through the background thread.
const PATIENCE: Duration = Duration::from_micros(150);
/// The longest job that is polled for, if a core is free.
pub(super) const SHORT_JOB: Duration = Duration::from_millis(1);
/// The kernel refuses a time that overflows its seconds.
const MAX_SLEEP: Duration = Duration::from_secs(1 << 30);

/// Whether a wait runs the signal check.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signals {
    Check,
    Ignore,
}

/// Who is waiting for outcomes.
#[derive(Default)]
pub(super) struct Waiters {
    /// Threads that are reading the pipes themselves.
    pub(super) polling: usize,
    /// Threads and tasks that rely on another to do that.
    pub(super) sleeping: usize,
}

/// What the workers are doing.
pub(super) struct Outlook {
    pub(super) now: Duration,
    /// How many have jobs, and how soon one of them is likely to end a job.
    pub(super) busy: usize,
    pub(super) soonest: Option<Duration>,
    pub(super) is_transferring: bool,
}

/// Unlike `Thread::park`, sleeping on this ends when a signal arrives.
#[derive(Default)]
struct Sleeper(Doorbell);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        if self.0.swap(1, Ordering::SeqCst) == 0 {
            self.0.ring();
        }
    }
}

/// Tells the supervisor, for as long as it lives, that someone relies on the pipes being read.
pub(crate) struct Waiting<'a> {
    supervisor: &'a Arc<Supervisor>,
    is_polling: bool,
}

impl Waiting<'_> {
    fn stop_polling(&mut self) {
        self.is_polling = false;
        self.supervisor.with(|state| {
            state.stop_polling();
            state.waiters().sleeping += 1;
        });
    }

    fn poll_again(&mut self) {
        self.is_polling = true;
        self.supervisor.with(|state| {
            state.waiters().sleeping -= 1;
            state.waiters().polling += 1;
        });
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.supervisor.unless_inherited(|state| {
            if self.is_polling {
                state.stop_polling();
            } else {
                state.waiters().sleeping -= 1;
            }
        });
    }
}

impl Supervisor {
    /// For a task that awaits jobs which no thread blocks for.
    pub(crate) fn depend(self: &Arc<Self>) -> Waiting<'_> {
        self.unless_inherited(|state| state.waiters().sleeping += 1);
        Waiting { supervisor: self, is_polling: false }
    }

    /// Blocks for `future`, which the end of a job completes. `order` is submitted with this thread already reading the
    /// pipes, so that no other has to be woken for it.
    pub(crate) fn wait<F: Future>(
        self: &Arc<Self>,
        signals: Signals,
        order: Option<Box<Order>>,
        future: F,
    ) -> Result<F::Output, Interrupted> {
        // The caller may be a task of tokio's, whose channels stop answering one that never yields.
        let mut future = pin!(unconstrained(future));
        if self.is_inherited() {
            self.submit(order);
            return self.sleep(signals, future);
        }
        let timeout = order.as_ref().and_then(|order| order.limits.timeout);
        let outlook = self.with(|state| state.start_polling(order));
        let (began, mut patience) = (outlook.now, self.patience(&outlook));
        let mut deadline = timeout.map(|timeout| began.saturating_add(timeout));
        let mut waiting = Waiting { supervisor: self, is_polling: true };
        let (mut last_progress, mut last_check) = (began, began);
        loop {
            if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return Ok(value);
            }
            let now = monotonic();
            if now - last_check > SIGNAL_INTERVAL {
                self.check_signals(signals)?;
                last_check = now;
            }
            if let Some(renewed) = self.try_exchange() {
                (last_progress, patience) = (monotonic(), renewed);
            } else if now.saturating_sub(last_progress) < patience {
                std::thread::yield_now();
            } else {
                waiting.stop_polling();
                if let Some(value) = self.sleep_until(signals, future.as_mut(), deadline.take())? {
                    return Ok(value);
                }
                // The job is about to time out. Polling saves the two wake-ups that its outcome would take to get here.
                waiting.poll_again();
                (last_progress, patience) = (monotonic(), SHORT_JOB);
            }
        }
    }

    /// Returns how long to go on polling, if any bytes moved.
    fn try_exchange(self: &Arc<Self>) -> Option<Duration> {
        let mut state = self.state.try_lock().ok().filter(|state| state.has_traffic())?;
        state.read_clock();
        let (has_read, outlook) = (state.read_all(), state.outlook());
        let has_written = self.unlock(state);
        (has_read || has_written).then(|| self.patience(&outlook))
    }

    /// Polling only pays for a job that ends soon, and should not take a core from one that does not.
    fn patience(&self, outlook: &Outlook) -> Duration {
        let &Outlook { busy, soonest: Some(soonest), is_transferring, .. } = outlook else { return Duration::ZERO };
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
        self.sleep(Signals::Check, pin!(unconstrained(future)))
    }

    fn sleep<T>(&self, signals: Signals, mut future: Pin<&mut impl Future<Output = T>>) -> Result<T, Interrupted> {
        loop {
            if let Some(value) = self.sleep_until(signals, future.as_mut(), None)? {
                return Ok(value);
            }
        }
    }

    /// Returns `None` if the time `until` comes first.
    fn sleep_until<T>(
        &self,
        signals: Signals,
        mut future: Pin<&mut impl Future<Output = T>>,
        until: Option<Duration>,
    ) -> Result<Option<T>, Interrupted> {
        let woken = Arc::new(Sleeper::default());
        let waker = Waker::from(woken.clone());
        let interval = self.signal_check.as_ref().map(|_| SIGNAL_INTERVAL);
        let mut result = future.as_mut().poll(&mut Context::from_waker(&waker));
        loop {
            if let Poll::Ready(value) = result {
                return Ok(Some(value));
            }
            if self.is_inherited() {
                return Err(Interrupted(Arc::new(PoolError::Forked.into())));
            }
            let left = until.map(|until| until.saturating_sub(monotonic()).min(MAX_SLEEP));
            if left == Some(Duration::ZERO) {
                return Ok(None);
            }
            woken.0.wait(0, interval.into_iter().chain(left).min());
            woken.0.store(0, Ordering::SeqCst);
            result = future.as_mut().poll(&mut Context::from_waker(&waker));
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
