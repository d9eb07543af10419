//! Turns the description of a job, from a record or from the network, into a job of the pool.

use crate::flags::{Pair, Sandbox, with_settings};
use crate::json;
use crate::limits::LimitFlags;
use crate::module::{Contents, Entry, NoEntry};
use crate::verdict::Printed;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use wexec::{Function, InputKind, JobBuilder, JobError, Jobs, LoadError, Payload, Plugin, Pool, PoolError};

/// How many plugins stay loaded, and how much they may hold together.
const MAX_PLUGINS: usize = 512;
const MAX_PLUGIN_BYTES: usize = 1 << 30;
/// How much of what a failed `init` printed is repeated in the line of each job.
const MAX_PRINTED: usize = 16 << 10;

/// All of a job but its module's bytes and its input. The jobs of a `map` share one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Target {
    /// What messages call the module.
    pub(crate) name: String,
    pub(crate) digest: [u8; 32],
    pub(crate) function: Option<String>,
    pub(crate) args: Vec<String>,
    pub(crate) env: Vec<Pair>,
    pub(crate) config: Vec<Pair>,
    pub(crate) files: Vec<(String, Bytes)>,
    pub(crate) collect: Vec<String>,
    pub(crate) limits: LimitFlags,
    /// Those of a client's command line, which hold for the plugin's `init` too.
    pub(crate) plugin_limits: LimitFlags,
    pub(crate) reuse: bool,
    pub(crate) retries: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Input {
    None,
    /// One value, which has been checked. A function that takes bytes gets its text.
    Json(Bytes),
    /// Like `Json`, but a string gives a function that takes bytes, or a command, what is in the string.
    Field(Bytes),
    /// A string for a function that takes a value, and a line for a command.
    Line(Bytes),
    /// As it is.
    Raw(Bytes),
}

pub(crate) struct Work {
    pub(crate) target: Arc<Target>,
    pub(crate) module: Bytes,
    pub(crate) input: Input,
}

impl Work {
    /// Roughly, the bytes of all but the module.
    pub(crate) fn len(&self) -> usize {
        self.input.len() + self.target.files.iter().map(|(_, contents)| contents.len()).sum::<usize>()
    }
}

impl Input {
    fn len(&self) -> usize {
        match self {
            Self::None => 0,
            Self::Json(bytes) | Self::Field(bytes) | Self::Line(bytes) | Self::Raw(bytes) => bytes.len(),
        }
    }

    /// The bytes that `entry` is to get.
    pub(crate) fn encode(self, entry: Entry<'_>) -> Result<wexec::Bytes, JobError> {
        let takes_value = matches!(entry, Entry::Function(_, InputKind::Value));
        Ok(match self {
            Self::None if takes_value => "null".into(),
            Self::None => wexec::Bytes::default(),
            Self::Json(line) | Self::Line(line) if entry == Entry::Command => [&line[..], b"\n"].concat().into(),
            Self::Line(text) if takes_value => {
                let text = str::from_utf8(&text)
                    .map_err(|error| JobError::InvalidInput(format!("the text is not UTF-8: {error}")))?;
                let mut string = Vec::with_capacity(text.len() + 2);
                json::push(&mut string, text);
                string.into()
            }
            Self::Field(value) if !takes_value => {
                serde_json::from_slice::<String>(&value).map_or(value, Bytes::from).into()
            }
            Self::Json(bytes) | Self::Field(bytes) | Self::Line(bytes) | Self::Raw(bytes) => bytes.into(),
        })
    }
}

/// What decides whether two jobs can use one plugin.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    name: String,
    digest: [u8; 32],
    env: Vec<Pair>,
    config: Vec<Pair>,
    limits: [LimitFlags; 2],
    needs_scratch: bool,
    reuse: bool,
}

/// Why there is no job, with what the `init` of its plugin printed.
#[derive(Clone)]
pub(crate) struct NotRun {
    pub(crate) error: JobError,
    pub(crate) printed: Printed,
}

impl<E: Into<JobError>> From<E> for NotRun {
    fn from(error: E) -> Self {
        Self { error: error.into(), printed: Printed::default() }
    }
}

enum Resolved {
    Command(Plugin),
    Function(Function<wexec::Bytes, Payload>, InputKind),
}

/// Sends `job`, or its failure in its place.
pub(crate) fn send<T: Send>(
    jobs: &mut Jobs<T>,
    tag: T,
    job: Result<JobBuilder<Payload>, JobError>,
) -> Result<(), PoolError> {
    match job {
        Ok(job) => jobs.send(tag, job),
        Err(JobError::Load(LoadError::Interrupted(interrupted))) => Err(interrupted.into()),
        Err(error) => jobs.send_failed(tag, error),
    }
}

/// Loads each module once, with the grants and under the limits of the command line.
pub(crate) struct Runner {
    pool: Pool,
    sandbox: Sandbox,
    plugins: HashMap<Key, Result<Plugin, NotRun>>,
    /// The keys of `plugins`, oldest first, with what each holds.
    ages: VecDeque<(Key, usize)>,
    bytes: usize,
    last: Option<(Arc<Target>, Result<Resolved, NotRun>)>,
}

