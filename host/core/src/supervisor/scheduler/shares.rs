//! Whose turn it is: the tenant that has used the least time goes first, within its quota.
//!
//! This is start-time fair queuing. A tenant that had no jobs joins at the time of the last to be served, so it neither
//! saves up while it is quiet nor waits behind those that are busy.

use super::vocabulary::{Domain, TenantId, Terms, Traffic};
use super::worker::{Activity, Census, PIPELINE_WORK};
use crate::sync::IdMap;
use std::collections::BTreeSet;
use std::time::Duration;

/// How much a tenant can save up by using less than its share.
const MAX_CREDIT: Duration = Duration::from_millis(200);
/// How far ahead of `even` a tenant can join.
const MAX_HEAD_START: Duration = Duration::from_secs(1);

/// What keeps the queued jobs of a domain from starting. Tenants queue for each apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// It has an idle worker.
    Slot,
    FirstWorker,
    AnotherWorker,
}

const NEEDS: [Need; 3] = [Need::Slot, Need::FirstWorker, Need::AnotherWorker];

/// A domain's need, and its place among its tenant's domains that have the same.
pub(super) type Ticket = (Need, u64);
/// A tenant's time, and a number that puts equals in the order of their coming.
type Rank = (Duration, u64, TenantId);

struct Share {
    terms: Terms,
    used: Duration,
    domains: usize,
    /// Its jobs for shared workers that have not ended, by their traffic.
    jobs: [usize; 2],
    /// Its shared workers.
    census: Census,
    needy: [BTreeSet<(u64, Domain)>; NEEDS.len()],
    ranks: [Option<Rank>; NEEDS.len()],
}

impl Share {
    /// Each busy worker counts in advance, so that slots which are free at once go to different tenants.
    fn time(&self) -> Duration {
        self.used + PIPELINE_WORK * self.census.busy() as u32
    }

    fn has_quota_for(&self, need: Need) -> bool {
        let starting = if need == Need::Slot { 0 } else { self.census.of(Activity::Starting) };
        self.census.busy() + starting < self.terms.max_running
    }
}

#[derive(Default)]
pub(super) struct Shares {
    tenants: IdMap<TenantId, Share>,
    queues: [BTreeSet<Rank>; NEEDS.len()],
    /// The most that a tenant had used when it was given a slot.
    served: Duration,
    /// What each tenant would have used if time were split exactly. It advances even if only newcomers are served, so
    /// that an endless row of them starves nobody.
    even: Duration,
    with_jobs: u32,
    next_number: u64,
}

impl Shares {
    pub(super) fn add_domain(&mut self, terms: Terms) {
        let new = || Share {
            terms,
            used: Duration::ZERO,
            domains: 0,
            jobs: [0; 2],
            census: Census::default(),
            needy: Default::default(),
            ranks: Default::default(),
        };
        self.tenants.entry(terms.tenant).or_insert_with(new).domains += 1;
    }

    /// The domain has no job and no worker.
    pub(super) fn remove_domain(&mut self, tenant: TenantId) {
        if let Some(share) = self.tenants.get_mut(&tenant) {
            share.domains -= 1;
            if share.domains == 0 {
                self.tenants.remove(&tenant);
            }
        }
    }

    pub(super) fn knows(&self, tenant: TenantId) -> bool {
        self.tenants.contains_key(&tenant)
    }

    pub(super) fn set_terms(&mut self, terms: Terms) {
        self.change(terms.tenant, |share| share.terms = terms);
    }

    pub(super) fn add_job(&mut self, tenant: TenantId, traffic: Traffic) {
        let Some(share) = self.tenants.get_mut(&tenant) else { return };
        if share.jobs == [0; 2] {
            share.used = share.used.max(self.served).max(self.even.saturating_sub(MAX_HEAD_START));
            self.with_jobs += 1;
        }
        share.jobs[traffic as usize] += 1;
    }

    pub(super) fn remove_job(&mut self, tenant: TenantId, traffic: Traffic) {
        let Some(share) = self.tenants.get_mut(&tenant) else { return };
        share.jobs[traffic as usize] -= 1;
        if share.jobs == [0; 2] {
            self.with_jobs -= 1;
        }
    }

