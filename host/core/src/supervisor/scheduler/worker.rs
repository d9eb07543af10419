//! What the scheduler knows of one worker.

use super::vocabulary::{Domain, JobId, Lane, Phase};
use std::collections::VecDeque;
use std::time::Duration;
use wexec_wire::control::{Seq, WINDOW};
use wexec_wire::message::PluginId;

/// How much work, and how many bytes of input, a pipeline holds.
pub(super) const PIPELINE_WORK: Duration = Duration::from_millis(4);
const PIPELINE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    Starting,
    Idle,
    Running,
    /// Its job is in a host function that is not about to return.
    Waiting,
    Dying,
}

impl Activity {
    pub(super) fn is_busy(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }

    pub(super) fn phase(self) -> Phase {
        match self {
            Self::Starting => Phase::Starting,
            Self::Idle | Self::Running | Self::Waiting => Phase::Serving,
            Self::Dying => Phase::Dying,
        }
    }
}

/// How many workers there are with each activity.
#[derive(Clone, Copy, Default)]
pub(super) struct Census([usize; 5]);

impl Census {
    pub(super) fn of(&self, activity: Activity) -> usize {
        self.0[activity as usize]
    }

    pub(super) fn busy(&self) -> usize {
        self.of(Activity::Running) + self.of(Activity::Waiting)
    }

    pub(super) fn total(&self) -> usize {
        self.0.iter().sum()
    }

    /// `None` is a worker that does not exist.
    pub(super) fn shift(&mut self, from: Option<Activity>, to: Option<Activity>) {
        if let Some(from) = from {
            self.0[from as usize] -= 1;
        }
        if let Some(to) = to {
            self.0[to as usize] += 1;
        }
    }
}

pub(super) struct Held {
    pub(super) job: JobId,
    pub(super) lane: Lane,
    pub(super) seq: Seq,
    pub(super) bytes: usize,
    pub(super) work: Duration,
}

pub(super) struct Worker {
    pub(super) domain: Domain,
    pub(super) activity: Activity,
    /// When its activity last changed.
    pub(super) changed_at: Duration,
    /// When it last got a new first job.
    pub(super) front_since: Duration,
    /// Since when its job has been in a host function.
    pub(super) called_at: Option<Duration>,
    /// How long it has been busy, up to `charged_at`.
    pub(super) used: Duration,
    pub(super) charged_at: Duration,
    /// It has just been given a slot, and may fill its pipeline once whoever else is waiting.
    pub(super) has_new_slot: bool,
    pub(super) memory: u64,
    pub(super) finished: u64,
    /// Most recently used last.
    pub(super) loaded: Vec<PluginId>,
    pub(super) held: VecDeque<Held>,
    /// Totals over `held`.
    pub(super) work: Duration,
    bytes: usize,
    next_seq: Seq,
}

impl Worker {
    pub(super) fn new(domain: Domain) -> Self {
        Self {
            domain,
            activity: Activity::Starting,
            changed_at: Duration::ZERO,
            front_since: Duration::ZERO,
            called_at: None,
            used: Duration::ZERO,
            charged_at: Duration::ZERO,
            has_new_slot: false,
            memory: 0,
            finished: 0,
            loaded: Vec::new(),
            held: VecDeque::new(),
            work: Duration::ZERO,
            bytes: 0,
            next_seq: Seq::default(),
        }
    }

    /// Waiting until half of the pipeline is free makes for few, large writes.
    pub(super) fn wants_more(&self) -> bool {
        self.held.len() <= WINDOW / 2 && self.work <= PIPELINE_WORK / 2 && self.bytes <= PIPELINE_BYTES / 2
    }

    pub(super) fn has_room(&self, work: Duration, bytes: usize, jobs_per_worker: u64) -> bool {
        self.held.front().is_none_or(|first| {
            self.next_seq.0 - first.seq.0 < WINDOW as u64
                && self.work + work <= PIPELINE_WORK
                && self.bytes + bytes <= PIPELINE_BYTES
                && self.finished + (self.held.len() as u64) < jobs_per_worker
        })
    }

    pub(super) fn hold(&mut self, job: JobId, lane: Lane, work: Duration, bytes: usize, now: Duration) -> Seq {
        if self.held.is_empty() {
            self.front_since = now;
        }
        let seq = self.next_seq;
        self.held.push_back(Held { job, lane, seq, bytes, work });
        self.next_seq.0 += 1;
        self.bytes += bytes;
        self.work += work;
        seq
    }

    pub(super) fn release(&mut self, index: usize, now: Duration) -> Option<Held> {
        let held = self.held.remove(index)?;
        self.bytes -= held.bytes;
        self.work -= held.work;
        if index == 0 {
            (self.front_since, self.called_at) = (now, None);
        }
        Some(held)
    }
}
