//! The handle of a job that has been submitted.

use super::Plugin;
use crate::spec::{JobError, Outcome, Output, Payload};
use crate::submit::Draft;
use crate::supervisor::{Attendance, JobId, Order, Recipient, Signals, Supervisor, Traffic};
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use tokio::sync::oneshot;

/// A job that is queued, running or ended. [Wait](Job::wait) for it, or await it on any executor.
///
/// Dropping it cancels the job.
///
/// ```
/// let plugin = wexec::Pool::new()?.plugin_bytes(r#"(module (func (export "_start") (loop (br 0))))"#).load()?;
/// let job = plugin.command().submit();
/// job.cancel();
/// assert_eq!(job.wait().status(), wexec::Status::Cancelled);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "dropping a job cancels it"]
pub struct Job<O> {
    plugin: Plugin,
    id: JobId,
    outcome: oneshot::Receiver<Outcome<Payload>>,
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
        if let Some(supervisor) = self.supervisor.upgrade() {
            supervisor.cancel(&[self.id]);
        }
    }
}

impl<O> Job<O> {
    /// Returns the handle, and what is still to be submitted unless the job has failed already.
    pub(super) fn prepare(draft: Draft, attendance: Attendance) -> (Self, Option<Box<Order>>) {
        let (id, (sender, mut outcome)) = (JobId(draft.plugin.supervisor().next_id()), oneshot::channel());
        let (plugin, order) = draft.into_order(id, Traffic::Single, attendance, Recipient::One(sender));
        let order = order.map_err(|error| {
            let sender;
            (sender, outcome) = oneshot::channel();
            Recipient::One(sender).deliver(id, error.into());
        });
        (Self { plugin: Plugin(plugin), id, outcome, output: PhantomData }, order.ok())
    }

    pub(super) fn supervisor(&self) -> &Arc<Supervisor> {
        self.plugin.0.supervisor()
    }

    /// The number that it has as `job` in `tracing` events and in its guest's log records.
    pub fn id(&self) -> u64 {
        self.id.0
    }

    /// Stops the job, without waiting. Its outcome is `cancelled`, unless it has ended otherwise first.
    pub fn cancel(&self) {
        self.supervisor().cancel(&[self.id]);
    }

    /// Returns a way to cancel it while another thread waits.
    pub fn canceller(&self) -> Canceller {
        Canceller { supervisor: Arc::downgrade(self.supervisor()), id: self.id }
    }

    /// Whether [`Job::wait`] would return at once.
    pub fn is_finished(&self) -> bool {
        self.outcome.is_terminated() || !self.outcome.is_empty()
    }
}

impl<O: Output> Job<O> {
    /// Blocks until the job has ended.
    pub fn wait(self) -> Outcome<O> {
        self.wait_after(None)
    }

    /// Submits `order`, and blocks until the job has ended.
    pub(super) fn wait_after(mut self, order: Option<Box<Order>>) -> Outcome<O> {
        let supervisor = self.plugin.0.supervisor();
        let interrupted = match supervisor.wait(Signals::Check, order, &mut self.outcome) {
            Ok(received) => return or_cancelled(received.ok()).decode(),
            Err(interrupted) => interrupted,
        };
        // The outcome still comes, with what the guest printed and used.
        supervisor.cancel(&[self.id]);
        let received = supervisor.wait(Signals::Ignore, None, &mut self.outcome).ok().and_then(Result::ok);
        or_cancelled(received).with_error(interrupted.into())
    }
}

/// The supervisor sends an outcome for every order, so this is only for the type's sake.
fn or_cancelled(received: Option<Outcome<Payload>>) -> Outcome<Payload> {
    received.unwrap_or_else(|| JobError::Cancelled.into())
}

impl<O: Output> Future for Job<O> {
    type Output = Outcome<O>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome<O>> {
        Pin::new(&mut self.outcome).poll(context).map(|received| or_cancelled(received.ok()).decode())
    }
}

impl<O> Drop for Job<O> {
    fn drop(&mut self) {
        if !self.is_finished() {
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
