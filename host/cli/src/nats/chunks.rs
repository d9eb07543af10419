//! A client's books: which jobs go in which chunk, which have an outcome, and how many more may be sent.

use super::message::Chunk;
use super::store::Stored;
use crate::bulk::Ticket;
use crate::runner::Work;
use crate::verdict::Verdict;
use bytes::Bytes;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use wexec::{JobError, Status};

/// A chunk should take one worker this long: enough to hide a round trip, and little to lose or to wait for.
const CHUNK_WORK: Duration = Duration::from_millis(50);
const MAX_CHUNK_JOBS: usize = 2048;
/// Bounds on what has been taken in and not yet written out.
const MAX_CHUNKS: usize = 256;
const MAX_JOBS: usize = 1 << 16;
const MAX_BYTES: usize = 128 << 20;

/// A chunk with jobs that have no outcome.
#[derive(Default)]
pub(super) struct Open {
    pub(super) chunk: Chunk,
    pub(super) modules: HashMap<[u8; 32], Bytes>,
    pub(super) copies: Vec<Stored>,
    bytes: usize,
    missing: usize,
}

struct Slot {
    ticket: Ticket,
    chunk: u64,
    bytes: usize,
    verdict: Option<Verdict>,
}

pub(super) struct Chunks {
    slots: BTreeMap<u64, Slot>,
    /// The last is being filled, if its number is `next_chunk`.
    open: BTreeMap<u64, Open>,
    /// The jobs that have ended, if outcomes are written in that order.
    ended: Option<VecDeque<u64>>,
    next_job: u64,
    next_chunk: u64,
    bytes: usize,
    running: usize,
    /// What recent jobs took, and the size of a recent large outcome.
    estimate: Option<Duration>,
    outcome_bytes: usize,
    failures_left: Option<usize>,
    /// Of one serving machine.
    pub(super) workers: usize,
}

impl Chunks {
    pub(super) fn new(is_unordered: bool, max_failures: Option<usize>) -> Self {
        let (slots, open, ended) = (BTreeMap::new(), BTreeMap::new(), is_unordered.then(VecDeque::new));
        Self {
            slots,
            open,
            ended,
            next_job: 0,
            next_chunk: 0,
            bytes: 0,
            running: 0,
            estimate: None,
            outcome_bytes: 0,
            failures_left: max_failures,
            workers: 1,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    pub(super) fn is_closed(&self) -> bool {
        self.failures_left == Some(0)
    }

    pub(super) fn has_room(&self) -> bool {
        // Few chunks go out before it is known how large they should be.
        let most = if self.estimate.is_some() { MAX_CHUNKS } else { MAX_CHUNKS / 4 };
        let sealed = self.open.len() - usize::from(self.open.contains_key(&self.next_chunk));
        let fits =
            sealed < most && self.slots.len() < MAX_JOBS && self.bytes + self.running * self.outcome_bytes < MAX_BYTES;
        (fits || self.slots.is_empty())
            && self.failures_left.is_none_or(|left| left > 0 && self.running + 1 < left.saturating_add(self.workers))
    }

    /// Adds a job to the chunk that is being filled, and returns whether that is full.
    pub(super) fn add(&mut self, ticket: Ticket, work: Result<Work, JobError>, max_bytes: usize) -> bool {
        let (job, bytes) = (self.next_job, work.as_ref().map_or(0, Work::len));
        (self.next_job, self.running, self.bytes) = (job + 1, self.running + 1, self.bytes + bytes);
        self.slots.insert(job, Slot { ticket, chunk: self.next_chunk, bytes, verdict: None });
        let Work { target, module, input } = match work {
            Ok(work) => work,
            Err(error) => {
                self.record(job, Verdict::new(error.into()).0);
                return false;
            }
        };
        let open = self.open.entry(self.next_chunk).or_default();
        if !open.chunk.targets.last().is_some_and(|last| Arc::ptr_eq(last, &target)) {
            open.modules.insert(target.digest, module);
            open.chunk.targets.push(target);
        }
        open.chunk.jobs.push((job, open.chunk.targets.len() - 1, input));
        (open.bytes, open.missing) = (open.bytes + bytes, open.missing + 1);
        let work = self.estimate.unwrap_or(CHUNK_WORK) * open.missing as u32;
        work >= CHUNK_WORK || open.missing >= MAX_CHUNK_JOBS || open.bytes >= max_bytes / 2
    }

    /// Closes the chunk that is being filled, and returns its number if there is one.
    pub(super) fn seal(&mut self) -> Option<u64> {
        self.open.contains_key(&self.next_chunk).then(|| {
            self.next_chunk += 1;
            self.next_chunk - 1
        })
    }

    pub(super) fn get(&mut self, chunk: u64) -> Option<&mut Open> {
        self.open.get_mut(&chunk)
    }

    pub(super) fn open(&self) -> impl Iterator<Item = (u64, &Open)> {
        self.open.iter().map(|(&number, open)| (number, open))
    }

    /// Keeps the first outcome of a job that was sent, and ignores any other.
    pub(super) fn accept(&mut self, job: u64, verdict: Verdict) {
        let Some(chunk) = self.slots.get(&job).filter(|slot| slot.verdict.is_none()).map(|slot| slot.chunk) else {
            return;
        };
        if verdict.attempts > 0 {
            let took = verdict.wall.min(CHUNK_WORK);
            self.estimate = Some(self.estimate.map_or(took, |estimate| (estimate * 15 + took) / 16));
        }
        self.record(job, verdict);
        if let Some(open) = self.open.get_mut(&chunk) {
            open.missing -= 1;
            if open.missing == 0 {
                self.open.remove(&chunk);
            }
        }
    }

    /// Ends the jobs of a chunk that have no outcome.
    pub(super) fn fail(&mut self, chunk: u64, error: &JobError) {
        let jobs: Vec<_> = self.open.get(&chunk).iter().flat_map(|open| &open.chunk.jobs).map(|job| job.0).collect();
        jobs.into_iter().for_each(|job| self.accept(job, Verdict::new(error.clone().into()).0));
    }

    fn record(&mut self, job: u64, verdict: Verdict) {
        let Some(slot) = self.slots.get_mut(&job) else { return };
        if verdict.status != Status::Ok {
            self.failures_left = self.failures_left.map(|left| left.saturating_sub(1));
        }
        let weight = verdict.len();
        self.outcome_bytes = weight.max(self.outcome_bytes - self.outcome_bytes / 64);
        (slot.bytes, slot.verdict) = (slot.bytes + weight, Some(verdict));
        (self.bytes, self.running) = (self.bytes + weight, self.running - 1);
        self.ended.iter_mut().for_each(|ended| ended.push_back(job));
    }

    fn next(&self) -> Option<u64> {
        match &self.ended {
            Some(ended) => ended.front().copied(),
            None => self.slots.first_key_value().filter(|(_, slot)| slot.verdict.is_some()).map(|(&job, _)| job),
        }
    }

    pub(super) fn has_ready(&self) -> bool {
        self.next().is_some()
    }

    /// Takes the outcomes that can be written now.
    pub(super) fn take_ready(&mut self) -> Vec<(Ticket, Verdict)> {
        let take = || {
            let slot = self.slots.remove(&self.next()?)?;
            self.ended.as_mut().map(VecDeque::pop_front);
            self.bytes -= slot.bytes;
            Some((slot.ticket, slot.verdict?))
        };
        std::iter::from_fn(take).collect()
    }
}
