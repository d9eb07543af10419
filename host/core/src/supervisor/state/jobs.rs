//! The jobs that have been submitted and not delivered. Each leaves through [`Jobs::deliver`], once.

use super::stats::Tally;
use crate::http::{Account, Traffic};
use crate::spec::{JobError, Outcome, Payload, Status};
use crate::supervisor::order::calls::{Caller, Permit};
use crate::supervisor::order::{Attendance, Order};
use crate::supervisor::scheduler::{Event, JobId, TenantId, WorkerId};
use crate::supervisor::worker::delay::GRACE;
use crate::sync::IdMap;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use wexec_wire::control::Seq;

/// How many workers may die with a job next in line before the job is taken to be the cause.
const MAX_LOST_WORKERS: u8 = 5;

pub(crate) type Ended = Vec<(Box<Order>, Outcome<Payload>)>;

#[derive(Default)]
pub(crate) struct Jobs {
    pending: IdMap<JobId, Pending>,
    draining: Vec<Draining>,
    /// Those that wait for the lock to be released.
    ended: Ended,
    /// How many of them have no thread that blocks for them.
    unattended: usize,
    submitted: u64,
    /// When each that has a `queue_timeout` has to have started.
    start_by: BTreeSet<(Duration, JobId)>,
    total: Tally,
    by_tenant: IdMap<TenantId, Tally>,
}

pub(crate) struct Pending {
    pub(crate) order: Box<Order>,
    pub(crate) tenant: TenantId,
    pub(crate) place: Place,
    pub(crate) cancelled_at: Option<Duration>,
    /// Whether it has asked for stdin that cannot be read again.
    pub(crate) has_read_stream: bool,
    /// When it was last queued.
    queued_at: Duration,
    attempts: u32,
    lost_workers: u8,
    /// Why the host stopped it. This takes the place of its result.
    aborted: Option<Box<JobError>>,
    /// Made by its first call to the host.
    caller: Option<Arc<Caller>>,
    /// Made by its first HTTP request.
    requests: Option<Box<Requests>>,
}

/// The HTTP requests of one attempt.
struct Requests {
    account: Arc<Account>,
    /// By the numbers of their calls. Dropping a sender ends its request.
    open: Vec<(u64, oneshot::Sender<()>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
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
    fn queue(&mut self, now: Duration) -> Event {
        (self.place, self.queued_at) = (Place::Queued, now);
        Event::Submitted { job: self.order.id, lane: self.order.lane(), bytes: self.order.bulk_len() }
    }

    /// Its entry in [`Jobs::start_by`]. A retry has none, since the job has started once.
    fn start_by(&self) -> Option<(Duration, JobId)> {
        let limit = self.order.queue_timeout.filter(|_| self.attempts == 0)?;
        Some((self.queued_at.saturating_add(limit), self.order.id))
    }

    /// Returns the event that takes it out of the scheduler's queue.
    pub(crate) fn withdrawal(&self) -> Event {
        Event::Withdrawn { job: self.order.id, lane: self.order.lane() }
    }

    pub(crate) fn cancel(&mut self, now: Duration) {
        self.cancelled_at = Some(now);
        self.end_calls();
    }

    pub(crate) fn abort(&mut self, error: JobError) {
        self.aborted.get_or_insert(Box::new(error));
    }

    /// What a call that it makes after running for `elapsed` knows of it.
    pub(crate) fn caller(&mut self, elapsed: Duration) -> Arc<Caller> {
        let left = self.order.limits.timeout.map(|timeout| timeout.saturating_sub(elapsed));
        let new = || Caller::new(self.order.id, left.and_then(|left| Instant::now().checked_add(left)));
        let caller = self.caller.get_or_insert_with(new).clone();
        if self.cancelled_at.is_some() {
            self.end_calls();
        }
        caller
    }

    /// Notes the HTTP request of the call `number`.
    pub(crate) fn begin_request(&mut self, number: u64) -> Permit {
        let new = || Box::new(Requests { account: Account::new(self.order.allowance), open: Vec::new() });
        let (requests, (sender, wanted)) = (self.requests.get_or_insert_with(new), oneshot::channel());
        requests.open.retain(|(_, sender)| !sender.is_closed());
        requests.open.extend(self.cancelled_at.is_none().then_some((number, sender)));
        Permit { account: requests.account.clone(), wanted }
    }

    pub(crate) fn abandon_request(&mut self, number: u64) {
        if let Some(requests) = &mut self.requests {
            requests.open.retain(|&(other, _)| other != number);
        }
    }

    /// Says why another attempt would not be the same job, if it would not.
    fn obstacle_to_retry(&self) -> Option<&'static str> {
        if self.has_read_stream {
            Some("it was not retried, because it had read from its stdin stream")
        } else if self.order.sink().is_some_and(|sink| sink.is_used()) {
            Some("it was not retried, because it had written to its output stream")
        } else {
            None
        }
    }

