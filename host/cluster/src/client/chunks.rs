//! Which of a client's jobs go in which chunk, and which chunks still lack outcomes.

use super::run::Run;
use crate::message::format1::Chunk;
use crate::message::size_of_outcome;
use crate::nats::store::Stored;
use bytes::Bytes;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;
use wexec_core::{JobError, Outcome, Status};
use wexec_front::admission::{Admission, Bounds};
use wexec_front::spec::{JobSpec, Value};

/// A chunk should take one worker this long: enough to hide a round trip, and little to lose or to wait for.
const CHUNK_WORK: Duration = Duration::from_millis(50);
const MAX_CHUNK_JOBS: usize = 2048;
/// Bounds on what has been taken in and not yet written out.
const MAX_CHUNKS: usize = 256;
const MAX_JOBS: usize = 1 << 16;
const MAX_BYTES: usize = 128 << 20;

/// A chunk with jobs that have no outcome.
#[derive(Default)]
pub(crate) struct Open {
    pub(crate) chunk: Chunk,
    pub(crate) modules: HashMap<[u8; 32], Bytes>,
    /// Its message on the server, unless it has yet to be sent, or sent again.
    pub(crate) copy: Option<Stored>,
    /// How often a machine has found a part of it missing.
    pub(crate) misses: u32,
    bytes: usize,
    missing: usize,
}

pub(crate) struct Chunks<T> {
    /// Each job's tag has the number of its chunk.
    jobs: Admission<(T, u64), Outcome<Value>>,
    /// The last is being filled, if its number is `next_chunk`.
    open: BTreeMap<u64, Open>,
    next_job: u64,
    next_chunk: u64,
    /// What recent jobs took.
    estimate: Option<Duration>,
}

impl<T> Chunks<T> {
    /// `workers` are those of one serving machine.
    pub(crate) fn new(run: &Run, workers: usize) -> Self {
        let mut jobs =
            Admission::new(Bounds { workers, first_jobs: MAX_JOBS, max_jobs: MAX_JOBS, max_bytes: MAX_BYTES });
        if run.is_unordered {
            jobs.read_in_any_order();
        }
        if let Some(failures) = run.max_failures {
            jobs.close_after_failures(failures);
        }
        Self { jobs, open: BTreeMap::new(), next_job: 0, next_chunk: 0, estimate: None }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.jobs.is_closed()
    }

    pub(crate) fn count_failure(&mut self) {
        self.jobs.count_failure();
    }

    pub(crate) fn has_room(&self) -> bool {
        // Few chunks go out before it is known how large they should be.
        let most = if self.estimate.is_some() { MAX_CHUNKS } else { MAX_CHUNKS / 4 };
        let sealed = self.open.len() - usize::from(self.open.contains_key(&self.next_chunk));
        sealed < most && self.jobs.has_room()
    }

    /// Adds a job to the chunk that is being filled, and returns whether that is full.
    pub(crate) fn add(&mut self, tag: T, spec: Result<JobSpec, JobError>, max_bytes: usize) -> bool {
        let (job, bytes) = (self.next_job, spec.as_ref().map_or(0, JobSpec::weight));
        self.next_job += 1;
        self.jobs.insert(job, (tag, self.next_chunk), bytes);
        let JobSpec { target, module, input, .. } = match spec {
            Ok(spec) => spec,
            Err(error) => {
                self.end(job, error.into());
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

    /// Closes the chunk that is being filled.
    pub(crate) fn seal(&mut self) {
        if self.open.contains_key(&self.next_chunk) {
            self.next_chunk += 1;
        }
    }

    /// How many bytes its chunks take on the server.
    pub(crate) fn stored_bytes(&self) -> usize {
        self.open.values().filter_map(|open| Some(open.copy.as_ref()?.bytes)).sum()
    }

    /// The first chunk that is not on the server, if it fits in `window` bytes there. One always does.
    pub(crate) fn next_to_send(&self, window: usize) -> Option<u64> {
        let (&number, open) = self.open.iter().find(|(_, open)| open.copy.is_none())?;
        let stored = self.stored_bytes();
        (stored == 0 || stored + open.bytes <= window).then_some(number)
    }

    /// Forgets the copies of all chunks, so that they are sent again.
    pub(crate) fn forget_copies(&mut self) {
        self.open.values_mut().for_each(|open| open.copy = None);
    }

    /// Forgets and returns the copies of the latest chunks, until `window` bytes or one chunk are left.
    pub(crate) fn recall(&mut self, window: usize) -> Vec<Stored> {
        let (mut recalled, mut bytes) = (Vec::new(), 0);
        for open in self.open.values_mut() {
            let is_first = bytes == 0;
            bytes += open.copy.as_ref().map_or(0, |copy| copy.bytes);
            recalled.extend(open.copy.take_if(|_| !is_first && bytes > window));
        }
        recalled
    }

    pub(crate) fn get(&mut self, chunk: u64) -> Option<&mut Open> {
        self.open.get_mut(&chunk)
    }

    pub(crate) fn open(&self) -> impl Iterator<Item = &Open> {
        self.open.values()
    }

    /// Keeps the first outcome of a job that was sent, and ignores any other.
    pub(crate) fn accept(&mut self, job: u64, outcome: Outcome<Value>) {
        let took = (outcome.attempts() > 0).then(|| outcome.usage().wall.min(CHUNK_WORK));
        let Some(chunk) = self.end(job, outcome) else { return };
        if let Some(took) = took {
            self.estimate = Some(self.estimate.map_or(took, |estimate| (estimate * 15 + took) / 16));
        }
        if let Some(open) = self.open.get_mut(&chunk) {
            open.missing -= 1;
            if open.missing == 0 {
                self.open.remove(&chunk);
            }
        }
    }

    /// Ends the jobs of a chunk that have no outcome.
    pub(crate) fn fail(&mut self, chunk: u64, error: &JobError) {
        let Some(open) = self.open.get(&chunk) else { return };
        for job in open.chunk.jobs.iter().map(|&(job, ..)| job).collect::<Vec<_>>() {
            self.accept(job, error.clone().into());
        }
    }

    /// Returns the chunk of the job, unless that had ended already.
    fn end(&mut self, job: u64, outcome: Outcome<Value>) -> Option<u64> {
        let (bytes, has_failed) = (size_of_outcome(&outcome), outcome.status() != Status::Ok);
        self.jobs.end(job, outcome, bytes, has_failed).map(|&mut (_, chunk)| chunk)
    }

    /// Takes all outcomes. Jobs that have none are cancelled.
    pub(crate) fn cancel_rest(&mut self) -> Vec<(T, Outcome<Value>)> {
        self.jobs.end_all(|| JobError::Cancelled.into());
        self.take_ready()
    }

    pub(crate) fn has_ready(&self) -> bool {
        self.jobs.has_next()
    }

    /// Takes the outcomes that can be written now.
    pub(crate) fn take_ready(&mut self) -> Vec<(T, Outcome<Value>)> {
        std::iter::from_fn(|| self.jobs.pop()).map(|((tag, _), outcome)| (tag, outcome)).collect()
    }
}
