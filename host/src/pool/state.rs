//! The supervisor's books: plugins, jobs and workers, and carrying out what the scheduler decides.

use super::calls::{Address, Request};
use super::channel::{Channel, Held, Message, Phase};
use super::order::{Attendance, Blueprint, Order, Spec, Tenancy};
use super::scheduler::{Action, Domain, Event, Hopeless, JobId, Scheduler, Settings, WorkerId};
use super::sink::Sink;
use super::stats::Tally;
use crate::error::{JobError, PoolError};
use crate::host_fn::HostCall;
use crate::outcome::{Outcome, Status};
use crate::sync::IdMap;
use crate::value::Payload;
use crate::wire::control::Seq;
use crate::wire::frame::MAX_BULK;
use crate::wire::message::{KeptId, PluginId, Reply};
use bytes::Bytes;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

/// How long a worker has to stop a job by itself before it is killed.
pub(super) const GRACE: Duration = Duration::from_millis(100);

pub(crate) struct State {
    /// The time when the lock was taken.
    pub(super) now: Duration,
    pub(super) scheduler: Scheduler,
    pub(super) jobs: IdMap<JobId, Pending>,
    pub(super) plugins: IdMap<PluginId, Registered>,
    pub(super) channels: Vec<Channel>,
    pub(super) tally: Tally,
    pub(super) stage: Stage,
    pub(super) presence: Presence,
    /// Workers for the background thread to start.
    pub(super) to_spawn: Vec<(WorkerId, Blueprint)>,
    pub(super) has_new_spawns: bool,
    pub(super) last_start_error: String,
    /// Jobs that have ended, but whose output is still being written: their outcomes, and when to stop waiting.
    pub(super) draining: Vec<(JobId, Outcome<Payload>, Option<Duration>)>,
    pub(super) after: Aftermath,
    /// The number of each shared domain, and how many plugins it has.
    domains: HashMap<Tenancy, (u64, usize)>,
    actions: Vec<Action>,
    is_planned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Open,
    /// No job is accepted, and the pool stops when the last has ended.
    Closing,
    Stopping,
}

/// Who is waiting for outcomes.
#[derive(Default)]
pub(super) struct Presence {
    /// Threads that are reading the pipes themselves.
    pub(super) pollers: usize,
    /// Threads and tasks that are asleep, and jobs that may have nobody.
    pub(super) dependants: usize,
    /// The background thread is not ticking.
    pub(super) is_dormant: bool,
}

pub(super) struct Registered {
    spec: Arc<Spec>,
    /// What ended its dedicated worker.
    pub(super) loss: Option<String>,
}

pub(super) struct Pending {
    pub(super) order: Box<Order>,
    pub(super) place: Place,
    pub(super) attempts: u32,
    /// How many workers have died with this job next in line.
    pub(super) bounces: u8,
    pub(super) cancelled_at: Option<Duration>,
    /// Why the host stopped it. This takes the place of its result.
    pub(super) aborted: Option<Box<JobError>>,
    /// Made by its first call to the host.
    pub(super) context: Option<HostCall>,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Queued,
    /// Kept from the scheduler until its stream has room for its outcome.
    Withheld,
    Held(WorkerId, Seq),
    Draining,
}

/// What has to wait until the lock is released, because it may run the embedder's code.
#[derive(Default)]
pub(super) struct Aftermath {
    pub(super) ended: Vec<(Box<Order>, Outcome<Payload>)>,
    pub(super) requests: Vec<Request>,
    pub(super) sinks: Vec<(JobId, Arc<Sink>, crate::threads::Tenant)>,
    pub(super) notices: Vec<crate::events::Event>,
    pub(super) closed: Vec<Arc<Spec>>,
}

impl State {
    pub(super) fn new(settings: Settings) -> Self {
        Self {
            now: Duration::ZERO,
            scheduler: Scheduler::new(settings),
            jobs: IdMap::default(),
            plugins: IdMap::default(),
            channels: Vec::new(),
            tally: Tally::default(),
            stage: Stage::Open,
            presence: Presence::default(),
            to_spawn: Vec::new(),
            has_new_spawns: false,
            last_start_error: String::new(),
            draining: Vec::new(),
            after: Aftermath::default(),
            domains: HashMap::new(),
            actions: Vec::new(),
            is_planned: true,
        }
    }

