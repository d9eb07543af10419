//! Decides which worker runs which job, and when workers start and retire.
//!
//! It is a pure state machine: [`Scheduler::on`] takes what happened and [`Scheduler::plan`] says what to do, so
//! every order of events can be tested without a process. Times are readings of the monotonic clock.
//!
//! Tenants take turns by the time that they have used (`shares`), a tenant's domains in a circle, and so do a domain's
//! lanes. A worker belongs to one [`Domain`] for life, and holds either one job of any plugin in it, or a pipeline of
//! jobs that are known to be short. This file keeps the books, and `placement` decides. Both look only at busy workers
//! and at the heads of ordered sets, so neither takes more than logarithmic time in the tenants.

#[cfg(test)]
mod model;
mod placement;
mod shares;
#[cfg(test)]
mod tests;
mod vocabulary;
mod worker;

pub(crate) use vocabulary::*;

use crate::sync::IdMap;
use shares::{Need, Shares, Ticket};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;
use wexec_wire::control::Seq;
use wexec_wire::message::PluginId;
use worker::{Activity, Census, Worker};

/// When a job has run for this long, those behind it are taken back.
pub(super) const LAG: Duration = Duration::from_millis(10);
/// How much time a domain has to use for each further worker, so that starting them costs less than its jobs do.
const TIME_PER_WORKER: Duration = Duration::from_millis(10);
/// A shorter call of a host function is not worth giving up a slot for.
const LONG_CALL: Duration = Duration::from_millis(1);
/// How many workers in a row may fail to start before their jobs fail.
const START_TRIES: u32 = 3;

struct Plugin {
    domain: Domain,
    tenant: TenantId,
    artifacts: usize,
    /// The size of each job's input. Jobs are numbered as they come, so one that returns gets its place back.
    lanes: [BTreeMap<JobId, usize>; 2],
    /// How long its jobs have lately taken.
    estimate: Option<Duration>,
    /// The longest of its recent calls of host functions.
    longest_call: Duration,
    is_broken: bool,
}

/// The plugins, jobs and workers of a domain.
struct Group {
    tenant: TenantId,
    plugins: usize,
    /// The lanes that have jobs, in the order of their turns.
    turns: VecDeque<Lane>,
    queued: usize,
    /// Those that are not dying.
    workers: Vec<WorkerId>,
    census: Census,
    /// What it has towards having more than one worker.
    earned: Duration,
    ticket: Option<Ticket>,
    /// How many of its workers in a row have failed to start.
    start_failures: u32,
    is_backing_off: bool,
}

pub(super) struct Scheduler {
    settings: Settings,
    plugins: IdMap<PluginId, Plugin>,
    groups: IdMap<Domain, Group>,
    shares: Shares,
    workers: IdMap<WorkerId, Worker>,
    /// Of the shared workers.
    census: Census,
    /// The workers that hold jobs.
    busy: Vec<WorkerId>,
    /// The shared workers that hold none, least recently used first, and the memory that they have.
    idle: BTreeSet<(Duration, WorkerId)>,
    idle_bytes: u64,
    /// The dedicated domains that may have something to do.
    changed: Vec<Domain>,
    /// When each domain that is backing off may start a worker again.
    retries: BTreeSet<(Duration, Domain)>,
    /// When busy workers are next charged for.
    next_charge: Duration,
    next_worker: u64,
    queued: usize,
    queued_by_tenant: IdMap<TenantId, usize>,
    decided: Vec<Action>,
}

