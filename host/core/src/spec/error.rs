//! What can go wrong. Text that came from a guest has had its control characters spelled out.

use super::limits::framed;
use super::outcome::Status;
use super::remedy::remedy;
use super::script::Language;
use humantime::format_duration;
use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use wexec_wire::message::{Failure, JobLimits, Refusal};
use wexec_wire::text::{escape_controls, escape_line, list, size};

pub(crate) type BoxError = Box<dyn Error + Send + Sync>;

/// The error that the pool's [`signal_check`](crate::PoolBuilder::signal_check) returned. A wait for what was inherited
/// through `fork` also ends with this, and it then holds [`PoolError::Forked`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(pub(crate) Arc<BoxError>);

impl Interrupted {
    /// Returns the error, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }

    /// Takes the error out.
    ///
    /// # Errors
    ///
    /// Gives `self` back if the error is not an `E`, or if there is a clone of `self`.
    pub fn downcast<E: Error + 'static>(self) -> Result<E, Self> {
        let error = Arc::try_unwrap(self.0).map_err(Self)?;
        error.downcast().map(|error| *error).map_err(|error| Self(Arc::new(error)))
    }
}

/// Why a pool could not do something.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// A setting makes no sense.
    #[error("{0}")]
    InvalidSetting(String),
    /// The executable cannot be its own worker.
    #[error(
        "this executable cannot be its own worker; call `wexec::take_over_if_worker()` at the top of `main`, which Windows \
         needs, or set `worker_program` to the path of the `wexec` binary, which a shared library or `wexec-core` alone \
         needs"
    )]
    NoWorkerProgram,
    /// A process or thread could not be started, or could not be confined as required.
    #[error("cannot start a worker: {0}")]
    CannotStart(String),
    /// A tenant has as many jobs queued as its [`Quota`](crate::Quota) allows, or as
    /// [`try_submit`](crate::JobBuilder::try_submit) does.
    #[error("the queue is full; try again when a job has ended, or raise `queue_capacity` or the tenant's quota")]
    QueueFull,
    /// The pool has been shut down, or nobody reads the stream any more.
    #[error("no more jobs are accepted")]
    Closed,
    /// The pool was inherited through `fork`. Its workers still serve the parent.
    #[error("the pool belongs to the process that this one was forked from; make a new pool after the fork")]
    Forked,
    /// The signal check ended the wait.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl PoolError {
    /// The status of a job that this kept from running.
    pub fn status(&self) -> Status {
        match self {
            Self::QueueFull | Self::Closed | Self::Interrupted(_) => Status::Cancelled,
            Self::InvalidSetting(_) | Self::NoWorkerProgram | Self::CannotStart(_) | Self::Forked => {
                Status::InternalError
            }
        }
    }
}

