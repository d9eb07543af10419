//! The jobs that have been submitted and not delivered. Each leaves through [`Jobs::deliver`], once.

use super::calls::Caller;
use super::deadline::GRACE;
use super::order::{Attendance, Order};
use super::scheduler::{Event, JobId, WorkerId};
use crate::spec::{JobError, Outcome, Payload, STATUSES, Status};
use crate::sync::IdMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wexec_wire::control::Seq;

/// How many workers may die with a job next in line before the job is taken to be the cause.
const MAX_LOST_WORKERS: u8 = 5;

pub(super) type Ended = Vec<(Box<Order>, Outcome<Payload>)>;

#[derive(Default)]
pub(super) struct Jobs {
    pending: IdMap<JobId, Pending>,
    draining: Vec<Draining>,
    /// Those that wait for the lock to be released.
    ended: Ended,
    /// How many of them have no thread that blocks for them.
    unattended: usize,
    submitted: u64,
    outcomes: [u64; STATUSES.len()],
}

pub(super) struct Pending {
    pub(super) order: Box<Order>,
    pub(super) place: Place,
    pub(super) cancelled_at: Option<Duration>,
    attempts: u32,
    lost_workers: u8,
    /// Why the host stopped it. This takes the place of its result.
    aborted: Option<Box<JobError>>,
    /// Made by its first call to the host.
    caller: Option<Arc<Caller>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Queued,
    /// Kept from the scheduler until its stream has room for its outcome.
    Withheld,
    /// `position` is where its frame starts in the stream to the worker.
    Offered {
        worker: WorkerId,
        seq: Seq,
        position: u64,
    },
    Draining,
}

/// A job that has ended, but whose output is still being written.
struct Draining {
    job: JobId,
    outcome: Outcome<Payload>,
    give_up_at: Option<Duration>,
}

impl Pending {
    /// Returns the event that puts it in the scheduler's queue.
    pub(super) fn queue(&mut self) -> Event {
        self.place = Place::Queued;
        Event::Submitted { job: self.order.id, lane: self.order.lane(), bytes: self.order.bulk_len() }
    }

    /// Returns the event that takes it out of the scheduler's queue.
    pub(super) fn withdrawal(&self) -> Event {
        Event::Withdrawn { job: self.order.id, lane: self.order.lane() }
    }

    pub(super) fn cancel(&mut self, now: Duration) {
        self.cancelled_at = Some(now);
        self.end_calls();
    }

    pub(super) fn abort(&mut self, error: JobError) {
        self.aborted.get_or_insert(Box::new(error));
    }

    /// What a call that it makes after running for `elapsed` knows of it.
    pub(super) fn caller(&mut self, elapsed: Duration) -> Arc<Caller> {
        let left = self.order.limits.timeout.map(|timeout| timeout.saturating_sub(elapsed));
        let new = || Caller::new(left.and_then(|left| Instant::now().checked_add(left)));
        let caller = self.caller.get_or_insert_with(new).clone();
        if self.cancelled_at.is_some() {
            self.end_calls();
        }
        caller
    }

    fn end_calls(&mut self) {
        if let Some(caller) = self.caller.take() {
            caller.end();
        }
    }
}

impl Jobs {
    /// Returns the event that queues the job.
    pub(super) fn insert(&mut self, order: Box<Order>) -> Event {
        self.unattended += usize::from(order.attendance == Attendance::Background);
        self.submitted += 1;
        let (id, place) = (order.id, Place::Queued);
        let pending =
            Pending { order, place, cancelled_at: None, attempts: 0, lost_workers: 0, aborted: None, caller: None };
        self.pending.entry(id).or_insert(pending).queue()
    }

    pub(super) fn get(&self, job: JobId) -> Option<&Pending> {
        self.pending.get(&job)
    }

    pub(super) fn get_mut(&mut self, job: JobId) -> Option<&mut Pending> {
        self.pending.get_mut(&job)
    }

