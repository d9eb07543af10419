//! The messages in frames. Both sides have the same version of this crate, which the handshake checks.

mod compiling;
mod confinement;
mod paths;
mod report;
mod saving;

pub use super::text::MAX_TEXT;
pub use compiling::{BoundsChecks, CodeSettings, CompileOrder, Compiled, Description};
pub use confinement::{Confinement, described_layers, missing_layers};
pub use paths::{check_path, is_relative};
pub use report::{Attachments, Failure, Measures, Refusal, Report, ResultKind};
pub use saving::{Form, LayerId, MAX_LAYERS, Repeat};

use super::control::Seq;
use super::info::ModuleKind;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use wexec_sys::Access;

/// The most that the paths found in collected folders and by globs may add up to, each with its [`FILE_COST`].
pub const MAX_FOUND_PATHS: usize = 4 << 20;
/// What a collected file takes in a message, beyond its path.
pub const FILE_COST: usize = 16;
/// The longest path in a scratch folder. It is Linux's own limit.
pub const MAX_PATH: usize = 4096;
/// The most of a file that a worker asks for in one [`Call::ReadStdinAt`].
pub const MAX_STDIN_READ: u32 = 1 << 20;
/// What a log record counts for against the output limit, beyond its text. That is about the rest of its line.
pub const LOG_RECORD_COST: u64 = 64;

/// The first frame in each direction. Its shape never changes, so any two versions can tell that they differ.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello(pub String);

impl Hello {
    /// Names the version, and the sources of this crate and `wexec-sys`, which change between two commits of one version.
    pub fn ours() -> Self {
        let (version, own) = (env!("CARGO_PKG_VERSION"), env!("WEXEC_SOURCE_HASH"));
        Self(format!("wexec {version}, protocol {own}{}", wexec_sys::SOURCE_HASH))
    }
}

/// A hash of all that decides what a worker program compiles: its own sources, and its version of wasmtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build(pub [u8; 32]);

/// The host's second frame, which tells a child what to be.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub role: Role,
    pub require_confinement: bool,
    /// What the host takes the program to be, once it knows. A child of another build refuses to start.
    pub build: Option<Build>,
}

#[derive(Serialize, Deserialize)]
pub enum Role {
    /// A [`WorkerSetup`] follows, once the host knows whom the worker is for. Until then it sets up the runtime that it is
    /// likely to need.
    Worker { expected: Option<RuntimeSettings> },
    /// The bulk is the module. The child answers with one [`Compiled`], and exits.
    Compiler(CompileOrder),
    /// The child confines itself, answers with its [`Build`], and exits.
    Probe,
}

#[derive(Serialize, Deserialize)]
pub struct WorkerSetup {
    /// The folders come as handles, after the control page.
    pub grants: Vec<Access>,
    /// Whether one more follows them: an empty folder of this worker's own.
    pub has_scratch: bool,
    /// Whether it holds the state of one plugin, so that no other worker could take its place.
    pub is_dedicated: bool,
    /// How long to poll for the next frame before sleeping.
    pub patience: Duration,
}

/// A child's second frame: how it is confined, or why it cannot start.
pub type Started = Result<Confinement, String>;

/// Names a plugin within its pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PluginId(pub u64);

/// Names an artifact within its host's process.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ArtifactId(pub u64);

/// Names a result that was left on a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeptId(pub u64);