    pub(super) fn tell(&mut self, event: Event) {
        self.scheduler.on(event, self.now);
        self.is_planned = false;
    }

    /// Time alone can give the scheduler something to do.
    pub(super) fn replan(&mut self) {
        self.is_planned = false;
    }

    pub(super) fn index_of(&self, worker: WorkerId) -> Option<usize> {
        self.channels.iter().position(|channel| channel.id == worker)
    }

    fn serving(&self, worker: WorkerId) -> Option<usize> {
        self.index_of(worker).filter(|&index| matches!(self.channels[index].phase, Phase::Serving | Phase::Exiting))
    }

    pub(crate) fn open(&mut self, spec: Arc<Spec>) {
        let domain = if spec.seat.is_some() {
            Domain::Dedicated(spec.id)
        } else {
            let (number, plugins) = self.domains.entry(spec.tenancy.clone()).or_insert((spec.id.0, 0));
            *plugins += 1;
            Domain::Shared(*number)
        };
        self.tell(Event::Opened(spec.id, domain));
        self.plugins.insert(spec.id, Registered { spec, loss: None });
    }

    /// Starts a worker for a plugin that is being loaded. `number` must be one that no plugin has.
    pub(crate) fn expect(&mut self, tenancy: Tenancy, number: u64) {
        let (number, _) = *self.domains.entry(tenancy).or_insert((number, 0));
        self.tell(Event::Expected(Domain::Shared(number)));
    }

    fn blueprint(&self, domain: Domain) -> Option<Blueprint> {
        match domain {
            Domain::Shared(number) => {
                let (tenancy, _) = self.domains.iter().find(|(_, (other, _))| *other == number)?;
                Some(Blueprint { tenancy: tenancy.clone(), dedication: None })
            }
            Domain::Dedicated(id) => {
                let spec = &self.plugins.get(&id)?.spec;
                Some(Blueprint { tenancy: spec.tenancy.clone(), dedication: spec.seat.map(|seat| (id, seat)) })
            }
        }
    }

    pub(crate) fn close(&mut self, id: PluginId) {
        let Some(Registered { spec, .. }) = self.plugins.remove(&id) else { return };
        if let Some((_, plugins)) = self.domains.get_mut(&spec.tenancy).filter(|_| spec.seat.is_none()) {
            *plugins -= 1;
        }
        // A domain outlives its plugins for a while, so that reloading one keeps its workers.
        if self.domains.len() > self.plugins.len() + 64 {
            self.domains.retain(|_, (_, plugins)| *plugins > 0);
        }
        self.tell(Event::Closed(id));
        self.after.closed.push(spec);
    }

    pub(crate) fn submit(&mut self, order: Box<Order>) {
        let (job, lane, bytes) = (order.id, order.lane(), order.bulk_len());
        self.presence.dependants += usize::from(order.attendance == Attendance::Background);
        self.tally.submitted += 1;
        let pending = Pending {
            order,
            place: Place::Queued,
            attempts: 0,
            bounces: 0,
            cancelled_at: None,
            aborted: None,
            context: None,
        };
        self.jobs.insert(job, pending);
        match self.stage {
            Stage::Open => self.tell(Event::Submitted { job, lane, bytes }),
            Stage::Closing | Stage::Stopping => self.deliver(job, JobError::from(PoolError::Closed).into()),
        }
    }

    pub(crate) fn queued(&self) -> usize {
        self.scheduler.queued()
    }

    pub(crate) fn cancel(&mut self, job: JobId) {
        let Some(pending) = self.jobs.get_mut(&job).filter(|pending| pending.cancelled_at.is_none()) else { return };
        pending.cancelled_at = Some(self.now);
        pending.context.iter().for_each(HostCall::end);
        let (lane, place) = (pending.order.lane(), pending.place);
        match place {
            Place::Queued | Place::Withheld => {}
            Place::Held(worker, _) if self.recall(worker, job) => {}
            Place::Held(worker, seq) => {
                return self.index_of(worker).into_iter().for_each(|index| self.channels[index].control.cancel(seq));
            }
            Place::Draining => return,
        }
        self.tell(Event::Withdrawn { job, lane });
        self.deliver(job, JobError::Cancelled.into());
    }

