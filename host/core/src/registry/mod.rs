//! From a job that arrives as data to a job of the pool. Each plugin is loaded once, and stays for a while.

mod modules;
mod plugins;

pub use modules::{Module, ModuleFiles};

use crate::api::{Function, JobBuilder, Jobs, Plugin, PluginBuilder, Pool};
use crate::spec::{
    self, Entry, JobError, JobInput, JobSpec, Language, Limit, Limits, LoadError, NoEntry, Outcome, Pair,
};
use crate::spec::{Payload, PoolError, Target};
use bytes::Bytes;
use plugins::Plugins;
use std::sync::Arc;
use wexec_wire::info::InputKind;

/// How much of what a failed `init` printed is repeated in the outcome of each job.
const MAX_PRINTED: usize = 16 << 10;

/// The outcome of a job that could not be described, with what the `init` of its plugin printed.
pub type NotRun = Box<Outcome<Payload>>;

/// Makes a [`NotRun`].
pub fn not_run(error: impl Into<JobError>) -> NotRun {
    Box::new(error.into().into())
}

/// The plugins that jobs have named. A load holds up only the threads that want the same plugin.
pub struct Registry {
    pool: Pool,
    limits: Limits,
    grant: Box<dyn Fn(PluginBuilder) -> PluginBuilder + Send + Sync>,
    plugins: Plugins<Key, Result<Plugin, NotRun>>,
}

/// What decides whether two jobs can use one plugin.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    name: String,
    digest: [u8; 32],
    env: Vec<Pair>,
    config: Vec<Pair>,
    limits: Limits,
    has_files: bool,
    /// Whether it is a script whose functions are called.
    calls_script: bool,
    reuse: bool,
}

impl Registry {
    /// Jobs inherit `limits`, and `grant` gives each plugin what all of them have.
    pub fn new(
        pool: Pool,
        limits: Limits,
        grant: impl Fn(PluginBuilder) -> PluginBuilder + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { pool, limits, grant: Box::new(grant), plugins: Plugins::default() })
    }

    /// The pool that it loads plugins in.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// The limits that jobs inherit.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Returns the plugin that runs the jobs of `target`.
    pub fn plugin(&self, target: &Target, module: &Bytes) -> Result<Plugin, NotRun> {
        if names_function(target.function.as_deref()) {
            return self.load(target, module, &target.env);
        }
        // A command takes its variables with each job, so they need no plugin of their own.
        let plain = self.load(target, module, &[]);
        let needs_env = match &plain {
            Ok(plugin) => !plugin.info().kind.is_command(),
            Err(outcome) => matches!(outcome.result(), Err(JobError::Load(LoadError::Init { .. }))),
        };
        if needs_env && !target.env.is_empty() { self.load(target, module, &target.env) } else { plain }
    }

    fn load(&self, target: &Target, module: &Bytes, env: &[Pair]) -> Result<Plugin, NotRun> {
        let key = Key {
            name: target.name.clone(),
            digest: target.digest,
            env: env.to_vec(),
            config: target.config.clone(),
            limits: limits_at_load(target.limits, target.plugin_limits.or(self.limits)),
            has_files: !(target.files.is_empty() && target.collect.is_empty()),
            calls_script: Language::of_path(&target.name).is_some() && names_function(target.function.as_deref()),
            reuse: target.reuse,
        };
        self.plugins.get_or_load(key, |key| {
            let loaded = self.builder(key, module).load_outcome();
            let settings: usize =
                key.env.iter().chain(&key.config).map(|(key, value)| key.len() + value.len() + 64).sum();
            match &loaded.result {
                Ok(plugin) => (Ok(plugin.clone()), Some(plugin.0.size() + 2 * settings)),
                Err(error) => {
                    let may_pass = matches!(error, JobError::Load(LoadError::Pool(_) | LoadError::Interrupted(_)));
                    let outcome = spec::after_init(error.clone().into(), &loaded, MAX_PRINTED);
                    (Err(Box::new(outcome)), (!may_pass).then_some(2 * settings))
                }
            }
        })
    }

    fn builder(&self, key: &Key, module: &Bytes) -> PluginBuilder {
        let mut builder = (self.grant)(from_bytes(&self.pool, &key.name, module.clone()));
        let settings = &mut builder.0.settings;
        settings.env.extend(key.env.iter().cloned());
        settings.config.extend(key.config.iter().cloned());
        (settings.expects_files, settings.expects_calls) = (key.has_files, key.calls_script);
        builder.limits(key.limits).reuse_instances(key.reuse)
    }

    fn resolve(&self, target: &Target, module: &Bytes) -> Result<Resolved, NotRun> {
        let plugin = self.plugin(target, module)?;
        let refuse = |why| Err(not_run(JobError::InvalidInput(why)));
        match Entry::choose(&target.name, plugin.info(), target.function.as_deref()) {
            Ok(Entry::Command) => Ok(Resolved::Command(plugin)),
            Ok(Entry::Function(name, _)) if !target.args.is_empty() => {
                refuse(format!("only a command takes `args`, and `{name}` is a function"))
            }
            Ok(Entry::Function(name, kind)) => Ok(Resolved::Function(plugin.function(name).map_err(not_run)?, kind)),
            Err(NoEntry::Missing(error)) => Err(not_run(error)),
            Err(NoEntry::Ambiguous(choices)) => refuse(format!("{choices}; choose one with `function`")),
        }
    }
}