    pub(super) fn ids(&self) -> Vec<JobId> {
        self.pending.keys().copied().collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// How many are waiting or running.
    pub(super) fn unfinished(&self) -> usize {
        self.pending.len().saturating_sub(self.draining.len())
    }

    pub(super) fn has_unattended(&self) -> bool {
        self.unattended > 0
    }

    /// How many there have ever been.
    pub(super) fn submitted(&self) -> u64 {
        self.submitted
    }

    pub(super) fn outcomes(&self) -> Vec<(Status, u64)> {
        STATUSES.iter().copied().zip(self.outcomes).filter(|&(_, count)| count > 0).collect()
    }

    /// Deals with the end of an attempt: delivers the outcome, waits for the output to be written first, or returns
    /// the event that queues the job again.
    pub(super) fn conclude(
        &mut self,
        job: JobId,
        mut outcome: Outcome<Payload>,
        may_retry: bool,
        now: Duration,
    ) -> Option<Event> {
        let pending = self.pending.get_mut(&job)?;
        pending.attempts += 1;
        outcome.attempts = pending.attempts;
        pending.end_calls();
        let order = &pending.order;
        let has_retries =
            order.spec.seat.is_none() && order.options.as_ref().is_some_and(|it| pending.attempts <= it.retries);
        if may_retry
            && has_retries
            && pending.cancelled_at.is_none()
            && matches!(outcome.status(), Status::Crashed | Status::Timeout)
        {
            return Some(pending.queue());
        }
        if order.sink().is_some_and(|sink| !sink.is_drained()) {
            // A job that timed out may well have been waiting for this very writer.
            let give_up_at = (outcome.status() == Status::Timeout).then(|| now + GRACE);
            pending.place = Place::Draining;
            self.draining.push(Draining { job, outcome, give_up_at });
        } else {
            self.deliver(job, outcome);
        }
        None
    }

    /// Delivers the jobs whose output has been written, or can be waited for no longer.
    pub(super) fn deliver_drained(&mut self, now: Duration) {
        for mut draining in std::mem::take(&mut self.draining) {
            let Some(pending) = self.pending.get(&draining.job) else { continue };
            if pending.order.sink().is_some_and(|sink| !sink.is_drained()) {
                let error = if pending.cancelled_at.is_some_and(|at| now >= at + GRACE) {
                    JobError::Cancelled
                } else if draining.give_up_at.is_some_and(|at| now >= at) {
                    JobError::Timeout { limit: pending.order.limits.timeout.unwrap_or_default() }
                } else {
                    self.draining.push(draining);
                    continue;
                };
                draining.outcome = draining.outcome.and_then(|_| Err(error));
            }
            self.deliver(draining.job, draining.outcome);
        }
    }

    /// Counts the death of a worker against a job that it was about to start, or a module that kills workers would do
    /// so for ever. If that ends the job, it returns the event that takes it out of the queue.
    pub(super) fn count_lost_worker(&mut self, job: JobId, why: &str) -> Option<Event> {
        let pending = self.pending.get_mut(&job).filter(|pending| pending.place == Place::Queued)?;
        pending.lost_workers += 1;
        let withdrawal = (pending.lost_workers >= MAX_LOST_WORKERS).then(|| pending.withdrawal())?;
        self.deliver(job, JobError::Crashed(format!("{why}, as did {} before it", MAX_LOST_WORKERS - 1)).into());
        Some(withdrawal)
    }

    pub(super) fn deliver(&mut self, job: JobId, mut outcome: Outcome<Payload>) {
        let Some(mut pending) = self.pending.remove(&job) else { return };
        pending.end_calls();
        if let Some(error) = pending.aborted {
            outcome.result = Err(*error);
        }
        if let Some(sink) = pending.order.sink() {
            sink.abandon();
        }
        self.unattended -= usize::from(pending.order.attendance == Attendance::Background);
        self.outcomes[outcome.status() as usize] += 1;
        self.ended.push((pending.order, outcome));
    }

    pub(super) fn take_ended(&mut self) -> Ended {
        std::mem::take(&mut self.ended)
    }
}