    /// Cancels a job that the host cannot serve any longer.
    pub(super) fn abort(&mut self, job: JobId, error: JobError) {
        if let Some(pending) = self.jobs.get_mut(&job) {
            pending.aborted.get_or_insert(Box::new(error));
            self.cancel(job);
        }
    }

    /// Keeps a job from starting until [`State::release`]. Returns `false` if it is too late.
    pub(crate) fn withhold(&mut self, job: JobId) -> bool {
        let Some(pending) = self.jobs.get(&job).filter(|_| self.stage == Stage::Open) else { return false };
        let (lane, place) = (pending.order.lane(), pending.place);
        match place {
            Place::Queued => {}
            Place::Held(worker, _) if self.recall(worker, job) => {}
            Place::Held(..) | Place::Withheld | Place::Draining => return false,
        }
        self.tell(Event::Withdrawn { job, lane });
        self.jobs.entry(job).and_modify(|pending| pending.place = Place::Withheld);
        true
    }

    pub(crate) fn release(&mut self, job: JobId) {
        if let Some(pending) = self.jobs.get_mut(&job).filter(|pending| matches!(pending.place, Place::Withheld)) {
            pending.place = Place::Queued;
            let event = Event::Submitted { job, lane: pending.order.lane(), bytes: pending.order.bulk_len() };
            self.tell(event);
        }
    }

    fn recall(&mut self, worker: WorkerId, job: JobId) -> bool {
        let Some(index) = self.index_of(worker) else { return false };
        let position = self.channels[index].held.iter().position(|held| held.job == job);
        position.is_some_and(|position| self.take_back(index, position))
    }

    /// Queues again the job at `position` of a worker, unless the worker has started it.
    pub(super) fn take_back(&mut self, index: usize, position: usize) -> bool {
        let channel = &mut self.channels[index];
        let (worker, Held { seq, job, .. }) = (channel.id, channel.held[position]);
        if !channel.control.take_back(seq) {
            return false;
        }
        if position == 0 {
            channel.pop_front();
        } else {
            channel.held.remove(position);
        }
        self.jobs.entry(job).and_modify(|pending| pending.place = Place::Queued);
        self.tell(Event::Returned { worker, job });
        true
    }

    /// Takes back what it can of all but the first `keep` jobs.
    pub(super) fn take_back_all(&mut self, index: usize, keep: usize) {
        for position in (keep..self.channels[index].held.len()).rev() {
            self.take_back(index, position);
        }
    }

    /// Deals with the end of an attempt: retries the job, waits for its output to be written, or delivers.
    pub(super) fn conclude(&mut self, job: JobId, mut outcome: Outcome<Payload>) {
        let Some(pending) = self.jobs.get_mut(&job) else { return };
        pending.attempts += 1;
        outcome.attempts = pending.attempts;
        pending.context.take().iter().for_each(HostCall::end);
        let order = &pending.order;
        let may_retry = pending.cancelled_at.is_none() && order.spec.seat.is_none() && self.stage != Stage::Stopping;
        if may_retry
            && order.options.as_ref().is_some_and(|options| pending.attempts <= options.retries)
            && matches!(outcome.status(), Status::Crashed | Status::Timeout)
        {
            let event = Event::Submitted { job, lane: order.lane(), bytes: order.bulk_len() };
            pending.place = Place::Queued;
            self.tell(event);
        } else if order.sink().is_some_and(|sink| !sink.is_drained()) {
            // A job that timed out may well have been waiting for this very writer.
            let give_up_at = (outcome.status() == Status::Timeout).then(|| self.now + GRACE);
            pending.place = Place::Draining;
            self.draining.push((job, outcome, give_up_at));
        } else {
            self.deliver(job, outcome);
        }
    }

