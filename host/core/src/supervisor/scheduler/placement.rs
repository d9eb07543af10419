//! Finds a worker for each lane in its turn, or makes room for one.

use super::{Action, Domain, Held, LAG, Lane, MIN_TIME_IN_PLACE, PIPELINE_BYTES, PIPELINE_WORK, Phase, Scheduler};
use super::{Worker, WorkerId};
use std::collections::VecDeque;
use std::time::Duration;
use wexec_wire::control::{Seq, WINDOW};

/// What the lanes that found no worker have laid claim to, before the later ones get their turn.
#[derive(Default)]
struct Claims {
    /// Workers that are starting, or that are dying and will leave a place.
    awaited: Vec<WorkerId>,
    /// Domains whose pipelines must run dry, so that a worker becomes idle.
    draining: Vec<Domain>,
    all_draining: bool,
}

impl Scheduler {
    pub(super) fn place(&mut self, now: Duration) {
        let mut claims = Claims::default();
        let mut turn = 0;
        while let Some(&lane) = self.turns.get(turn) {
            let domain = self.plugins[&lane.0].domain;
            if let Some((index, most)) = self.choose(lane, domain, &claims, now) {
                self.offer(index, lane, most, now);
                self.turns.remove(turn);
                if self.queue(lane).is_some_and(|queue| !queue.is_empty()) {
                    self.turns.push_back(lane);
                }
            } else {
                self.provide(lane, domain, &mut claims, now);
                turn += 1;
            }
        }
    }

    pub(super) fn prestart(&mut self, domain: Domain) {
        if self.headcount(domain) == 0 && self.shared_workers() < self.settings.workers {
            self.spawn(domain);
        }
    }

    fn shared_workers(&self) -> usize {
        self.workers.iter().filter(|worker| worker.is_shared()).count()
    }

    fn headcount(&self, domain: Domain) -> usize {
        self.workers.iter().filter(|worker| worker.domain == domain && worker.phase != Phase::Dying).count()
    }

    /// Returns the worker for the next jobs of `lane`, and how many it may get.
    fn choose(&self, lane: Lane, domain: Domain, claims: &Claims, now: Duration) -> Option<(usize, usize)> {
        let plugin = &self.plugins[&lane.0];
        let ours =
            || self.workers.iter().enumerate().filter(|(_, it)| it.domain == domain && it.phase == Phase::Serving);
        // The one that was busy last has warm caches and may still be polling, and the others get to retire.
        let idle = ours().filter(|(_, it)| it.is_idle()).max_by_key(|(_, it)| (it.loaded.contains(&lane.0), it.since));
        if let Some((index, _)) = idle {
            return Some((index, 1));
        }
        let has_free_place =
            self.shared_workers() < self.settings.workers && !self.start_failures.contains_key(&domain);
        if has_free_place || claims.all_draining || claims.draining.contains(&domain) {
            return None;
        }
        let (queue, work) = (&plugin.lanes[lane.1 as usize], plugin.estimate?);
        let bytes = *queue.first_key_value()?.1;
        // Waiting until half is free makes for few, large writes.
        let wants_more =
            |it: &Worker| it.held.len() <= WINDOW / 2 && it.work <= PIPELINE_WORK / 2 && it.bytes <= PIPELINE_BYTES / 2;
        let is_keeping_up =
            |it: &Worker| it.is_shared() && it.loaded.contains(&lane.0) && now.saturating_sub(it.since) < LAG;
        let open = ours().filter(|(_, it)| is_keeping_up(it) && wants_more(it) && self.has_room(it, work, bytes));
        let (index, _) = open.min_by_key(|(_, it)| it.work)?;
        Some((index, queue.len().div_ceil(ours().count())))
    }

    fn has_room(&self, worker: &Worker, work: Duration, bytes: usize) -> bool {
        worker.held.front().is_none_or(|first| {
            worker.next_seq.0 - first.seq.0 < WINDOW as u64
                && worker.work + work <= PIPELINE_WORK
                && worker.bytes + bytes <= PIPELINE_BYTES
                && worker.finished + (worker.held.len() as u64) < self.settings.jobs_per_worker
        })
    }

