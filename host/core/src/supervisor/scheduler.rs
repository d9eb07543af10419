//! Decides which worker runs which job, and when workers start and retire.
//!
//! It is a pure state machine: [`Scheduler::on`] takes what happened and [`Scheduler::plan`] says what to do, so
//! every order of events can be tested without a process. Times are readings of the monotonic clock.
//!
//! Jobs wait in lanes, which take turns. A worker belongs to one [`Domain`] for life, and holds either one job of
//! any plugin in it, or a pipeline of jobs that are known to be short.

use crate::sync::IdMap;
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use wexec_wire::control::Seq;
use wexec_wire::message::PluginId;

mod placement;
#[cfg(test)]
mod tests;

/// How much work, and how many bytes of input, a pipeline holds.
const PIPELINE_WORK: Duration = Duration::from_millis(4);
const PIPELINE_BYTES: usize = 256 << 10;
/// When a job has run for this long, those behind it are taken back.
pub(super) const LAG: Duration = Duration::from_millis(10);
/// How long a worker that has work keeps its place when another domain has none.
const MIN_TIME_IN_PLACE: Duration = Duration::from_millis(50);
/// How many workers in a row may fail to start before their jobs fail.
const START_TRIES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct JobId(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkerId(pub(crate) u64);

/// The plugins that may share a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Domain {
    /// Those of one tenant with one set of grants.
    Shared(u64),
    /// Only this one, whose worker holds its state. It does not count towards the cap, and is never replaced.
    Dedicated(PluginId),
}

/// Each plugin has a lane for each, so that its own `map` does not hold up a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Traffic {
    Single = 0,
    Bulk = 1,
}

pub(crate) type Lane = (PluginId, Traffic);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) workers: usize,
    pub(crate) jobs_per_worker: u64,
    /// How many plugins a worker has mapped at once.
    pub(crate) max_loaded: usize,
    pub(crate) idle_timeout: Duration,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Opened(PluginId, Domain),
    /// None of its jobs is queued, and no more will come.
    Closed(PluginId),
    /// A job is about to come, so a worker may as well be starting.
    Expected(Domain),
    Submitted {
        job: JobId,
        lane: Lane,
        bytes: usize,
    },
    /// A queued job is no longer wanted.
    Withdrawn {
        job: JobId,
        lane: Lane,
    },
    Ready(WorkerId),
    /// The first job that the worker holds has ended.
    Finished {
        worker: WorkerId,
        took: Duration,
    },
    /// A job was taken back before it started, and is queued again.
    Returned {
        worker: WorkerId,
        job: JobId,
    },
    /// The worker is dying. It holds no job any more.
    Lost(WorkerId),
    /// The worker's place is free.
    Gone(WorkerId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Spawn(WorkerId, Domain),
    Load(WorkerId, PluginId),
    Unload(WorkerId, PluginId),
    Offer {
        worker: WorkerId,
        job: JobId,
        seq: Seq,
    },
    /// Try to take back all but the first `keep` jobs.
    Reclaim {
        worker: WorkerId,
        keep: usize,
    },
    Retire(WorkerId),
    /// End a job that has just left the queue for good.
    Fail(JobId, Unrunnable),
}

impl Action {
    pub(super) fn worker(self) -> Option<WorkerId> {
        match self {
            Self::Spawn(worker, _) | Self::Load(worker, _) | Self::Unload(worker, _) | Self::Retire(worker) => {
                Some(worker)
            }
            Self::Offer { worker, .. } | Self::Reclaim { worker, .. } => Some(worker),
            Self::Fail(..) => None,
        }
    }
}

/// Why a queued job will never run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unrunnable {
    NoWorkerStarts,
    StateLost,
}

struct Plugin {
    domain: Domain,
    /// The size of each job's input. Jobs are numbered as they come, so one that returns gets its place back.
    lanes: [BTreeMap<JobId, usize>; 2],
    /// How long its jobs have lately taken.
    estimate: Option<Duration>,
    is_broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Starting,
    Serving,
    Dying,
}

struct Held {
    job: JobId,
    lane: Lane,
    seq: Seq,
    bytes: usize,
    work: Duration,
}

struct Worker {
    id: WorkerId,
    domain: Domain,
    phase: Phase,
    ready_at: Duration,
    /// When it last got a new first job, or became idle.
    since: Duration,
    held: VecDeque<Held>,
    /// Totals over `held`.
    bytes: usize,
    work: Duration,
    next_seq: Seq,
    finished: u64,
    /// Most recently used last.
    loaded: Vec<PluginId>,
}

impl Worker {
    fn is_idle(&self) -> bool {
        self.phase == Phase::Serving && self.held.is_empty()
    }

