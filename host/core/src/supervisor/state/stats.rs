//! What a pool tells of itself on request.

use crate::spec::{STATUSES, Status, Usage};
use std::time::Duration;

/// A pool at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The process id of each live worker, those of instances and teams included. The spare is not among them.
    pub workers: Vec<u32>,
    /// How many workers have a job.
    pub busy: usize,
    /// How many jobs have neither started nor ended.
    pub queued: usize,
    /// How many workers have been started.
    pub starts: u64,
    /// How many workers have died or had to be killed. Retiring one does not count.
    pub restarts: u64,
    /// How many modules have been compiled, rather than found in memory or in the cache.
    pub compilations: u64,
    /// How many modules have been found in the cache on disk.
    pub cache_hits: u64,
    /// How many jobs have ended with each status that any has. A result that turns out not to fit the caller's type
    /// has been counted as `Ok` by then.
    pub outcomes: Vec<(Status, u64)>,
    /// Each tenant, sorted by name. Beyond 8,192, those that have no plugin, worker or quota of their own are forgotten.
    pub tenants: Vec<TenantStats>,
}

impl Stats {
    /// Finds a tenant by its name.
    pub fn tenant(&self, name: &str) -> Option<&TenantStats> {
        self.tenants.iter().find(|tenant| tenant.name.as_deref() == Some(name))
    }
}

/// One tenant's part of the [`Stats`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TenantStats {
    /// `None` for the plugins that name no tenant.
    pub name: Option<String>,
    /// How many of its jobs are running.
    pub busy: usize,
    /// How many of its jobs have neither started nor ended.
    pub queued: usize,
    /// How many of its jobs have ended with each status that any has.
    pub outcomes: Vec<(Status, u64)>,
    /// The CPU time of all attempts of its jobs that have ended.
    pub cpu: Duration,
    /// How long those waited for a worker, added up.
    pub time_queued: Duration,
}

/// Counts the jobs of a pool, or of one tenant.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    /// How many are waiting or running.
    pub(crate) unfinished: usize,
    outcomes: [u64; STATUSES.len()],
    cpu: Duration,
    time_queued: Duration,
}

impl Tally {
    pub(crate) fn add_usage(&mut self, usage: &Usage) {
        self.cpu = self.cpu.saturating_add(usage.cpu);
        self.time_queued = self.time_queued.saturating_add(usage.queued);
    }

    pub(crate) fn add_outcome(&mut self, status: Status) {
        self.outcomes[status as usize] += 1;
    }

    pub(crate) fn outcomes(&self) -> Vec<(Status, u64)> {
        STATUSES.iter().copied().zip(self.outcomes).filter(|&(_, count)| count > 0).collect()
    }

    pub(crate) fn of_tenant(&self, name: Option<String>, busy: usize) -> TenantStats {
        let Self { unfinished, cpu, time_queued, .. } = *self;
        TenantStats { name, busy, queued: unfinished.saturating_sub(busy), outcomes: self.outcomes(), cpu, time_queued }
    }
}
