//! The messages in frames. Both sides are the same build of wexec, which the handshake checks.

use super::control::Seq;
use super::info::ModuleInfo;
use crate::sys::confine::Access;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// The longest text that a worker puts in a message: an error, a panic, a backtrace or a log record.
pub(crate) const MAX_TEXT: usize = 16 << 10;
/// What a log record counts for against the output limit, beyond its text. That is about the rest of its line.
pub(crate) const LOG_RECORD_COST: u64 = 64;

/// The first frame in each direction. Its shape never changes, so any two versions can tell that they differ.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Hello(pub(crate) String);

impl Hello {
    pub(crate) fn ours() -> Self {
        Self(concat!("wexec ", env!("CARGO_PKG_VERSION")).to_owned())
    }
}

/// The host's second frame, which tells a child what to be.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) role: Role,
    pub(crate) require_confinement: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Role {
    Worker(WorkerSetup),
    /// The bulk is the module. The child answers with one [`Compiled`], and exits.
    Compiler(CompileOrder),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct WorkerSetup {
    /// The folders come as descriptors, after the control page.
    pub(crate) grants: Vec<Access>,
    /// Whether one more follows them: an empty folder of this worker's own.
    pub(crate) has_scratch: bool,
    /// Whether it holds the state of one plugin, so that no other worker could take its place.
    pub(crate) is_dedicated: bool,
    /// How long to poll for the next frame before sleeping.
    pub(crate) patience: Duration,
}

/// A child's second frame: how it is confined, or why it cannot start.
pub(crate) type Started = Result<Confinement, String>;

/// The layers that stand around a worker on this machine, as [`Pool::confinement`](crate::Pool::confinement) tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Confinement {
    /// The version of the Landlock ABI that keeps it from files outside its grants, if the kernel has Landlock.
    pub landlock: Option<u32>,
    /// Whether a seccomp filter limits its system calls.
    pub seccomp: bool,
    /// Whether it resets memory with `PAGEMAP_SCAN` (Linux 6.7). This only affects speed.
    pub pagemap_scan: bool,
}

impl Confinement {
    /// Names the layers that the kernel lacks, if it lacks any.
    pub(crate) fn missing(&self) -> Option<&'static str> {
        match (self.landlock, self.seccomp) {
            (Some(_), true) => None,
            (Some(_), false) => Some("seccomp"),
            (None, true) => Some("Landlock"),
            (None, false) => Some("Landlock and seccomp"),
        }
    }
}

/// The settings that generated code depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CodeSettings {
    pub(crate) fuel: bool,
    pub(crate) bounds: BoundsChecks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum BoundsChecks {
    /// Free, but each memory reserves 4 GiB of address space.
    GuardPages,
    Explicit,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct CompileOrder {
    pub(crate) settings: CodeSettings,
    pub(crate) memory: Option<u64>,
    /// The host's count of its cores. A confined process cannot read its cgroup's quota.
    pub(crate) threads: usize,
    /// How many bytes of zeros the images of its memories may hold, so that they can be mapped rather than copied.
    pub(crate) max_padding: u64,
    pub(crate) max_artifact: u64,
    /// The host functions that there are, or `None` to take it that all are.
    pub(crate) host_functions: Option<BTreeSet<String>>,
}

/// The compiler's answer. The bulk is the artifact, or is empty if the module's imports cannot be met.
pub(crate) type Compiled = Result<Description, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) info: ModuleInfo,
    /// Why the state that the plugin's `init` leaves cannot be snapshotted.
    pub(crate) snapshot_obstacle: Option<String>,
    /// Whether it has a 64-bit memory, which could outgrow a slot of the pooling allocator.
    pub(crate) memory64: bool,
}

/// Names a plugin within its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct PluginId(pub(crate) u64);

/// Names a result that was left on a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct KeptId(pub(crate) u64);