/// What it can be asked.
impl Scheduler {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            settings,
            plugins: IdMap::default(),
            groups: IdMap::default(),
            shares: Shares::default(),
            workers: IdMap::default(),
            census: Census::default(),
            busy: Vec::new(),
            idle: BTreeSet::new(),
            idle_bytes: 0,
            changed: Vec::new(),
            retries: BTreeSet::new(),
            next_charge: Duration::ZERO,
            next_worker: 0,
            queued: 0,
            queued_by_tenant: IdMap::default(),
            decided: Vec::new(),
        }
    }

    /// How many jobs no worker holds.
    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    pub(super) fn queued_of(&self, tenant: TenantId) -> usize {
        self.queued_by_tenant.get(&tenant).copied().unwrap_or(0)
    }

    /// Whether a job in `lane` would be within its tenant's quota of queued ones.
    pub(super) fn admits(&self, (plugin, traffic): Lane) -> bool {
        let counted = self.plugins.get(&plugin).filter(|it| traffic == Traffic::Single && it.domain.is_shared());
        counted.is_none_or(|plugin| self.shares.admits(plugin.tenant, self.free_slots()))
    }

    /// Whether the domain has a plugin or a worker.
    pub(super) fn knows(&self, domain: Domain) -> bool {
        self.groups.contains_key(&domain)
    }

    pub(super) fn knows_tenant(&self, tenant: TenantId) -> bool {
        self.shares.knows(tenant)
    }

    pub(super) fn domain_of(&self, worker: WorkerId) -> Option<Domain> {
        self.workers.get(&worker).map(|worker| worker.domain)
    }

    pub(super) fn worker_of(&self, dedicated: PluginId) -> Option<WorkerId> {
        self.groups.get(&Domain::Dedicated(dedicated))?.workers.first().copied()
    }

    /// Whether the pool is in use, and has a place for one more process.
    pub(super) fn has_place_for_spare(&self) -> bool {
        !self.workers.is_empty() && self.census.total() < self.settings.max_processes
    }

    /// One that is gone counts as dying.
    pub(super) fn phase(&self, worker: WorkerId) -> Phase {
        self.workers.get(&worker).map_or(Phase::Dying, |worker| worker.activity.phase())
    }

    /// The jobs that have been offered to a worker, in the order in which it runs them.
    pub(super) fn held(&self, worker: WorkerId) -> impl Iterator<Item = (JobId, Seq)> {
        let held = self.workers.get(&worker).map(|worker| worker.held.iter()).unwrap_or_default();
        held.map(|held| (held.job, held.seq))
    }

    /// Whether a worker holds just one job, which is likely to take no longer than `time`.
    pub(super) fn has_one_job_within(&self, worker: WorkerId, time: Duration) -> bool {
        self.workers.get(&worker).is_some_and(|worker| worker.held.len() == 1 && worker.work <= time)
    }

    /// How many workers are running jobs, and how soon one of them is likely to end a job.
    pub(super) fn busy_and_soonest(&self) -> (usize, Option<Duration>) {
        let soonest = self.busy.iter().filter_map(|id| self.workers[id].held.front()).map(|held| held.work).min();
        (self.busy.len() - self.census.of(Activity::Waiting), soonest)
    }

    /// When [`Scheduler::plan`] next has an idle worker to retire.
    pub(super) fn next_retirement(&self) -> Option<Duration> {
        self.idle.first()?.0.checked_add(self.settings.idle_timeout)
    }

    /// A job that comes back from a host function goes on at once, since its clock is running. So there may be more
    /// than `workers` running, and then none starts.
    fn free_slots(&self) -> usize {
        let Settings { workers, max_waiting, .. } = self.settings;
        (workers + self.census.of(Activity::Waiting).min(max_waiting)).saturating_sub(self.census.busy())
    }
}

/// What it is told.
impl Scheduler {
    pub(super) fn on(&mut self, event: Event, now: Duration) {
        match event {
            Event::Opened(id, domain, terms, artifacts) => {
                self.open_group(domain, terms).plugins += 1;
                let (lanes, longest_call) = (Default::default(), Duration::ZERO);
                let tenant = terms.tenant;
                self.plugins.insert(
                    id,
                    Plugin { domain, tenant, artifacts, lanes, estimate: None, longest_call, is_broken: false },
                );
            }
            Event::Closed(id) => self.close(id, now),
            Event::Expected(domain, terms) => {
                self.open_group(domain, terms);
                self.prestart(domain);
                self.drop_group_if_empty(domain);
            }
            Event::QuotaChanged(terms) => self.shares.set_terms(terms),
            Event::Submitted { job, lane, bytes } => {
                if let Some(plugin) = self.plugins.get(&lane.0).filter(|plugin| plugin.domain.is_shared()) {
                    self.shares.add_job(plugin.tenant, lane.1);
                }
                self.enqueue(job, lane, bytes);
            }
            Event::Withdrawn { job, lane } => self.withdraw(job, lane),
            Event::Ready(id) => {
                if let Some(worker) = self.workers.get(&id).filter(|worker| worker.activity == Activity::Starting) {
                    self.groups.entry(worker.domain).and_modify(|group| group.start_failures = 0);
                    self.shift(id, Activity::Idle, now);
                }
            }
            Event::Called(id) => self.begin_call(id, now),
            Event::Answered(id) => self.end_call(id, now),
            Event::Finished { worker, took } => self.finish(worker, took, now),
            Event::Returned { worker: id, job } => {
                let Some(worker) = self.workers.get_mut(&id) else { return };
                let index = worker.held.iter().rposition(|held| held.job == job);
                if let Some(held) = index.and_then(|index| worker.release(index, now)) {
                    let domain = worker.domain;
                    if !self.plugins.contains_key(&held.lane.0) {
                        self.count_ended(domain, held.lane.1);
                    }
                    self.enqueue(job, held.lane, held.bytes);
                    self.after_release(id, now);
                }
            }
            Event::Measured { worker, bytes } => {
                let Some(worker) = self.workers.get_mut(&worker) else { return };
                let before = std::mem::replace(&mut worker.memory, bytes);
                if worker.activity == Activity::Idle && worker.domain.is_shared() {
                    self.idle_bytes = self.idle_bytes - before + bytes;
                }
            }
            Event::Lost(id) => self.lose(id, now),
            Event::Gone(id) => {
                self.lose(id, now);
                if let Some(worker) = self.workers.remove(&id) {
                    self.count_worker(worker.domain, Some(Activity::Dying), None);
                    self.drop_group_if_empty(worker.domain);
                }
            }
        }
    }

