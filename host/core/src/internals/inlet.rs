//! The sending end of a stream, for a sender that submits jobs together and keeps places for those that cannot start.

use crate::api::{JobBuilder, Jobs};
use crate::spec::{Outcome, Payload, PoolError};
use crate::submit::{Unsent, Window};
use crate::supervisor::JobId;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Waker};

/// Takes the jobs of a stream. Each wait for room has to be followed by [`Inlet::add`], [`Inlet::add_ended`] or
/// [`Postponed::add`]. Dropping it submits what is left, and ends the stream.
pub struct Inlet<T: Send + 'static> {
    jobs: Jobs<T>,
    unsent: Unsent,
}

impl<T: Send + 'static> Inlet<T> {
    /// Takes over `jobs`.
    pub fn new(jobs: Jobs<T>) -> Self {
        Self { jobs, unsent: Unsent::default() }
    }

    /// Returns a handle for the jobs that cannot start yet.
    pub fn postponed(&self) -> Postponed<T> {
        Postponed(self.jobs.window.clone())
    }

    /// Blocks as [`Jobs::send`] does. If it has to, it first submits what has been added.
    pub fn wait_for_room(&mut self) -> Result<(), PoolError> {
        if self.jobs.window.poll_room(&Context::from_waker(Waker::noop()))?.is_pending() {
            self.flush();
            self.jobs.wait_for_room()?;
        }
        Ok(())
    }

    /// Like [`Inlet::wait_for_room`], without blocking.
    pub async fn wait_for_room_async(&mut self) -> Result<(), PoolError> {
        let poll_room = |context: &mut Context<'_>| {
            let room = self.jobs.window.poll_room(context);
            if room.is_pending() {
                self.flush();
            }
            room
        };
        poll_fn(poll_room).await
    }

    /// Adds a job of the stream's pool, which waits for [`Inlet::flush`].
    pub fn add(&mut self, tag: T, job: JobBuilder<Payload>) {
        self.unsent.admit(&self.jobs.window, tag, job.draft);
    }

    /// Takes a place in the order for a job that never ran.
    pub fn add_ended(&mut self, tag: T, outcome: Outcome<Payload>) {
        self.jobs.window.admit_ended(tag, outcome);
    }

    /// How many jobs are waiting for [`Inlet::flush`].
    pub fn unsent(&self) -> usize {
        self.unsent.count()
    }

    /// Submits the jobs that have been added.
    pub fn flush(&mut self) {
        self.unsent.submit(&self.jobs.window);
    }
}

impl<T: Send + 'static> Drop for Inlet<T> {
    fn drop(&mut self) {
        self.flush();
    }
}

/// The jobs of a stream whose plugins are still loading.
pub struct Postponed<T>(Arc<Window<T>>);

/// The place of a postponed job in the order of its stream.
pub struct Place(JobId);

impl<T: Send + 'static> Postponed<T> {
    /// Takes a place for a job that holds `bytes` meanwhile. [`Postponed::resume`] has to follow.
    pub fn add(&self, tag: T, bytes: usize) -> Place {
        Place(self.0.postpone(tag, bytes))
    }

    /// Submits the job of `place`, or ends it.
    pub fn resume(&self, place: Place, job: Result<JobBuilder<Payload>, Box<Outcome<Payload>>>) {
        self.0.resume(place.0, job.map(|job| job.draft));
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.postponed()
    }

    /// Whether another plugin may be loaded for them.
    pub fn has_room_for_plugin(&self) -> bool {
        self.0.has_room_for_plugin()
    }

    /// Waits until nobody reads the outcomes any more.
    pub async fn abandoned(&self) {
        self.0.abandoned().await;
    }
}
