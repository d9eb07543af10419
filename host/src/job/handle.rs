//! The handle of a job that has been submitted.

use super::builder::JobBuilder;
use crate::outcome::Outcome;
use crate::plugin::Plugin;
use crate::pool::order::{Attendance, Order};
use crate::pool::{JobId, Signals, Supervisor, Traffic};
use crate::sync::Slot;
use crate::value::{Output, Payload};
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

/// A job that is queued, running or ended. [Wait](Job::wait) for it, or await it on any executor.
///
/// Dropping it cancels the job.
#[must_use = "dropping a job cancels it"]
pub struct Job<O> {
    plugin: Plugin,
    id: JobId,
    slot: Arc<Slot<Outcome<Payload>>>,
    is_taken: bool,
    output: PhantomData<fn() -> O>,
}

/// Cancels a job from anywhere. It does not keep the pool alive.
#[derive(Clone, Debug)]
pub struct Canceller {
    supervisor: Weak<Supervisor>,
    id: JobId,
}

impl Canceller {
    /// As [`Job::cancel`].
    pub fn cancel(&self) {
        self.supervisor.upgrade().inspect(|supervisor| supervisor.cancel([self.id]));
    }
}

impl<O> Job<O> {
    /// Returns the handle, and what is still to be submitted unless the job has failed already.
    pub(super) fn prepare(builder: JobBuilder<O>, attendance: Attendance) -> (Self, Option<Box<Order>>) {
        let (id, slot) = (JobId(builder.plugin().supervisor().next_id()), Slot::new());
        let (plugin, order) = builder.into_order(id, (Traffic::Single, attendance), slot.clone());
        let order = order.map_err(|error| slot.fill(error.into())).ok();
        (Self { plugin, id, slot, is_taken: false, output: PhantomData }, order)
    }

    pub(super) fn supervisor(&self) -> &Arc<Supervisor> {
        self.plugin.supervisor()
    }

    /// Stops the job, without waiting. Its outcome is `cancelled`, unless it has ended otherwise first.
    pub fn cancel(&self) {
        self.supervisor().cancel([self.id]);
    }

    /// Returns a way to cancel it while another thread waits.
    pub fn canceller(&self) -> Canceller {
        Canceller { supervisor: Arc::downgrade(self.supervisor()), id: self.id }
    }

    /// Whether [`Job::wait`] would return at once.
    pub fn is_finished(&self) -> bool {
        self.is_taken || self.slot.is_filled()
    }
}

impl<O: Output> Job<O> {
    /// Blocks until the job has ended.
    pub fn wait(self) -> Outcome<O> {
        self.wait_after(None)
    }

    /// Submits `order` with this thread already reading the pipes, so that no other has to be woken for it.
    pub(super) fn wait_after(mut self, mut order: Option<Box<Order>>) -> Outcome<O> {
        self.is_taken = true;
        let (supervisor, mut signals, mut interruption) = (self.supervisor(), Signals::Check, None);
        loop {
            let submit = order.take();
            match supervisor.wait(
                signals,
                |state| submit.into_iter().for_each(|it| state.submit(it)),
                |it| self.slot.poll(it),
            ) {
                Ok(outcome) => {
                    return match interruption {
                        None => outcome.decode(),
                        Some(error) => Outcome { result: Err(error), ..outcome }.decode(),
                    };
                }
                // The outcome still comes, with what the guest printed and used.
                Err(error) => {
                    (signals, interruption) = (Signals::Ignore, Some(error.into()));
                    self.cancel();
                }
            }
        }
    }
}

impl<O: Output> Future for Job<O> {
    type Output = Outcome<O>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome<O>> {
        let outcome = std::task::ready!(self.slot.poll(context));
        self.is_taken = true;
        Poll::Ready(outcome.decode())
    }
}

impl<O> Drop for Job<O> {
    fn drop(&mut self) {
        // A signal check may have panicked in the middle of a wait.
        if !self.is_finished() || std::thread::panicking() {
            self.cancel();
        }
    }
}

impl<O> fmt::Debug for Job<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("plugin", &self.plugin)
            .field("is_finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
