//! Drives the scheduler with a model of the supervisor, through seeded orders of events.

use super::*;
use proptest::prelude::*;
use std::collections::BTreeSet;
use wexec_wire::control::WINDOW;

/// Plugins 0 and 1 share a domain, 2 and 3 have one each, and 4 is dedicated.
fn domain(plugin: PluginId) -> Domain {
    match plugin.0 {
        4 => Domain::Dedicated(plugin),
        id => Domain::Shared(id.max(1)),
    }
}

struct Process {
    domain: Domain,
    phase: Phase,
    held: VecDeque<(JobId, Seq)>,
    loaded: BTreeSet<PluginId>,
    finished: u64,
}

struct Model {
    scheduler: Scheduler,
    now: Duration,
    processes: BTreeMap<WorkerId, Process>,
    /// The jobs that have not ended.
    open: BTreeMap<JobId, Lane>,
    submitted: u64,
    failed: Vec<Unrunnable>,
}

#[derive(Clone, Debug)]
enum Step {
    Submit {
        plugin: u64,
        bulk: bool,
        count: u16,
        bytes: usize,
    },
    Cancel(usize),
    Expect(u64),
    /// A worker does what comes next: it becomes ready, ends this many jobs, or exits.
    Progress(usize, u8),
    Crash(usize),
    Wait(u64),
}

impl Model {
    fn new(workers: usize, jobs_per_worker: u64) -> Self {
        let mut scheduler = Scheduler::new(Settings {
            workers,
            jobs_per_worker,
            max_loaded: workers.min(2),
            idle_timeout: Duration::from_secs(1),
        });
        (0..5).map(PluginId).for_each(|id| scheduler.on(Event::Opened(id, domain(id)), Duration::ZERO));
        Self {
            scheduler,
            now: Duration::ZERO,
            processes: BTreeMap::new(),
            open: BTreeMap::new(),
            submitted: 0,
            failed: vec![],
        }
    }

    fn tell(&mut self, event: Event) {
        self.scheduler.on(event, self.now);
    }

    fn end(&mut self, job: JobId) {
        assert!(self.open.remove(&job).is_some(), "{job:?} ended twice");
    }

    fn is_held(&self, job: JobId) -> bool {
        self.processes.values().flat_map(|process| &process.held).any(|held| held.0 == job)
    }

    fn take_back(&mut self, worker: WorkerId, keep: usize) {
        let held = &mut self.processes.get_mut(&worker).unwrap().held;
        for (job, _) in held.split_off(keep.min(held.len())).into_iter().rev() {
            self.tell(Event::Returned { worker, job });
        }
    }

    fn finish(&mut self, worker: WorkerId) {
        let process = self.processes.get_mut(&worker).unwrap();
        if let Some((job, _)) = process.held.pop_front() {
            process.finished += 1;
            self.end(job);
            self.tell(Event::Finished { worker, took: Duration::from_micros(5) });
        }
    }

    fn submit(&mut self, lane: Lane, bytes: usize) -> JobId {
        let job = JobId(self.submitted);
        self.submitted += 1;
        self.open.insert(job, lane);
        self.tell(Event::Submitted { job, lane, bytes });
        job
    }

    fn step(&mut self, step: Step) {
        let pick = |index: usize| self.processes.keys().nth(index % self.processes.len().max(1)).copied();
        match step {
            Step::Submit { plugin, bulk, count, bytes } => {
                let traffic = if bulk && plugin != 4 { Traffic::Bulk } else { Traffic::Single };
                (0..count).for_each(|_| _ = self.submit((PluginId(plugin), traffic), bytes));
            }
            Step::Cancel(index) => {
                let chosen = self.open.iter().nth(index % self.open.len().max(1));
                if let Some((&job, &lane)) = chosen.filter(|(job, _)| !self.is_held(**job)) {
                    self.end(job);
                    self.tell(Event::Withdrawn { job, lane });
                }
            }
            Step::Progress(index, jobs) => pick(index).into_iter().for_each(|worker| self.progress(worker, jobs)),
            Step::Crash(index) => pick(index).into_iter().for_each(|worker| {
                self.take_back(worker, 1);
                self.finish(worker);
                self.processes.get_mut(&worker).unwrap().phase = Phase::Dying;
                self.tell(Event::Lost(worker));
            }),
            Step::Expect(plugin) => self.tell(Event::Expected(domain(PluginId(plugin)))),
            Step::Wait(millis) => self.now += Duration::from_millis(millis),
        }
        self.settle();
    }

    fn progress(&mut self, worker: WorkerId, jobs: u8) {
        let process = self.processes.get_mut(&worker).unwrap();
        match process.phase {
            Phase::Starting => {
                process.phase = Phase::Serving;
                self.tell(Event::Ready(worker));
            }
            Phase::Serving => (0..jobs).for_each(|_| self.finish(worker)),
            Phase::Dying => {
                self.processes.remove(&worker);
                self.tell(Event::Gone(worker));
            }
        }
    }

