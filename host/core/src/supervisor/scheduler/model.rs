//! Stands in for the supervisor in tests, and checks each thing that the scheduler decides against the bounds.

use super::*;
use wexec_wire::control::WINDOW;

pub(super) const DEDICATED: u64 = 4;

/// Plugins 0 and 1 share a domain, and 2 has another of the same tenant. Each of the rest is a tenant's only one.
pub(super) fn home(plugin: u64) -> (Domain, TenantId) {
    match plugin {
        0..=2 => (Domain::Shared(plugin.max(1)), TenantId(0)),
        DEDICATED => (Domain::Dedicated(PluginId(plugin)), TenantId(plugin)),
        _ => (Domain::Shared(plugin), TenantId(plugin)),
    }
}

pub(super) fn settings(workers: usize, max_waiting: usize, max_processes: usize) -> Settings {
    Settings {
        workers,
        max_waiting,
        max_processes,
        max_idle_bytes: 1000,
        jobs_per_worker: u64::MAX,
        max_loaded: workers.min(2),
        idle_timeout: Duration::from_secs(1),
    }
}

pub(super) struct Process {
    pub(super) domain: Domain,
    tenant: TenantId,
    pub(super) phase: Phase,
    pub(super) held: VecDeque<(JobId, Seq)>,
    pub(super) is_in_call: bool,
    loaded: BTreeSet<PluginId>,
    finished: u64,
    /// When it began to start, or to run its first job.
    since: Duration,
}

/// What a job does when time passes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Work {
    pub(super) takes: Duration,
    /// Whether it spends all of that in a host function.
    pub(super) waits: bool,
}

pub(super) struct Model {
    pub(super) scheduler: Scheduler,
    pub(super) now: Duration,
    pub(super) processes: BTreeMap<WorkerId, Process>,
    /// The jobs that have not ended.
    pub(super) open: BTreeMap<JobId, (Lane, Work)>,
    pub(super) failed: Vec<Unrunnable>,
    pub(super) starts: usize,
    /// How long the jobs of each tenant have run.
    pub(super) used: BTreeMap<TenantId, Duration>,
    quotas: BTreeMap<TenantId, Terms>,
    submitted: u64,
}

impl Model {
    pub(super) fn new(settings: Settings, plugins: u64) -> Self {
        let mut model = Self {
            scheduler: Scheduler::new(settings),
            now: Duration::ZERO,
            processes: BTreeMap::new(),
            open: BTreeMap::new(),
            failed: Vec::new(),
            starts: 0,
            used: BTreeMap::new(),
            quotas: BTreeMap::new(),
            submitted: 0,
        };
        (0..plugins).for_each(|plugin| model.open_plugin(plugin));
        model
    }

    pub(super) fn tell(&mut self, event: Event) {
        self.scheduler.on(event, self.now);
    }

    pub(super) fn terms(&self, tenant: TenantId) -> Terms {
        self.quotas.get(&tenant).copied().unwrap_or(Terms { tenant, max_running: usize::MAX, max_queued: usize::MAX })
    }

    pub(super) fn open_plugin(&mut self, plugin: u64) {
        self.tell(Event::Opened(PluginId(plugin), home(plugin).0, self.terms(home(plugin).1), 1));
    }

    pub(super) fn set_quota(&mut self, terms: Terms) {
        self.quotas.insert(terms.tenant, terms);
        self.tell(Event::QuotaChanged(terms));
    }