#[derive(Serialize, Deserialize)]
pub enum ToWorker<X = Box<Extras>> {
    /// The bulk is its [`PluginSetup`], and its artifacts come as handles: the code, any image, and any baseline.
    Load {
        plugin: PluginId,
        code: ArtifactId,
        image: Option<ArtifactId>,
        /// The image of its engine, from which a [thin](Form::Thin) state differs.
        baseline: Option<ArtifactId>,
    },
    Unload(PluginId),
    Forget(KeptId),
    /// They come as handles, and are for the next job.
    Layers(Vec<LayerId>),
    /// The bulk is the contents of its files, and then its input.
    Job(JobOrder<X>),
    /// A job with the [`Header`] of the one before it, as most of a `map` are. The bulk is its input.
    LikeLast(Seq),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PluginSetup {
    /// A command's `argv[0]`.
    pub name: String,
    pub kind: ModuleKind,
    /// What [`Entry::Function`] counts in.
    pub functions: Vec<String>,
    pub settings: CodeSettings,
    pub memory64: bool,
    pub grows_tables: bool,
    pub stack: u64,
    pub config: BTreeMap<String, String>,
    pub env: Vec<(String, String)>,
    pub mounts: Vec<Mount>,
    /// Where the guest sees the scratch folder.
    pub scratch: Option<String>,
    /// Whether what is in it stays from one job of an instance to the next.
    pub keeps_scratch: bool,
    pub reuse: bool,
    /// Whether any host is granted. The host alone knows which.
    pub has_network: bool,
    /// The most verbose level of log record that anyone listens to, from 0 for none to 5.
    pub log_level: u8,
    /// Whether its instances start from an image: the memories and globals of a snapshot.
    pub has_image: bool,
    /// The [`Description::holdings`] of that image.
    pub holdings: Vec<u8>,
    /// The [`Description::lines`] of its code.
    pub lines: Bytes,
    /// Whether each new instance runs `init`, which no snapshot has done for it.
    pub runs_init: bool,
    /// Whether its only instance is the one that [`Entry::Restore`] makes.
    pub is_restored: bool,
    pub repeat: Repeat,
    /// Set if its module is an engine.
    pub script: Option<Script>,
}

impl PluginSetup {
    /// The runtime that it should have.
    pub fn runtime(&self) -> RuntimeSettings {
        let fits_slots = self.settings.bounds == BoundsChecks::GuardPages && !self.memory64 && !self.grows_tables;
        // An instance that lasts gains nothing from a slot, and would keep it from others.
        let lasts = self.reuse && !self.functions.is_empty();
        RuntimeSettings { code: self.settings, stack: self.stack, is_pooled: fits_slots && !lasts }
    }
}

/// What the plugins that share one instance of wasmtime in a worker have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RuntimeSettings {
    pub code: CodeSettings,
    pub stack: u64,
    /// Whether instances come from the pooling allocator, or are allocated on demand.
    pub is_pooled: bool,
}

/// What an engine runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Script {
    pub path: String,
    /// Where the guest sees its file, if that is in a granted folder.
    pub location: Option<String>,
    /// The id of its language.
    pub language: String,
    /// `None` has it evaluate snippets.
    pub source: Option<Arc<str>>,
    /// What the engine made of the source in [`Entry::Describe`], and wants back in each job.
    pub prepared: Option<Arc<str>>,
    /// As JSON: the names of the host functions, and what [`Entry::Describe`] gave, in the order of the plugin's functions.
    pub host_functions: String,
    pub functions: String,
    /// Where the guest sees the folders of its packages.
    pub packages: Vec<String>,
    /// If there are any, `init` only imports these modules.
    pub preload: Vec<String>,
    pub has_rich_values: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Mount {
    /// An index into [`WorkerSetup::grants`].
    pub grant: usize,
    pub guest: String,
}

/// After this long without a job, a worker is asleep and its caches are cold.
pub const LONG_PAUSE: Duration = Duration::from_micros(500);

#[derive(Serialize, Deserialize)]
pub struct JobOrder<X = Box<Extras>> {
    pub seq: Seq,
    pub plugin: PluginId,
    pub entry: Entry,
    pub limits: JobLimits,
    /// The worker is pinned to the core of a caller that waits for this job.
    pub is_pinned: bool,
    pub extras: Option<X>,
}

/// All that a plain job's order has but its number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Header(PluginId, Entry, JobLimits);

impl<X> JobOrder<X> {
    /// `None` unless it is plain.
    pub fn header(&self) -> Option<Header> {
        (self.extras.is_none() && !self.is_pinned).then_some(Header(self.plugin, self.entry, self.limits))
    }