    pub(super) fn deliver(&mut self, job: JobId, mut outcome: Outcome<Payload>) {
        if let Some(pending) = self.jobs.remove(&job) {
            if let Some(error) = pending.aborted {
                outcome.result = Err(*error);
            }
            pending.context.iter().for_each(HostCall::end);
            if let Some(sink) = pending.order.sink() {
                sink.abandon();
            }
            self.presence.dependants -= usize::from(pending.order.attendance == Attendance::Background);
            self.tally.count(outcome.status());
            self.after.ended.push((pending.order, outcome));
        }
    }

    pub(super) fn reply(&mut self, address: Address, answer: Result<Vec<Bytes>, String>, cpu: Duration) {
        let Some(channel) = self.serving(address.worker).map(|index| &mut self.channels[index]) else { return };
        if channel.held.front().is_some_and(|held| held.job == address.job) {
            let fits = |parts: &Vec<Bytes>| parts.iter().map(Bytes::len).sum::<usize>() as u64 <= MAX_BULK;
            let answer =
                answer.and_then(|parts| if fits(&parts) { Ok(parts) } else { Err("the reply is too large".into()) });
            let reply = Reply { call: address.call, failed: answer.is_err(), cpu };
            channel.replies.push(&reply, &answer.unwrap_or_else(|text| vec![text.into()]));
            channel.front.open_calls = channel.front.open_calls.saturating_sub(1);
            channel.flush();
            channel.front.unsent_replies =
                if channel.replies.is_empty() { 0 } else { channel.front.unsent_replies + 1 };
        }
    }

    /// Frees a result that was left on the dedicated worker of `plugin`.
    pub(crate) fn forget(&mut self, plugin: PluginId, kept: KeptId) {
        let dedicated =
            self.channels.iter_mut().filter(|it| it.dedicated_to == Some(plugin) && it.phase == Phase::Serving);
        dedicated.for_each(|channel| channel.send(&Message::Forget(kept)));
    }

    /// Carries out the scheduler's plan until there is nothing left of it.
    pub(super) fn settle(&mut self) {
        while !std::mem::replace(&mut self.is_planned, true) {
            let mut actions = std::mem::take(&mut self.actions);
            self.scheduler.plan(self.now, &mut actions);
            actions.drain(..).for_each(|action| self.act(action));
            self.actions = actions;
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Spawn(worker, domain) => match self.blueprint(domain) {
                Some(blueprint) => {
                    self.to_spawn.push((worker, blueprint));
                    self.has_new_spawns = true;
                }
                None => self.tell(Event::Gone(worker)),
            },
            Action::Load(worker, plugin) => {
                let Some((index, plugin)) = self.serving(worker).zip(self.plugins.get(&plugin)) else { return };
                if let Err(error) = self.channels[index].load(&plugin.spec) {
                    self.lose(index, &format!("could not be sent the module: {error}"));
                }
            }
            Action::Unload(worker, plugin) => {
                self.serving(worker).into_iter().for_each(|index| self.channels[index].send(&Message::Unload(plugin)));
            }
            Action::Offer { worker, job, seq } => match self.serving(worker).zip(self.jobs.get_mut(&job)) {
                Some((index, pending)) => {
                    pending.place = Place::Held(worker, seq);
                    self.channels[index].offer(seq, &pending.order);
                }
                // The worker was lost a few actions ago.
                None => {
                    self.tell(Event::Returned { worker, job });
                    self.bounce(job, "could not be sent the module");
                }
            },
            Action::Reclaim { worker, keep } => {
                self.serving(worker).into_iter().for_each(|index| self.take_back_all(index, keep))
            }
            Action::Retire(worker) => self.index_of(worker).into_iter().for_each(|index| self.retire(index)),
            Action::Fail(job, Hopeless::NoWorkerStarts) => {
                self.deliver(job, JobError::from(PoolError::CannotStart(self.last_start_error.clone())).into());
            }
            Action::Fail(job, Hopeless::StateLost) => {
                let plugin = self.jobs.get(&job).and_then(|pending| self.plugins.get(&pending.order.spec.id));
                let loss = plugin.and_then(|plugin| plugin.loss.clone());
                self.deliver(job, loss.map_or(JobError::Cancelled, JobError::StateLost).into());
            }
        }
    }
}