    fn end_calls(&mut self) {
        if let Some(caller) = self.caller.take() {
            caller.end();
        }
        if let Some(requests) = &mut self.requests {
            requests.open.clear();
        }
    }
}

impl Jobs {
    /// Returns the event that queues the job.
    pub(crate) fn insert(&mut self, order: Box<Order>, tenant: TenantId, now: Duration) -> Event {
        self.unattended += usize::from(order.attendance == Attendance::Background);
        self.submitted += 1;
        self.by_tenant.entry(tenant).or_default().unfinished += 1;
        let (id, place) = (order.id, Place::Queued);
        let pending = Pending {
            order,
            tenant,
            place,
            cancelled_at: None,
            has_read_stream: false,
            queued_at: now,
            attempts: 0,
            lost_workers: 0,
            aborted: None,
            caller: None,
            requests: None,
        };
        self.start_by.extend(pending.start_by());
        self.pending.entry(id).or_insert(pending).queue(now)
    }

    /// Returns the event that queues a job again, if it was withheld. It has waited for its reader, and not for a worker.
    pub(crate) fn release(&mut self, job: JobId, now: Duration) -> Option<Event> {
        let pending = self.pending.get_mut(&job).filter(|pending| pending.place == Place::Withheld)?;
        if let Some(entry) = pending.start_by() {
            self.start_by.remove(&entry);
        }
        let submitted = pending.queue(now);
        self.start_by.extend(pending.start_by());
        Some(submitted)
    }

    /// When the next `queue_timeout` runs out.
    pub(crate) fn next_to_start_by(&self) -> Option<Duration> {
        self.start_by.first().map(|&(at, _)| at)
    }

    /// Returns a job that should have started by now, whether it has or not, and its `queue_timeout`.
    pub(crate) fn pop_due_to_start(&mut self, now: Duration) -> Option<(JobId, Duration)> {
        while self.next_to_start_by()? <= now {
            let (at, job) = self.start_by.pop_first()?;
            if let Some(pending) = self.pending.get(&job).filter(|pending| pending.place != Place::Withheld) {
                return Some((job, at - pending.queued_at));
            }
        }
        None
    }

    pub(crate) fn get(&self, job: JobId) -> Option<&Pending> {
        self.pending.get(&job)
    }

    pub(crate) fn get_mut(&mut self, job: JobId) -> Option<&mut Pending> {
        self.pending.get_mut(&job)
    }