    pub fn plain(seq: Seq, Header(plugin, entry, limits): Header) -> Self {
        Self { seq, plugin, entry, limits, is_pinned: false, extras: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    Function(u32, Codec),
    /// The input is its stdin.
    Command,
    /// The result is the state that `init` left, as bytes and numbers for a compiler to make an image of.
    Snapshot,
    /// Only makes an instance, which runs `init`.
    Instantiate,
    /// Runs nothing: the result is [`Extras::kept_input`].
    Fetch(Codec),
    /// The result lists the functions of a script, none of which is run.
    Describe,
    /// An engine compiles the source files of packages, which are the input.
    MakeBytecode,
    /// An interpreter runs a step of a session.
    Step,
    /// The result is the state of the lasting instance. No code of the guest's runs.
    Save(Form),
    /// Makes the lasting instance from such a state, which is the input.
    Restore {
        form: Form,
        /// Whether its random numbers are to differ from those that the saved instance would have drawn.
        reseeds: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    Json = 0,
    Postcard = 1,
}

/// The limits of one job. `None` is unlimited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobLimits {
    pub timeout: Option<Duration>,
    pub cpu_time: Option<Duration>,
    pub fuel: Option<u64>,
    pub memory: Option<u64>,
    pub output: Option<u64>,
    pub disk: Option<u64>,
}

/// What the worker needs to know of a job beyond its input and limits. A plain call has none.
#[derive(Default, Serialize, Deserialize)]
pub struct Extras {
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    /// The path and length of each file to put in the scratch folder.
    pub files: Vec<(String, u64)>,
    pub collect: Vec<String>,
    pub collecting: Collecting,
    pub stdin: StdinKind,
    /// Whether the host wants to hear of output as it is printed.
    pub streams_output: bool,
    /// Whether a result that should be JSON is checked, so that its status is right as soon as the job ends.
    pub checks_json: bool,
    /// An earlier result that is this job's input.
    pub kept_input: Option<KeptId>,
    /// The name under which the result stays on the worker, instead of being sent.
    pub keep_result: Option<KeptId>,
    /// Whether a failure that would lose the instance puts it back as it was instead.
    pub rollback: bool,
    pub profile: bool,
    /// Its place among the records of a `map`, if its plugin has a seed.
    pub index: u64,
}

/// What is taken for each path in [`Extras::collect`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Collecting {
    /// The file, or else those that are in that folder or match that glob.
    #[default]
    Matches,
    /// Only the file.
    Exactly,
    /// The paths of the matches, with no contents.
    Paths,
}

/// Where a command's stdin comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StdinKind {
    /// It is the job's input.
    #[default]
    Given,
    /// It is asked for with [`Call::ReadStdin`].
    Stream,
    /// It is asked for with [`Call::ReadStdinAt`], and the guest starts at `position`.
    File { position: u64, len: u64 },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum FromWorker {
    /// There is output in the control page's ring.
    Printed,
    /// The running job waits for a [`Reply`] with this number. The bulk is the argument.
    Call(u64, Call),
    /// The bulk is the result, the contents of the collected files, and the profile.
    Done(Report),
    /// The worker will exit after its next `Done`, and leave it to the host to empty a large scratch folder.
    Retiring,
    /// The job does nothing but wait for calls that overlap, or it has stopped doing so.
    Waiting(bool),
    /// The job no longer wants the HTTP request of this call. It still gets a reply.
    Abandoned(u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    HostFn(String, ArgumentShape),
    Log {
        level: u32,
    },
    /// An empty reply is the end.
    ReadStdin,
    Team(TeamCall),
    /// The job's log records have reached its output limit, and no more will come.
    LogLimit,
    /// An empty reply is the end.
    ReadStdinAt {
        position: u64,
        len: u32,
    },
    /// The argument and the reply are those of [`http`](crate::http).
    Http {
        overlaps: bool,
    },
}

impl Call {
    /// Whether the guest goes on, and takes the reply later.
    pub fn overlaps(&self) -> bool {
        matches!(self, Self::HostFn(_, ArgumentShape { overlaps: true, .. }) | Self::Http { overlaps: true })
    }

    /// Whether the job gives up its place until the reply. One that overlaps says when it is [`FromWorker::Waiting`].
    pub fn is_awaited(&self) -> bool {
        matches!(self, Self::HostFn(..) | Self::Http { .. }) && !self.overlaps()
    }
}

/// How a guest passed the arguments of a host function, which its one JSON value does not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgumentShape {
    /// The value is an array of the arguments, or `null` for none.
    pub is_spread: bool,
    /// The last or only argument is an object of keyword arguments.
    pub has_keywords: bool,
    /// It is the raw bytes of the only argument, and not JSON.
    pub is_bytes: bool,
    /// The guest goes on, and takes the reply later.
    pub overlaps: bool,
}

/// A step of a team's plugin that involves other workers, in the numbers that the guest gave. The host checks them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TeamCall {
    pub operation: u32,
    pub scope: u32,
    pub detail: u32,
}

/// A worker's place in its team. Any other worker is a team of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    pub worker_id: u32,
    pub num_workers: u32,
    pub num_groups: u32,
}

impl Seat {
    pub const ALONE: Self = Self { worker_id: 0, num_workers: 1, num_groups: 1 };
}

/// The bulk is the value, or the text of the error.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub call: u64,
    pub failed: bool,
    /// The CPU time that the host spent for the job, which counts as the job's own.
    pub cpu: Duration,
}