    /// Returns `None` if the tenant's quota refuses it.
    pub(super) fn submit(&mut self, lane: Lane, bytes: usize, work: Work) -> Option<JobId> {
        if !self.scheduler.admits(lane) {
            return None;
        }
        let (job, (domain, tenant)) = (JobId(self.submitted), home(lane.0.0));
        self.submitted += 1;
        self.open.insert(job, (lane, work));
        let Terms { max_running, max_queued, .. } = self.terms(tenant);
        if lane.1 == Traffic::Single && domain.is_shared() && max_queued < usize::MAX {
            let counted =
                self.open.values().filter(|((plugin, traffic), _)| *traffic == lane.1 && home(plugin.0).1 == tenant);
            let Settings { workers, max_waiting, .. } = self.scheduler.settings;
            let running = max_running.min(workers + max_waiting).max(self.busy(Some(tenant)).count());
            assert!(counted.count() <= max_queued + running, "{tenant:?} has too many jobs");
        }
        self.tell(Event::Submitted { job, lane, bytes });
        Some(job)
    }

    pub(super) fn end(&mut self, job: JobId) {
        assert!(self.open.remove(&job).is_some(), "{job:?} ended twice");
    }

    pub(super) fn is_held(&self, job: JobId) -> bool {
        self.processes.values().flat_map(|process| &process.held).any(|held| held.0 == job)
    }

    /// The shared workers that hold jobs.
    pub(super) fn busy(&self, tenant: Option<TenantId>) -> impl Iterator<Item = &Process> {
        let is_counted = move |it: &&Process| it.domain.is_shared() && tenant.is_none_or(|tenant| it.tenant == tenant);
        self.processes.values().filter(is_counted).filter(|it| !it.held.is_empty())
    }

    fn process(&mut self, worker: WorkerId) -> &mut Process {
        self.processes.get_mut(&worker).unwrap()
    }

    pub(super) fn set_in_call(&mut self, worker: WorkerId, is_in_call: bool) {
        let process = self.process(worker);
        if !process.held.is_empty() && std::mem::replace(&mut process.is_in_call, is_in_call) != is_in_call {
            self.tell(if is_in_call { Event::Called(worker) } else { Event::Answered(worker) });
        }
    }

    fn take_back(&mut self, worker: WorkerId, keep: usize) {
        let held = &mut self.process(worker).held;
        for (job, _) in held.split_off(keep.min(held.len())).into_iter().rev() {
            self.tell(Event::Returned { worker, job });
        }
    }

    fn finish(&mut self, worker: WorkerId) {
        let process = self.process(worker);
        if let Some((job, _)) = process.held.pop_front() {
            (process.finished, process.is_in_call) = (process.finished + 1, false);
            let took = self.open[&job].1.takes;
            self.end(job);
            self.tell(Event::Finished { worker, took });
        }
    }

    pub(super) fn crash(&mut self, worker: WorkerId) {
        self.take_back(worker, 1);
        self.finish(worker);
        self.process(worker).phase = Phase::Dying;
        self.tell(Event::Lost(worker));
    }

    /// A worker does what comes next: it becomes ready, ends this many jobs, or exits.
    pub(super) fn progress(&mut self, worker: WorkerId, jobs: u8) {
        match self.process(worker).phase {
            Phase::Starting => {
                self.process(worker).phase = Phase::Serving;
                self.tell(Event::Ready(worker));
            }
            Phase::Serving => (0..jobs).for_each(|_| self.finish(worker)),
            Phase::Dying => {
                self.processes.remove(&worker);
                self.tell(Event::Gone(worker));
            }
        }
    }

    /// Lets a millisecond pass, in which each job does its work. Starting takes three, and exiting one.
    pub(super) fn tick(&mut self) {
        const STEP: Duration = Duration::from_millis(1);
        self.now += STEP;
        for worker in self.processes.keys().copied().collect::<Vec<_>>() {
            let Process { phase, since, tenant, .. } = self.processes[&worker];
            if phase == Phase::Dying || phase == Phase::Starting && self.now >= since + 3 * STEP {
                self.progress(worker, 0);
            }
            while let Some(&(job, _)) = self.processes.get(&worker).and_then(|process| process.held.front()) {
                let (Work { takes, waits }, since) = (self.open[&job].1, self.processes[&worker].since);
                self.set_in_call(worker, waits);
                if since + takes > self.now {
                    break;
                }
                self.set_in_call(worker, false);
                self.finish(worker);
                self.process(worker).since = since + takes;
                *self.used.entry(tenant).or_default() += takes;
            }
        }
        self.settle();
    }

