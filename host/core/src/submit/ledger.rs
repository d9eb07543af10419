//! The calls of a team that have not ended, and what becomes of them when a member is lost.

use super::draft::Draft;
use crate::load::Loaded;
use crate::services::{Hub, Peers, Release};
use crate::spec::{JobError, Outcome, Output, Payload, Status};
use crate::supervisor::{Attendance, Collector, JobId, Recipient, Replier, Supervisor, Tenant, Traffic, Work};
use crate::sync::lock;
use bytes::Bytes;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::sync::oneshot;
use wexec_sys::clock::CpuClock;
use wexec_wire::message::{KeptId, PluginId, TeamCall};
use wexec_wire::team::Step;

/// More than this is combined on a helper thread, so that the thread which read it can go back to its pipes.
const QUICK_TO_COMBINE: usize = 32 << 10;

pub(crate) struct Ledger {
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
    idle_waiters: Vec<Waker>,
}

struct Call {
    outcomes: Vec<Option<Outcome<Payload>>>,
    error: Option<JobError>,
    handle: oneshot::Sender<Ended>,
    kept: Vec<Arc<KeptResults>>,
}

struct Breakage {
    /// The call and the worker that are to blame, unless the caller is.
    blamed: Option<(u64, usize)>,
    error: JobError,
}

/// Results that stay on the workers of a team until this is dropped.
pub(crate) struct KeptResults {
    pub(crate) id: KeptId,
    supervisor: Arc<Supervisor>,
    members: Vec<PluginId>,
}

impl Drop for KeptResults {
    fn drop(&mut self) {
        self.supervisor.forget(&self.members, self.id);
    }
}

/// A call that has ended on every worker.
pub(crate) struct Ended {
    pub(crate) outcomes: Vec<Outcome<Payload>>,
    error: Option<JobError>,
}

fn blame(worker: usize, error: JobError) -> JobError {
    JobError::Team { worker_id: worker as u32, error: Box::new(error) }
}

impl Ended {
    pub(crate) fn refused(error: JobError, workers: usize) -> Self {
        Self { outcomes: vec![error.clone().into(); workers], error: Some(error) }
    }

    pub(crate) fn into_results<O: Output>(self) -> Result<Vec<O>, JobError> {
        let results = self.outcomes.into_iter().map(|outcome| outcome.decode().into_result());
        self.error.map_or_else(
            || results.enumerate().map(|(worker, it)| it.map_err(|error| blame(worker, error))).collect(),
            Err,
        )
    }
}

