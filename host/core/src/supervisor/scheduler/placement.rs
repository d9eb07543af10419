//! Gives out processes, slots and jobs, each to the domain whose turn it is.

use super::shares::Need;
use super::vocabulary::{Action, Domain, TenantId, WorkerId};
use super::worker::{Activity, PIPELINE_WORK, Worker};
use super::{LAG, LONG_CALL, Scheduler};
use std::time::Duration;
use wexec_wire::message::PluginId;

/// How much time is worth a start. A worker that has work keeps its process for this long, and a tenant that lags by
/// this much gets another although no slot is free.
const WORTH_A_START: Duration = Duration::from_millis(50);
/// How many of the least recently used workers are looked at for one to retire.
const CANDIDATES: usize = 8;

/// What came of trying to start a worker.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Start {
    Made,
    /// Nobody wants one, or it has to wait for processes that are starting or ending.
    NotNow,
    /// It has to wait for a worker to become idle.
    NoPlace,
}

impl Scheduler {
    /// Appends what to do now. Once all of that is done, there is nothing more until an event or a tick.
    pub(crate) fn plan(&mut self, now: Duration, actions: &mut Vec<Action>) {
        self.pass_time(now);
        while let Some(domain) = self.changed.pop() {
            self.serve_dedicated(domain, now);
        }
        // Before slots are given out, or a worker with endless work would never be idle to make way.
        let first = self.start_workers(Need::FirstWorker, now, |_, _| true);
        let lagging = self.start_workers(Need::AnotherWorker, now, |it, tenant| it.shares.lag(tenant) > WORTH_A_START);
        self.give_slots(now);
        self.start_workers(Need::AnotherWorker, now, |it, _| it.free_slots() > it.census.of(Activity::Starting));
        self.fill_pipelines(first == Start::NoPlace || lagging == Start::NoPlace, now);
        self.retire_idle_workers(now);
        self.reclaim(now);
        actions.append(&mut self.decided);
    }

    fn pass_time(&mut self, now: Duration) {
        while let Some(&(_, domain)) = self.retries.first().filter(|&&(at, _)| at <= now) {
            self.retries.pop_first();
            self.groups.entry(domain).and_modify(|group| group.is_backing_off = false);
            self.review(domain);
        }
        if now < self.next_charge {
            return;
        }
        self.next_charge = now + LAG / 2;
        for index in 0..self.busy.len() {
            let id = self.busy[index];
            self.charge(id, now);
            if self.workers[&id].called_at.is_some_and(|called_at| now >= called_at + LONG_CALL) {
                self.note_call_length(id, now);
                self.shift(id, Activity::Waiting, now);
            }
            self.review(self.workers[&id].domain);
        }
    }

    fn serve_dedicated(&mut self, domain: Domain, now: Duration) {
        let Some(group) = self.groups.get(&domain).filter(|group| group.queued > 0) else { return };
        match group.workers.first() {
            Some(&id) if self.workers[&id].activity == Activity::Idle => self.offer(id, 1, now),
            None if !group.is_backing_off => self.spawn(domain),
            _ => {}
        }
    }

    pub(super) fn prestart(&mut self, domain: Domain) {
        let has_place = self.census.total() < self.settings.max_processes;
        let is_quiet = self.census.of(Activity::Starting) < self.settings.workers;
        if has_place && is_quiet && self.groups[&domain].workers.is_empty() {
            self.spawn(domain);
        }
    }

    /// Starts workers for the domains that have `need`, in their turns, for as long as the next `is_due`.
    fn start_workers(&mut self, need: Need, now: Duration, is_due: impl Fn(&Self, TenantId) -> bool) -> Start {
        loop {
            match self.shares.first(need).filter(|&(tenant, _)| is_due(self, tenant)) {
                Some((tenant, domain)) => match self.start_worker(need, tenant, domain, now) {
                    Start::Made => {}
                    other => return other,
                },
                None => return Start::NotNow,
            }
        }
    }

