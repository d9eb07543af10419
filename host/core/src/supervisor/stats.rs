//! What a pool tells of itself on request.

use crate::spec::Status;

/// A pool at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The process id of each live worker, those of instances and teams included.
    pub workers: Vec<u32>,
    /// How many workers have a job.
    pub busy: usize,
    /// How many jobs have neither started nor ended.
    pub queued: usize,
    /// How many workers have died or had to be killed. Retiring one does not count.
    pub restarts: u64,
    /// How many modules have been compiled, rather than found in memory or in the cache.
    pub compilations: u64,
    /// How many jobs have ended with each status that any has. A result that turns out not to fit the caller's type
    /// has been counted as `Ok` by then.
    pub outcomes: Vec<(Status, u64)>,
}

impl Stats {
    pub(super) fn empty() -> Self {
        Self { workers: Vec::new(), busy: 0, queued: 0, restarts: 0, compilations: 0, outcomes: Vec::new() }
    }
}
