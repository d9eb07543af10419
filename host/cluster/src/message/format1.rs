//! The bodies of format 1, as postcard.
//!
//! The private types here are frozen: postcard has no names, so the order of their fields and variants is the format.
//! No type of another crate of wexec is serialized, and so none can change it.
//!
//! What came later follows a body, if any of it is set: limits by name and then tenants, or the times that jobs were
//! queued, what they were to collect in vain, and then their HTTP requests. A release that does not know of it reads no
//! further.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use wexec_core::{JobError, Limit, Limits, Outcome, RawJson, Status, Usage};
use wexec_front::spec::{self, Captured, JobInput, Value, limit_table};

#[cfg(test)]
mod tests;

const LIMIT_NAMES: [&str; 11] = [
    "timeout",
    "cpu_time",
    "fuel",
    "memory",
    "stack",
    "max_output",
    "max_disk",
    "max_input",
    "max_module",
    "compile_timeout",
    "compile_memory",
];

const STATUSES: [Status; 19] = [
    Status::Ok,
    Status::Error,
    Status::InvalidInput,
    Status::InvalidOutput,
    Status::Exit,
    Status::Panic,
    Status::Trap,
    Status::StackOverflow,
    Status::Timeout,
    Status::CpuLimit,
    Status::FuelLimit,
    Status::MemoryLimit,
    Status::OutputLimit,
    Status::DiskLimit,
    Status::Crashed,
    Status::StateLost,
    Status::Cancelled,
    Status::LoadError,
    Status::InternalError,
];

/// In the order of [`LIMIT_NAMES`]: unset, lifted, or a number. Times are in nanoseconds.
#[derive(Serialize, Deserialize)]
struct LimitList([Option<Option<u64>>; 11]);

/// For each [`LimitList`] of a body in turn, the other limits that are set.
type LaterLimits = Vec<Vec<(String, Option<u64>)>>;

fn later_limits<'a>(all: impl Iterator<Item = &'a Limits>) -> LaterLimits {
    let later = |limits| {
        let later =
            limit_table::LIMITS.iter().filter(|it| !LIMIT_NAMES.contains(&it.name) && (it.get)(limits) != Limit::Unset);
        later.map(|it| (it.name.to_owned(), (it.get)(limits).value())).collect()
    };
    all.map(later).collect()
}

fn encode_with_later(body: &impl Serialize, later: LaterLimits) -> postcard::Result<Vec<u8>> {
    if later.iter().all(Vec::is_empty) { postcard::to_stdvec(body) } else { postcard::to_stdvec(&(body, later)) }
}

/// Takes a list off the start of what follows a body. It is empty if nothing does.
fn take_later<T: DeserializeOwned>(rest: &mut &[u8]) -> postcard::Result<Vec<T>> {
    if rest.is_empty() {
        return Ok(Vec::new());
    }
    let list;
    (list, *rest) = postcard::take_from_bytes(rest)?;
    Ok(list)
}

fn add_later<'a>(later: LaterLimits, all: impl Iterator<Item = &'a mut Limits>) {
    for (limits, later) in all.zip(later) {
        later.into_iter().for_each(|(name, number)| set(limits, &name, number));
    }
}

fn set(limits: &mut Limits, name: &str, number: Option<u64>) {
    if let Ok(limit) = limit_table::named(name) {
        (limit.set)(limits, number.map_or(Limit::Unlimited, Limit::Value));
    }
}

#[derive(Serialize, Deserialize)]
struct Target {
    name: String,
    digest: [u8; 32],
    function: Option<String>,
    args: Vec<String>,
    env: Vec<(String, String)>,
    config: Vec<(String, String)>,
    files: Vec<(String, Bytes)>,
    collect: Vec<String>,
    limits: LimitList,
    plugin_limits: LimitList,
    reuse: bool,
    retries: u32,
}

#[derive(Serialize, Deserialize)]
enum Input {
    None,
    Json(Bytes),
    Field(Bytes),
    Line(Bytes),
    Raw(Bytes),
}

