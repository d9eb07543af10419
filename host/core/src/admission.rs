//! The jobs of a `map`, a stream or a cluster run that have been sent and not yet read, and whether more may follow.
//!
//! This is pure: it knows nothing of threads, pools or servers.

use crate::sync::IdMap;
use std::collections::VecDeque;

#[cfg(test)]
mod tests;

/// No job is admitted while this many are postponed.
const MAX_POSTPONED: usize = 4096;

/// How much may be in an [`Admission`]. One job for each worker always may, however large.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// How many jobs can run at once.
    pub workers: usize,
    /// How many jobs may be sent at first. Each that ends allows one more, so that a few huge ones cannot fill it.
    pub first_jobs: usize,
    /// The most that this grows to.
    pub max_jobs: usize,
    /// The bytes of inputs and outcomes, with a guess for the outcomes to come.
    pub max_bytes: usize,
}

/// Each job has a number, a tag `T`, and in the end an outcome `O`.
pub struct Admission<T, O> {
    bounds: Bounds,
    entries: IdMap<u64, Entry<T, O>>,
    /// The order in which entries are read: that of sending, or of ending.
    order: VecDeque<u64>,
    is_ordered: bool,
    running: usize,
    /// How many of those cannot start yet. They take up bytes, but keep no other job from a worker.
    postponed: usize,
    ended: usize,
    bytes: usize,
    /// The size of a recent large outcome.
    outcome_bytes: usize,
    failures_left: Option<usize>,
}

struct Entry<T, O> {
    tag: T,
    bytes: usize,
    outcome: Option<O>,
}

impl<T, O> Admission<T, O> {
    /// Makes an empty one, which is read in the order of sending.
    pub fn new(bounds: Bounds) -> Self {
        Self {
            bounds,
            entries: IdMap::default(),
            order: VecDeque::new(),
            is_ordered: true,
            running: 0,
            postponed: 0,
            ended: 0,
            bytes: 0,
            outcome_bytes: 0,
            failures_left: None,
        }
    }

    /// From now on, outcomes are read as their jobs end.
    pub fn read_in_any_order(&mut self) {
        self.is_ordered = false;
        self.order.retain(|id| self.entries[id].outcome.is_some());
    }

    /// Admits no job after `failures` have failed. When that happens, no more than one for each worker is left to end.
    pub fn close_after_failures(&mut self, failures: usize) {
        self.failures_left = Some(failures);
    }

    /// Counts a failure. [`Admission::end`] does that for a job; this is for a result that its reader finds unfit.
    pub fn count_failure(&mut self) {
        self.failures_left = one_less(self.failures_left);
    }

    /// Whether failures can close it.
    pub fn counts_failures(&self) -> bool {
        self.failures_left.is_some()
    }

    /// Whether failures have closed it.
    pub fn is_closed(&self) -> bool {
        self.failures_left == Some(0)
    }

    /// Whether every job has been read.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether some worker would have no job.
    pub fn is_below_one_each(&self) -> bool {
        self.entries.len() < self.bounds.workers
    }

    /// How many jobs have no outcome.
    pub fn running(&self) -> usize {
        self.running
    }

    /// The numbers of the jobs that have no outcome, in no order.
    pub fn unfinished(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().filter(|(_, entry)| entry.outcome.is_none()).map(|(&id, _)| id)
    }

    /// The bytes of the inputs and outcomes in it.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether another job may be sent now.
    pub fn has_room(&self) -> bool {
        self.is_within(1)
    }

    /// Whether half of it is free, so that a sender has many jobs to send.
    pub fn has_much_room(&self) -> bool {
        self.is_within(2)
    }

    fn is_within(&self, divisor: usize) -> bool {
        let Bounds { workers, first_jobs, max_jobs, max_bytes } = self.bounds;
        // When the last failure that is allowed happens, no job must be waiting to start.
        if self.failures_left.is_some_and(|left| left == 0 || self.running + 1 >= left.saturating_add(workers)) {
            return false;
        }
        self.is_below_one_each()
            || self.entries.len() - self.postponed < (first_jobs + self.ended).min(max_jobs) / divisor
                && self.postponed < MAX_POSTPONED
                && self.bytes + self.running * self.outcome_bytes < max_bytes / divisor
    }

    /// Adds a job with `bytes` of input. No other job may ever have had its number.
    pub fn insert(&mut self, id: u64, tag: T, bytes: usize) {
        self.entries.insert(id, Entry { tag, bytes, outcome: None });
        self.bytes += bytes;
        self.running += 1;
        if self.is_ordered {
            self.order.push_back(id);
        }
    }

    /// The job that has just been inserted cannot start yet.
    pub(crate) fn postpone(&mut self) {
        self.postponed += 1;
    }

    /// A postponed job is about to start or end, and holds only `bytes` from now on. Returns its tag.
    pub(crate) fn resume(&mut self, id: u64, bytes: usize) -> Option<&mut T> {
        let entry = self.entries.get_mut(&id)?;
        self.postponed -= 1;
        self.bytes = self.bytes - std::mem::replace(&mut entry.bytes, bytes) + bytes;
        Some(&mut entry.tag)
    }

    /// How many jobs are postponed.
    pub(crate) fn postponed(&self) -> usize {
        self.postponed
    }

    /// Makes the job that has just ended allow one job less, instead of one more.
    pub(crate) fn slow_down(&mut self) {
        self.ended = self.ended.min(self.entries.len() + 2).saturating_sub(2);
    }

    /// Keeps the first outcome of a job, and returns its tag. Any other outcome is ignored.
    pub fn end(&mut self, id: u64, outcome: O, bytes: usize, has_failed: bool) -> Option<&mut T> {
        let entry = self.entries.get_mut(&id).filter(|entry| entry.outcome.is_none())?;
        entry.outcome = Some(outcome);
        entry.bytes += bytes;
        self.bytes += bytes;
        self.outcome_bytes = bytes.max(self.outcome_bytes - self.outcome_bytes / 64);
        self.running -= 1;
        self.ended += 1;
        if has_failed {
            self.failures_left = one_less(self.failures_left);
        }
        if !self.is_ordered {
            self.order.push_back(id);
        }
        Some(&mut entry.tag)
    }

    /// Ends each job that has no outcome.
    pub fn end_all(&mut self, outcome: impl Fn() -> O) {
        let mut unfinished: Vec<_> = self.unfinished().collect();
        unfinished.sort_unstable();
        for id in unfinished {
            self.end(id, outcome(), 0, false);
        }
    }

    /// The job that is read next, if that is decided.
    pub fn next_to_read(&self) -> Option<u64> {
        self.order.front().copied()
    }

    /// Whether [`Admission::pop`] has something.
    pub fn has_next(&self) -> bool {
        self.order.front().is_some_and(|id| self.entries[id].outcome.is_some())
    }

    /// Takes the next outcome, if it has come.
    pub fn pop(&mut self) -> Option<(T, O)> {
        let id = self.order.pop_front_if(|id| self.entries[id].outcome.is_some())?;
        let entry = self.entries.remove(&id)?;
        self.bytes -= entry.bytes;
        Some((entry.tag, entry.outcome?))
    }
}

#[inline]
fn one_less(left: Option<usize>) -> Option<usize> {
    left.map(|left| left.saturating_sub(1))
}
