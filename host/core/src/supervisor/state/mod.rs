//! Joins the scheduler's decisions to the jobs, the plugins and the channels to the workers.
//!
//! The scheduler alone knows each worker's phase and jobs. A worker is named here by the index of its channel.

use super::calls::{Address, DeferredCall};
use super::channel::{Channel, Front, Message, Port, Reading};
use super::channels::Channels;
use super::events::Subject;
use super::jobs::{Ended, Jobs, Place};
use super::order::{Blueprint, Order, Spec, Tenancy};
use super::plugins::Plugins;
use super::protocol::Violation;
use super::scheduler::{
    Action, Domain, Event, JobId, LAG, Phase, Scheduler, Settings, TenantId, Terms, Unrunnable, WorkerId,
};
use super::sink::Sink;
use super::stats::Stats;
use super::tenants::Tenants;
use super::threads::Tenant;
use super::wait::{Outlook, SHORT_JOB, Waiters};
use super::{deadline, events, report};
use crate::spec::{JobError, Outcome, Payload, PoolError, Quota};
use crate::sync::IdMap;
use bytes::Bytes;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use wexec_wire::control::Seq;
use wexec_wire::frame::FrameError;
use wexec_wire::message::{Call, Failure, FromWorker, KeptId, PluginId, Report, RuntimeSettings};
use wexec_sys::clock::monotonic;
use wexec_sys::Poller;

/// How many frames one worker gets read in a row. That is more than one read can hold.
const MAX_FRAMES: usize = 1 << 14;
/// How long a worker is left to give memory back before it is measured, and how many are measured in one tick.
const MEASURING_DELAY: Duration = Duration::from_millis(100);
const MEASURED_AT_ONCE: usize = 16;

pub(super) struct State {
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
pub(super) struct Deferred {
    pub(super) ended: Ended,
    pub(super) calls: Vec<DeferredCall>,
    pub(super) sinks: Vec<(JobId, Arc<Sink>, Tenant)>,
    pub(super) events: Vec<events::Event>,
    pub(super) closed: Vec<Arc<Spec>>,
}

/// Locking and unlocking.
impl State {
    pub(super) fn new(settings: Settings, quota: Quota) -> Self {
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
            background: Background::default(),
            last_start_error: String::new(),
            starts: 0,
            restarts: 0,
            deferred: Deferred::default(),
        }
    }

    pub(super) fn read_clock(&mut self) {
        self.now = monotonic() - self.suspended;
    }

    pub(super) fn set_suspended(&mut self, total: Duration) {
        self.suspended = total;
        self.channels.all().iter().for_each(|channel| channel.control.set_suspended(total));
    }