#[derive(Serialize, Deserialize)]
pub(crate) enum ToWorker<X = Box<Extras>> {
    /// The bulk is its [`PluginSetup`], and the artifact comes as a descriptor.
    Load(PluginId),
    Unload(PluginId),
    Forget(KeptId),
    /// The bulk is the contents of its files, and then its input.
    Job(JobOrder<X>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PluginSetup {
    /// A command's `argv[0]`.
    pub(crate) name: String,
    pub(crate) kind: super::info::ModuleKind,
    /// What [`Entry::Function`] counts in.
    pub(crate) functions: Vec<String>,
    pub(crate) settings: CodeSettings,
    pub(crate) memory64: bool,
    pub(crate) stack: u64,
    pub(crate) config: BTreeMap<String, String>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) mounts: Vec<Mount>,
    /// Where the guest sees the scratch folder.
    pub(crate) scratch: Option<String>,
    pub(crate) reuse: bool,
    /// The most verbose level of log record that anyone listens to, from 0 for none to 5.
    pub(crate) log_level: u8,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mount {
    /// An index into [`WorkerSetup::grants`].
    pub(crate) grant: usize,
    pub(crate) guest: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct JobOrder<X = Box<Extras>> {
    pub(crate) seq: Seq,
    pub(crate) plugin: PluginId,
    pub(crate) entry: Entry,
    pub(crate) limits: JobLimits,
    pub(crate) extras: Option<X>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Entry {
    Function(u32, Codec),
    /// The input is its stdin.
    Command,
    /// The input is the plugin's wasm, and the result is that wasm with the state that `init` left.
    Snapshot,
    /// Only makes an instance, which runs `init`.
    Instantiate,
    /// Runs nothing: the result is [`Extras::kept_input`].
    Fetch(Codec),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Json = 0,
    Postcard = 1,
}

/// The limits of one job. `None` is unlimited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct JobLimits {
    pub(crate) timeout: Option<Duration>,
    pub(crate) cpu_time: Option<Duration>,
    pub(crate) fuel: Option<u64>,
    pub(crate) memory: Option<u64>,
    pub(crate) output: Option<u64>,
    pub(crate) disk: Option<u64>,
}

/// What most jobs do without.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Extras {
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<(String, String)>,
    /// The path and length of each file to put in the scratch folder.
    pub(crate) files: Vec<(String, u64)>,
    pub(crate) collect: Vec<String>,
    /// Whether stdin is asked for with [`Call::ReadStdin`].
    pub(crate) streams_stdin: bool,
    /// Whether the host wants to hear of output as it is printed.
    pub(crate) streams_output: bool,
    /// Whether a result that should be JSON is checked, so that its status is right as soon as the job ends.
    pub(crate) checks_json: bool,
    /// An earlier result that is this job's input.
    pub(crate) kept_input: Option<KeptId>,
    /// The name under which the result stays on the worker, instead of being sent.
    pub(crate) keep_result: Option<KeptId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum FromWorker {
    /// There is output in the control page's ring.
    Printed,
    /// The running job waits for a [`Reply`] with this number. The bulk is the argument.
    Call(u64, Call),
    /// The bulk is the result, and then the contents of the collected files.
    Done(Report),
    /// The worker will exit after its next `Done`, and leave it to the host to empty a large scratch folder.
    Retiring,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Call {
    HostFn(String),
    Log {
        level: u32,
    },
    /// An empty reply is the end.
    ReadStdin,
    Team(TeamCall),
    /// The job's log records have reached its output limit, and no more will come.
    LogLimit,
}

/// A step of a team's plugin that involves other workers, in the numbers that the guest gave. The host checks them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct TeamCall {
    pub(crate) operation: u32,
    pub(crate) scope: u32,
    pub(crate) detail: u32,
}

/// A worker's place in its team. Any other worker is a team of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seat {
    pub(crate) worker_id: u32,
    pub(crate) num_workers: u32,
    pub(crate) num_groups: u32,
}

impl Seat {
    pub(crate) const ALONE: Self = Self { worker_id: 0, num_workers: 1, num_groups: 1 };
}

/// The bulk is the value, or the text of the error.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    pub(crate) call: u64,
    pub(crate) failed: bool,
    /// The CPU time that the host spent for the job, which counts as the job's own.
    pub(crate) cpu: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Report {
    pub(crate) seq: Seq,
    pub(crate) verdict: Result<ResultKind, Failure>,
    pub(crate) usage: Measures,
    /// For each path in [`Extras::collect`], its length, if it was a regular file.
    pub(crate) collected: Vec<Option<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResultKind {
    /// A command has no result.
    Nothing,
    Value,
    Bytes,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Measures {
    pub(crate) wall_nanos: u64,
    pub(crate) cpu_nanos: u64,
    pub(crate) memory: u64,
    pub(crate) refusal: Option<Refusal>,
    pub(crate) fuel: u64,
}

/// Why a guest's memory or table last failed to grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Refusal {
    Limit,
    /// The module gives its memory this maximum, in bytes.
    MemoryMaximum(u64),
    /// The table can have no more than this many elements.
    TableMaximum(u64),
    AddressSpace,
    /// The kernel gave no more.
    System,
}

/// How a job failed, as far as its worker can tell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Failure {
    Error(String),
    InvalidInput(String),
    InvalidOutput(String),
    Exit(u8),
    Panic {
        message: String,
        file: String,
        line: u32,
    },
    Trap {
        message: String,
        backtrace: String,
    },
    StackOverflow {
        in_linear_memory: bool,
        backtrace: String,
    },
    Timeout,
    CpuLimit,
    FuelLimit,
    MemoryLimit(Refusal),
    OutputLimit,
    DiskLimit,
    Cancelled,
    /// The artifact could not be mapped.
    Load(String),
    Init(String),
    Internal(String),
}

impl Failure {
    /// Whether the function returned by itself, so that its instance is fit for another call.
    pub(crate) fn spares_instance(&self) -> bool {
        matches!(self, Self::Error(_) | Self::InvalidInput(_) | Self::InvalidOutput(_))
    }
}