    fn open_group(&mut self, domain: Domain, terms: Terms) -> &mut Group {
        self.groups.entry(domain).or_insert_with(|| {
            self.shares.add_domain(terms);
            Group {
                tenant: terms.tenant,
                plugins: 0,
                turns: VecDeque::new(),
                queued: 0,
                workers: Vec::new(),
                census: Census::default(),
                earned: Duration::ZERO,
                ticket: None,
                start_failures: 0,
                is_backing_off: false,
            }
        })
    }

    fn drop_group_if_empty(&mut self, domain: Domain) {
        if let Some(&Group { tenant, .. }) = self.groups.get(&domain).filter(|it| it.plugins + it.census.total() == 0) {
            self.groups.remove(&domain);
            self.shares.remove_domain(tenant);
            if !self.shares.knows(tenant) {
                self.queued_by_tenant.remove(&tenant);
            }
        }
    }

    fn close(&mut self, id: PluginId, now: Duration) {
        self.fail_queued(id, Unrunnable::StateLost);
        let Some(Plugin { domain, .. }) = self.plugins.remove(&id) else { return };
        let Some(group) = self.groups.get_mut(&domain) else { return };
        group.plugins -= 1;
        for worker in group.workers.clone() {
            if !domain.is_shared() {
                self.retire(worker, now);
            } else if let Some(Worker { loaded, .. }) =
                self.workers.get_mut(&worker).filter(|it| it.loaded.contains(&id))
            {
                loaded.retain(|&other| other != id);
                self.decided.push(Action::Unload(worker, id));
            }
        }
        self.drop_group_if_empty(domain);
    }

    fn begin_call(&mut self, id: WorkerId, now: Duration) {
        let may_wait = |it: &&mut Worker| self.settings.max_waiting > 0 && it.domain.is_shared();
        let Some(worker) = self.workers.get_mut(&id).filter(may_wait) else { return };
        let Some(plugin) = worker.held.front().and_then(|held| self.plugins.get(&held.lane.0)) else { return };
        worker.called_at = Some(now);
        // Otherwise it starts to wait only once the call has turned out to be long.
        if plugin.longest_call >= LONG_CALL {
            self.shift(id, Activity::Waiting, now);
        }
    }

    fn end_call(&mut self, id: WorkerId, now: Duration) {
        self.note_call_length(id, now);
        if let Some(worker) = self.workers.get_mut(&id) {
            worker.called_at = None;
            if worker.activity == Activity::Waiting {
                self.shift(id, Activity::Running, now);
            }
        }
    }

    fn note_call_length(&mut self, id: WorkerId, now: Duration) {
        if let Some(Worker { called_at: Some(called_at), held, .. }) = self.workers.get(&id)
            && let Some(plugin) = held.front().and_then(|held| self.plugins.get_mut(&held.lane.0))
        {
            plugin.longest_call = (plugin.longest_call * 7 / 8).max(now.saturating_sub(*called_at));
        }
    }