    fn start_worker(&mut self, need: Need, tenant: TenantId, domain: Domain, now: Duration) -> Start {
        let may_start = self.settings.workers.saturating_sub(self.census.of(Activity::Starting));
        if may_start == 0 {
            return Start::NotNow;
        }
        if self.census.total() < self.settings.max_processes {
            self.spawn(domain);
            return Start::Made;
        }
        let wanted = if need == Need::FirstWorker { self.shares.count(need).min(may_start) } else { 1 };
        while self.census.of(Activity::Dying) < wanted {
            let has_had_its_turn = |it: &Worker| {
                it.used >= WORTH_A_START && self.shares.used(self.groups[&it.domain].tenant) >= self.shares.used(tenant)
            };
            let Some(id) = self.least_used(|it| !self.is_wanted(it)).or_else(|| self.least_used(has_had_its_turn))
            else {
                return Start::NoPlace;
            };
            self.retire(id, now);
        }
        Start::NotNow
    }

    fn least_used(&self, may_go: impl Fn(&Worker) -> bool) -> Option<WorkerId> {
        self.idle.iter().take(CANDIDATES).map(|&(_, id)| id).find(|id| may_go(&self.workers[id]))
    }

    /// Whether an idle worker only lacks a slot to run a job.
    fn is_wanted(&self, worker: &Worker) -> bool {
        let group = &self.groups[&worker.domain];
        group.queued > 0 && self.shares.may_take_slot(group.tenant)
    }

    fn give_slots(&mut self, now: Duration) {
        while self.free_slots() > 0
            && let Some((tenant, domain)) = self.shares.first(Need::Slot)
        {
            let group = &self.groups[&domain];
            let idle =
                group.workers.iter().map(|id| (*id, &self.workers[id])).filter(|it| it.1.activity == Activity::Idle);
            // The one that was busy last has warm caches and may still be polling, and the others get to retire.
            let is_loaded = |it: &Worker| group.turns.front().is_some_and(|lane| it.loaded.contains(&lane.0));
            let Some((id, _)) = idle.max_by_key(|(_, it)| (is_loaded(it), it.changed_at)) else { return };
            self.shares.serve(tenant);
            self.offer(id, 1, now);
            // Its tenant's other domains come first next time.
            if let Some(group) = self.groups.get_mut(&domain).filter(|it| matches!(it.ticket, Some((Need::Slot, _)))) {
                self.shares.queue(tenant, domain, &mut group.ticket, Some(Need::Slot));
            }
        }
    }

    /// Puts short jobs behind those that are running. With `must_drain`, only a worker that has a new slot gets any.
    fn fill_pipelines(&mut self, must_drain: bool, now: Duration) {
        while self.queued > 0 {
            let open = self.busy.iter().map(|id| (*id, &self.workers[id]));
            let open = open.filter(|(_, it)| {
                self.can_take_more(it, now) && (it.has_new_slot || !must_drain && self.may_keep_slot(it))
            });
            let Some((id, worker)) = open.min_by_key(|(_, it)| it.work) else { break };
            let group = &self.groups[&worker.domain];
            let (tenant, most) = (group.tenant, group.queued.div_ceil(group.census.of(Activity::Running)));
            if !worker.has_new_slot {
                self.charge(id, now);
                self.shares.serve(tenant);
            }
            self.offer(id, most, now);
        }
        for id in &self.busy {
            self.workers.entry(*id).and_modify(|worker| worker.has_new_slot = false);
        }
    }

    /// Whether the job whose turn it is in the worker's domain could go behind those that it has.
    fn can_take_more(&self, worker: &Worker, now: Duration) -> bool {
        let is_keeping_up = worker.activity == Activity::Running && now.saturating_sub(worker.front_since) < LAG;
        if !(is_keeping_up && worker.domain.is_shared() && worker.wants_more()) {
            return false;
        }
        self.groups[&worker.domain].turns.front().is_some_and(|&(id, traffic)| {
            let plugin = &self.plugins[&id];
            let next = plugin.estimate.zip(plugin.lanes[traffic as usize].first_key_value());
            worker.loaded.contains(&id)
                && next.is_some_and(|(work, (_, &bytes))| worker.has_room(work, bytes, self.settings.jobs_per_worker))
        })
    }

    /// Whether no other domain has a better right to the worker's slot.
    fn may_keep_slot(&self, worker: &Worker) -> bool {
        let Self { settings, census, shares, .. } = self;
        let tenant = self.groups[&worker.domain].tenant;
        let is_too_many = census.of(Activity::Running) > settings.workers || shares.is_over_quota(tenant);
        let is_ahead = |(other, domain)| domain != worker.domain && shares.used(other) <= shares.used(tenant);
        !is_too_many
            && !shares.first(Need::Slot).is_some_and(is_ahead)
            && !shares.has_other_domain_waiting(tenant, worker.domain)
    }