    /// Carries out the plan, writes what fits, and has the background thread woken when it is needed. Returns whether
    /// any bytes were written.
    pub(super) fn flush(&mut self, poller: &Poller) -> bool {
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

    pub(super) fn take_deferred(&mut self) -> Deferred {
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
                    let is_pinned = self.awaited == Some(job)
                        && self.scheduler.has_one_job_within(worker, SHORT_JOB)
                        && channel.pin_if_asleep(self.now);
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

/// What callers ask for.
impl State {
    pub(super) fn open(&mut self, spec: Arc<Spec>) {
        let terms = self.terms(&spec.tenancy.tenant);
        let artifacts = 1 + usize::from(spec.image.is_some());
        let opened = Event::Opened(spec.id, self.plugins.open(spec, terms.tenant), terms, artifacts);
        self.tell(opened);
    }

    pub(super) fn close(&mut self, id: PluginId) {
        if let Some((spec, domain)) = self.plugins.close(id) {
            self.tell_of_leaving(Event::Closed(id), Some(domain));
            self.deferred.closed.push(spec);
        }
    }

    pub(super) fn prestart(&mut self, tenancy: &Tenancy, number: u64) {
        let (domain, terms) = (self.plugins.domain_for(tenancy, number), self.terms(&tenancy.tenant));
        self.tell_of_leaving(Event::Expected(domain, terms), Some(domain));
    }

    pub(super) fn set_quota(&mut self, tenant: &Tenant, quota: Quota) {
        let terms = self.tenants.set_quota(tenant, quota);
        self.tell(Event::QuotaChanged(terms));
    }

    fn terms(&mut self, tenant: &Tenant) -> Terms {
        let is_in_use = |id| self.scheduler.knows_tenant(id) || self.jobs.tally(id).unfinished > 0;
        for forgotten in self.tenants.forget_unused(is_in_use) {
            self.jobs.forget_tenant(forgotten);
        }
        self.tenants.terms(tenant)
    }

    fn tenant_of(&mut self, spec: &Spec) -> TenantId {
        self.plugins.tenant(spec.id).unwrap_or_else(|| self.terms(&spec.tenancy.tenant).tenant)
    }

    pub(super) fn has_room_for(&mut self, order: &Order, capacity: usize) -> bool {
        let tenant = self.tenant_of(&order.spec);
        self.scheduler.queued_of(tenant) < capacity && self.scheduler.admits(order.lane())
    }

    pub(super) fn submit(&mut self, order: Box<Order>) {
        let is_admitted = !order.is_callers() || self.scheduler.admits(order.lane());
        let (job, tenant) = (order.id, self.tenant_of(&order.spec));
        let submitted = self.jobs.insert(order, tenant, self.now);
        match self.stage {
            Stage::Open if is_admitted => self.tell(submitted),
            Stage::Open => self.fail(job, PoolError::QueueFull),
            Stage::Closing | Stage::Stopping => self.fail(job, PoolError::Closed),
        }
    }

    pub(super) fn cancel(&mut self, job: JobId) {
        let Some(pending) = self.jobs.get_mut(job).filter(|pending| pending.cancelled_at.is_none()) else { return };
        pending.cancel(self.now);
        let place = pending.place;
        if self.withdraw(job) {
            self.fail(job, JobError::Cancelled);
        } else if let Place::Offered { worker, seq, .. } = place
            && let Some(index) = self.channels.attend(worker)
        {
            self.channels[index].control.cancel(seq);
        }
    }

    pub(super) fn abort(&mut self, job: JobId, error: JobError) {
        if let Some(pending) = self.jobs.get_mut(job) {
            pending.abort(error);
            self.cancel(job);
        }
    }

    pub(super) fn withhold(&mut self, job: JobId) -> bool {
        self.stage == Stage::Open && self.withdraw(job)
    }

    pub(super) fn release(&mut self, job: JobId) {
        let submitted = self.jobs.release(job, self.now);
        self.tell(submitted);
    }

    /// Takes a job away from the scheduler. Returns `false` if it has started.
    fn withdraw(&mut self, job: JobId) -> bool {
        if let Some(Place::Offered { worker, seq, .. }) = self.jobs.get(job).map(|pending| pending.place)
            && let Some(index) = self.channels.attend(worker)
        {
            self.take_back(index, job, seq);
        }
        let is_waiting = |place| matches!(place, Place::Queued | Place::Withheld);
        let Some(pending) = self.jobs.get_mut(job).filter(|pending| is_waiting(pending.place)) else { return false };
        pending.place = Place::Withheld;
        let withdrawal = pending.withdrawal();
        self.tell(withdrawal);
        true
    }

    pub(super) fn reply(
        &mut self,
        Address { worker, seq, call, is_host_function }: Address,
        answer: Result<Vec<Bytes>, String>,
        cpu: Duration,
    ) {
        if let Some(index) = self.channels.attend(worker)
            && self.first_job(index).is_some_and(|(_, first)| first == seq)
        {
            self.channels[index].reply(call, answer, cpu);
            self.tell(is_host_function.then_some(Event::Answered(worker)));
        }
    }

    pub(super) fn forget(&mut self, plugin: PluginId, kept: KeptId) {
        let index = self.scheduler.worker_of(plugin).and_then(|worker| self.channels.attend(worker));
        if let Some(index) = index.filter(|&index| self.channels[index].is_open()) {
            self.channels[index].send(&Message::Forget(kept));
        }
    }

    pub(super) fn wind_down(&mut self, stage: Stage) {
        self.stage = self.stage.max(stage);
        for job in self.jobs.ids() {
            self.release(job);
        }
    }

    pub(super) fn queued(&self) -> usize {
        self.scheduler.queued()
    }

    pub(super) fn waiters(&mut self) -> &mut Waiters {
        &mut self.waiters
    }

    /// This thread will read the pipes until `order`, or whatever else it waits for, has ended.
    pub(super) fn start_polling(&mut self, order: Option<Box<Order>>) -> Outlook {
        self.waiters.polling += 1;
        if let Some(order) = order {
            self.awaited = Some(order.id);
            self.submit(order);
        }
        self.read_all();
        let outlook = self.outlook();
        self.awaited = None;
        outlook
    }

    /// Workers that have posted a report meanwhile rely on the last thread that polls to take it.
    pub(super) fn stop_polling(&mut self) {
        self.waiters.polling -= 1;
        let mut was_polled = false;
        for index in (0..self.channels.attended().len()).filter(|_| self.waiters.polling == 0) {
            was_polled |= self.channels[index].set_polled(false);
        }
        if was_polled {
            self.read_all();
        }
    }

    pub(super) fn has_traffic(&self) -> bool {
        self.channels.attended().iter().any(Channel::has_traffic)
    }

    pub(super) fn outlook(&mut self) -> Outlook {
        self.carry_out_plan();
        let (busy, soonest) = self.scheduler.busy_and_soonest();
        Outlook {
            now: self.now + self.suspended,
            busy,
            soonest,
            is_transferring: self.channels.attended().iter().any(Channel::is_transferring),
        }
    }

    pub(super) fn stats(&mut self) -> Stats {
        self.read_all();
        let live = || self.channels.all().iter().filter(|channel| !channel.is_killed());
        let running = |it: &Channel| self.scheduler.held(it.id).next().filter(|&(_, seq)| it.control.is_claimed(seq));
        let mut busy_by_tenant = IdMap::<TenantId, usize>::default();
        for pending in live().filter_map(running).filter_map(|(job, _)| self.jobs.get(job)) {
            *busy_by_tenant.entry(pending.tenant).or_default() += 1;
        }
        let of_tenant = |(name, id): (&Tenant, TenantId)| {
            self.jobs
                .tally(id)
                .of_tenant(name.as_deref().map(str::to_owned), busy_by_tenant.get(&id).map_or(0, |busy| *busy))
        };
        let busy = busy_by_tenant.values().sum();
        Stats {
            workers: live().map(Channel::pid).collect(),
            busy,
            queued: self.jobs.unfinished().saturating_sub(busy),
            starts: self.starts,
            restarts: self.restarts,
            outcomes: self.jobs.total().outcomes(),
            tenants: self.tenants.all().map(of_tenant).collect(),
            ..Stats::default()
        }
    }
}

/// What workers send. None of it is trusted: a frame that is out of place ends its worker.
impl State {
    /// Reads from the workers that say they have written, and returns whether any had.
    pub(super) fn read_all(&mut self) -> bool {
        let mut has_read = false;
        for index in 0..self.channels.attended().len() {
            if self.channels[index].is_open() && self.channels[index].has_news() {
                has_read |= self.read(index, Reading::Counted);
            }
        }
        has_read
    }

    /// Returns whether anything came.
    fn read(&mut self, index: usize, reading: Reading) -> bool {
        let before = self.channels[index].progress();
        self.channels[index].note_posts();
        if self.phase(index) == Phase::Starting {
            self.read_handshake(index);
        }
        if let Err(error) = self.read_frames(index, reading) {
            self.lose(index, &format!("broke the protocol: {error}"), None);
        }
        // Once, however often the worker has asked.
        self.make_room(index);
        self.channels[index].progress() > before
    }

    fn read_handshake(&mut self, index: usize) {
        let channel = &mut self.channels[index];
        match channel.handshake() {
            Ok(None) => {}
            Ok(Some(confinement)) => {
                self.deferred.events.extend(events::Event::if_unconfined(confinement));
                self.deferred.events.push(events::Event::WorkerStarted {
                    subject: Subject::tenant(&channel.tenant),
                    pid: channel.pid(),
                });
                self.tell(Event::Ready(self.channels[index].id));
            }
            Err(why) => self.lose(index, &why, None),
        }
    }

    fn read_frames(&mut self, index: usize, mut reading: Reading) -> Result<(), Box<dyn std::error::Error>> {
        for _ in 0..MAX_FRAMES {
            if self.phase(index) != Phase::Serving {
                break;
            }
            let job = self.first_job(index).and_then(|(job, seq)| Some((&*self.jobs.get(job)?.order, seq)));
            match self.channels[index].receive(job, &mut reading) {
                Ok(Some((message, bulk))) => self.accept(index, message, bulk)?,
                Ok(None) => break,
                // Its jobs wait to hear how it ended.
                Err(FrameError::Closed) => {
                    self.channels[index].kill();
                    break;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn accept(&mut self, index: usize, message: FromWorker, bulk: Vec<u8>) -> Result<(), Violation> {
        let pending = self.first_job(index).and_then(|(job, _)| self.jobs.get_mut(job)).ok_or(Violation::NoJob)?;
        let Place::Offered { worker, seq, position } = pending.place else { return Err(Violation::NoJob) };
        let (channel, job) = (&mut self.channels[index], pending.order.id);
        channel.check(&message, bulk.len(), &pending.order, seq, position)?;
        match message {
            FromWorker::Printed => channel.front.is_ring_full = true,
            FromWorker::Retiring => channel.front.is_last = true,
            FromWorker::Call(number, call) => {
                let is_host_function = matches!(call, Call::HostFn(..));
                pending.has_read_stream |= matches!(call, Call::ReadStdin);
                self.deferred.calls.push(DeferredCall {
                    services: pending.order.services().clone(),
                    address: Address { worker, seq, call: number, is_host_function },
                    call,
                    argument: bulk,
                    caller: pending.caller(deadline::elapsed(channel, seq, self.now).unwrap_or_default()),
                });
                self.tell(is_host_function.then_some(Event::Called(worker)));
            }
            FromWorker::Done(report) => self.accept_report(index, job, report, bulk)?,
        }
        Ok(())
    }

    fn accept_report(&mut self, index: usize, job: JobId, report: Report, bulk: Vec<u8>) -> Result<(), Violation> {
        self.take_printed(index, job, report.seq)?;
        let (channel, order) = (&mut self.channels[index], &self.jobs.get(job).ok_or(Violation::NoJob)?.order);
        let Front { captured, is_last, .. } = channel.finish_job(order, report.usage.memory, self.now);
        let (worker, dedicated_to) = (channel.id, channel.dedicated_to);
        if channel.note_memory(report.usage.memory) {
            self.background.to_measure.push_back((self.now + MEASURING_DELAY, worker));
        }
        let started = Duration::from_nanos(report.usage.started_nanos);
        let has_lost_state = dedicated_to.is_some()
            && !order.rolls_back()
            && report.verdict.as_ref().is_err_and(|it| !it.spares_instance());
        let outcome = report::outcome(order, report, bulk, captured, channel.pid());
        self.tell(Event::Finished { worker, took: outcome.usage.wall });
        if has_lost_state || is_last {
            self.plugins
                .note_loss(dedicated_to, format!("an earlier call ended with the status `{}`", outcome.status()));
            self.retire(index);
        }
        self.conclude(job, outcome, started);
        Ok(())
    }

    fn conclude(&mut self, job: JobId, outcome: Outcome<Payload>, started: Duration) {
        let retry = self.jobs.conclude(job, outcome, started, self.stage != Stage::Stopping, self.now);
        self.tell(retry);
    }

    fn take_printed(&mut self, index: usize, job: JobId, seq: Seq) -> Result<(), Violation> {
        let (channel, order) = (&mut self.channels[index], &self.jobs.get(job).ok_or(Violation::NoJob)?.order);
        let taken = channel.take_printed(seq, order);
        if let Some(sink) = order.sink().filter(|sink| sink.needs_thread()) {
            self.deferred.sinks.push((job, sink.clone(), channel.tenant.clone()));
        }
        taken
    }

    /// Empties the ring of a worker that waits for that, unless its job's sink is full.
    fn make_room(&mut self, index: usize) {
        if self.channels[index].front.is_ring_full
            && let Some((job, seq)) = self.first_job(index)
            && !self.jobs.get(job).and_then(|pending| pending.order.sink()).is_some_and(|sink| sink.is_full())
            && let Err(violation) = self.take_printed(index, job, seq)
        {
            self.lose(index, &format!("broke the protocol: {violation}"), None);
        }
    }

    /// Goes on with whatever was waiting for a sink.
    pub(super) fn resume_output(&mut self) {
        for index in 0..self.channels.attended().len() {
            self.make_room(index);
        }
        self.jobs.deliver_drained(self.now);
    }
}

/// The life of a worker, which the background thread sees to.
impl State {
    /// Deals with the descriptors that are `ready`, and with the time. Returns the workers that have exited.
    pub(super) fn attend(&mut self, ready: &[u64]) -> Vec<Channel> {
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
    pub(super) fn next_attention(&self, may_spawn: impl Fn(&Blueprint) -> bool) -> Option<Duration> {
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

    pub(super) fn take_spawn(&mut self, may_spawn: impl Fn(&Blueprint) -> bool) -> Option<(WorkerId, Blueprint)> {
        let to_spawn = &mut self.background.to_spawn;
        to_spawn.iter().position(|(_, blueprint)| may_spawn(blueprint)).and_then(|next| to_spawn.remove(next))
    }

    /// What a spare worker should get ready for, or `None` if the pool should not have one.
    pub(super) fn runtime_for_spare(&self) -> Option<RuntimeSettings> {
        self.plugins.latest_runtime.filter(|_| self.stage == Stage::Open && self.scheduler.has_place_for_spare())
    }

    pub(super) fn spawned(&mut self, worker: WorkerId, channel: Result<Channel, String>) {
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
    fn take_back(&mut self, index: usize, job: JobId, seq: Seq) {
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
    fn take_back_all(&mut self, index: usize, keep: usize) {
        let held: Vec<_> = self.scheduler.held(self.channels[index].id).skip(keep).collect();
        for (job, seq) in held.into_iter().rev() {
            self.take_back(index, job, seq);
        }
    }

    /// Ends a worker that is of no more use. `why` completes "its worker ...", or says why it did not start. Its
    /// running job ends with `failure`, or else as crashed.
    fn lose(&mut self, index: usize, why: &str, failure: Option<Failure>) {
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
    fn retire(&mut self, index: usize) {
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

    pub(super) fn is_finished(&self) -> bool {
        self.stage == Stage::Stopping || self.stage == Stage::Closing && self.jobs.is_empty()
    }

    /// Cancels every job, and returns the workers, which have been killed.
    pub(super) fn stop(&mut self) -> Vec<Channel> {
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
