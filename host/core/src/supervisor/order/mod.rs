//! What the supervisor is given: plugins, and the jobs to run in them.

pub(super) mod artifact;
pub(super) mod calls;
pub(super) mod grant;
pub(super) mod origin;
pub(super) mod sink;

use crate::http::Allowance;
use crate::spec::{Limits, Outcome, Payload, framed, max_saved_body};
use crate::supervisor::scheduler::{JobId, Lane, Traffic};
use crate::supervisor::threads::Tenant;
use artifact::Artifact;
use bytes::Bytes;
use calls::Services;
use grant::{Grant, GrantKey};
use sink::Sink;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::oneshot;
use wexec_sys::Handle;
use wexec_wire::message::{
    Entry, Extras, FILE_COST, JobLimits, LayerId, MAX_FOUND_PATHS, MAX_TEXT, PluginId, PluginSetup, Seat,
};

/// All that is fixed about a loaded plugin.
#[derive(Clone)]
pub(crate) struct Spec {
    pub(crate) id: PluginId,
    /// The module's path or name, for messages.
    pub(crate) name: String,
    pub(crate) setup: PluginSetup,
    /// Made once, so that a large one takes no time under the supervisor's lock.
    pub(crate) encoded_setup: Bytes,
    pub(crate) artifact: Arc<Artifact>,
    /// The snapshot that its instances start from.
    pub(crate) image: Option<Arc<Artifact>>,
    /// The one that the top level of a script starts from, when its functions are called.
    pub(crate) top_level_image: Option<Arc<Artifact>>,
    /// The image of its engine, if that is an installed one. A thin state differs from this.
    pub(crate) baseline: Option<Arc<Artifact>>,
    /// The engine that a script has named.
    pub(crate) engine: Option<String>,
    /// Whether this plugin has made an image of preloaded modules, which others share.
    pub(crate) has_preloaded: bool,
    /// The plugin's own and its pool's. What neither sets is still unset.
    pub(crate) limits: Limits,
    pub(crate) tenancy: Tenancy,
    /// Set if it has a worker to itself.
    pub(crate) seat: Option<Seat>,
    pub(crate) services: Arc<dyn Services>,
}

/// A file with pages that instances share. The host only passes it on.
pub(crate) type Layer = (LayerId, Arc<Handle>);

/// What it takes to start a worker.
pub(crate) struct Blueprint {
    pub(crate) tenancy: Tenancy,
    /// The plugin whose state it holds, and its place in that one's team.
    pub(crate) dedication: Option<(PluginId, Seat)>,
}

/// What plugins must have in common to share a worker.
#[derive(Clone)]
pub(crate) struct Tenancy {
    pub(crate) tenant: Tenant,
    pub(crate) grants: Vec<Grant>,
    pub(crate) scratch: bool,
}

impl Tenancy {
    fn key(&self) -> (&Tenant, Vec<GrantKey>, bool) {
        (&self.tenant, self.grants.iter().map(Grant::key).collect(), self.scratch)
    }
}

impl PartialEq for Tenancy {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Tenancy {}

impl std::hash::Hash for Tenancy {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.key().hash(hasher);
    }
}

/// Who gets a job's outcome: once, on any thread, and with no lock held.
pub(crate) enum Recipient {
    One(oneshot::Sender<Outcome<Payload>>),
    Collector(Arc<dyn Collector>),
}

/// Takes the outcomes of many jobs.
pub(crate) trait Collector: Send + Sync {
    fn deliver(&self, job: JobId, outcome: Outcome<Payload>);
}

impl Recipient {
    pub(crate) fn deliver(self, job: JobId, outcome: Outcome<Payload>) {
        match self {
            // Its handle may have been dropped.
            Self::One(sender) => drop(sender.send(outcome)),
            Self::Collector(collector) => collector.deliver(job, outcome),
        }
    }
}

/// Who sees to it that a job's frames are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Attendance {
    /// A thread that will block for it, and reads them itself.
    Caller,
    Background,
}

pub(crate) struct Order {
    pub(crate) id: JobId,
    pub(crate) spec: Arc<Spec>,
    pub(crate) entry: Entry,
    pub(crate) input: Bytes,
    pub(crate) limits: JobLimits,
    pub(crate) allowance: Allowance,
    pub(crate) queue_timeout: Option<Duration>,
    pub(crate) options: Option<Box<Options>>,
    pub(crate) traffic: Traffic,
    pub(crate) attendance: Attendance,
    pub(crate) recipient: Recipient,
}

/// What the host keeps for a job beyond its input and limits. A plain call has none.
#[derive(Default)]
pub(crate) struct Options {
    pub(crate) extras: Extras,
    /// The contents of [`Extras::files`].
    pub(crate) files: Vec<Bytes>,
    /// As for [`Form::Shared`](wexec_wire::message::Form::Shared).
    pub(crate) layers: Vec<Layer>,
    pub(crate) retries: u32,
    pub(crate) sink: Option<Arc<Sink>>,
    /// In place of the plugin's.
    pub(crate) services: Option<Arc<dyn Services>>,
    /// Set if these hold values of the embedder's.
    pub(crate) may_block_on_drop: bool,
}

impl Order {
    pub(crate) fn lane(&self) -> Lane {
        (self.spec.id, self.traffic)
    }

    /// Whether a caller has asked for it, rather than the loading of a plugin.
    pub(crate) fn is_callers(&self) -> bool {
        matches!(self.entry, Entry::Function(..) | Entry::Command | Entry::Step)
    }

    /// What follows the job's message in its frame.
    pub(crate) fn bulk(&self) -> impl Iterator<Item = &Bytes> + Clone {
        self.options.iter().flat_map(|options| &options.files).chain([&self.input])
    }

    pub(crate) fn bulk_len(&self) -> usize {
        self.bulk().map(Bytes::len).sum()
    }

    /// The most bulk that the worker may send about this job in one frame.
    pub(crate) fn max_bulk_back(&self) -> u64 {
        // A snapshot is the memory and the globals, with a few bytes for each piece.
        let snapshot = || self.limits.memory.map(|memory| memory.saturating_add(memory / 1024 + (1 << 20)));
        let most = match self.entry {
            Entry::Snapshot => framed(snapshot()),
            Entry::Save(_) => max_saved_body(self.limits.memory, self.limits.disk),
            _ => framed(self.limits.output),
        };
        most.max(MAX_TEXT as u64)
    }

    /// The most that the paths of its collected files may take in a report.
    pub(crate) fn max_paths_back(&self) -> usize {
        match self.files_to_collect() {
            [] => 0,
            paths => MAX_FOUND_PATHS + paths.iter().map(|path| path.len() + FILE_COST).sum::<usize>(),
        }
    }

    pub(crate) fn rolls_back(&self) -> bool {
        self.options.as_ref().is_some_and(|options| options.extras.rollback)
    }

    pub(crate) fn output_limit(&self) -> u64 {
        self.limits.output.unwrap_or(u64::MAX)
    }

    pub(crate) fn files_to_collect(&self) -> &[String] {
        self.options.as_ref().map_or(&[], |options| &options.extras.collect)
    }

    pub(crate) fn services(&self) -> &Arc<dyn Services> {
        self.options.as_ref().and_then(|options| options.services.as_ref()).unwrap_or(&self.spec.services)
    }

    pub(crate) fn sink(&self) -> Option<&Arc<Sink>> {
        self.options.as_ref()?.sink.as_ref()
    }
}