/// Starts to describe a plugin whose file has been read. Its name says whether it is a script.
pub fn from_bytes(pool: &Pool, name: &str, module: Bytes) -> PluginBuilder {
    let mut builder = pool.plugin_bytes(module).name(name);
    builder.0.settings.language = Language::of_path(name);
    builder
}

/// If `function` is one, has the top level of a script run at load, so that the outcome of loading has what it printed.
pub fn expecting(mut builder: PluginBuilder, function: Option<&str>) -> PluginBuilder {
    builder.0.settings.expects_calls = names_function(function);
    builder
}

fn names_function(function: Option<&str>) -> bool {
    function.is_some_and(|name| name != "_start")
}

/// A job's own limits only shape its plugin where they are fixed at load. Of fuel, that is whether it is metered.
fn limits_at_load(own: Limits, inherited: Limits) -> Limits {
    let Limits { stack, max_module, init_timeout, compile_timeout, compile_memory, .. } = own;
    let is_newly_metered = own.fuel.value().is_some() && inherited.fuel.value().is_none();
    let fuel = if is_newly_metered { Limit::Value(u64::MAX) } else { Limit::Unset };
    Limits { fuel, stack, max_module, init_timeout, compile_timeout, compile_memory, ..Limits::default() }.or(inherited)
}

enum Resolved {
    Command(Plugin),
    Function(Function<spec::Bytes, Payload>, InputKind),
}

/// One thread's use of a registry. Jobs in a row that share their target cost no lookup.
pub struct Resolver {
    registry: Arc<Registry>,
    last: Option<(Arc<Target>, Result<Resolved, NotRun>)>,
}

impl Resolver {
    /// Makes one for `registry`.
    pub fn new(registry: Arc<Registry>) -> Self {
        Self { registry, last: None }
    }

    /// Blocks while the job's plugin loads.
    pub fn job(&mut self, JobSpec { target, module, input }: JobSpec) -> Result<JobBuilder<Payload>, NotRun> {
        let last = match self.last.take().filter(|(last, _)| Arc::ptr_eq(last, &target)) {
            Some(last) => last,
            None => (target.clone(), self.registry.resolve(&target, &module)),
        };
        let (_, resolved) = self.last.insert(last);
        describe(resolved.as_ref().map_err(Clone::clone)?, &target, input).map_err(not_run)
    }
}

fn describe(resolved: &Resolved, target: &Target, input: JobInput) -> Result<JobBuilder<Payload>, JobError> {
    let mut job = match resolved {
        Resolved::Command(plugin) => {
            let command = plugin.command().args(&target.args).stdin(input.encode(Entry::Command)?);
            target.env.iter().fold(command, |command, (key, value)| command.env(key, value)).untyped()
        }
        Resolved::Function(function, kind) => function.job(&input.encode(Entry::Function("", *kind))?),
    };
    // Any option costs an allocation, so only those that are set are applied.
    if target.limits != Limits::default() {
        job = job.limits(target.limits);
    }
    if target.retries > 0 {
        job = job.retries(target.retries);
    }
    job = target.files.iter().fold(job, |job, (path, contents)| job.file(path, contents.clone()));
    Ok(target.collect.iter().fold(job, JobBuilder::collect))
}

/// Sends `job`, or its outcome in its place.
///
/// # Errors
///
/// As [`Jobs::send`]. That includes a signal which has interrupted the loading of the job's plugin.
pub fn send<T: Send>(jobs: &mut Jobs<T>, tag: T, job: Result<JobBuilder<Payload>, NotRun>) -> Result<(), PoolError> {
    match job {
        Ok(job) => jobs.send(tag, job),
        Err(outcome) => match outcome.result {
            Err(JobError::Load(LoadError::Interrupted(interrupted))) => Err(interrupted.into()),
            _ => jobs.send_ended(tag, *outcome),
        },
    }
}

/// Like [`send`], without blocking.
///
/// # Errors
///
/// As [`Jobs::send_async`].
pub async fn send_async<T: Send>(
    jobs: &mut Jobs<T>,
    tag: T,
    job: Result<JobBuilder<Payload>, NotRun>,
) -> Result<(), PoolError> {
    match job {
        Ok(job) => jobs.send_async(tag, job).await,
        Err(outcome) => jobs.send_ended_async(tag, *outcome).await,
    }
}
