//! Finds the plugin of a target, and loads it if no earlier job has.

use super::not_run::{NotRun, is_passing, not_run};
use super::plugins::Plugins;
use super::resolved::Resolved;
use super::seen::Seen;
use crate::spec::{self, JobSpec, Pair, Target};
use bytes::Bytes;
use futures_util::FutureExt;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use wexec_core::internals::ExpectedUse;
use wexec_core::{
    JobBuilder, JobError, Language, Limit, Limits, LoadError, Payload, Plugin, PluginBuilder, Pool, PoolError,
    internals,
};
use wexec_wire::lock;

/// How much of what a failed `init` printed is repeated in the outcome of each job.
const MAX_PRINTED: usize = 16 << 10;

/// The plugins that jobs have named. A load holds up only those who want the same plugin, and ends when
/// none of them is left.
pub struct Registry {
    pool: Pool,
    limits: Limits,
    grant: Box<dyn Fn(PluginBuilder) -> PluginBuilder + Send + Sync>,
    plugins: Plugins<Key, Result<Plugin, NotRun>>,
    /// The programs that have lately run.
    programs: Seen,
    /// For each tenant, the places in which an `init` runs. Too many at once would time each other out.
    init_places: Mutex<HashMap<Option<String>, Weak<Semaphore>>>,
    /// Drives loads from a thread of its own, until the sender is dropped.
    runtime: Mutex<Option<(Handle, oneshot::Sender<()>)>>,
}

/// What decides whether two jobs can use one plugin.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    tenant: Option<String>,
    name: String,
    digest: [u8; 32],
    env: Vec<Pair>,
    config: Vec<Pair>,
    engine: Option<String>,
    preload: Vec<String>,
    limits: Limits,
    has_files: bool,
    /// Of a script.
    expected: ExpectedUse,
    reuse: bool,
}