/// Why a module could not be loaded, or has nothing of the kind to call.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// There is no such file.
    #[error("`{module}` does not exist; check the path, or build the module first")]
    NotFound {
        /// Its path or name.
        module: String,
    },
    /// It cannot be read, is not wasm, or is wasm that wexec does not run.
    #[error("cannot load `{module}`: {reason}")]
    Invalid {
        /// Its path or name.
        module: String,
        /// Why, and what to do about it.
        reason: String,
    },
    /// It is over [`max_module`](crate::Limits::max_module).
    #[error("`{module}` is larger than the max-module limit of {}", size(*limit))]
    TooLarge {
        /// Its path or name.
        module: String,
        /// The limit, in bytes.
        limit: u64,
    },
    /// It is over [`compile_timeout`](crate::Limits::compile_timeout).
    #[error("compiling `{module}` ran past the compile-timeout limit of {}", format_duration(*limit))]
    CompileTimeout {
        /// Its path or name.
        module: String,
        /// The limit that it reached.
        limit: Duration,
    },
    /// It is over [`compile_memory`](crate::Limits::compile_memory).
    #[error("compiling `{module}` needs more than the compile-memory limit of {}", size(*limit))]
    CompileMemory {
        /// Its path or name.
        module: String,
        /// The limit, in bytes.
        limit: u64,
    },
    /// It imports what is neither WASI nor the guest ABI.
    #[error("`{module}` imports {}, which wexec does not provide; {}", list(imports), remedy(imports))]
    UnmetImports {
        /// Its path or name.
        module: String,
        /// Each, as `module::name`.
        imports: Vec<String>,
    },
    /// It calls host functions that its builder was not given.
    #[error(
        "`{module}` needs the host functions {}; an embedder provides them with `host_fn`, or from Python with \
         `host_functions`, and `--host-fn NAME=JSON` stands in for one",
        list(names)
    )]
    MissingHostFunctions {
        /// Its path or name.
        module: String,
        /// Those that are missing.
        names: Vec<String>,
    },
    /// It was built against another guest ABI.
    #[error(
        "`{module}` was built for ABI version {found}, but this wexec runs version {supported}; use matching releases"
    )]
    AbiVersion {
        /// Its path or name.
        module: String,
        /// The module's version.
        found: u32,
        /// This release's version.
        supported: u32,
    },
    /// It has no function of that name.
    #[error("`{module}` has no function `{name}`; it exports {}{}", list(available), export_hint(module, name))]
    NoSuchFunction {
        /// Its path or name.
        module: String,
        /// The name that was asked for.
        name: String,
        /// The functions that it has.
        available: Vec<String>,
    },
    /// It is a component, and the type of this function has what JSON cannot carry.
    #[error("the function `{name}` of `{module}` is not callable, because its type has a resource or a stream")]
    NotCallable {
        /// Its path or name.
        module: String,
        /// The name that was asked for.
        name: String,
    },
    /// It is a script, and the engine of its language has not been built.
    #[error("`{module}` needs the {language} engine; build it with `wexec engine add {}`", language.default_engine())]
    NoEngine {
        /// Its path or name.
        module: String,
        /// The engine that is missing.
        language: Language,
    },
    /// It is a script, and the [engine](crate::PluginBuilder::engine) that it names is not there.
    #[error(
        "`{module}` needs the engine `{engine}`, which is not there; {}",
        if engine == "python-science" {
            "build it with `wexec engine add python-science`, or get it with `pip install 'wexec[science]'`"
        } else {
            "`wexec engine list` shows the engines"
        }
    )]
    NoNamedEngine {
        /// Its path or name.
        module: String,
        /// The name of the engine.
        engine: String,
    },
    /// It is a script, and its engine was built by another release of wexec.
    #[error(
        "`{module}` needs the engine `{engine}`, which was built by another release; update it with \
         `wexec engine add {engine}`"
    )]
    StaleEngine {
        /// Its path or name.
        module: String,
        /// The name of the engine.
        engine: String,
    },
    /// A directory cannot be granted.
    #[error("cannot grant `{}`: {reason}", path.display())]
    Grant {
        /// The folder, as it was given.
        path: PathBuf,
        /// Why, and what to do about it.
        reason: String,
    },
    /// A module that was to be [preloaded](crate::PluginBuilder::preload) could not be imported.
    #[error("cannot preload {}: {error}", list(modules))]
    Preload {
        /// All that were to be preloaded.
        modules: Vec<String>,
        /// How it failed.
        error: Box<JobError>,
    },
    /// Its `#[init]` function, or the top level of a script, did not succeed.
    #[error("the {} of `{module}` failed: {error}", init_name(module))]
    Init {
        /// Its path or name.
        module: String,
        /// How it failed.
        error: Box<JobError>,
    },
    /// The signal check ended the wait.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// The module is not to blame.
    #[error(transparent)]
    Pool(#[from] PoolError),
    /// The compiler's process failed, so another try may succeed. An embedder gets this as [`LoadError::Invalid`].
    #[doc(hidden)]
    #[error("cannot load `{module}`: {reason}")]
    CompilerFailed { module: String, reason: String },
}

fn init_name(module: &str) -> &'static str {
    if Language::of_path(module).is_some() { "top level" } else { "`init`" }
}

fn export_hint(module: &str, name: &str) -> String {
    match Language::of_path(module) {
        Some(Language::JavaScript | Language::TypeScript) => {
            format!("; to export it, write `export function {name}`, or in CommonJS `exports.{name} = ..`")
        }
        _ => String::new(),
    }
}

