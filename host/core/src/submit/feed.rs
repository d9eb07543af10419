//! A window of jobs that one thread both sends and reads.

use super::{Draft, Unsent, Window};
use crate::spec::{Interrupted, Outcome, Payload};
use crate::supervisor::{Signals, Supervisor};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

/// The jobs of a `map`. Its owner takes turns: it adds jobs while they are wanted, and reads outcomes while there are
/// any. Dropping it cancels what is left.
pub struct Feed {
    supervisor: Arc<Supervisor>,
    /// Each job is tagged with its place among the inputs.
    window: Arc<Window<u64>>,
    unsent: Unsent,
    /// The place of the next job, or `None` once there are no more.
    next_index: Option<u64>,
}

impl Feed {
    pub(crate) fn new(supervisor: Arc<Supervisor>) -> Self {
        Self { window: Window::new(supervisor.clone()), supervisor, unsent: Unsent::default(), next_index: Some(0) }
    }

    /// Makes it yield outcomes as their jobs end.
    pub fn read_in_any_order(&self) {
        self.window.read_in_any_order();
    }

    /// Whether it is the turn to add jobs. There is room for one at least.
    pub fn wants_jobs(&self) -> bool {
        self.next_index.is_some() && self.window.wants_jobs()
    }

    /// Returns whether there is room for another.
    pub(crate) fn push(&mut self, mut job: Draft) -> bool {
        let Some(index) = &mut self.next_index else { return false };
        job.set_index(*index);
        self.unsent.admit(&self.window, *index, job);
        *index += 1;
        self.window.has_room()
    }

    /// No more jobs will be added.
    pub fn end(&mut self) {
        self.next_index = None;
        self.window.end_sending();
    }

    /// Submits the jobs that have been added, so that they reach each worker in one write.
    pub fn send(&mut self) {
        self.unsent.submit_and_read(&self.supervisor);
    }

    /// Takes the next outcome and the place of its input, or gives `None` at the end.
    pub fn try_next(&self) -> Poll<Option<(u64, Outcome<Payload>)>> {
        self.window.poll_next(&Context::from_waker(Waker::noop()))
    }

    /// Blocks until there are jobs to add or outcomes to read.
    ///
    /// # Errors
    ///
    /// If the signal check fails, all that is left is cancelled.
    pub fn wait(&mut self) -> Result<(), Interrupted> {
        let turn = poll_fn(|context| self.window.poll_turn(context));
        self.supervisor.wait(Signals::Check, None, turn).inspect_err(|_| self.cancel())
    }

    /// Cancels all that is left, and takes no more.
    pub fn cancel(&mut self) {
        self.next_index = None;
        self.window.abandon();
    }

    /// Like [`Feed::wait`], without blocking.
    pub fn wait_async(&self) -> impl Future<Output = ()> + Send + use<> {
        let (supervisor, window) = (self.supervisor.clone(), self.window.clone());
        async move {
            let _waiting = supervisor.depend();
            poll_fn(|context| window.poll_turn(context)).await;
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.window.abandon();
    }
}
