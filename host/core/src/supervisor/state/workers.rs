//! The life of a worker, which the background thread sees to.

use super::jobs::Place;
use super::{Background, Stage, State, deadline};
use crate::spec::{JobError, Outcome};
use crate::supervisor::events;
use crate::supervisor::events::Subject;
use crate::supervisor::order::{Blueprint, Order};
use crate::supervisor::scheduler::{Event, JobId, LAG, Phase, WorkerId};
use crate::supervisor::worker::channel::{Channel, Front, Port, Reading};
use std::time::Duration;
use wexec_wire::control::Seq;
use wexec_wire::message::{Failure, RuntimeSettings};

/// How many workers are measured in one tick.
const MEASURED_AT_ONCE: usize = 16;

impl State {
    /// Deals with the descriptors that are `ready`, and with the time. Returns the workers that have exited.
    pub(crate) fn attend(&mut self, ready: &[u64]) -> Vec<Channel> {
        let mut exited = Vec::new();
        for (worker, port) in ready.iter().copied().map(Port::of_token) {
            let Some(index) = self.channels.attend(worker) else { continue };
            self.channels[index].disarmed(port);
            match port {
                Port::Exit => exited.push(self.reap(index)),
                Port::Output => _ = self.read(index, Reading::Forced),
                Port::Input | Port::Replies => {}
            }
        }
        self.background.is_dormant = false;
        if self.now >= self.background.next_tick {
            self.tick();
        }
        exited
    }

    /// When [`State::attend`] is due on the monotonic clock, if no descriptor becomes ready first.
    pub(crate) fn next_attention(&self, may_spawn: impl Fn(&Blueprint) -> bool) -> Option<Duration> {
        let Background { to_spawn, next_tick, is_dormant, .. } = &self.background;
        let is_starting = || (0..self.channels.attended().len()).any(|index| self.phase(index) == Phase::Starting);
        let due = if to_spawn.iter().any(|(_, blueprint)| may_spawn(blueprint)) {
            Some(Duration::ZERO)
        } else if *is_dormant && to_spawn.is_empty() && !is_starting() {
            self.scheduler.next_retirement()
        } else {
            Some(self.jobs.next_to_start_by().map_or(*next_tick, |at| at.min(*next_tick)))
        };
        due.map(|due| due.saturating_add(self.suspended))
    }

    pub(crate) fn take_spawn(&mut self, may_spawn: impl Fn(&Blueprint) -> bool) -> Option<(WorkerId, Blueprint)> {
        let to_spawn = &mut self.background.to_spawn;
        to_spawn.iter().position(|(_, blueprint)| may_spawn(blueprint)).and_then(|next| to_spawn.remove(next))
    }

    /// What a spare worker should get ready for, or `None` if the pool should not have one.
    pub(crate) fn runtime_for_spare(&self) -> Option<RuntimeSettings> {
        self.plugins.latest_runtime.filter(|_| self.stage == Stage::Open && self.scheduler.has_place_for_spare())
    }

    pub(crate) fn spawned(&mut self, worker: WorkerId, channel: Result<Channel, String>) {
        match channel {
            Ok(mut channel) => {
                channel.begin(self.now, self.suspended);
                if self.scheduler.phase(worker) == Phase::Dying {
                    channel.kill();
                }
                self.starts += 1;
                self.channels.insert(channel);
            }
            Err(why) => {
                self.last_start_error = why;
                self.tell_gone(worker);
            }
        }
    }

    fn tick(&mut self) {
        for index in 0..self.channels.attended().len() {
            if self.channels[index].is_open() {
                self.watch(index);
            } else if self.phase(index) == Phase::Starting && self.channels[index].is_late_to_start(self.now) {
                self.read(index, Reading::Forced);
                if self.phase(index) == Phase::Starting {
                    self.lose(index, "it did not answer", None);
                }
            }
        }
        self.read_all();
        self.resume_output();
        self.measure();
        // Time alone can give the scheduler something to do.
        self.needs_plan = true;
        self.background.next_tick = self.now + LAG;
        // While jobs keep coming, ticking on is cheaper than being woken for each.
        let submitted_before = std::mem::replace(&mut self.background.submitted_at_tick, self.jobs.submitted());
        self.background.is_dormant = submitted_before == self.jobs.submitted() && self.jobs.is_empty();
    }

    /// Tells the scheduler how much memory workers have kept, so that it can retire idle ones if that is too much.
    fn measure(&mut self) {
        for _ in 0..MEASURED_AT_ONCE {
            let Some((_, worker)) = self.background.to_measure.pop_front_if(|(due, _)| *due <= self.now) else {
                return;
            };
            if let Some(index) = self.channels.attend(worker) {
                let bytes = self.channels[index].measure();
                self.tell(Event::Measured { worker, bytes });
            }
        }
    }

    /// Kills a worker that does not start its job, or does not stop it.
    fn watch(&mut self, index: usize) {
        let Some((job, seq)) = self.first_job(index) else { return };
        let channel = &mut self.channels[index];
        // The job may not be as short as it was taken to be.
        channel.unpin();
        let Some(failure) = self.jobs.get(job).and_then(|job| deadline::overdue(channel, seq, job, self.now)) else {
            if channel.is_late_to_claim() {
                self.lose(index, "stopped taking jobs", None);
            }
            return;
        };
        // Take back first, so that no other job can start before the kill. Then read: the outcome may have arrived
        // while this process was suspended.
        self.take_back_all(index, 1);
        self.read(index, Reading::Forced);
        if !self.channels[index].is_open() || self.first_job(index) != Some((job, seq)) {
            return;
        }
        // A job whose report has begun to arrive has ended, and only its bytes are slow.
        if failure == Failure::Cancelled || !self.channels[index].is_reporting_in_time() {
            self.lose(index, "was killed because it did not stop its job", Some(failure));
        }
    }

