//! A stream of jobs that is fed and read apart.

use super::{JobBuilder, Pool};
use crate::spec::{Interrupted, JobError, Outcome, Payload, PoolError};
use crate::submit::Window;
use crate::supervisor::Signals;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

pub(super) fn open<T: Send + 'static>(pool: &Pool) -> (Jobs<T>, Outcomes<T>) {
    let window = Window::new(pool.0.supervisor.clone());
    (Jobs { pool: pool.clone(), window: window.clone() }, Outcomes { pool: pool.clone(), window })
}

/// The end of a [`Pool::stream`] that takes jobs. Dropping it ends the stream, once the rest has been read.
pub struct Jobs<T: Send + 'static> {
    pool: Pool,
    pub(crate) window: Arc<Window<T>>,
}

impl<T: Send + 'static> Jobs<T> {
    /// Accepts no job after `failures` have failed. Jobs are then only sent so far ahead that, when that happens, no
    /// more than one for each worker is left to end. A result that should be JSON and is not counts as a failure.
    pub fn close_after_failures(&mut self, failures: usize) {
        self.window.close_after_failures(failures);
    }

    /// Sends a job. It blocks while the jobs that have not been read are too many or too large, so one thread that
    /// both sends and reads has to take turns.
    ///
    /// # Errors
    ///
    /// [`PoolError::Closed`] if the stream takes no more, and [`PoolError::Interrupted`] if the signal check fails.
    /// The job is not run.
    pub fn send<O>(&mut self, tag: T, job: JobBuilder<O>) -> Result<(), PoolError> {
        self.wait_for_room()?;
        self.submit(tag, job);
        Ok(())
    }

    /// Like [`Jobs::send`], without blocking.
    ///
    /// # Errors
    ///
    /// [`PoolError::Closed`] if the stream takes no more.
    pub async fn send_async<O>(&mut self, tag: T, job: JobBuilder<O>) -> Result<(), PoolError> {
        poll_fn(|context| self.window.poll_room(context)).await?;
        self.submit(tag, job);
        Ok(())
    }

    /// Takes a place in the order for a job that could not even be described.
    ///
    /// # Errors
    ///
    /// As [`Jobs::send`].
    pub fn send_failed(&mut self, tag: T, error: JobError) -> Result<(), PoolError> {
        self.wait_for_room().map(|()| self.window.admit_ended(tag, error.into()))
    }

    /// Like [`Jobs::send_failed`], without blocking.
    ///
    /// # Errors
    ///
    /// As [`Jobs::send_async`].
    pub async fn send_failed_async(&mut self, tag: T, error: JobError) -> Result<(), PoolError> {
        poll_fn(|context| self.window.poll_room(context)).await.map(|()| self.window.admit_ended(tag, error.into()))
    }

    pub(crate) fn wait_for_room(&self) -> Result<(), PoolError> {
        match self.window.poll_room(&Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => result,
            // Room is made by the reader, who also sees to the pipes.
            Poll::Pending => self.pool.0.supervisor.block_on(poll_fn(|context| self.window.poll_room(context)))?,
        }
    }

    fn submit<O>(&self, tag: T, job: JobBuilder<O>) {
        let supervisor = &self.pool.0.supervisor;
        if !Arc::ptr_eq(supervisor, job.draft.plugin.supervisor()) {
            let error = JobError::InvalidInput("the job is from another pool than its stream".to_owned());
            return self.window.admit_ended(tag, error.into());
        }
        self.window.submit(self.window.admit(tag, job.draft));
    }
}

impl<T: Send + 'static> Drop for Jobs<T> {
    fn drop(&mut self) {
        self.window.end_sending();
    }
}

/// The end of a [`Pool::stream`] that yields each job's tag and outcome, in the order of sending.
///
/// Dropping it cancels the jobs that are left. So does a failed signal check, whose error is then the last item.
pub struct Outcomes<T: Send + 'static> {
    pool: Pool,
    pub(crate) window: Arc<Window<T>>,
}

impl<T: Send + 'static> Outcomes<T> {
    /// Yields outcomes as their jobs end instead.
    #[must_use]
    pub fn unordered(self) -> Self {
        self.window.read_in_any_order();
        self
    }

    /// Returns the next outcome if that takes no waiting.
    pub fn try_next(&mut self) -> Option<(T, Outcome<Payload>)> {
        match self.window.poll_next(&Context::from_waker(Waker::noop())) {
            Poll::Ready(next) => next,
            Poll::Pending => None,
        }
    }

    /// Like [`Iterator::next`], but a failed signal check cancels nothing.
    pub(crate) fn wait(&mut self) -> Result<Option<(T, Outcome<Payload>)>, Interrupted> {
        if let Some(next) = self.try_next() {
            return Ok(Some(next));
        }
        self.pool.0.supervisor.wait(Signals::Check, None, poll_fn(|context| self.window.poll_next(context)))
    }

    /// Like [`Iterator::next`], without blocking.
    pub async fn next_async(&mut self) -> Option<(T, Outcome<Payload>)> {
        if let Some(next) = self.try_next() {
            return Some(next);
        }
        let _waiting = self.pool.0.supervisor.depend();
        poll_fn(|context| self.window.poll_next(context)).await
    }
}

impl<T: Send + 'static> Iterator for Outcomes<T> {
    type Item = Result<(T, Outcome<Payload>), Interrupted>;

    fn next(&mut self) -> Option<Self::Item> {
        self.wait().inspect_err(|_| self.window.abandon()).transpose()
    }
}

impl<T: Send + 'static> Drop for Outcomes<T> {
    fn drop(&mut self) {
        self.window.abandon();
    }
}

impl<T: Send + 'static> fmt::Debug for Jobs<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jobs").finish_non_exhaustive()
    }
}

impl<T: Send + 'static> fmt::Debug for Outcomes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcomes").finish_non_exhaustive()
    }
}