    pub(crate) fn ids(&self) -> Vec<JobId> {
        self.pending.keys().copied().collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// How many are waiting or running.
    pub(crate) fn unfinished(&self) -> usize {
        self.pending.len().saturating_sub(self.draining.len())
    }

    pub(crate) fn has_unattended(&self) -> bool {
        self.unattended > 0
    }

    /// How many there have ever been.
    pub(crate) fn submitted(&self) -> u64 {
        self.submitted
    }

    pub(crate) fn total(&self) -> &Tally {
        &self.total
    }

    pub(crate) fn tally(&self, tenant: TenantId) -> Tally {
        self.by_tenant.get(&tenant).cloned().unwrap_or_default()
    }

    pub(crate) fn forget_tenant(&mut self, tenant: TenantId) {
        self.by_tenant.remove(&tenant);
    }

    /// Deals with the end of an attempt: delivers the outcome, waits for the output to be written first, or returns
    /// the event that queues the job again. `started` is what its worker says.
    pub(crate) fn conclude(
        &mut self,
        job: JobId,
        mut outcome: Outcome<Payload>,
        started: Duration,
        may_retry: bool,
        now: Duration,
    ) -> Option<Event> {
        let pending = self.pending.get_mut(&job)?;
        if let Some(entry) = pending.start_by() {
            self.start_by.remove(&entry);
        }
        outcome.usage.queued = started.min(now).saturating_sub(pending.queued_at);
        if let Some(Traffic { requests, sent, received }) = pending.requests.take().map(|it| it.account.traffic()) {
            let usage = &mut outcome.usage;
            (usage.requests, usage.bytes_sent, usage.bytes_received) = (requests, sent, received);
        }
        let tally = self.by_tenant.entry(pending.tenant).or_default();
        tally.add_usage(&outcome.usage);
        pending.attempts += 1;
        outcome.attempts = pending.attempts;
        if let Some(stop) = pending.caller.as_ref().and_then(|caller| caller.stop.get()) {
            outcome.captured.get_or_insert_default().stop = Some(stop.clone());
        }
        pending.end_calls();
        let order = &pending.order;
        let has_retries =
            order.spec.seat.is_none() && order.options.as_ref().is_some_and(|it| pending.attempts <= it.retries);
        if may_retry
            && has_retries
            && pending.cancelled_at.is_none()
            && matches!(outcome.status(), Status::Crashed | Status::Timeout)
        {
            match pending.obstacle_to_retry() {
                None => return Some(pending.queue(now)),
                obstacle => outcome.captured.get_or_insert_default().not_retried = obstacle,
            }
        }
        if order.sink().is_some_and(|sink| !sink.is_drained()) {
            // A job that timed out may well have been waiting for this very writer.
            let give_up_at = (outcome.status() == Status::Timeout).then(|| now + GRACE);
            pending.place = Place::Draining;
            tally.unfinished -= 1;
            self.draining.push(Draining { job, outcome, give_up_at });
        } else {
            self.deliver(job, outcome, now);
        }
        None
    }

    /// Delivers the jobs whose output has been written, or can be waited for no longer.
    pub(crate) fn deliver_drained(&mut self, now: Duration) {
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
            self.deliver(draining.job, draining.outcome, now);
        }
    }

    /// Counts the death of a worker against a job that it was about to start, or a module that kills workers would do
    /// so for ever. If that ends the job, it returns the event that takes it out of the queue.
    pub(crate) fn count_lost_worker(&mut self, job: JobId, why: &str, now: Duration) -> Option<Event> {
        let pending = self.pending.get_mut(&job).filter(|pending| pending.place == Place::Queued)?;
        pending.lost_workers += 1;
        let withdrawal = (pending.lost_workers >= MAX_LOST_WORKERS).then(|| pending.withdrawal())?;
        self.deliver(job, JobError::Crashed(format!("{why}, as did {} before it", MAX_LOST_WORKERS - 1)).into(), now);
        Some(withdrawal)
    }

    pub(crate) fn deliver(&mut self, job: JobId, mut outcome: Outcome<Payload>, now: Duration) {
        let Some(mut pending) = self.pending.remove(&job) else { return };
        pending.end_calls();
        if let Some(entry) = pending.start_by() {
            self.start_by.remove(&entry);
        }
        if let Some(error) = pending.aborted {
            outcome.result = Err(*error);
        }
        if let Some(sink) = pending.order.sink() {
            sink.abandon();
        }
        self.unattended -= usize::from(pending.order.attendance == Attendance::Background);
        let tally = self.by_tenant.entry(pending.tenant).or_default();
        if outcome.attempts == 0 {
            outcome.usage.queued = now.saturating_sub(pending.queued_at);
            tally.add_usage(&outcome.usage);
        }
        tally.unfinished -= usize::from(pending.place != Place::Draining);
        tally.add_outcome(outcome.status());
        self.total.add_outcome(outcome.status());
        self.ended.push((pending.order, outcome));
    }

    pub(crate) fn take_ended(&mut self) -> Ended {
        std::mem::take(&mut self.ended)
    }
}