    /// Queues a job again, unless its worker has started it.
    pub(super) fn take_back(&mut self, index: usize, job: JobId, seq: Seq) {
        if !self.channels[index].control.take_back(seq) {
            return;
        }
        if self.first_job(index) == Some((job, seq)) {
            self.channels[index].front = Front::default();
        }
        if let Some(pending) = self.jobs.get_mut(job) {
            pending.place = Place::Queued;
        }
        self.tell(Event::Returned { worker: self.channels[index].id, job });
    }

    /// Takes back what it can of all but the first `keep` jobs.
    pub(super) fn take_back_all(&mut self, index: usize, keep: usize) {
        let held: Vec<_> = self.scheduler.held(self.channels[index].id).skip(keep).collect();
        for (job, seq) in held.into_iter().rev() {
            self.take_back(index, job, seq);
        }
    }

    /// Ends a worker that is of no more use. `why` completes "its worker ...", or says why it did not start. Its
    /// running job ends with `failure`, or else as crashed.
    pub(super) fn lose(&mut self, index: usize, why: &str, failure: Option<Failure>) {
        let channel = &self.channels[index];
        match self.phase(index) {
            Phase::Dying => return,
            Phase::Starting => why.clone_into(&mut self.last_start_error),
            Phase::Serving => {
                self.restarts += 1;
                let pending = self.first_job(index).and_then(|(job, _)| self.jobs.get(job));
                let subject = pending.map_or_else(|| Subject::tenant(&channel.tenant), |it| Subject::job(&it.order));
                self.deferred.events.push(events::Event::WorkerLost {
                    subject,
                    pid: channel.pid(),
                    why: why.to_owned(),
                });
                self.plugins.note_loss(channel.dedicated_to, format!("its worker {why}"));
            }
        }
        let unstarted = self.first_job(index).filter(|&(_, seq)| !channel.control.is_claimed(seq));
        self.kill(index, |order| match &failure {
            Some(failure) => JobError::new(failure.clone(), &order.limits, &order.spec.name),
            None => JobError::Crashed(why.to_owned()),
        });
        let withdrawal = unstarted.and_then(|(job, _)| self.jobs.count_lost_worker(job, why, self.now));
        self.tell(withdrawal);
    }

    /// Ends a worker that has done nothing wrong.
    pub(super) fn retire(&mut self, index: usize) {
        let (subject, pid) = (Subject::tenant(&self.channels[index].tenant), self.channels[index].pid());
        self.deferred.events.push(events::Event::WorkerRetired { subject, pid });
        self.kill(index, |_| JobError::Cancelled);
    }

    /// The jobs that the worker has not started are queued again, and any that it has ends with `error`.
    fn kill(&mut self, index: usize, error: impl Fn(&Order) -> JobError) {
        self.take_back_all(index, 0);
        self.channels[index].kill();
        let worker = self.channels[index].id;
        while let Some((job, seq)) = self.first_job(index) {
            // The worker is dying anyway, so it no longer matters if it printed too much.
            let _ = self.take_printed(index, job, seq);
            let channel = &mut self.channels[index];
            let mut outcome = Outcome::from(JobError::Cancelled);
            if let Some(order) = self.jobs.get(job).map(|pending| &pending.order) {
                (outcome.result, outcome.usage) = (Err(error(order)), deadline::usage(channel, seq, order, self.now));
            }
            (outcome.worker_pid, outcome.captured) = (Some(channel.pid()), std::mem::take(&mut channel.front).captured);
            self.tell(Event::Finished { worker, took: outcome.usage.wall });
            let started = self.now.saturating_sub(outcome.usage.wall);
            self.conclude(job, outcome, started);
        }
        self.tell(Event::Lost(worker));
    }

    /// Removes a worker whose process has ended.
    fn reap(&mut self, index: usize) -> Channel {
        let exit = self.channels[index].connection.end.child.reap();
        // What it wrote before it died still counts.
        while self.read(index, Reading::Forced) {}
        self.lose(index, &exit.to_string(), None);
        self.tell_gone(self.channels[index].id);
        self.channels.remove(index)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.stage == Stage::Stopping || self.stage == Stage::Closing && self.jobs.is_empty()
    }

    /// Cancels every job, and returns the workers, which have been killed.
    pub(crate) fn stop(&mut self) -> Vec<Channel> {
        self.stage = Stage::Stopping;
        for job in self.jobs.ids() {
            self.cancel(job);
        }
        for worker in self.channels.all().iter().map(|channel| channel.id).collect::<Vec<_>>() {
            if let Some(index) = self.channels.attend(worker).filter(|&index| self.phase(index) != Phase::Dying) {
                self.retire(index);
            }
        }
        for job in self.jobs.ids() {
            self.fail(job, JobError::Cancelled);
        }
        self.channels.take_all()
    }
}
