//! How a job ended.

use super::error::JobError;
use super::value::{Output, Payload};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::time::Duration;

macro_rules! statuses {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// The ways in which a job can end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Status {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        /// Every status.
        pub const STATUSES: &[Status] = &[$(Status::$variant),*];

        impl Status {
            /// Its name in JSON outcomes, such as `memory_limit`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

statuses! {
    /// It returned a value, or exited with 0.
    Ok = "ok",
    /// The function returned an error.
    Error = "error",
    /// The input does not parse, or does not fit the function's type.
    InvalidInput = "invalid_input",
    /// The result does not parse, or does not fit the caller's type.
    InvalidOutput = "invalid_output",
    /// It exited with a code other than 0.
    Exit = "exit",
    /// A Rust guest panicked.
    Panic = "panic",
    /// A wasm trap.
    Trap = "trap",
    /// It ran out of stack.
    StackOverflow = "stack_overflow",
    /// It ran past its wall time.
    Timeout = "timeout",
    /// It used up its CPU time.
    CpuLimit = "cpu_limit",
    /// It used up its fuel.
    FuelLimit = "fuel_limit",
    /// It could not go on without more memory than its limit.
    MemoryLimit = "memory_limit",
    /// It returned or printed too much.
    OutputLimit = "output_limit",
    /// It put too much in its scratch folder.
    DiskLimit = "disk_limit",
    /// Its worker died.
    Crashed = "crashed",
    /// Its instance or team broke earlier.
    StateLost = "state_lost",
    /// The caller, a signal or shutdown stopped it.
    Cancelled = "cancelled",
    /// Its module or function could not be loaded.
    LoadError = "load_error",
    /// wexec itself failed.
    InternalError = "internal_error",
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// What a job used. All but `queued` is zero for one that never started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// How long it waited for a worker.
    pub queued: Duration,
    /// From instantiation to return, host calls included.
    pub wall: Duration,
    /// The part of that on a processor.
    pub cpu: Duration,
    /// The guest's peak, in bytes.
    pub memory: u64,
    /// Whether the guest asked for more memory and was refused.
    pub memory_refused: bool,
    /// The fuel that it used, if that is metered.
    pub fuel: Option<u64>,
    /// How many HTTP requests it made. Each redirect is one more.
    pub requests: u64,
    /// The bytes in their bodies.
    pub bytes_sent: u64,
    /// The bytes in the bodies of the responses, before those were decompressed.
    pub bytes_received: u64,
}

/// The end of a job: its result or error, and either way what it printed and used.
///
/// ```
/// use std::time::Duration;
/// use wexec::{Limits, Pool, Status};
///
/// let plugin = Pool::new()?.plugin_bytes(r#"(module (func (export "_start") (loop (br 0))))"#).load()?;
/// let outcome = plugin.command().limits(Limits::default().timeout(Duration::from_millis(20))).run();
/// assert_eq!(outcome.status(), Status::Timeout);
/// assert_eq!(outcome.error_message().as_deref(), Some("ran past its 20ms limit"));
/// assert!(outcome.usage().wall >= Duration::from_millis(20));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "the job may have failed"]
pub struct Outcome<T> {
    pub(crate) result: Result<T, JobError>,
    pub(crate) usage: Usage,
    pub(crate) attempts: u32,
    pub(crate) worker_pid: Option<u32>,
    pub(crate) captured: Option<Box<Captured>>,
}

/// What a job left besides its result.
#[derive(Clone, Debug, Default)]
pub struct Captured {
    /// Stdout, and stderr.
    pub printed: [Vec<u8>; 2],
    /// The path and contents of each file that was collected.
    pub files: Vec<(String, bytes::Bytes)>,
    /// How the guest was refused memory, if it was. It completes "it ...".
    pub refusal: Option<String>,
    /// Why it did not get the retries that it had left.
    pub not_retried: Option<&'static str>,
    /// What a front end suggests doing about the error.
    pub advice: Option<String>,
    /// What was to be collected, and gave no file.
    pub unmatched: Vec<String>,
    /// Empty if the error has its own, or there is none.
    pub backtrace: String,
    /// Empty if there is none.
    pub profile: bytes::Bytes,
    /// The value with which a host function has stopped the step of a session.
    pub stop: Option<bytes::Bytes>,
}

impl<T> Outcome<T> {
    /// How it ended.
    pub fn status(&self) -> Status {
        self.result.as_ref().map_or_else(JobError::status, |_| Status::Ok)
    }

    /// Its result or error.
    pub fn result(&self) -> Result<&T, &JobError> {
        self.result.as_ref()
    }

    /// The text of its error. For an exit or a stack overflow, that also says if the guest had been refused memory, which
    /// is how Go, Zig and CPython die of it. It also says why a job was not [retried](crate::JobBuilder::retries).
    pub fn error_message(&self) -> Option<String> {
        let error = self.result.as_ref().err()?;
        let message = match (error, self.captured.as_deref()) {
            (JobError::Exit { .. }, Some(Captured { refusal: Some(refusal), .. })) => {
                format!("{error} after it {refusal}")
            }
            (JobError::StackOverflow { .. }, Some(Captured { refusal: Some(refusal), .. })) => {
                format!("{error}; it also {refusal}")
            }
            (_, Some(Captured { not_retried: Some(why), .. })) => format!("{error}; {why}"),
            _ => error.to_string(),
        };
        Some(match self.captured.as_ref().and_then(|captured| captured.advice.as_ref()) {
            Some(advice) => format!("{message}; {advice}"),
            None => message,
        })
    }

    /// Gives up all but the result or error.
    ///
    /// # Errors
    ///
    /// Says how the job ended, if not with a result.
    pub fn into_result(self) -> Result<T, JobError> {
        self.result
    }

    /// What the guest printed to stdout, unless that was streamed.
    pub fn stdout(&self) -> &[u8] {
        self.captured.as_ref().map_or(&[], |captured| &captured.printed[0])
    }

    /// What the guest printed to stderr, unless that was streamed.
    pub fn stderr(&self) -> &[u8] {
        self.captured.as_ref().map_or(&[], |captured| &captured.printed[1])
    }

    /// The path and contents of each file that [`collect`](crate::JobBuilder::collect) took. Each path is relative, and
    /// has no `..`.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.captured.iter().flat_map(|captured| &captured.files).map(|(path, contents)| (&**path, &**contents))
    }

    /// What was given to [`collect`](crate::JobBuilder::collect) and matched no file.
    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.captured.iter().flat_map(|captured| &captured.unmatched).map(String::as_str)
    }

    /// Where the guest was when it trapped, panicked or reached a limit: its frames, one to a line and innermost first,
    /// with files and lines if the module has debug information. For a script, it is the traceback of an exception.
    pub fn backtrace(&self) -> Option<&str> {
        let own = self.result.as_ref().err()?.backtrace();
        own.or(self.captured.as_ref().map(|captured| &*captured.backtrace)).filter(|frames| !frames.is_empty())
    }

    /// The JSON that [`profile`](crate::JobBuilder::profile) asked for, which the Firefox Profiler opens.
    pub fn profile(&self) -> Option<&[u8]> {
        self.captured.as_ref().map(|captured| &*captured.profile).filter(|json| !json.is_empty())
    }

    /// What its last attempt used.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// How often it was started: never more than once without [`retries`](crate::JobBuilder::retries).
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The process that ran it.
    pub fn worker_pid(&self) -> Option<u32> {
        self.worker_pid
    }

    /// Keeps only what the job printed and used.
    pub(crate) fn with_error<U>(self, error: JobError) -> Outcome<U> {
        let Self { usage, attempts, worker_pid, captured, .. } = self;
        Outcome { result: Err(error), usage, attempts, worker_pid, captured }
    }

    pub(crate) fn and_then<U>(self, convert: impl FnOnce(T) -> Result<U, JobError>) -> Outcome<U> {
        let Self { result, usage, attempts, worker_pid, captured } = self;
        Outcome { result: result.and_then(convert), usage, attempts, worker_pid, captured }
    }
}

/// The outcome of a job that never started.
impl<T> From<JobError> for Outcome<T> {
    fn from(error: JobError) -> Self {
        Self { result: Err(error), usage: Usage::default(), attempts: 0, worker_pid: None, captured: None }
    }
}

impl Outcome<Payload> {
    /// Gives the result a type. If it does not fit, the status becomes [`Status::InvalidOutput`].
    pub fn decode<O: Output>(self) -> Outcome<O> {
        self.and_then(Payload::decode)
    }
}

/// Roughly, the bytes that an outcome holds, given those of its result.
pub fn weight<T>(outcome: &Outcome<T>, result_len: impl FnOnce(&T) -> usize) -> usize {
    let text = |error: &JobError| error.to_string().len() + outcome.backtrace().map_or(0, str::len);
    let captured = outcome.captured.as_ref().map_or(0, |captured| {
        let files = captured.files.iter().map(|(path, contents)| path.len() + contents.len());
        let others = captured.printed.iter().map(Vec::len).chain(captured.unmatched.iter().map(String::len));
        files.chain(others).sum::<usize>() + captured.profile.len()
    });
    outcome.result.as_ref().map_or_else(text, result_len) + captured
}