impl Registry {
    /// Jobs inherit `limits`, and `grant` gives each plugin what all of them have.
    pub fn new(
        pool: Pool,
        limits: Limits,
        grant: impl Fn(PluginBuilder) -> PluginBuilder + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            pool,
            limits,
            grant: Box::new(grant),
            plugins: Plugins::default(),
            programs: Seen::default(),
            init_places: Mutex::default(),
            runtime: Mutex::default(),
        })
    }

    /// The pool that it loads plugins in.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// The limits that jobs inherit.
    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// How long the oldest load that is going on has taken.
    pub fn longest_load(&self) -> Duration {
        self.plugins.longest_load()
    }

    /// Returns the plugin that runs the jobs of `target`, and blocks while that loads.
    pub fn plugin(&self, target: &Target, module: &Bytes) -> Result<Plugin, NotRun> {
        internals::block_on(&self.pool, self.plugin_async(target, module))
            .map_err(|error| not_run(LoadError::from(error)))?
    }

    /// Returns `job` as the pool takes it, once its plugin has loaded.
    pub async fn describe(&self, job: &JobSpec) -> Result<JobBuilder<Payload>, NotRun> {
        self.resolve(&job.target, &job.module)
            .await?
            .describe(&job.target, job.input.clone(), job.index)
            .map_err(not_run)
    }

    /// Gives a plugin that it does not keep what all of them have.
    pub fn grant(&self, builder: PluginBuilder) -> PluginBuilder {
        (self.grant)(builder)
    }

    /// Most programs only ever run once, so one is kept from its second job on.
    pub(super) async fn resolve(&self, target: &Target, module: &Bytes) -> Result<Resolved, NotRun> {
        let mut key = self.key(target);
        let is_program = Language::of_path(&target.name).is_some() && key.expected == ExpectedUse::Any;
        let is_new = is_program && !self.programs.note(&key) && self.plugins.get(&key).is_none();
        if is_new && internals::leave_room_to_parse(target.limits) {
            key.expected = ExpectedUse::OneRun;
        }
        Resolved::new(self.load_for(target, key, module).await?, target)
    }

    /// Like [`Registry::resolve`], if that takes no loading.
    pub(super) fn resolve_loaded(&self, target: &Target) -> Option<Result<Resolved, NotRun>> {
        let key = self.key(target);
        let first = self.plugins.get(&key)?;
        let plugin = match key.with_env(target, &first) {
            Some(key) => self.plugins.get(&key)?,
            None => first,
        };
        Some(plugin.and_then(|plugin| Resolved::new(plugin, target)))
    }

    /// Like [`Registry::plugin`], without blocking.
    pub async fn plugin_async(&self, target: &Target, module: &Bytes) -> Result<Plugin, NotRun> {
        self.load_for(target, self.key(target), module).await
    }

    async fn load_for(&self, target: &Target, key: Key, module: &Bytes) -> Result<Plugin, NotRun> {
        let first = self.load(key.clone(), module).await;
        match key.with_env(target, &first) {
            Some(key) => self.load(key, module).await,
            None => first,
        }
    }

    /// A command takes its variables with each job, so they are left out if `target` may be one.
    pub(super) fn key(&self, target: &Target) -> Key {
        let names_function = names_function(target.function.as_deref());
        let calls_script = names_function && Language::of_path(&target.name).is_some();
        Key {
            tenant: target.tenant.clone(),
            name: target.name.clone(),
            digest: target.digest,
            env: if names_function { target.env.clone() } else { Vec::new() },
            config: target.config.clone(),
            engine: target.engine.clone(),
            preload: target.preload.clone(),
            limits: limits_at_load(target.limits, target.plugin_limits.or(self.limits)),
            has_files: target.wants_scratch || !(target.files.is_empty() && target.collect.is_empty()),
            expected: if calls_script { ExpectedUse::Calls } else { ExpectedUse::Any },
            reuse: target.reuse,
        }
    }

    async fn load(&self, key: Key, module: &Bytes) -> Result<Plugin, NotRun> {
        let load = |key: &Key| {
            let settings: usize =
                key.env.iter().chain(&key.config).map(|(key, value)| key.len() + value.len() + 64).sum();
            let is_kept = key.expected != ExpectedUse::OneRun;
            internals::load_outcome(self.builder(key, module)).map(move |loaded| match loaded.result() {
                Ok(plugin) => (Ok(plugin.clone()), is_kept.then(|| internals::plugin_size(plugin) + 2 * settings)),
                Err(error) => {
                    let outcome = Box::new(spec::after_init(error.clone().into(), &loaded, MAX_PRINTED));
                    let bytes =
                        (is_kept && !is_passing(&outcome)).then(|| spec::weight(&outcome, |_| 0) + 2 * settings);
                    (Err(outcome), bytes)
                }
            })
        };
        self.plugins.get_or_load(key.tenant.clone(), key, load).await
    }

    fn builder(&self, key: &Key, module: &Bytes) -> PluginBuilder {
        let mut builder = self.grant(from_bytes(&self.pool, &key.name, module.clone()));
        builder = key.env.iter().fold(builder, |builder, (name, value)| builder.env(name, value));
        builder = key.config.iter().fold(builder, |builder, (name, value)| builder.config(name, value));
        builder = key.engine.iter().fold(builder, PluginBuilder::engine);
        if internals::language(&builder).is_some() {
            builder = builder.preload(&key.preload);
        }
        if let Some(tenant) = &key.tenant {
            builder = builder.tenant(tenant);
        }
        internals::expect_files(&mut builder, key.has_files);
        internals::expect_use(&mut builder, key.expected);
        internals::share_init_places(&mut builder, self.init_places(&key.tenant));
        builder.limits(key.limits).reuse_instances(key.reuse)
    }

    fn init_places(&self, tenant: &Option<String>) -> Arc<Semaphore> {
        let mut all = lock(&self.init_places);
        all.retain(|_, places| places.strong_count() > 0);
        all.get(tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            let places = Arc::new(Semaphore::new(self.pool.workers() + 1));
            all.insert(tenant.clone(), Arc::downgrade(&places));
            places
        })
    }

    pub(super) fn runtime(&self) -> Result<Handle, PoolError> {
        let start = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
            let (handle, (keep_alive, dropped)) = (runtime.handle().clone(), oneshot::channel());
            std::thread::Builder::new().name("wexec-loads".to_owned()).spawn(move || runtime.block_on(dropped))?;
            std::io::Result::Ok((handle, keep_alive))
        };
        let mut runtime = lock(&self.runtime);
        let started = runtime.take().map_or_else(start, Ok);
        let started =
            started.map_err(|error| PoolError::CannotStart(format!("there is no thread to load on: {error}")))?;
        Ok(runtime.insert(started).0.clone())
    }
}

impl Key {
    /// Returns the key with the variables of `target`, if they were left out and `loaded` shows that it needs them.
    fn with_env(self, target: &Target, loaded: &Result<Plugin, NotRun>) -> Option<Self> {
        let needs_env = match loaded {
            Ok(plugin) => !plugin.info().kind.is_command(),
            Err(outcome) => matches!(outcome.result(), Err(JobError::Load(LoadError::Init { .. }))),
        };
        (needs_env && self.env != target.env).then(|| Self { env: target.env.clone(), ..self })
    }
}

/// Starts to describe a plugin whose file has been read. Its name says whether it is a script.
pub fn from_bytes(pool: &Pool, name: &str, module: Bytes) -> PluginBuilder {
    let mut builder = pool.plugin_bytes(module).name(name);
    internals::set_language(&mut builder, Language::of_path(name));
    builder
}

/// For a plugin that gets one job. If `function` is one, the top level of a script runs at load, so that the outcome of
/// loading has what it printed.
pub fn expecting(mut builder: PluginBuilder, function: Option<&str>) -> PluginBuilder {
    internals::expect_use(
        &mut builder,
        if names_function(function) { ExpectedUse::Calls } else { ExpectedUse::OneRun },
    );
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
    Limits::default()
        .fuel(fuel)
        .stack(stack)
        .max_module(max_module)
        .init_timeout(init_timeout)
        .compile_timeout(compile_timeout)
        .compile_memory(compile_memory)
        .or(inherited)
}
