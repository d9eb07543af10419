//! What callers ask for.

use super::jobs::Place;
use super::stats::Stats;
use super::{Stage, State};
use crate::spec::{JobError, PoolError, Quota};
use crate::supervisor::order::calls::Address;
use crate::supervisor::order::{Order, Spec, Tenancy};
use crate::supervisor::scheduler::{Event, JobId, TenantId, Terms};
use crate::supervisor::threads::Tenant;
use crate::supervisor::wait::{Outlook, Waiters};
use crate::supervisor::worker::channel::{Channel, Message};
use crate::sync::IdMap;
use bytes::Bytes;
use std::sync::Arc;
use std::time::Duration;
use wexec_wire::message::{KeptId, PluginId};

impl State {
    pub(crate) fn open(&mut self, spec: Arc<Spec>) {
        let terms = self.terms(&spec.tenancy.tenant);
        let artifacts = 1 + usize::from(spec.image.is_some());
        let opened = Event::Opened(spec.id, self.plugins.open(spec, terms.tenant), terms, artifacts);
        self.tell(opened);
    }

    pub(crate) fn close(&mut self, id: PluginId) {
        if let Some((spec, domain)) = self.plugins.close(id) {
            self.tell_of_leaving(Event::Closed(id), Some(domain));
            self.deferred.closed.push(spec);
        }
    }

    pub(crate) fn prestart(&mut self, tenancy: &Tenancy, number: u64) {
        let (domain, terms) = (self.plugins.domain_for(tenancy, number), self.terms(&tenancy.tenant));
        self.tell_of_leaving(Event::Expected(domain, terms), Some(domain));
    }

    pub(crate) fn set_quota(&mut self, tenant: &Tenant, quota: Quota) {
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

    pub(crate) fn has_room_for(&mut self, order: &Order, capacity: usize) -> bool {
        let tenant = self.tenant_of(&order.spec);
        self.scheduler.queued_of(tenant) < capacity && self.scheduler.admits(order.lane())
    }

    pub(crate) fn submit(&mut self, order: Box<Order>) {
        let is_admitted = !order.is_callers() || self.scheduler.admits(order.lane());
        let (job, tenant) = (order.id, self.tenant_of(&order.spec));
        let submitted = self.jobs.insert(order, tenant, self.now);
        match self.stage {
            Stage::Open if is_admitted => self.tell(submitted),
            Stage::Open => self.fail(job, PoolError::QueueFull),
            Stage::Closing | Stage::Stopping => self.fail(job, PoolError::Closed),
        }
    }

    pub(crate) fn cancel(&mut self, job: JobId) {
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

    pub(crate) fn abort(&mut self, job: JobId, error: JobError) {
        if let Some(pending) = self.jobs.get_mut(job) {
            pending.abort(error);
            self.cancel(job);
        }
    }

    pub(crate) fn withhold(&mut self, job: JobId) -> bool {
        self.stage == Stage::Open && self.withdraw(job)
    }

    pub(crate) fn release(&mut self, job: JobId) {
        let submitted = self.jobs.release(job, self.now);
        self.tell(submitted);
    }

    /// Takes a job away from the scheduler. Returns `false` if it has started.
    pub(super) fn withdraw(&mut self, job: JobId) -> bool {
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

    pub(crate) fn reply(
        &mut self,
        Address { worker, seq, call, is_awaited }: Address,
        answer: Result<Vec<Bytes>, String>,
        cpu: Duration,
    ) {
        if let Some(index) = self.channels.attend(worker)
            && self.first_job(index).is_some_and(|(_, first)| first == seq)
        {
            self.channels[index].reply(call, answer, cpu);
            self.tell(is_awaited.then_some(Event::Answered(worker)));
        }
    }

    pub(crate) fn forget(&mut self, plugin: PluginId, kept: KeptId) {
        let index = self.scheduler.worker_of(plugin).and_then(|worker| self.channels.attend(worker));
        if let Some(index) = index.filter(|&index| self.channels[index].is_open()) {
            self.channels[index].send(&Message::Forget(kept));
        }
    }

    pub(crate) fn wind_down(&mut self, stage: Stage) {
        self.stage = self.stage.max(stage);
        for job in self.jobs.ids() {
            self.release(job);
        }
    }

    pub(crate) fn queued(&self) -> usize {
        self.scheduler.queued()
    }

    pub(crate) fn waiters(&mut self) -> &mut Waiters {
        &mut self.waiters
    }

    /// This thread will read the pipes until `order`, or whatever else it waits for, has ended.
    pub(crate) fn start_polling(&mut self, order: Option<Box<Order>>) -> Outlook {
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
    pub(crate) fn stop_polling(&mut self) {
        self.waiters.polling -= 1;
        let mut was_polled = false;
        for index in (0..self.channels.attended().len()).filter(|_| self.waiters.polling == 0) {
            was_polled |= self.channels[index].set_polled(false);
        }
        if was_polled {
            self.read_all();
        }
    }

    pub(crate) fn has_traffic(&self) -> bool {
        self.channels.attended().iter().any(Channel::has_traffic)
    }

    pub(crate) fn outlook(&mut self) -> Outlook {
        self.carry_out_plan();
        let (busy, soonest) = self.scheduler.busy_and_soonest();
        Outlook {
            now: self.now + self.suspended,
            busy,
            soonest,
            is_transferring: self.channels.attended().iter().any(Channel::is_transferring),
        }
    }

    pub(crate) fn stats(&mut self) -> Stats {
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
