//! What a pool tells of itself on request.

use super::channel::Phase;
use super::state::State;
use crate::outcome::Status;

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

#[derive(Default)]
pub(super) struct Tally {
    pub(super) submitted: u64,
    pub(super) lost: u64,
    outcomes: [u64; Status::ALL.len()],
}

impl Tally {
    pub(super) fn count(&mut self, status: Status) {
        self.outcomes[status as usize] += 1;
    }
}

impl State {
    pub(super) fn stats(&mut self, compilations: u64) -> Stats {
        self.pump();
        let live = || self.channels.iter().filter(|it| matches!(it.phase, Phase::Starting { .. } | Phase::Serving));
        let busy = live().filter(|it| it.held.front().is_some_and(|held| it.control.is_claimed(held.seq))).count();
        Stats {
            workers: live().map(|channel| channel.pid()).collect(),
            busy,
            queued: self.jobs.len().saturating_sub(busy + self.draining.len()),
            restarts: self.tally.lost,
            compilations,
            outcomes: Status::ALL.iter().copied().zip(self.tally.outcomes).filter(|&(_, count)| count > 0).collect(),
        }
    }
}