impl Runner {
    pub(crate) fn new(pool: Pool, sandbox: Sandbox) -> Self {
        Self { pool, sandbox, plugins: HashMap::new(), ages: VecDeque::new(), bytes: 0, last: None }
    }

    pub(crate) fn plugin(&mut self, target: &Target, module: &Bytes) -> Result<Plugin, NotRun> {
        // A command takes its variables with each job, so they need no plugin of their own.
        let plain = self.load(target, module, &[]);
        match plain {
            Ok(plugin)
                if plugin.info().kind.is_command() && target.function.as_ref().is_none_or(|it| it == "_start") =>
            {
                Ok(plugin)
            }
            Ok(_) | Err(NotRun { error: JobError::Load(LoadError::Init { .. }), .. }) if !target.env.is_empty() => {
                self.load(target, module, &target.env)
            }
            plain => plain,
        }
    }

    fn load(&mut self, target: &Target, module: &Bytes, env: &[Pair]) -> Result<Plugin, NotRun> {
        let key = Key {
            name: target.name.clone(),
            digest: target.digest,
            env: env.to_vec(),
            config: target.config.clone(),
            limits: [target.limits.fixed_at_load(), target.plugin_limits],
            needs_scratch: self.sandbox.grants.scratch.is_none()
                && !(target.files.is_empty() && target.collect.is_empty()),
            reuse: target.reuse,
        };
        if let Some(known) = self.plugins.get(&key) {
            return known.clone();
        }
        let (own, inherited) = (key.limits[0], key.limits[1].or(&self.sandbox.limits));
        let limits =
            LimitFlags { fuel: inherited.fuel.filter(|fuel| fuel.0.is_some()).or(own.fuel), ..own.or(&inherited) };
        let builder = self.sandbox.apply(self.pool.plugin_bytes(module.clone()).name(&key.name));
        let builder = with_settings(builder, env, &key.config).limits(limits.limits()).reuse_instances(key.reuse);
        let outcome = if key.needs_scratch { builder.scratch("/") } else { builder }.load_outcome();
        let printed = Printed::by(&outcome, MAX_PRINTED);
        let loaded = outcome.into_result().map_err(|error| NotRun { error, printed });
        if !matches!(loaded, Err(NotRun { error: JobError::Load(LoadError::Pool(_) | LoadError::Interrupted(_)), .. }))
        {
            let settings: usize =
                key.env.iter().chain(&key.config).map(|(key, value)| key.len() + value.len() + 64).sum();
            let bytes = loaded.as_ref().map_or(0, Plugin::size) + 2 * settings;
            self.bytes += bytes;
            while (self.ages.len() == MAX_PLUGINS || self.bytes > MAX_PLUGIN_BYTES)
                && let Some((oldest, bytes)) = self.ages.pop_front()
            {
                self.plugins.remove(&oldest);
                self.bytes -= bytes;
            }
            self.ages.push_back((key.clone(), bytes));
            self.plugins.insert(key, loaded.clone());
        }
        loaded
    }

    fn resolve(&mut self, target: &Target, module: &Bytes) -> Result<Resolved, NotRun> {
        let plugin = self.plugin(target, module)?;
        match Entry::choose(&target.name, plugin.info(), target.function.as_deref()) {
            Ok(Entry::Command) => Ok(Resolved::Command(plugin)),
            Ok(Entry::Function(name, _)) if !target.args.is_empty() => {
                Err(JobError::InvalidInput(format!("only a command takes `args`, and `{name}` is a function")).into())
            }
            Ok(Entry::Function(name, kind)) => Ok(Resolved::Function(plugin.function(name)?, kind)),
            Err(NoEntry::Missing(error)) => Err(error.into()),
            Err(NoEntry::Ambiguous(choices)) => {
                Err(JobError::InvalidInput(format!("{choices}; choose one with `function`")).into())
            }
        }
    }

    pub(crate) fn job(&mut self, Work { target, module, input }: Work) -> Result<JobBuilder<Payload>, NotRun> {
        let last = match self.last.take().filter(|(last, _)| Arc::ptr_eq(last, &target)) {
            Some(last) => last,
            None => (target.clone(), self.resolve(&target, &module)),
        };
        Ok(match self.last.insert(last).1.as_ref().map_err(Clone::clone)? {
            Resolved::Command(plugin) => {
                let command = plugin.command().args(&target.args).stdin(input.encode(Entry::Command)?);
                target.env.iter().fold(target.shape(command), |command, (key, value)| command.env(key, value)).untyped()
            }
            Resolved::Function(function, kind) => {
                target.shape(function.job(&input.encode(Entry::Function("", *kind))?))
            }
        })
    }
}

impl Target {
    pub(crate) fn of(name: String, contents: &Contents) -> Self {
        Self { name, digest: contents.digest.into(), ..Self::default() }
    }

    /// Each option costs an allocation, so only those that are set are applied.
    fn shape<O>(&self, job: JobBuilder<O>) -> JobBuilder<O> {
        let job = if self.limits == LimitFlags::default() { job } else { job.limits(self.limits.limits()) };
        let job = if self.retries == 0 { job } else { job.retries(self.retries) };
        let job = self.files.iter().fold(job, |job, (path, contents)| job.file(path, contents.clone()));
        self.collect.iter().fold(job, JobBuilder::collect)
    }
}
