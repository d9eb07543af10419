//! Joins the scheduler's decisions to the jobs, the plugins and the channels to the workers.
//!
//! The scheduler alone knows each worker's phase and jobs. A worker is named here by the index of its channel.

mod channels;
mod deadline;
mod frames;
mod jobs;
mod plugins;
mod report;
mod requests;
pub(super) mod stats;
mod tenants;
mod workers;

use crate::spec::{JobError, PoolError, Quota};
use crate::supervisor::events;
use crate::supervisor::order::calls::DeferredCall;
use crate::supervisor::order::sink::Sink;
use crate::supervisor::order::{Blueprint, Spec};
use crate::supervisor::scheduler::{Action, Domain, Event, JobId, Phase, Scheduler, Settings, Unrunnable, WorkerId};
use crate::supervisor::threads::Tenant;
use crate::supervisor::wait::{SHORT_JOB, Waiters};
use crate::supervisor::worker::channel::Message;
use channels::Channels;
use jobs::{Ended, Jobs, Place};
use plugins::Plugins;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use tenants::Tenants;
use wexec_sys::Poller;
use wexec_sys::clock::monotonic;
use wexec_wire::control::Seq;
use wexec_wire::message::LONG_PAUSE;

pub(crate) struct State {
    /// The time when the lock was taken. Like all times here, it is that of the monotonic clock less `suspended`.
    now: Duration,
    /// How long the pool has been stopped, in all.
    suspended: Duration,
    scheduler: Scheduler,
    needs_plan: bool,
    /// Empty, and kept for its capacity.
    actions: Vec<Action>,
    jobs: Jobs,
    plugins: Plugins,
    tenants: Tenants,
    channels: Channels,
    stage: Stage,
    waiters: Waiters,
    /// The job that the thread which has the lock is about to wait for, with nothing else to use its core for.
    awaited: Option<JobId>,
    /// When any worker last reported.
    reported_at: Duration,
    background: Background,
    last_start_error: String,
    starts: u64,
    restarts: u64,
    deferred: Deferred,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Open,
    /// No job is accepted, and the pool stops when the last has ended.
    Closing,
    Stopping,
}

/// What the background thread has to do, and when.
#[derive(Default)]
struct Background {
    to_spawn: VecDeque<(WorkerId, Blueprint)>,
    has_new_spawns: bool,
    /// Each with the time from which on it is due.
    to_measure: VecDeque<(Duration, WorkerId)>,
    next_tick: Duration,
    submitted_at_tick: u64,
    /// It has stopped ticking.
    is_dormant: bool,
}

/// What has to wait until the lock is released, because it may run the embedder's code.
#[derive(Default)]
pub(crate) struct Deferred {
    pub(crate) ended: Ended,
    pub(crate) calls: Vec<DeferredCall>,
    pub(crate) sinks: Vec<(JobId, Arc<Sink>, Tenant)>,
    pub(crate) events: Vec<events::Event>,
    pub(crate) closed: Vec<Arc<Spec>>,
}

impl State {
    pub(crate) fn new(settings: Settings, quota: Quota) -> Self {
        Self {
            now: Duration::ZERO,
            suspended: Duration::ZERO,
            scheduler: Scheduler::new(settings),
            needs_plan: false,
            actions: Vec::new(),
            jobs: Jobs::default(),
            plugins: Plugins::default(),
            tenants: Tenants::new(quota),
            channels: Channels::default(),
            stage: Stage::Open,
            waiters: Waiters::default(),
            awaited: None,
            reported_at: Duration::ZERO,
            background: Background::default(),
            last_start_error: String::new(),
            starts: 0,
            restarts: 0,
            deferred: Deferred::default(),
        }
    }

    pub(crate) fn read_clock(&mut self) {
        self.now = monotonic() - self.suspended;
    }

    pub(crate) fn set_suspended(&mut self, total: Duration) {
        self.suspended = total;
        self.channels.all().iter().for_each(|channel| channel.control.set_suspended(total));
    }

    /// Carries out the plan, writes what fits, and has the background thread woken when it is needed. Returns whether
    /// any bytes were written.
    pub(crate) fn flush(&mut self, poller: &Poller) -> bool {
        self.carry_out_plan();
        let (mut has_written, is_awaited) = (false, self.waiters.sleeping > 0 || self.jobs.has_unattended());
        self.channels.leave_quiet(|channel| {
            let has_jobs = self.scheduler.held(channel.id).next().is_some();
            channel.set_polled(self.waiters.polling > 0 && has_jobs);
            let is_unattended = self.waiters.polling == 0 && has_jobs;
            if is_unattended {
                channel.unpin();
            }
            has_written |= channel.flush();
            channel.arm(poller, is_unattended, is_awaited);
            !has_jobs && channel.is_quiet()
        });
        let has_work = if self.jobs.is_empty() { self.stage != Stage::Open } else { self.background.is_dormant };
        if std::mem::take(&mut self.background.has_new_spawns) || has_work {
            self.background.is_dormant = false;
            poller.ring();
        }
        has_written
    }