    fn finish(&mut self, id: WorkerId, took: Duration, now: Duration) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        let Some(held) = worker.release(0, now) else { return };
        worker.finished += 1;
        let (domain, is_steady) = (worker.domain, worker.activity == Activity::Running && !worker.held.is_empty());
        if let Some(plugin) = self.plugins.get_mut(&held.lane.0) {
            let took = took.min(Duration::from_secs(1));
            plugin.estimate = Some(plugin.estimate.map_or(took, |estimate| (estimate * 7 + took) / 8));
        }
        if !is_steady {
            self.after_release(id, now);
        }
        self.count_ended(domain, held.lane.1);
    }

    /// Gives a busy worker the activity that goes with the jobs which it has left.
    fn after_release(&mut self, id: WorkerId, now: Duration) {
        let Some(worker) = self.workers.get(&id).filter(|worker| worker.activity.is_busy()) else { return };
        if !worker.held.is_empty() {
            if worker.called_at.is_none() {
                self.shift(id, Activity::Running, now);
            }
        } else if worker.domain.is_shared() && worker.finished >= self.settings.jobs_per_worker {
            self.retire(id, now);
        } else {
            self.shift(id, Activity::Idle, now);
        }
    }

    fn lose(&mut self, id: WorkerId, now: Duration) {
        let Some(&Worker { domain, activity, .. }) = self.workers.get(&id) else { return };
        self.shift(id, Activity::Dying, now);
        match (activity.phase(), domain) {
            (Phase::Starting, _) => self.count_start_failure(domain, now),
            (Phase::Serving, Domain::Dedicated(plugin)) => {
                self.fail_queued(plugin, Unrunnable::StateLost);
                self.plugins.entry(plugin).and_modify(|plugin| plugin.is_broken = true);
            }
            _ => {}
        }
    }

    fn count_start_failure(&mut self, domain: Domain, now: Duration) {
        // The descriptors or processes that it lacked may be held by idle workers. Starting one takes those of two.
        for _ in 0..2 {
            self.retire_surplus_worker(now);
        }
        let Some(group) = self.groups.get_mut(&domain) else { return };
        group.start_failures += 1;
        if group.start_failures >= START_TRIES && group.workers.is_empty() {
            group.start_failures = 0;
            for (plugin, _) in group.turns.clone() {
                self.fail_queued(plugin, Unrunnable::NoWorkerStarts);
            }
        } else {
            // Where others are serving, their jobs go on, and this need not be tried again soon.
            group.is_backing_off = true;
            self.retries.insert((now + LAG * group.start_failures.saturating_pow(2).min(100), domain));
            self.review(domain);
        }
    }
}

/// The queues.
impl Scheduler {
    fn enqueue(&mut self, job: JobId, lane: Lane, bytes: usize) {
        let Some(plugin) = self.plugins.get_mut(&lane.0).filter(|plugin| !plugin.is_broken) else {
            return self.decided.push(Action::Fail(job, Unrunnable::StateLost));
        };
        let (domain, queue) = (plugin.domain, &mut plugin.lanes[lane.1 as usize]);
        let Some(group) = self.groups.get_mut(&domain) else { return };
        if queue.is_empty() {
            group.turns.push_back(lane);
        }
        queue.insert(job, bytes);
        group.queued += 1;
        self.queued += 1;
        *self.queued_by_tenant.entry(group.tenant).or_default() += 1;
        // Beyond this, one more job changes nothing.
        if group.queued <= group.census.of(Activity::Starting) + 1 {
            self.review(domain);
        }
    }

    /// Counts jobs that have left `lane`.
    fn count_dequeued(&mut self, lane: Lane, count: usize) {
        let Some(plugin) = self.plugins.get(&lane.0) else { return };
        let Some(group) = self.groups.get_mut(&plugin.domain) else { return };
        if plugin.lanes[lane.1 as usize].is_empty()
            && let Some(turn) = group.turns.iter().position(|&other| other == lane)
        {
            group.turns.remove(turn);
        }
        group.queued -= count;
        self.queued -= count;
        self.queued_by_tenant.entry(group.tenant).and_modify(|queued| *queued -= count);
        self.review(plugin.domain);
    }

    fn count_ended(&mut self, domain: Domain, traffic: Traffic) {
        if let Some(group) = self.groups.get(&domain).filter(|_| domain.is_shared()) {
            self.shares.remove_job(group.tenant, traffic);
        }
    }

    fn withdraw(&mut self, job: JobId, lane: Lane) {
        if let Some(plugin) = self.plugins.get_mut(&lane.0)
            && plugin.lanes[lane.1 as usize].remove(&job).is_some()
        {
            let domain = plugin.domain;
            self.count_dequeued(lane, 1);
            self.count_ended(domain, lane.1);
        }
    }

    fn fail_queued(&mut self, plugin: PluginId, why: Unrunnable) {
        for traffic in [Traffic::Single, Traffic::Bulk] {
            while let Some((&job, _)) =
                self.plugins.get(&plugin).and_then(|it| it.lanes[traffic as usize].first_key_value())
            {
                self.withdraw(job, (plugin, traffic));
                self.decided.push(Action::Fail(job, why));
            }
        }
    }

