//! The calls of a team that have not ended, and what becomes of them when a member is lost.

use super::hub::{Hub, Release};
use super::input::Kept;
use super::step::Step;
use crate::error::JobError;
use crate::job::JobBuilder;
use crate::outcome::{Outcome, Status};
use crate::plugin::Plugin;
use crate::pool::order::{Attendance, Recipient};
use crate::pool::{JobId, Peers, Replier, Supervisor, Traffic};
use crate::sync::{Slot, lock};
use crate::sys::clock::CpuClock;
use crate::threads::{Tenant, Work};
use crate::value::{Output, Payload};
use crate::wire::message::{PluginId, TeamCall};
use bytes::Bytes;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// More than this is combined on a helper thread, so that the thread which read it can go back to its pipes.
const QUICK_TO_COMBINE: usize = 32 << 10;

pub(super) struct Ledger {
    supervisor: Arc<Supervisor>,
    tenant: Tenant,
    members: Vec<PluginId>,
    group_size: usize,
    /// Held while a call is submitted, so that every worker gets the calls in the same order.
    next_call: Mutex<u64>,
    book: Mutex<Book>,
}

struct Book {
    hub: Hub<Replier>,
    calls: BTreeMap<u64, Call>,
    breakage: Option<Breakage>,
    /// The first failure that nobody has waited for.
    unclaimed: Option<JobError>,
    syncers: Vec<Waker>,
}

struct Call {
    outcomes: Vec<Option<Outcome<Payload>>>,
    error: Option<JobError>,
    /// `None` once its handle is gone.
    slot: Option<Arc<Slot<Ended>>>,
    _kept: Vec<Kept>,
}

struct Breakage {
    /// The call and the worker that are to blame, unless the caller is.
    culprit: Option<(u64, usize)>,
    error: JobError,
}

/// A call that has ended on every worker.
pub(super) struct Ended {
    pub(super) outcomes: Vec<Outcome<Payload>>,
    error: Option<JobError>,
}

fn blame(worker: usize, error: JobError) -> JobError {
    JobError::Team { worker_id: worker as u32, error: Box::new(error) }
}

impl Ended {
    pub(super) fn refused(error: JobError, workers: usize) -> Self {
        Self { outcomes: vec![error.clone().into(); workers], error: Some(error) }
    }

    pub(super) fn into_results<O: Output>(self) -> Result<Vec<O>, JobError> {
        let results = self.outcomes.into_iter().map(|outcome| outcome.decode().into_result());
        self.error.map_or_else(
            || results.enumerate().map(|(worker, it)| it.map_err(|error| blame(worker, error))).collect(),
            Err,
        )
    }
}

impl Breakage {
    fn loss(&self) -> JobError {
        JobError::StateLost(match self.culprit {
            Some((_, worker)) => {
                format!("the team broke when worker {worker} ended with `{}`: {}", self.error.status(), self.error)
            }
            None => "the team broke when a call was cancelled".to_owned(),
        })
    }
}

/// One worker's part in one call.
struct Part {
    ledger: Arc<Ledger>,
    call: u64,
    worker: usize,
}

impl Ledger {
    pub(super) fn new(members: &[Plugin], groups: usize) -> Arc<Self> {
        let book = Book {
            hub: Hub::new(members.len()),
            calls: BTreeMap::new(),
            breakage: None,
            unclaimed: None,
            syncers: vec![],
        };
        Arc::new(Self {
            supervisor: members[0].supervisor().clone(),
            tenant: members[0].spec().tenancy.tenant.clone(),
            members: members.iter().map(|member| member.spec().id).collect(),
            group_size: members.len() / groups,
            next_call: Mutex::new(0),
            book: Mutex::new(book),
        })
    }

    /// Submits one job to each worker, or none if any of them is wrong.
    pub(super) fn queue(
        self: &Arc<Self>,
        jobs: Result<Vec<JobBuilder<Payload>>, JobError>,
        kept: Vec<Kept>,
    ) -> Arc<Slot<Ended>> {
        let (slot, mut next_call) = (Slot::new(), lock(&self.next_call));
        let order = |(worker, job): (usize, JobBuilder<Payload>)| {
            let part = Arc::new(Part { ledger: self.clone(), call: *next_call, worker });
            let (id, job) =
                (JobId(self.supervisor.next_id()), job.options(|options| options.peers = Some(part.clone())));
            job.into_order(id, (Traffic::Single, Attendance::Background), part).1.map_err(|error| blame(worker, error))
        };
        match self
            .loss()
            .map_or(jobs, Err)
            .and_then(|jobs| jobs.into_iter().enumerate().map(order).collect::<Result<Vec<_>, _>>())
        {
            Ok(orders) => {
                let call =
                    Call { outcomes: vec![None; orders.len()], error: None, slot: Some(slot.clone()), _kept: kept };
                lock(&self.book).calls.insert(*next_call, call);
                *next_call += 1;
                self.supervisor.with(|state| orders.into_iter().for_each(|order| state.submit(order)));
            }
            Err(error) => slot.fill(Ended::refused(error, self.members.len())),
        }
        slot
    }