    pub(crate) fn take_deferred(&mut self) -> Deferred {
        Deferred { ended: self.jobs.take_ended(), ..std::mem::take(&mut self.deferred) }
    }

    fn tell(&mut self, event: impl Into<Option<Event>>) {
        if let Some(event) = event.into() {
            self.scheduler.on(event, self.now);
            self.needs_plan = true;
        }
    }

    /// Tells of an event after which `domain` may have neither a plugin nor a worker.
    fn tell_of_leaving(&mut self, event: Event, domain: Option<Domain>) {
        self.tell(event);
        if let Some(domain) = domain.filter(|&domain| !self.scheduler.knows(domain)) {
            self.plugins.forget_domain(domain);
        }
    }

    fn tell_gone(&mut self, worker: WorkerId) {
        self.tell_of_leaving(Event::Gone(worker), self.scheduler.domain_of(worker));
    }

    fn fail(&mut self, job: JobId, error: impl Into<JobError>) {
        self.jobs.deliver(job, error.into().into(), self.now);
    }

    fn carry_out_plan(&mut self) {
        while let Some((job, limit)) = self.jobs.pop_due_to_start(self.now) {
            if self.withdraw(job) {
                self.fail(job, JobError::QueueTimeout { limit });
            }
        }
        while std::mem::take(&mut self.needs_plan) {
            let mut actions = std::mem::take(&mut self.actions);
            self.scheduler.plan(self.now, &mut actions);
            // A worker is only given up once it has been offered all the jobs that the scheduler says it holds.
            let failed: Vec<_> = actions.drain(..).filter_map(|action| self.act(action).err()).collect();
            for (index, why) in failed {
                self.lose(index, &why, None);
            }
            self.actions = actions;
        }
    }

    /// The error names a worker that is of no more use, and says why.
    fn act(&mut self, action: Action) -> Result<(), (usize, String)> {
        let index = action.worker().and_then(|worker| self.channels.attend(worker));
        match (action, index) {
            (Action::Spawn(worker, domain), _) => match self.plugins.blueprint(domain) {
                Some(blueprint) => {
                    self.background.to_spawn.push_back((worker, blueprint));
                    self.background.has_new_spawns = true;
                }
                None => self.tell_gone(worker),
            },
            (Action::Fail(job, Unrunnable::NoWorkerStarts), _) => {
                self.fail(job, PoolError::CannotStart(self.last_start_error.clone()));
            }
            (Action::Fail(job, Unrunnable::StateLost), _) => {
                let loss = self.jobs.get(job).and_then(|pending| self.plugins.loss(pending.order.spec.id));
                self.fail(job, loss.map_or(JobError::Cancelled, JobError::StateLost));
            }
            // It is being spawned, and will be killed when it arrives.
            (_, None) => {}
            (Action::Load(_, plugin), Some(index)) => {
                let loaded = self.plugins.spec(plugin).map_or(Ok(()), |spec| self.channels[index].load(spec));
                loaded.map_err(|error| (index, format!("could not be sent the module: {error}")))?;
            }
            (Action::Unload(_, plugin), Some(index)) => self.channels[index].send(&Message::Unload(plugin)),
            (Action::Offer { worker, job, seq }, Some(index)) => {
                if let Some(pending) = self.jobs.get_mut(job) {
                    let channel = &mut self.channels[index];
                    // Waking an idle core takes longer than a short job, above all in a virtual machine. But a caller that
                    // has not paused needs its own core for the next call, while the worker cleans up.
                    let is_pinned = self.awaited == Some(job)
                        && self.now > self.reported_at + LONG_PAUSE
                        && self.scheduler.has_one_job_within(worker, SHORT_JOB)
                        && channel.pin();
                    let position = channel.offer(seq, &pending.order, is_pinned);
                    pending.place = Place::Offered { worker, seq, position };
                }
            }
            (Action::Reclaim { keep, .. }, Some(index)) => self.take_back_all(index, keep),
            (Action::Retire(_), Some(index)) => self.retire(index),
        }
        Ok(())
    }

    fn phase(&self, index: usize) -> Phase {
        self.scheduler.phase(self.channels[index].id)
    }

    /// The job that a worker is running, or will run next.
    fn first_job(&self, index: usize) -> Option<(JobId, Seq)> {
        self.scheduler.held(self.channels[index].id).next()
    }
}