    fn offer(&mut self, index: usize, lane: Lane, most: usize, now: Duration) {
        let (worker, plugin) = (&mut self.workers[index], lane.0);
        if worker.loaded.last() != Some(&plugin) {
            let before = worker.loaded.len();
            worker.loaded.retain(|&other| other != plugin);
            if worker.loaded.len() == self.settings.max_loaded {
                self.decided.push(Action::Unload(worker.id, worker.loaded.remove(0)));
                self.decided.push(Action::Load(worker.id, plugin));
            } else if worker.loaded.len() == before {
                self.decided.push(Action::Load(worker.id, plugin));
            }
            worker.loaded.push(plugin);
        }
        if worker.held.is_empty() {
            worker.since = now;
        }
        // A first job could take any time, so it fills the pipeline.
        let work = self.plugins[&plugin].estimate.unwrap_or(PIPELINE_WORK);
        for _ in 0..most {
            let Some((job, bytes)) = self.queue(lane).and_then(|queue| queue.pop_first()) else { break };
            if !self.has_room(&self.workers[index], work, bytes) {
                if let Some(queue) = self.queue(lane) {
                    queue.insert(job, bytes);
                }
                break;
            }
            let worker = &mut self.workers[index];
            let seq = worker.next_seq;
            worker.held.push_back(Held { job, lane, seq, bytes, work });
            (worker.next_seq, worker.bytes, worker.work) = (Seq(seq.0 + 1), worker.bytes + bytes, worker.work + work);
            self.queued -= 1;
            self.decided.push(Action::Offer { worker: worker.id, job, seq });
        }
    }

    /// Gets more workers on their way for a lane that has to wait.
    fn provide(&mut self, lane: Lane, domain: Domain, claims: &mut Claims, now: Duration) {
        let may_start = self.start_failures.get(&domain).is_none_or(|failures| now >= failures.retry_at);
        if let Domain::Dedicated(_) = domain {
            if may_start && self.headcount(domain) == 0 {
                self.spawn(domain);
            }
            return;
        }
        if !claims.draining.contains(&domain) {
            claims.draining.push(domain);
        }
        for _ in 0..self.plugins[&lane.0].lanes[lane.1 as usize].len() {
            let unclaimed = |test: &dyn Fn(&Worker) -> bool| {
                self.workers.iter().find(|it| test(it) && !claims.awaited.contains(&it.id)).map(|it| it.id)
            };
            let awaited = if let Some(id) = unclaimed(&|it| it.phase == Phase::Starting && it.domain == domain) {
                id
            } else if !may_start {
                return;
            } else if self.shared_workers() < self.settings.workers {
                self.spawn(domain)
            } else if let Some(id) = unclaimed(&|it| it.phase == Phase::Dying && it.is_shared()) {
                id
            } else if let Some(id) = self.evict_for(domain, now) {
                id
            } else {
                claims.all_draining = claims.all_draining || self.workers.iter().any(|it| self.owes_place(it, domain));
                return;
            };
            claims.awaited.push(awaited);
        }
    }

    /// Whether `domain` has the better right to the place of `worker`, even if that has work.
    fn owes_place(&self, worker: &Worker, domain: Domain) -> bool {
        worker.is_shared() && worker.domain != domain && {
            let ours = self.headcount(domain);
            ours == 0 || self.headcount(worker.domain) > ours + 1
        }
    }

    fn evict_for(&mut self, domain: Domain, now: Duration) -> Option<WorkerId> {
        let has_work = |it: &Worker| self.turns.iter().any(|lane| self.plugins[&lane.0].domain == it.domain);
        let may_go = |it: &Worker| {
            !has_work(it) || now.saturating_sub(it.ready_at) >= MIN_TIME_IN_PLACE && self.owes_place(it, domain)
        };
        let idle = self.workers.iter().filter(|it| it.is_idle() && it.is_shared() && it.domain != domain);
        let id = idle.filter(|it| may_go(it)).min_by_key(|it| it.since)?.id;
        self.worker(id)?.phase = Phase::Dying;
        self.decided.push(Action::Retire(id));
        Some(id)
    }

    fn spawn(&mut self, domain: Domain) -> WorkerId {
        let id = WorkerId(self.next_worker);
        self.next_worker += 1;
        self.workers.push(Worker {
            id,
            domain,
            phase: Phase::Starting,
            ready_at: Duration::ZERO,
            since: Duration::ZERO,
            held: VecDeque::new(),
            bytes: 0,
            work: Duration::ZERO,
            next_seq: Seq::default(),
            finished: 0,
            loaded: Vec::new(),
        });
        self.decided.push(Action::Spawn(id, domain));
        id
    }
}