    /// Whether one more single job would start in one of `free_slots`, or else be within the quota of queued ones.
    pub(super) fn admits(&self, tenant: TenantId, free_slots: usize) -> bool {
        self.tenants.get(&tenant).is_none_or(|Share { terms, census, jobs, .. }| {
            let running = (census.busy() + free_slots).min(terms.max_running).max(census.busy());
            jobs[Traffic::Single as usize] < terms.max_queued.saturating_add(running)
        })
    }

    pub(super) fn count_worker(&mut self, tenant: TenantId, from: Option<Activity>, to: Option<Activity>) {
        self.change(tenant, |share| share.census.shift(from, to));
    }

    /// Puts a domain behind its tenant's others that have `need`, in place of what it had before.
    pub(super) fn queue(&mut self, tenant: TenantId, domain: Domain, ticket: &mut Option<Ticket>, need: Option<Need>) {
        self.next_number += 1;
        let (old, new) = (*ticket, need.map(|need| (need, self.next_number)));
        *ticket = new;
        self.change(tenant, |share| {
            if let Some((need, number)) = old {
                share.needy[need as usize].remove(&(number, domain));
            }
            if let Some((need, number)) = new {
                share.needy[need as usize].insert((number, domain));
            }
        });
    }

    /// Returns the domain whose turn it is to have `need` met.
    pub(super) fn first(&self, need: Need) -> Option<(TenantId, Domain)> {
        let &(_, _, tenant) = self.queues[need as usize].first()?;
        self.tenants[&tenant].needy[need as usize].first().map(|&(_, domain)| (tenant, domain))
    }

    /// How many tenants queue for `need`.
    pub(super) fn count(&self, need: Need) -> usize {
        self.queues[need as usize].len()
    }

    /// The tenant has been given a slot, or may keep one, because nobody has a better right to it.
    pub(super) fn serve(&mut self, tenant: TenantId) {
        self.served = self.served.max(self.used(tenant));
        self.even = self.even.max(self.served);
    }

    pub(super) fn charge(&mut self, tenant: TenantId, time: Duration) {
        let least = self.served.saturating_sub(MAX_CREDIT);
        self.even += time / self.with_jobs.max(1);
        self.change(tenant, |share| share.used = share.used.max(least) + time);
    }

    pub(super) fn used(&self, tenant: TenantId) -> Duration {
        self.tenants.get(&tenant).map_or(Duration::ZERO, |share| share.used)
    }

    /// How much less the tenant has used than those that are being served.
    pub(super) fn lag(&self, tenant: TenantId) -> Duration {
        self.served.saturating_sub(self.used(tenant))
    }

    pub(super) fn may_take_slot(&self, tenant: TenantId) -> bool {
        self.tenants.get(&tenant).is_some_and(|share| share.has_quota_for(Need::Slot))
    }

    /// Whether another of the tenant's domains waits for a slot or a first worker. If the tenant is at its quota, that
    /// is in no queue.
    pub(super) fn has_other_domain_waiting(&self, tenant: TenantId, domain: Domain) -> bool {
        let needy = self.tenants.get(&tenant).into_iter().flat_map(|share| &share.needy[..=Need::FirstWorker as usize]);
        needy.flatten().any(|&(_, other)| other != domain)
    }

    /// Whether it has more busy workers than its quota, which has been lowered.
    pub(super) fn is_over_quota(&self, tenant: TenantId) -> bool {
        self.tenants.get(&tenant).is_some_and(|share| share.census.busy() > share.terms.max_running)
    }

    /// Changes a share, and moves it to where it then belongs in each queue.
    fn change(&mut self, tenant: TenantId, change: impl FnOnce(&mut Share)) {
        let Some(share) = self.tenants.get_mut(&tenant) else { return };
        change(share);
        for (index, need) in NEEDS.into_iter().enumerate() {
            let time = (!share.needy[index].is_empty() && share.has_quota_for(need)).then(|| share.time());
            if share.ranks[index].map(|rank| rank.0) == time {
                continue;
            }
            self.next_number += 1;
            let rank = time.map(|time| (time, self.next_number, tenant));
            if let Some(old) = std::mem::replace(&mut share.ranks[index], rank) {
                self.queues[index].remove(&old);
            }
            self.queues[index].extend(rank);
        }
    }
}