    pub(super) fn settle(&mut self) {
        for _ in 0..20 {
            let mut actions = Vec::new();
            self.scheduler.plan(self.now, &mut actions);
            if actions.is_empty() {
                return self.check_at_rest();
            }
            actions.into_iter().for_each(|action| self.act(action));
        }
        panic!("the scheduler does not come to rest");
    }

    fn check_at_rest(&self) {
        let has_free_slot = self.busy(None).count() < self.scheduler.settings.workers;
        for (&worker, process) in &self.processes {
            assert_eq!(self.scheduler.phase(worker), process.phase);
            assert!(self.scheduler.held(worker).eq(process.held.iter().copied()));
            if has_free_slot && process.phase == Phase::Serving && process.held.is_empty() {
                let has_quota = self.busy(Some(process.tenant)).count() < self.terms(process.tenant).max_running;
                assert!(
                    !has_quota || self.scheduler.groups[&process.domain].queued == 0,
                    "{worker:?} could be working"
                );
            }
        }
        let held: usize = self.processes.values().map(|process| process.held.len()).sum();
        assert_eq!(self.scheduler.queued() + held, self.open.len());
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Spawn(worker, domain) => self.spawn(worker, domain),
            Action::Load(worker, plugin) => assert!(self.process(worker).loaded.insert(plugin)),
            Action::Unload(worker, plugin) => assert!(self.process(worker).loaded.remove(&plugin)),
            Action::Offer { worker, job, seq } => self.offer(worker, job, seq),
            Action::Reclaim { worker, keep } => self.take_back(worker, keep),
            Action::Retire(worker) => {
                assert!(self.process(worker).held.is_empty());
                self.process(worker).phase = Phase::Dying;
            }
            Action::Fail(job, why) => {
                self.end(job);
                self.failed.push(why);
            }
        }
    }

    fn spawn(&mut self, worker: WorkerId, domain: Domain) {
        let (Domain::Shared(plugin) | Domain::Dedicated(PluginId(plugin))) = domain;
        let process = Process {
            domain,
            tenant: home(plugin).1,
            phase: Phase::Starting,
            held: VecDeque::new(),
            is_in_call: false,
            loaded: BTreeSet::new(),
            finished: 0,
            since: self.now,
        };
        self.processes.insert(worker, process);
        self.starts += 1;
        let shared = self.processes.values().filter(|it| it.domain.is_shared()).count();
        assert!(shared <= self.scheduler.settings.max_processes, "there are too many processes");
    }

    fn offer(&mut self, worker: WorkerId, job: JobId, seq: Seq) {
        let Settings { workers, max_waiting, jobs_per_worker, .. } = self.scheduler.settings;
        let (plugin, process) = (self.open[&job].0.0, &self.processes[&worker]);
        assert!(!self.is_held(job) && process.loaded.contains(&plugin));
        assert_eq!((process.phase, process.domain), (Phase::Serving, home(plugin.0).0));
        if !process.domain.is_shared() {
            assert!(process.held.is_empty());
        } else if let Some((_, first)) = process.held.front() {
            assert!(
                seq.0 - first.0 < WINDOW as u64 && process.finished + (process.held.len() as u64) < jobs_per_worker
            );
        } else {
            let waiting = self.busy(None).filter(|it| it.is_in_call).count();
            assert!(self.busy(None).count() < workers + waiting.min(max_waiting), "too many jobs are in progress");
            assert!(
                self.busy(Some(process.tenant)).count() < self.terms(process.tenant).max_running,
                "a quota is passed"
            );
            assert!(process.finished < jobs_per_worker);
        }
        let (now, process) = (self.now, self.process(worker));
        if process.held.is_empty() {
            process.since = now;
        }
        process.held.push_back((job, seq));
    }
}