    /// Queues a domain for what it now needs. Whatever changes a [`Group`] ends with this.
    fn review(&mut self, domain: Domain) {
        let Some(group) = self.groups.get_mut(&domain) else { return };
        if !domain.is_shared() {
            return self.changed.extend((group.queued > 0).then_some(domain));
        }
        let need = group.need(self.settings.workers);
        if group.ticket.map(|(need, _)| need) != need {
            self.shares.queue(group.tenant, domain, &mut group.ticket, need);
        }
    }
}

impl Group {
    fn need(&self, slots: usize) -> Option<Need> {
        let starting = self.census.of(Activity::Starting);
        if self.queued == 0 {
            None
        } else if self.census.of(Activity::Idle) > 0 {
            Some(Need::Slot)
        } else if self.is_backing_off {
            None
        } else if self.workers.is_empty() {
            Some(Need::FirstWorker)
        } else {
            let has_use = self.queued > starting && self.census.of(Activity::Running) + starting < slots;
            (has_use && self.earned >= TIME_PER_WORKER * self.workers.len() as u32).then_some(Need::AnotherWorker)
        }
    }
}

/// The workers.
impl Scheduler {
    fn spawn(&mut self, domain: Domain) {
        let Some(group) = self.groups.get_mut(&domain) else { return };
        if group.workers.is_empty() {
            // A pool's first `workers` processes need not be earned.
            let others = self.census.total() - self.census.of(Activity::Dying);
            let unearned = self.settings.workers.saturating_sub(others + 1);
            group.earned = TIME_PER_WORKER * u32::try_from(unearned).unwrap_or(u32::MAX);
        }
        let id = WorkerId(self.next_worker);
        self.next_worker += 1;
        group.workers.push(id);
        self.workers.insert(id, Worker::new(domain));
        self.count_worker(domain, None, Some(Activity::Starting));
        self.decided.push(Action::Spawn(id, domain));
    }

    fn retire(&mut self, id: WorkerId, now: Duration) {
        self.shift(id, Activity::Dying, now);
        self.decided.push(Action::Retire(id));
    }

    /// The only way in which a worker's activity changes.
    fn shift(&mut self, id: WorkerId, to: Activity, now: Duration) {
        if self.workers.get(&id).is_none_or(|worker| worker.activity == to || worker.activity == Activity::Dying) {
            return;
        }
        self.charge(id, now);
        let Some(worker) = self.workers.get_mut(&id) else { return };
        let (domain, from) = (worker.domain, std::mem::replace(&mut worker.activity, to));
        if from == Activity::Idle && self.idle.remove(&(worker.changed_at, id)) {
            self.idle_bytes -= worker.memory;
        }
        worker.changed_at = now;
        if to == Activity::Idle && domain.is_shared() {
            self.idle.insert((now, id));
            self.idle_bytes += worker.memory;
        }
        match (from.is_busy(), to.is_busy()) {
            (false, true) => self.busy.push(id),
            (true, false) => self.busy.retain(|&other| other != id),
            _ => {}
        }
        if to == Activity::Dying {
            self.groups.entry(domain).and_modify(|group| group.workers.retain(|&other| other != id));
        }
        self.count_worker(domain, Some(from), Some(to));
    }

    fn count_worker(&mut self, domain: Domain, from: Option<Activity>, to: Option<Activity>) {
        let Some(group) = self.groups.get_mut(&domain) else { return };
        group.census.shift(from, to);
        if domain.is_shared() {
            self.census.shift(from, to);
            self.shares.count_worker(group.tenant, from, to);
        }
        self.review(domain);
    }

    /// Charges a worker's tenant for its time so far, by the host's own clock.
    fn charge(&mut self, id: WorkerId, now: Duration) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        let time = now.saturating_sub(std::mem::replace(&mut worker.charged_at, now));
        let is_counted = worker.activity.is_busy() && worker.domain.is_shared();
        let Some(group) = self.groups.get_mut(&worker.domain).filter(|_| is_counted) else { return };
        worker.used += time;
        group.earned += time;
        // Waiting costs less, the more places there are for it. If it were free, a tenant could keep them all.
        let Settings { workers, max_waiting, .. } = self.settings;
        let discounted = || time.mul_f64(workers as f64 / (workers + max_waiting) as f64);
        self.shares.charge(group.tenant, if worker.activity == Activity::Waiting { discounted() } else { time });
    }
}