#[derive(Serialize, Deserialize)]
struct Verdict {
    /// An index into [`STATUSES`].
    status: u32,
    output: Output,
    wall: Duration,
    cpu: Duration,
    memory: u64,
    memory_refused: bool,
    fuel: Option<u64>,
    attempts: u32,
    details: Option<Details>,
}

#[derive(Serialize, Deserialize)]
enum Output {
    None,
    Json(String),
    Bytes(Bytes),
}

#[derive(Default, Serialize, Deserialize)]
struct Details {
    error: Option<String>,
    exit_code: Option<u8>,
    backtrace: Option<String>,
    stdout: Bytes,
    stderr: Bytes,
    files: Vec<(String, Bytes)>,
}

/// Some of the jobs of a run.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Chunk {
    pub(crate) targets: Vec<Arc<spec::Target>>,
    /// Each job's number in its run, the index of its target, and its input.
    pub(crate) jobs: Vec<(u64, usize, JobInput)>,
}

impl Chunk {
    pub(crate) fn encode(&self) -> postcard::Result<Vec<u8>> {
        let targets: Vec<_> = self.targets.iter().map(|target| Target::from(spec::Target::clone(target))).collect();
        let jobs: Vec<_> =
            self.jobs.iter().map(|(job, target, input)| (job, target, Input::from(input.clone()))).collect();
        let later = later_limits(self.targets.iter().flat_map(|it| [&it.limits, &it.plugin_limits]));
        let tenants: Vec<_> = self.targets.iter().map(|target| &target.tenant).collect();
        // An earlier release overlooks these, which only makes the jobs slower.
        let preloads: Vec<_> = self.targets.iter().map(|target| &target.preload).collect();
        if self.has_engines() {
            let engines: Vec<_> = self.targets.iter().map(|target| &target.engine).collect();
            return postcard::to_stdvec(&(targets, jobs, later, tenants, preloads, engines));
        }
        if preloads.iter().any(|modules| !modules.is_empty()) {
            return postcard::to_stdvec(&(targets, jobs, later, tenants, preloads));
        }
        if self.has_tenants() {
            return postcard::to_stdvec(&(targets, jobs, later, tenants));
        }
        encode_with_later(&(targets, jobs), later)
    }

    /// Whether the first release would overlook some of what it asks for: tenants, later limits, or globs.
    pub(crate) fn needs_later_release(&self) -> bool {
        let limits = later_limits(self.targets.iter().flat_map(|it| [&it.limits, &it.plugin_limits]));
        let mut to_collect = self.targets.iter().flat_map(|target| &target.collect);
        self.has_tenants()
            || !limits.iter().all(Vec::is_empty)
            || to_collect.any(|path| path.contains(['*', '?']) || path.ends_with('/'))
    }

    pub(crate) fn has_engines(&self) -> bool {
        self.targets.iter().any(|target| target.engine.is_some())
    }

    fn has_tenants(&self) -> bool {
        self.targets.iter().any(|target| target.tenant.is_some())
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let ((targets, jobs), mut rest) =
            postcard::take_from_bytes::<(Vec<Target>, Vec<(u64, usize, Input)>)>(bytes).ok()?;
        let mut targets: Vec<spec::Target> = targets.into_iter().map(Into::into).collect();
        add_later(
            take_later(&mut rest).ok()?,
            targets.iter_mut().flat_map(|it| [&mut it.limits, &mut it.plugin_limits]),
        );
        for (target, tenant) in targets.iter_mut().zip(take_later(&mut rest).ok()?) {
            target.tenant = tenant;
        }
        for (target, modules) in targets.iter_mut().zip(take_later(&mut rest).ok()?) {
            target.preload = modules;
        }
        for (target, engine) in targets.iter_mut().zip(take_later(&mut rest).ok()?) {
            target.engine = engine;
        }
        jobs.iter().all(|&(_, target, _)| target < targets.len()).then(|| Self {
            targets: targets.into_iter().map(Arc::new).collect(),
            jobs: jobs.into_iter().map(|(job, target, input)| (job, target, input.into())).collect(),
        })
    }
}