    /// Offers up to `most` jobs of the lane whose turn it is in the worker's domain.
    fn offer(&mut self, id: WorkerId, most: usize, now: Duration) {
        let Some(worker) = self.workers.get_mut(&id) else { return };
        let Some(turns) = self.groups.get_mut(&worker.domain).map(|group| &mut group.turns) else { return };
        let Some(&lane) = turns.front() else { return };
        if worker.loaded.last() != Some(&lane.0) {
            if let Some(index) = worker.loaded.iter().position(|&other| other == lane.0) {
                worker.loaded.remove(index);
            } else {
                let artifacts = |id: &PluginId| self.plugins.get(id).map_or(0, |plugin| plugin.artifacts);
                let mut mapped: usize = worker.loaded.iter().chain([&lane.0]).map(artifacts).sum();
                while mapped > self.settings.max_loaded && !worker.loaded.is_empty() {
                    let oldest = worker.loaded.remove(0);
                    mapped -= artifacts(&oldest);
                    self.decided.push(Action::Unload(id, oldest));
                }
                self.decided.push(Action::Load(id, lane.0));
            }
            worker.loaded.push(lane.0);
        }
        let Some(plugin) = self.plugins.get_mut(&lane.0) else { return };
        // A first job could take any time, so it fills the pipeline.
        let (work, queue) = (plugin.estimate.unwrap_or(PIPELINE_WORK), &mut plugin.lanes[lane.1 as usize]);
        let mut count = 0;
        while count < most
            && let Some(next) = queue.first_entry()
            && worker.has_room(work, *next.get(), self.settings.jobs_per_worker)
        {
            let (job, bytes) = next.remove_entry();
            self.decided.push(Action::Offer { worker: id, job, seq: worker.hold(job, lane, work, bytes, now) });
            count += 1;
        }
        if !queue.is_empty() {
            turns.rotate_left(1);
        }
        worker.has_new_slot |= worker.activity == Activity::Idle;
        self.count_dequeued(lane, count);
        self.shift(id, Activity::Running, now);
    }

    fn retire_idle_workers(&mut self, now: Duration) {
        while let Some(id) = self.next_retirement().filter(|&at| at <= now).and_then(|_| self.longest_unneeded(now)) {
            self.retire(id, now);
        }
        while self.idle_bytes > self.settings.max_idle_bytes && self.retire_surplus_worker(now) {}
    }

    /// A worker that has been idle for too long, unless its domain has jobs and would only start another.
    fn longest_unneeded(&self, now: Duration) -> Option<WorkerId> {
        self.least_used(|it| now.saturating_sub(it.changed_at) >= self.settings.idle_timeout && !self.is_wanted(it))
    }

    /// Retires an idle worker, if there are more workers than slots. Returns whether it did.
    pub(super) fn retire_surplus_worker(&mut self, now: Duration) -> bool {
        let is_surplus = self.census.total() - self.census.of(Activity::Dying) > self.settings.workers;
        let chosen = self.least_used(|it| is_surplus && !self.is_wanted(it));
        chosen.map(|id| self.retire(id, now)).is_some()
    }

    /// Frees jobs that are stuck behind a slow one, or that an idle worker could run sooner.
    fn reclaim(&mut self, now: Duration) {
        for (&id, worker) in self.busy.iter().map(|id| (id, &self.workers[id])).filter(|(_, it)| it.held.len() > 1) {
            let has_idle_peer = || {
                let group = &self.groups[&worker.domain];
                self.free_slots() > 0 && group.census.of(Activity::Idle) > 0 && self.shares.may_take_slot(group.tenant)
            };
            if worker.activity == Activity::Waiting || now.saturating_sub(worker.front_since) >= LAG {
                self.decided.push(Action::Reclaim { worker: id, keep: 1 });
            } else if worker.work > PIPELINE_WORK / 8 && has_idle_peer() {
                self.decided.push(Action::Reclaim { worker: id, keep: worker.held.len().div_ceil(2) });
            }
        }
    }
}