    fn is_shared(&self) -> bool {
        matches!(self.domain, Domain::Shared(_))
    }

    fn release(&mut self, index: usize, now: Duration) -> Option<Held> {
        let held = self.held.remove(index)?;
        self.bytes -= held.bytes;
        self.work -= held.work;
        if index == 0 {
            self.since = now;
        }
        Some(held)
    }
}

/// A domain whose workers have been failing to start.
#[derive(Default)]
struct StartFailures {
    count: u32,
    retry_at: Duration,
}

pub(super) struct Scheduler {
    settings: Settings,
    plugins: IdMap<PluginId, Plugin>,
    /// The lanes that have jobs, in the order of their turns.
    turns: VecDeque<Lane>,
    /// Sorted by id.
    workers: Vec<Worker>,
    start_failures: IdMap<Domain, StartFailures>,
    next_worker: u64,
    queued: usize,
    decided: Vec<Action>,
}

impl Scheduler {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings,
            plugins: IdMap::default(),
            turns: VecDeque::new(),
            workers: vec![],
            start_failures: IdMap::default(),
            next_worker: 0,
            queued: 0,
            decided: vec![],
        }
    }

    /// How many jobs no worker holds.
    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    /// One that is gone counts as dying.
    pub(super) fn phase(&self, worker: WorkerId) -> Phase {
        self.index_of(worker).map_or(Phase::Dying, |index| self.workers[index].phase)
    }

    /// The jobs that have been offered to a worker, in the order in which it runs them.
    pub(super) fn held(&self, worker: WorkerId) -> impl Iterator<Item = (JobId, Seq)> {
        let held = self.index_of(worker).map(|index| self.workers[index].held.iter()).unwrap_or_default();
        held.map(|held| (held.job, held.seq))
    }

    /// How many workers hold jobs, and how soon one of them is likely to end a job.
    pub(super) fn busy_and_soonest(&self) -> (usize, Option<Duration>) {
        let busy = || self.workers.iter().filter_map(|worker| worker.held.front());
        (busy().count(), busy().map(|held| held.work).min())
    }

    /// When [`Scheduler::plan`] next has an idle worker to retire.
    pub(super) fn next_retirement(&self) -> Option<Duration> {
        let idle = self.workers.iter().filter(|worker| worker.is_idle() && worker.is_shared());
        idle.filter_map(|worker| worker.since.checked_add(self.settings.idle_timeout)).min()
    }

    pub(super) fn on(&mut self, event: Event, now: Duration) {
        match event {
            Event::Opened(id, domain) => {
                self.plugins.insert(id, Plugin { domain, lanes: Default::default(), estimate: None, is_broken: false });
            }
            Event::Closed(id) => self.close(id),
            Event::Expected(domain) => self.prestart(domain),
            Event::Submitted { job, lane, bytes } => self.enqueue(job, lane, bytes),
            Event::Withdrawn { job, lane } => {
                if let Some(queue) = self.queue(lane)
                    && queue.remove(&job).is_some()
                {
                    if queue.is_empty() {
                        self.turns.retain(|&other| other != lane);
                    }
                    self.queued -= 1;
                }
            }
            Event::Ready(id) => {
                if let Some(worker) = self.worker(id).filter(|worker| worker.phase == Phase::Starting) {
                    (worker.phase, worker.ready_at, worker.since) = (Phase::Serving, now, now);
                    let domain = worker.domain;
                    self.start_failures.remove(&domain);
                }
            }
            Event::Finished { worker, took } => {
                let Some(worker) = self.worker(worker) else { return };
                worker.finished += 1;
                if let Some(plugin) = worker.release(0, now).and_then(|held| self.plugins.get_mut(&held.lane.0)) {
                    let took = took.min(Duration::from_secs(1));
                    plugin.estimate = Some(plugin.estimate.map_or(took, |estimate| (estimate * 7 + took) / 8));
                }
            }
            Event::Returned { worker, job } => {
                let Some(worker) = self.worker(worker) else { return };
                let index = worker.held.iter().rposition(|held| held.job == job);
                if let Some(held) = index.and_then(|index| worker.release(index, now)) {
                    self.enqueue(job, held.lane, held.bytes);
                }
            }
            Event::Lost(id) => self.lose(id, now),
            Event::Gone(id) => {
                self.lose(id, now);
                self.workers.retain(|worker| worker.id != id);
            }
        }
    }

    /// Appends what to do now. Once all of that is done, there is nothing more until an event or a tick.
    pub(super) fn plan(&mut self, now: Duration, actions: &mut Vec<Action>) {
        let Settings { jobs_per_worker, idle_timeout, .. } = self.settings;
        self.retire_where(|worker| worker.finished >= jobs_per_worker);
        self.place(now);
        self.retire_where(|worker| now.saturating_sub(worker.since) >= idle_timeout);
        self.reclaim(now);
        actions.append(&mut self.decided);
    }

    fn worker(&mut self, id: WorkerId) -> Option<&mut Worker> {
        self.index_of(id).map(|index| &mut self.workers[index])
    }

    fn index_of(&self, id: WorkerId) -> Option<usize> {
        self.workers.binary_search_by_key(&id, |worker| worker.id).ok()
    }

    fn queue(&mut self, (plugin, traffic): Lane) -> Option<&mut BTreeMap<JobId, usize>> {
        self.plugins.get_mut(&plugin).map(|plugin| &mut plugin.lanes[traffic as usize])
    }

    fn enqueue(&mut self, job: JobId, lane: Lane, bytes: usize) {
        let Some(plugin) = self.plugins.get_mut(&lane.0).filter(|plugin| !plugin.is_broken) else {
            return self.decided.push(Action::Fail(job, Unrunnable::StateLost));
        };
        let queue = &mut plugin.lanes[lane.1 as usize];
        if queue.is_empty() {
            self.turns.push_back(lane);
        }
        queue.insert(job, bytes);
        self.queued += 1;
    }

    fn close(&mut self, id: PluginId) {
        self.fail_queued(Unrunnable::StateLost, |other, _| other == id);
        self.plugins.remove(&id);
        for worker in self.workers.iter_mut().filter(|worker| worker.phase != Phase::Dying) {
            if worker.domain == Domain::Dedicated(id) {
                worker.phase = Phase::Dying;
                self.decided.push(Action::Retire(worker.id));
            } else if worker.loaded.contains(&id) {
                worker.loaded.retain(|&other| other != id);
                self.decided.push(Action::Unload(worker.id, id));
            }
        }
    }

    fn lose(&mut self, id: WorkerId, now: Duration) {
        let Some(worker) = self.worker(id) else { return };
        let (domain, phase) = (worker.domain, std::mem::replace(&mut worker.phase, Phase::Dying));
        match (phase, domain) {
            (Phase::Starting, _) => {
                let failures = self.start_failures.entry(domain).or_default();
                failures.count += 1;
                // Where others are serving, their jobs go on, and this need not be tried again soon.
                failures.retry_at = now + LAG * failures.count.saturating_pow(2).min(100);
                let is_last = self.workers.iter().all(|other| other.domain != domain || other.phase == Phase::Dying);
                if failures.count >= START_TRIES && is_last {
                    self.start_failures.remove(&domain);
                    self.fail_queued(Unrunnable::NoWorkerStarts, |_, other| other == domain);
                }
            }
            (Phase::Serving, Domain::Dedicated(plugin)) => {
                self.fail_queued(Unrunnable::StateLost, |other, _| other == plugin);
                self.plugins.entry(plugin).and_modify(|plugin| plugin.is_broken = true);
            }
            _ => {}
        }
    }

    fn fail_queued(&mut self, why: Unrunnable, is_affected: impl Fn(PluginId, Domain) -> bool) {
        self.turns.retain(|&(id, traffic)| {
            let Some(plugin) = self.plugins.get_mut(&id).filter(|plugin| is_affected(id, plugin.domain)) else {
                return true;
            };
            let jobs = std::mem::take(&mut plugin.lanes[traffic as usize]);
            self.queued -= jobs.len();
            self.decided.extend(jobs.into_keys().map(|job| Action::Fail(job, why)));
            false
        });
    }

    fn retire_where(&mut self, is_due: impl Fn(&Worker) -> bool) {
        for worker in self.workers.iter_mut().filter(|worker| worker.is_idle() && worker.is_shared() && is_due(worker))
        {
            worker.phase = Phase::Dying;
            self.decided.push(Action::Retire(worker.id));
        }
    }

    /// Frees jobs that are stuck behind a slow one, or that an idle worker could run sooner.
    fn reclaim(&mut self, now: Duration) {
        for worker in self.workers.iter().filter(|worker| worker.held.len() > 1) {
            let has_idle_peer = || self.workers.iter().any(|other| other.domain == worker.domain && other.is_idle());
            if now.saturating_sub(worker.since) >= LAG {
                self.decided.push(Action::Reclaim { worker: worker.id, keep: 1 });
            } else if worker.work > PIPELINE_WORK / 8 && has_idle_peer() {
                self.decided.push(Action::Reclaim { worker: worker.id, keep: worker.held.len().div_ceil(2) });
            }
        }
    }
}