impl LoadError {
    /// The status of a job that this kept from running.
    pub fn status(&self) -> Status {
        match self {
            Self::Interrupted(_) => Status::Cancelled,
            Self::Pool(error) => error.status(),
            _ => Status::LoadError,
        }
    }

    /// `how` completes "the compiler ...".
    pub(crate) fn compiler_failed(module: String, how: impl std::fmt::Display) -> Self {
        Self::CompilerFailed { module, reason: format!("the compiler {how}") }
    }

    /// Turns a hidden variant into the one that embedders match on.
    pub(crate) fn into_public(self) -> Self {
        match self {
            Self::CompilerFailed { module, reason } => Self::Invalid { module, reason },
            other => other,
        }
    }

    /// Whether loading the same bytes with the same settings would fail in the same way. If the machine or its load may
    /// be to blame, it would not.
    pub(crate) fn is_lasting(&self) -> bool {
        match self {
            Self::Init { error, .. } | Self::Preload { error, .. } => !matches!(
                error.status(),
                Status::Timeout
                    | Status::CpuLimit
                    | Status::Crashed
                    | Status::StateLost
                    | Status::Cancelled
                    | Status::InternalError
            ),
            Self::Invalid { .. }
            | Self::TooLarge { .. }
            | Self::UnmetImports { .. }
            | Self::MissingHostFunctions { .. }
            | Self::AbiVersion { .. }
            | Self::NoSuchFunction { .. }
            | Self::NotCallable { .. } => true,
            Self::NotFound { .. }
            | Self::CompileTimeout { .. }
            | Self::CompileMemory { .. }
            | Self::CompilerFailed { .. }
            | Self::NoEngine { .. }
            | Self::NoNamedEngine { .. }
            | Self::StaleEngine { .. }
            | Self::Grant { .. }
            | Self::Interrupted(_)
            | Self::Pool(_) => false,
        }
    }
}

/// Why a job gave no result. Each [`Status`] but `Ok` has a variant.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JobError {
    /// The function returned an error, with this text.
    #[error("{0}")]
    Error(String),
    /// A script did not catch an exception. The status is [`Status::Error`].
    #[error("{message}")]
    Exception {
        /// Its type and text.
        message: String,
        /// As [`JobError::backtrace`].
        backtrace: String,
    },
    /// The input, or something else in the job's description, is wrong.
    #[error("{0}")]
    InvalidInput(String),
    /// The result does not parse, or does not fit the caller's type.
    #[error("{0}")]
    InvalidOutput(String),
    /// The guest exited. Any code outside 0 to 255 is 255. It is 0 only if an instance that was meant to last has exited.
    #[error("exited with {code}")]
    Exit {
        /// The exit code.
        code: u8,
    },
    /// A Rust guest panicked, or one in AssemblyScript aborted.
    #[error("panicked at {file}:{line}: {message}")]
    Panic {
        /// What happened.
        message: String,
        /// The source file.
        file: String,
        /// The line in that file, from 1.
        line: u32,
    },
    /// The guest hit a wasm trap, such as `unreachable` or an access out of bounds.
    #[error("{message}")]
    Trap {
        /// What happened.
        message: String,
        /// As [`JobError::backtrace`].
        backtrace: String,
    },
    /// The guest ran out of stack.
    #[error("{}", if *in_linear_memory {
        "ran off its stack in linear memory; link it with a larger `-z stack-size`"
    } else {
        "ran past its stack limit; look for endless recursion, or raise the limit"
    })]
    StackOverflow {
        /// Whether that was the stack which its linker made, rather than the one that [`stack`](crate::Limits::stack) limits.
        in_linear_memory: bool,
        /// As [`JobError::backtrace`].
        backtrace: String,
    },
    /// It ran past its [`timeout`](crate::Limits::timeout).
    #[error("ran past its {} limit", format_duration(*limit))]
    Timeout {
        /// The limit that it reached.
        limit: Duration,
    },
    /// No worker started it within its [`queue_timeout`](crate::Limits::queue_timeout). The status is [`Status::Timeout`].
    #[error("did not start within its {} queue-timeout limit", format_duration(*limit))]
    QueueTimeout {
        /// The limit that it reached.
        limit: Duration,
    },
    /// It used up its [`cpu_time`](crate::Limits::cpu_time).
    #[error("used up its {} of CPU time", format_duration(*limit))]
    CpuLimit {
        /// The limit that it reached.
        limit: Duration,
    },
    /// It used up its [`fuel`](crate::Limits::fuel).
    #[error("used up its {limit} units of fuel")]
    FuelLimit {
        /// The limit, in units of fuel.
        limit: u64,
    },
    /// It could not go on without more [`memory`](crate::Limits::memory).
    #[error("needed more memory than {}", limit.map_or("it can address".into(), |it| format!("its {} limit", size(it))))]
    MemoryLimit {
        /// The limit in bytes, or `None` if it ran out of addresses first.
        limit: Option<u64>,
    },
    /// It ran out of memory at something other than its limit, such as a maximum in the module itself. The status is
    /// [`Status::MemoryLimit`].
    #[error("{0}")]
    MemoryUnavailable(String),
    /// It returned or printed more than [`max_output`](crate::Limits::max_output).
    #[error("made more output than its {} limit", size(*limit))]
    OutputLimit {
        /// The limit, in bytes.
        limit: u64,
    },
    /// It put more than [`max_disk`](crate::Limits::max_disk) in its scratch folder.
    #[error("filled its scratch folder past its {} limit", size(*limit))]
    DiskLimit {
        /// The limit, in bytes.
        limit: u64,
    },
    /// Its worker died. The text says how.
    #[error("its worker {0}")]
    Crashed(String),
    /// Its instance or team broke in an earlier call. The text says how.
    #[error("its state is gone: {0}")]
    StateLost(String),
    /// The caller or a shutdown stopped it.
    #[error("it was cancelled")]
    Cancelled,
    /// The signal check ended the wait, and the job was cancelled.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// Its module or function could not be loaded.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// The pool could not run it.
    #[error(transparent)]
    Pool(#[from] PoolError),
    /// A call of a team failed because of this worker. The status is that of `error`.
    #[error("worker {worker_id}: {error}")]
    Team {
        /// Its place in the team, from 0.
        worker_id: u32,
        /// How it failed.
        error: Box<JobError>,
    },
    /// wexec itself failed, or a stream that the job was given did.
    #[error("{0}")]
    Internal(String),
    /// It ran on another machine, which sent only this much of its error.
    #[doc(hidden)]
    #[error("{message}")]
    Remote { status: Status, message: String, exit_code: Option<u8>, backtrace: Option<String> },
}