/// The outcomes of some of a chunk's jobs, with the number of each.
pub(crate) type Part = Vec<(u64, Outcome<Value>)>;

/// The HTTP requests of a job, the bytes that it has sent, and those that it has received.
type Traffic = [u64; 3];

pub(crate) fn encode_part(part: Part) -> postcard::Result<Vec<u8>> {
    let queued: Vec<_> = part.iter().map(|(_, outcome)| outcome.usage().queued).collect();
    let unmatched: Vec<Vec<_>> = part.iter().map(|(_, it)| it.unmatched().map(str::to_owned).collect()).collect();
    let usages = part.iter().map(|(_, outcome)| outcome.usage());
    let traffic: Vec<Traffic> = usages.map(|it| [it.requests, it.bytes_sent, it.bytes_received]).collect();
    let verdicts: Vec<_> = part.into_iter().map(|(job, outcome)| (job, Verdict::from(outcome))).collect();
    if traffic.iter().any(|&[requests, ..]| requests > 0) {
        postcard::to_stdvec(&(verdicts, queued, unmatched, traffic))
    } else if !unmatched.iter().all(Vec::is_empty) {
        postcard::to_stdvec(&(verdicts, queued, unmatched))
    } else if !queued.iter().all(Duration::is_zero) {
        postcard::to_stdvec(&(verdicts, queued))
    } else {
        postcard::to_stdvec(&verdicts)
    }
}

/// It refuses a result that is not one JSON value, with which a machine could forge a line of the client's output.
pub(crate) fn decode_part(bytes: &[u8]) -> Option<Part> {
    let (verdicts, mut rest) = postcard::take_from_bytes::<Vec<(u64, Verdict)>>(bytes).ok()?;
    let mut queued = take_later(&mut rest).ok()?.into_iter();
    let mut unmatched = take_later(&mut rest).ok()?.into_iter();
    let mut traffic = take_later(&mut rest).ok()?.into_iter();
    let mut outcome = |it: Verdict| {
        let mut usage = Usage::default();
        usage.queued = queued.next().unwrap_or_default();
        let traffic: Traffic = traffic.next().unwrap_or_default();
        [usage.requests, usage.bytes_sent, usage.bytes_received] = traffic;
        it.into_outcome(usage, unmatched.next().unwrap_or_default())
    };
    verdicts.into_iter().map(|(job, verdict)| Some((job, outcome(verdict)?))).collect()
}

/// A serving machine's answer to a ping.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Offer {
    pub(crate) workers: usize,
    pub(crate) ceilings: Limits,
}

impl Offer {
    pub(crate) fn encode(&self) -> postcard::Result<Vec<u8>> {
        encode_with_later(&(self.workers, LimitList::from(self.ceilings)), later_limits([&self.ceilings].into_iter()))
    }

    pub(crate) fn decode(bytes: &[u8]) -> postcard::Result<Self> {
        let ((workers, ceilings), mut rest) = postcard::take_from_bytes::<(_, LimitList)>(bytes)?;
        let mut ceilings = ceilings.into();
        add_later(take_later(&mut rest)?, [&mut ceilings].into_iter());
        Ok(Self { workers, ceilings })
    }
}

impl From<Limits> for LimitList {
    fn from(limits: Limits) -> Self {
        let get = |name| limit_table::named(name).map_or(Limit::Unset, |limit| (limit.get)(&limits));
        Self(LIMIT_NAMES.map(get).map(|limit| (limit != Limit::Unset).then(|| limit.value())))
    }
}

impl From<LimitList> for Limits {
    fn from(list: LimitList) -> Self {
        let mut limits = Self::default();
        for (name, given) in LIMIT_NAMES.into_iter().zip(list.0) {
            if let Some(number) = given {
                set(&mut limits, name, number);
            }
        }
        limits
    }
}