    /// The handle of a call is gone, so a failure of it is for `sync` to report.
    pub(super) fn disown(&self, slot: &Arc<Slot<Ended>>) {
        let mut book = lock(&self.book);
        if let Poll::Ready(Ended { error: Some(error), .. }) = slot.poll(&Context::from_waker(Waker::noop())) {
            book.unclaimed.get_or_insert(error);
        }
        book.calls.values_mut().rev().find_map(|call| call.slot.take_if(|other| Arc::ptr_eq(other, slot)));
    }

    pub(super) fn loss(&self) -> Option<JobError> {
        lock(&self.book).breakage.as_ref().map(Breakage::loss)
    }

    pub(super) fn poll_idle(&self, context: &Context<'_>) -> Poll<Result<(), JobError>> {
        let mut book = lock(&self.book);
        if book.calls.is_empty() {
            return Poll::Ready(
                book.unclaimed.take().or_else(|| book.breakage.as_ref().map(Breakage::loss)).map_or(Ok(()), Err),
            );
        }
        if !book.syncers.iter().any(|waker| waker.will_wake(context.waker())) {
            book.syncers.push(context.waker().clone());
        }
        Poll::Pending
    }

    pub(super) fn cancel(&self) {
        lock(&self.book).breakage.get_or_insert(Breakage { culprit: None, error: JobError::Cancelled });
        self.disband();
    }

    /// Kills every worker, which ends all calls.
    fn disband(&self) {
        self.supervisor.with(|state| self.members.iter().for_each(|&member| state.close(member)));
        let hub = std::mem::replace(&mut lock(&self.book).hub, Hub::new(self.members.len()));
        drop(hub);
    }

    fn release(&self, releases: Vec<Release<Replier>>) {
        for release in releases {
            if release.len() <= QUICK_TO_COMBINE {
                for (mut replier, answer) in release.answers() {
                    replier.send_parts(answer, Duration::ZERO);
                }
                continue;
            }
            // Without a thread, dropping the repliers gives the guests an error.
            let _ = self.supervisor.threads.run(Work::Reduction, &self.tenant, || {
                let clock = CpuClock::of_this_thread();
                let (before, answers) = (clock.read(), release.answers());
                let share = (clock.read() - before) / answers.len() as u32;
                for (mut replier, answer) in answers {
                    replier.send_parts(answer, share);
                }
            });
        }
    }
}

impl Peers for Part {
    fn call(&self, call: TeamCall, argument: Bytes, replier: Replier) {
        let ledger = &self.ledger;
        match Step::parse(call, argument.len(), self.worker, ledger.members.len(), ledger.group_size) {
            Ok(step) => {
                let releases = lock(&ledger.book).hub.arrive(self.worker, self.call, step, argument, replier);
                ledger.release(releases);
            }
            Err(why) => replier.send(Err(why)),
        }
    }
}

impl Recipient for Part {
    fn deliver(&self, _: JobId, mut outcome: Outcome<Payload>) {
        let mut guard = lock(&self.ledger.book);
        let book = &mut *guard;
        let is_fatal =
            !matches!(outcome.status(), Status::Ok | Status::Error | Status::InvalidInput | Status::InvalidOutput);
        let breaks = is_fatal && book.breakage.is_none();
        if let Some(error) = outcome.result.as_ref().err().filter(|_| breaks) {
            // Whoever waits for a worker that is too slow may well reach the deadline first.
            let worker = if error.status() == Status::Timeout { book.hub.straggler(self.worker) } else { self.worker };
            book.breakage = Some(Breakage { culprit: Some((self.call, worker)), error: error.clone() });
        }
        let Some(call) = book.calls.get_mut(&self.call) else { return };
        match (&book.breakage, &mut outcome.result) {
            (Some(breakage), Err(error)) if is_fatal => {
                let culprit = breakage.culprit.filter(|&(call, _)| call == self.call).map(|(_, worker)| worker);
                *error = if culprit == Some(self.worker) { breakage.error.clone() } else { breakage.loss() };
                call.error =
                    Some(culprit.map_or_else(|| breakage.loss(), |worker| blame(worker, breakage.error.clone())));
            }
            (_, Err(error)) => drop(call.error.get_or_insert_with(|| blame(self.worker, error.clone()))),
            (_, Ok(_)) => {}
        }
        call.outcomes[self.worker] = Some(outcome);
        let mut ended = call.outcomes.iter().all(Option::is_some).then(|| book.calls.remove(&self.call)).flatten();
        match &mut ended {
            // Under the lock, so that `disown` finds a failure either here or in the slot.
            Some(Call { slot: Some(slot), outcomes, error, .. }) => {
                slot.fill(Ended { outcomes: outcomes.drain(..).flatten().collect(), error: error.take() });
            }
            Some(Call { slot: None, error, .. }) => book.unclaimed = book.unclaimed.take().or(error.take()),
            None => {}
        }
        let releases = if book.breakage.is_none() { book.hub.leave(self.worker, self.call) } else { Vec::new() };
        let syncers = if book.calls.is_empty() { std::mem::take(&mut book.syncers) } else { Vec::new() };
        drop(guard);

        if breaks {
            self.ledger.disband();
        }
        self.ledger.release(releases);
        drop(ended);
        syncers.into_iter().for_each(Waker::wake);
    }
}