    fn settle(&mut self) {
        for _ in 0..20 {
            let mut actions = Vec::new();
            self.scheduler.plan(self.now, &mut actions);
            if actions.is_empty() {
                for (&worker, process) in &self.processes {
                    assert_eq!(self.scheduler.phase(worker), process.phase);
                    assert!(self.scheduler.held(worker).eq(process.held.iter().copied()));
                }
                let held: usize = self.processes.values().map(|process| process.held.len()).sum();
                return assert_eq!(self.scheduler.queued() + held, self.open.len());
            }
            actions.into_iter().for_each(|action| self.act(action));
        }
        panic!("the scheduler does not come to rest");
    }

    fn act(&mut self, action: Action) {
        let settings = self.scheduler.settings;
        match action {
            Action::Spawn(worker, domain) => {
                let (held, loaded) = (VecDeque::new(), BTreeSet::new());
                self.processes.insert(worker, Process { domain, phase: Phase::Starting, held, loaded, finished: 0 });
                assert!(
                    self.processes.values().filter(|it| matches!(it.domain, Domain::Shared(_))).count()
                        <= settings.workers
                );
            }
            Action::Load(worker, plugin) => assert!(self.processes.get_mut(&worker).unwrap().loaded.insert(plugin)),
            Action::Unload(worker, plugin) => assert!(self.processes.get_mut(&worker).unwrap().loaded.remove(&plugin)),
            Action::Offer { worker, job, seq } => {
                assert!(!self.is_held(job));
                let (plugin, process) = (self.open[&job].0, self.processes.get_mut(&worker).unwrap());
                assert_eq!((process.phase, process.domain), (Phase::Serving, domain(plugin)));
                assert!(process.loaded.contains(&plugin));
                process.held.push_back((job, seq));
                assert!(seq.0 - process.held[0].1.0 < WINDOW as u64);
                match process.domain {
                    Domain::Shared(_) => {
                        assert!(process.finished + process.held.len() as u64 <= settings.jobs_per_worker)
                    }
                    Domain::Dedicated(_) => assert_eq!(process.held.len(), 1),
                }
            }
            Action::Reclaim { worker, keep } => self.take_back(worker, keep),
            Action::Retire(worker) => {
                let process = self.processes.get_mut(&worker).unwrap();
                assert!(process.held.is_empty());
                process.phase = Phase::Dying;
            }
            Action::Fail(job, why) => {
                self.end(job);
                self.failed.push(why);
            }
        }
    }

    /// Lets a millisecond pass in which every worker gets on.
    fn round(&mut self) {
        self.now += Duration::from_millis(1);
        for worker in self.processes.keys().copied().collect::<Vec<_>>() {
            self.progress(worker, 100);
            self.settle();
        }
        self.settle();
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let (count, bytes) =
        (prop_oneof![4 => 1..4_u16, 1 => 100..400_u16], prop_oneof![9 => 0..100_usize, 1 => Just(1 << 20)]);
    let step = prop_oneof![
        3 => (0..5_u64, any::<bool>(), count, bytes).prop_map(|(plugin, bulk, count, bytes)| Step::Submit { plugin, bulk, count, bytes }),
        1 => any::<usize>().prop_map(Step::Cancel),
        8 => (any::<usize>(), any::<u8>()).prop_map(|(worker, jobs)| Step::Progress(worker, jobs)),
        1 => any::<usize>().prop_map(Step::Crash),
        1 => (0..4_u64).prop_map(Step::Expect),
        2 => prop_oneof![0..20_u64, 0..2000_u64].prop_map(Step::Wait),
    ];
    prop::collection::vec(step, 0..80)
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn every_job_ends_once_whatever_the_order_of_events(
        steps in steps(),
        workers in 1..5_usize,
        jobs_per_worker in prop_oneof![Just(u64::MAX), 20..300_u64],
    ) {
        let mut model = Model::new(workers, jobs_per_worker);
        steps.into_iter().for_each(|step| model.step(step));
        for _ in 0..20_000 {
            if model.open.is_empty() {
                break;
            }
            model.round();
        }
        prop_assert!(model.open.is_empty(), "{} jobs never ran", model.open.len());
    }
}

#[test]
fn an_endless_map_starves_no_other_lane() {
    for (workers, other) in [(1, 0), (1, 1), (1, 2), (4, 1), (4, 2)] {
        let mut model = Model::new(workers, u64::MAX);
        model.step(Step::Submit { plugin: 0, bulk: true, count: 30_000, bytes: 1 });
        (0..10).for_each(|_| model.round());
        let call = model.submit((PluginId(other), Traffic::Single), 1);
        (0..60).for_each(|_| model.round());
        assert!(!model.open.contains_key(&call) && !model.open.is_empty(), "{workers} workers, plugin {other}");
    }
}

#[test]
fn jobs_fail_once_workers_have_failed_to_start_a_few_times() {
    let mut model = Model::new(1, u64::MAX);
    model.step(Step::Submit { plugin: 0, bulk: false, count: 2, bytes: 1 });
    for _ in 0..START_TRIES {
        assert_eq!((model.processes.len(), model.open.len()), (1, 2));
        [Step::Crash(0), Step::Progress(0, 0), Step::Wait(1000)].into_iter().for_each(|step| model.step(step));
    }
    assert_eq!(model.failed, [Unrunnable::NoWorkerStarts; 2]);
    assert!(model.processes.is_empty());
}