impl Breakage {
    fn loss(&self) -> JobError {
        JobError::StateLost(match self.blamed {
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
    pub(crate) fn new(members: &[Arc<Loaded>], groups: usize) -> Arc<Self> {
        let book = Book {
            hub: Hub::new(members.len()),
            calls: BTreeMap::new(),
            breakage: None,
            unclaimed: None,
            idle_waiters: vec![],
        };
        Arc::new(Self {
            supervisor: members[0].supervisor().clone(),
            tenant: members[0].spec.tenancy.tenant.clone(),
            members: members.iter().map(|member| member.spec.id).collect(),
            group_size: members.len() / groups,
            next_call: Mutex::new(0),
            book: Mutex::new(book),
        })
    }

    /// Submits one job to each worker, or none if any of them is wrong. `kept` stays until the call has ended.
    pub(crate) fn queue(
        self: &Arc<Self>,
        jobs: Result<Vec<Draft>, JobError>,
        kept: Vec<Arc<KeptResults>>,
    ) -> oneshot::Receiver<Ended> {
        let ((handle, ended), mut next_call) = (oneshot::channel(), lock(&self.next_call));
        let order = |(worker, mut job): (usize, Draft)| {
            let part = Arc::new(Part { ledger: self.clone(), call: *next_call, worker });
            job.choices().services.peers = Some(part.clone());
            let id = JobId(self.supervisor.next_id());
            let (_, order) = job.into_order(id, Traffic::Single, Attendance::Background, Recipient::Collector(part));
            let mut order = order.map_err(|error| blame(worker, error))?;
            // Its workers have to get the same calls.
            order.queue_timeout = None;
            Ok(order)
        };
        let jobs = self.loss().map_or(jobs, Err);
        match jobs.and_then(|jobs| jobs.into_iter().enumerate().map(order).collect::<Result<Vec<_>, _>>()) {
            Ok(orders) => {
                let call = Call { outcomes: vec![None; orders.len()], error: None, handle, kept };
                lock(&self.book).calls.insert(*next_call, call);
                *next_call += 1;
                self.supervisor.submit(orders);
            }
            Err(error) => drop(handle.send(Ended::refused(error, self.members.len()))),
        }
        ended
    }

    /// Names results that a call is about to leave on the workers.
    pub(crate) fn keep(&self) -> Arc<KeptResults> {
        let (supervisor, members) = (self.supervisor.clone(), self.members.clone());
        Arc::new(KeptResults { id: KeptId(supervisor.next_id()), supervisor, members })
    }

    /// Returns the id of `results`, if they are this team's.
    pub(crate) fn id_of(&self, results: &KeptResults) -> Result<KeptId, JobError> {
        if Arc::ptr_eq(&results.supervisor, &self.supervisor) && results.members[0] == self.members[0] {
            Ok(results.id)
        } else {
            Err(JobError::InvalidInput("the results are kept by another team".to_owned()))
        }
    }

    /// The handle of a call is gone, so a failure of it is for `sync` to report.
    pub(crate) fn disown(&self, ended: &mut oneshot::Receiver<Ended>) {
        if self.supervisor.is_inherited() {
            return;
        }
        let mut book = lock(&self.book);
        ended.close();
        if let Ok(Ended { error: Some(error), .. }) = ended.try_recv() {
            book.unclaimed.get_or_insert(error);
        }
    }

    pub(crate) fn loss(&self) -> Option<JobError> {
        lock(&self.book).breakage.as_ref().map(Breakage::loss)
    }

    pub(crate) fn poll_idle(&self, context: &Context<'_>) -> Poll<Result<(), JobError>> {
        let mut book = lock(&self.book);
        if book.calls.is_empty() {
            return Poll::Ready(
                book.unclaimed.take().or_else(|| book.breakage.as_ref().map(Breakage::loss)).map_or(Ok(()), Err),
            );
        }
        if !book.idle_waiters.iter().any(|waker| waker.will_wake(context.waker())) {
            book.idle_waiters.push(context.waker().clone());
        }
        Poll::Pending
    }

    pub(crate) fn cancel(&self) {
        if self.supervisor.is_inherited() {
            return;
        }
        lock(&self.book).breakage.get_or_insert(Breakage { blamed: None, error: JobError::Cancelled });
        self.disband();
    }

    /// Kills every worker, which ends all calls.
    fn disband(&self) {
        self.supervisor.close(&self.members);
        let hub = std::mem::replace(&mut lock(&self.book).hub, Hub::new(self.members.len()));
        drop(hub);
    }

    fn release(&self, releases: Vec<Release<Replier>>) {
        for release in releases {
            if release.bytes_to_combine() <= QUICK_TO_COMBINE {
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

impl Collector for Part {
    fn deliver(&self, _: JobId, mut outcome: Outcome<Payload>) {
        let mut guard = lock(&self.ledger.book);
        let book = &mut *guard;
        let is_fatal =
            !matches!(outcome.status(), Status::Ok | Status::Error | Status::InvalidInput | Status::InvalidOutput);
        let breaks = is_fatal && book.breakage.is_none();
        if let Some(error) = outcome.result.as_ref().err().filter(|_| breaks) {
            // Whoever waits for a worker that is too slow may well reach the deadline first.
            let worker = if error.status() == Status::Timeout { book.hub.straggler(self.worker) } else { self.worker };
            book.breakage = Some(Breakage { blamed: Some((self.call, worker)), error: error.clone() });
        }
        let Some(call) = book.calls.get_mut(&self.call) else { return };
        match (&book.breakage, &mut outcome.result) {
            (Some(breakage), Err(error)) if is_fatal => {
                let blamed = breakage.blamed.filter(|&(call, _)| call == self.call).map(|(_, worker)| worker);
                *error = if blamed == Some(self.worker) { breakage.error.clone() } else { breakage.loss() };
                call.error =
                    Some(blamed.map_or_else(|| breakage.loss(), |worker| blame(worker, breakage.error.clone())));
            }
            (_, Err(error)) => drop(call.error.get_or_insert_with(|| blame(self.worker, error.clone()))),
            (_, Ok(_)) => {}
        }
        call.outcomes[self.worker] = Some(outcome);
        let mut kept = Vec::new();
        if call.outcomes.iter().all(Option::is_some)
            && let Some(Call { outcomes, error, handle, kept: used }) = book.calls.remove(&self.call)
        {
            kept = used;
            // Under the lock, so that `disown` finds a failure either here or in the channel.
            if let Err(unheard) = handle.send(Ended { outcomes: outcomes.into_iter().flatten().collect(), error }) {
                book.unclaimed = book.unclaimed.take().or(unheard.error);
            }
        }
        let releases = if book.breakage.is_none() { book.hub.leave(self.worker, self.call) } else { Vec::new() };
        let idle_waiters = if book.calls.is_empty() { std::mem::take(&mut book.idle_waiters) } else { Vec::new() };
        drop(guard);

        if breaks {
            self.ledger.disband();
        }
        self.ledger.release(releases);
        drop(kept);
        idle_waiters.into_iter().for_each(Waker::wake);
    }
}