impl JobError {
    /// The status of the job.
    pub fn status(&self) -> Status {
        match self {
            Self::Error(_) | Self::Exception { .. } => Status::Error,
            Self::InvalidInput(_) => Status::InvalidInput,
            Self::InvalidOutput(_) => Status::InvalidOutput,
            Self::Exit { .. } => Status::Exit,
            Self::Panic { .. } => Status::Panic,
            Self::Trap { .. } => Status::Trap,
            Self::StackOverflow { .. } => Status::StackOverflow,
            Self::Timeout { .. } | Self::QueueTimeout { .. } => Status::Timeout,
            Self::CpuLimit { .. } => Status::CpuLimit,
            Self::FuelLimit { .. } => Status::FuelLimit,
            Self::MemoryLimit { .. } | Self::MemoryUnavailable(_) => Status::MemoryLimit,
            Self::OutputLimit { .. } => Status::OutputLimit,
            Self::DiskLimit { .. } => Status::DiskLimit,
            Self::Crashed(_) => Status::Crashed,
            Self::StateLost(_) => Status::StateLost,
            Self::Cancelled | Self::Interrupted(_) => Status::Cancelled,
            Self::Load(error) => error.status(),
            Self::Pool(error) => error.status(),
            Self::Team { error, .. } => error.status(),
            Self::Internal(_) => Status::InternalError,
            Self::Remote { status, .. } => *status,
        }
    }

    /// The guest's frames at a trap or stack overflow, one to a line and innermost first. For a script,
    /// it is the traceback as its language writes it. [`Outcome::backtrace`](crate::Outcome::backtrace) also has them
    /// for a panic and for a limit.
    pub fn backtrace(&self) -> Option<&str> {
        match self {
            Self::Exception { backtrace, .. }
            | Self::Trap { backtrace, .. }
            | Self::StackOverflow { backtrace, .. } => Some(backtrace),
            Self::Team { error, .. } | Self::Load(LoadError::Init { error, .. } | LoadError::Preload { error, .. }) => {
                error.backtrace()
            }
            Self::Remote { backtrace, .. } => backtrace.as_deref(),
            _ => None,
        }
    }

