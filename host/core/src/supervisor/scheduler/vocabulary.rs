//! What the scheduler is told, and what it answers.

use std::time::Duration;
use wexec_wire::control::Seq;
use wexec_wire::message::PluginId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct JobId(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkerId(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TenantId(pub(crate) u64);

/// The plugins that may share a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Domain {
    /// Those of one tenant with one set of grants.
    Shared(u64),
    /// Only this one, whose worker holds its state. It counts towards no bound, and is never replaced.
    Dedicated(PluginId),
}

impl Domain {
    pub(crate) fn is_shared(self) -> bool {
        matches!(self, Self::Shared(_))
    }
}

/// Each plugin has a lane for each, so that its own `map` does not hold up a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Traffic {
    Single = 0,
    Bulk = 1,
}

pub(crate) type Lane = (PluginId, Traffic);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    /// How many slots there are. A worker that has jobs takes one.
    pub(crate) workers: usize,
    /// How many workers may give up their slots while they wait for a host function.
    pub(crate) max_waiting: usize,
    pub(crate) max_processes: usize,
    /// How much memory the idle workers may hold together.
    pub(crate) max_idle_bytes: u64,
    pub(crate) jobs_per_worker: u64,
    /// How many artifacts a worker has mapped at once.
    pub(crate) max_loaded: usize,
    pub(crate) idle_timeout: Duration,
}

/// A tenant, and the part of its quota that the scheduler enforces.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) tenant: TenantId,
    pub(crate) max_running: usize,
    pub(crate) max_queued: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Event {
    /// With the number of its artifacts.
    Opened(PluginId, Domain, Terms, usize),
    /// None of its jobs is queued, and no more will come.
    Closed(PluginId),
    /// A job is about to come, so a worker may as well be starting.
    Expected(Domain, Terms),
    QuotaChanged(Terms),
    Submitted {
        job: JobId,
        lane: Lane,
        bytes: usize,
    },
    /// A queued job is no longer wanted.
    Withdrawn {
        job: JobId,
        lane: Lane,
    },
    Ready(WorkerId),
    /// The first job that the worker holds has called a host function.
    Called(WorkerId),
    /// That function has returned.
    Answered(WorkerId),
    /// The first job that the worker holds has ended.
    Finished {
        worker: WorkerId,
        took: Duration,
    },
    /// A job was taken back before it started, and is queued again.
    Returned {
        worker: WorkerId,
        job: JobId,
    },
    /// The worker has this much private memory.
    Measured {
        worker: WorkerId,
        bytes: u64,
    },
    /// The worker is dying. It holds no job any more.
    Lost(WorkerId),
    /// The worker's process has ended.
    Gone(WorkerId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Spawn(WorkerId, Domain),
    Load(WorkerId, PluginId),
    Unload(WorkerId, PluginId),
    Offer {
        worker: WorkerId,
        job: JobId,
        seq: Seq,
    },
    /// Try to take back all but the first `keep` jobs.
    Reclaim {
        worker: WorkerId,
        keep: usize,
    },
    Retire(WorkerId),
    /// End a job that has just left the queue for good.
    Fail(JobId, Unrunnable),
}

impl Action {
    pub(crate) fn worker(self) -> Option<WorkerId> {
        match self {
            Self::Spawn(worker, _) | Self::Load(worker, _) | Self::Unload(worker, _) | Self::Retire(worker) => {
                Some(worker)
            }
            Self::Offer { worker, .. } | Self::Reclaim { worker, .. } => Some(worker),
            Self::Fail(..) => None,
        }
    }
}

/// Why a queued job will never run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unrunnable {
    NoWorkerStarts,
    StateLost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Starting,
    Serving,
    Dying,
}