/// Converts in both directions between a frozen type and its twin. Every field and variant is named, so that a change
/// to the twin does not compile until it has been thought about here.
macro_rules! twins {
    ($frozen:ty, $twin:ty: struct $($field:ident)*; later $($later:ident)*) => {
        impl From<$twin> for $frozen {
            fn from(value: $twin) -> Self {
                Self { $($field: Into::into(value.$field)),* }
            }
        }

        impl From<$frozen> for $twin {
            fn from(value: $frozen) -> Self {
                Self { $($field: Into::into(value.$field),)* $($later: Default::default()),* }
            }
        }
    };
    ($one:ty, $other:ty: enum $($variants:ident)*) => {
        twins!(@from $one => $other: enum $($variants)*);
        twins!(@from $other => $one: enum $($variants)*);
    };
    (@from $from:ty => $to:ty: enum $unit:ident $($variant:ident)*) => {
        impl From<$from> for $to {
            fn from(value: $from) -> Self {
                type Source = $from;
                match value {
                    Source::$unit => Self::$unit,
                    $(Source::$variant(bytes) => Self::$variant(bytes),)*
                }
            }
        }
    };
}

twins!(Target, spec::Target: struct name digest function args env config files collect limits plugin_limits reuse retries; later engine preload tenant wants_scratch);
twins!(Input, JobInput: enum None Json Field Line Raw);

impl From<Outcome<Value>> for Verdict {
    fn from(outcome: Outcome<Value>) -> Self {
        let details = spec::Details::of(&outcome).map(|details| Details {
            error: details.error,
            exit_code: details.exit_code,
            backtrace: details.backtrace.map(str::to_owned),
            stdout: Bytes::copy_from_slice(details.printed[0]),
            stderr: Bytes::copy_from_slice(details.printed[1]),
            files: details
                .files
                .iter()
                .map(|&(path, bytes)| (path.to_owned(), Bytes::copy_from_slice(bytes)))
                .collect(),
        });
        // A status that this format lacks goes as the last, which is `internal_error`.
        let status =
            STATUSES.iter().position(|&status| status == outcome.status()).unwrap_or(STATUSES.len() - 1) as u32;
        let (Usage { wall, cpu, memory, memory_refused, fuel, .. }, attempts) = (outcome.usage(), outcome.attempts());
        let output = match outcome.into_result() {
            Ok(Value::Json(json)) => Output::Json(json.into()),
            Ok(Value::Bytes(bytes)) => Output::Bytes(bytes.into()),
            Ok(Value::None) | Err(_) => Output::None,
        };
        Self { status, output, wall, cpu, memory, memory_refused, fuel, attempts, details }
    }
}

impl Verdict {
    /// `usage` has what came later.
    fn into_outcome(self, mut usage: Usage, unmatched: Vec<String>) -> Option<Outcome<Value>> {
        let has_details = self.details.is_some();
        let Details { error, exit_code, backtrace, stdout, stderr, files } = self.details.unwrap_or_default();
        let result = match (*STATUSES.get(self.status as usize)?, self.output) {
            (Status::Ok, Output::None) => Ok(Value::None),
            (Status::Ok, Output::Json(json)) => Ok(Value::Json(RawJson::new(json).ok()?)),
            (Status::Ok, Output::Bytes(bytes)) => Ok(Value::Bytes(bytes.into())),
            (status, _) => Err(JobError::Remote { status, message: error.unwrap_or_default(), exit_code, backtrace }),
        };
        (usage.wall, usage.cpu, usage.fuel) = (self.wall, self.cpu, self.fuel);
        (usage.memory, usage.memory_refused) = (self.memory, self.memory_refused);
        let captured = has_details.then(|| {
            Box::new(Captured { printed: [stdout.into(), stderr.into()], files, unmatched, ..Captured::default() })
        });
        Some(spec::assemble(result, usage, self.attempts, captured))
    }
}