    /// The error of the signal check, if that is what this is and it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        match self {
            Self::Interrupted(interrupted) => interrupted.downcast_ref(),
            _ => None,
        }
    }

    /// Puts into words what a worker, which is not trusted, said of a job.
    pub(crate) fn new(failure: Failure, limits: &JobLimits, module: &str) -> Self {
        match failure {
            Failure::Error(text) => Self::Error(escape_controls(&text)),
            Failure::Exception { message, backtrace } => {
                Self::Exception { message: escape_controls(&message), backtrace: escape_controls(&backtrace) }
            }
            Failure::InvalidInput(text) => Self::InvalidInput(escape_controls(&text)),
            Failure::InvalidOutput(text) => Self::InvalidOutput(escape_controls(&text)),
            Failure::Exit(code) => Self::Exit { code },
            Failure::Panic { message, file, line } => {
                Self::Panic { message: escape_controls(&message), file: escape_line(&file), line }
            }
            Failure::Trap { message, backtrace } => {
                Self::Trap { message: escape_controls(&message), backtrace: escape_controls(&backtrace) }
            }
            Failure::StackOverflow { in_linear_memory, backtrace } => {
                Self::StackOverflow { in_linear_memory, backtrace: escape_controls(&backtrace) }
            }
            Failure::Timeout => Self::Timeout { limit: limits.timeout.unwrap_or_default() },
            Failure::CpuLimit => Self::CpuLimit { limit: limits.cpu_time.unwrap_or_default() },
            Failure::FuelLimit => Self::FuelLimit { limit: limits.fuel.unwrap_or(u64::MAX) },
            Failure::MemoryLimit(Refusal::Limit) => Self::MemoryLimit { limit: limits.memory },
            Failure::MemoryLimit(Refusal::AddressSpace) => Self::MemoryLimit { limit: None },
            Failure::MemoryLimit(refusal) => Self::MemoryUnavailable(format!(
                "{}; raising its limit will not help",
                describe_refusal(refusal, limits)
            )),
            Failure::OutputLimit => Self::OutputLimit { limit: framed(limits.output) },
            Failure::DiskLimit => Self::DiskLimit { limit: limits.disk.unwrap_or_default() },
            Failure::Cancelled => Self::Cancelled,
            Failure::Load(text) => LoadError::Invalid { module: module.to_owned(), reason: escape_line(&text) }.into(),
            Failure::Init(text) => {
                LoadError::Init { module: module.to_owned(), error: Box::new(Self::Error(escape_controls(&text))) }
                    .into()
            }
            Failure::Internal(text) => Self::Internal(escape_controls(&text)),
        }
    }
}

/// The error of an input that is over `limit` bytes.
pub fn input_too_large(limit: u64) -> JobError {
    JobError::InvalidInput(format!("the input is larger than the max-input limit of {}", size(limit)))
}

/// Completes "it ...".
pub(crate) fn describe_refusal(refusal: Refusal, limits: &JobLimits) -> String {
    match (refusal, limits.memory) {
        (Refusal::Limit, Some(limit)) => format!("was refused memory at its {} limit", size(limit)),
        (Refusal::Limit | Refusal::AddressSpace, _) => "was refused more memory than it can address".to_owned(),
        (Refusal::MemoryMaximum(bytes), _) => {
            format!("was refused memory at the module's own maximum of {}", size(bytes))
        }
        (Refusal::TableMaximum(len), _) => format!("was refused room in a table at its maximum of {len} elements"),
        (Refusal::System, _) => "was refused memory by the system".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_compiler_is_worth_another_try_and_is_invalid_to_an_embedder() {
        let error = LoadError::compiler_failed("a.wasm".to_owned(), "was killed");
        assert!(!error.is_lasting());
        assert_eq!(error.to_string(), error.clone().into_public().to_string());
        assert!(
            matches!(error.into_public(), LoadError::Invalid { reason, .. } if reason == "the compiler was killed")
        );
    }
}
