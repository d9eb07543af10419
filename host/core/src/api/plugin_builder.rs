//! The settings of a plugin.

use super::{Plugin, Pool};
use crate::load::{Loaded, PluginSettings, Recipe, Source, with_printed};
use crate::services::{HostCall, HostError, HostFn};
use crate::spec::{Input, JobError, Language, Limits, LoadError, Outcome, Output, escape_line};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;
use wexec_sys::Access;
use wexec_wire::info::ModuleInfo;

/// Describes a [`Plugin`]. Without grants, a guest sees no file or variable, and has no network.
///
/// ```no_run
/// use std::time::Duration;
/// use wexec::{HostCall, Limits};
///
/// # let pool = wexec::Pool::new()?;
/// let plugin = pool
///     .plugin("rules.wasm")
///     .limits(Limits::default().timeout(Duration::from_secs(2)).memory(64 << 20))
///     .config("lang", "en")
///     .tenant("acme")
///     .host_fn("lookup", |_: &HostCall, key: String| Ok(std::env::var(format!("RULES_{key}"))?))
///     .load()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct PluginBuilder(pub(crate) Recipe);

impl PluginBuilder {
    pub(super) fn new(pool: &Pool, source: Source, language: Option<Language>) -> Self {
        let settings = PluginSettings { name: source.name(), language, ..PluginSettings::default() };
        Self(Recipe { pool: pool.0.clone(), source, settings })
    }

    /// What messages call the module. The default is its path. A command sees the last part as `argv[0]`.
    pub fn name(mut self, name: &str) -> Self {
        self.0.settings.name = escape_line(name);
        self
    }

    /// The limits that its jobs inherit. What is unset is inherited from the pool.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.0.settings.limits = limits;
        self
    }

    /// A setting that the guest reads with `wexec_guest::config`.
    pub fn config(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.settings.config.insert(key.into(), value.into());
        self
    }

    /// An environment variable.
    pub fn env(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.settings.env.insert(key.into(), value.into());
        self
    }

    /// Lets the guest read the folder `host`, under the path `guest`.
    ///
    /// The grant is to the folder that `host` names at load, whatever that path leads to later.
    pub fn dir(self, host: impl AsRef<Path>, guest: impl Into<String>) -> Self {
        self.mount(host.as_ref(), guest.into(), Access::Read)
    }

    /// Lets the guest read and change the folder `host`, under the path `guest`. No limit applies to what it writes.
    pub fn dir_rw(self, host: impl AsRef<Path>, guest: impl Into<String>) -> Self {
        self.mount(host.as_ref(), guest.into(), Access::ReadWrite)
    }

    /// Runs a script or interpreter in the engine `name`, in place of its language's own.
    ///
    /// ```no_run
    /// # let pool = wexec::Pool::new()?;
    /// let script = pool.plugin("report.py").engine("python-science").preload(["pandas"]).load()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn engine(mut self, name: impl Into<String>) -> Self {
        self.0.settings.engine = Some(name.into());
        self
    }

    /// Lets a script import from `host`, a folder that `pip install --target` or `npm install --prefix` has filled. It can
    /// only read it.
    ///
    /// The first load of a Python script compiles the folder's modules, which for a large package takes some seconds. The
    /// [`Cache`](crate::Cache) keeps the bytecode. Of several folders, the earlier are searched first.
    ///
    /// ```no_run
    /// # let pool = wexec::Pool::new()?;
    /// let script = pool.plugin("solve.py").packages("packages").preload(["sympy"]).load()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn packages(mut self, host: impl AsRef<Path>) -> Self {
        let guest = match self.0.settings.packages.len() {
            0 => "/site-packages".to_owned(),
            earlier => format!("/site-packages-{}", earlier + 1),
        };
        self.0.settings.packages.push(guest.clone());
        self.dir(host, guest)
    }

    /// Imports modules before a script or interpreter starts, so that its own imports of them cost nothing.
    ///
    /// The pool does that once for all plugins that have the same tenant, grants, variables and settings. The modules see
    /// none of a job's own arguments or variables while they are imported, and have no host functions and no network.
    pub fn preload(mut self, modules: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.settings.preload.extend(modules.into_iter().map(Into::into));
        self
    }

    /// Has the values of a script travel as tagged JSON, which also holds bytes, sets, dates and the like.
    ///
    /// That goes for inputs, results and host functions. What is plain JSON stays so, and anything else is an object such as
    /// `{"$wexec": "set", "value": [1, 2]}`. `docs/agents.md` lists the tags.
    pub fn rich_values(mut self, are_rich: bool) -> Self {
        self.0.settings.has_rich_values = are_rich;
        self
    }

    fn mount(mut self, host: &Path, guest: String, access: Access) -> Self {
        self.0.settings.mounts.push(((host.into(), access), guest));
        self
    }

    /// Gives each job an empty folder under the path `guest`, which may be `/`.
    ///
    /// See [`JobBuilder::file`](crate::JobBuilder::file) and [`JobBuilder::collect`](crate::JobBuilder::collect).
    pub fn scratch(mut self, guest: impl Into<String>) -> Self {
        self.0.settings.scratch = Some(guest.into());
        self
    }

    /// Whose plugin this is. Tenants never share a worker process, and get equal shares of the time.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.0.settings.tenant = Some(tenant.into().into());
        self
    }

    /// Lets a worker keep one instance for all calls of this plugin, until one of them traps.
    ///
    /// That is faster, but a job then sees what earlier ones left in memory. To rely on that, use [`Plugin::instance`].
    pub fn reuse_instances(mut self, reuse: bool) -> Self {
        self.0.settings.reuse = reuse;
        self
    }

    /// Makes random bytes, NaNs and the order of listings repeat. Each job draws the same numbers, but in a `map` they follow
    /// from the index of its input too. They are not fit for keys.
    ///
    /// The module is compiled once more for this. It does not go with [`PluginBuilder::reuse_instances`].
    pub fn seed(mut self, seed: u64) -> Self {
        self.0.settings.seed = Some(seed);
        self
    }

    /// Starts the guest's time at `start`. It then moves only by a microsecond for each reading, and by sleeps, which return at
    /// once. Limits still count real time. It does not go with [`PluginBuilder::reuse_instances`].
    pub fn clock(mut self, start: SystemTime) -> Self {
        self.0.settings.clock = Some(start);
        self
    }

    /// Starts a worker while the module loads, if the pool has a place free, so that the first job does not wait for it.
    pub fn prestart(mut self, prestart: bool) -> Self {
        self.0.settings.prestart = prestart;
        self
    }

    /// Provides a function that the guest declares with `#[host_fn]`. Several arguments arrive as a tuple.
    ///
    /// It runs in this process, on a thread of its own, and may block: the deadline does not wait for it, and up
    /// to [`max_waiting`](crate::PoolBuilder::max_waiting), nor do other jobs.
    /// If it fails or panics, the guest gets an error.
    pub fn host_fn<A: Output, R: Input>(
        mut self,
        name: impl Into<String>,
        function: impl Fn(&HostCall, A) -> Result<R, HostError> + Send + Sync + 'static,
    ) -> Self {
        self.0.settings.host_fns.insert(name.into(), HostFn::blocking(function));
        self
    }

    /// Like [`PluginBuilder::host_fn`]. The future is dropped when its job ends.
    ///
    /// It runs on the tokio runtime that is current now, or on one of its own if none is. With a current-thread
    /// runtime, await the jobs: blocking for one would keep this from running.
    pub fn host_fn_async<A: Output, R: Input, F: Future<Output = Result<R, HostError>> + Send + 'static>(
        mut self,
        name: impl Into<String>,
        function: impl Fn(HostCall, A) -> F + Send + Sync + 'static,
    ) -> Self {
        self.0.settings.host_fns.insert(name.into(), HostFn::asynchronous(function));
        self
    }

    /// Compiles the module, unless that has been done, and runs its `#[init]` function if it has one. Of a script, it
    /// only checks the syntax.
    ///
    /// # Errors
    ///
    /// Fails if the module cannot be read or compiled within the limits, if it needs what it is not given, if a
    /// directory cannot be granted, or if `init` fails.
    pub fn load(self) -> Result<Plugin, LoadError> {
        self.0.pool.clone().supervisor.block_on(self.load_async())?
    }

    /// Like [`PluginBuilder::load`], without blocking. Dropping the future stops the compiler.
    ///
    /// # Errors
    ///
    /// As [`PluginBuilder::load`].
    pub async fn load_async(self) -> Result<Plugin, LoadError> {
        let mut init = None;
        let loaded = self.0.load(&mut init).await.map(Plugin);
        loaded.map_err(|error| with_printed(error.into_public(), init.as_ref()))
    }

    /// Like [`PluginBuilder::load`], but keeps what `init` printed and used, whether it succeeded or not.
    ///
    /// Any error is a [`JobError::Load`].
    pub fn load_outcome(self) -> Outcome<Plugin> {
        let mut init = None;
        let loaded = self.0.pool.supervisor.block_on(self.0.load(&mut init));
        let loaded = loaded.unwrap_or_else(|interrupted| Err(interrupted.into()));
        outcome_of_load(loaded.map_err(LoadError::into_public), init)
    }

    /// Like [`PluginBuilder::load_outcome`], without blocking.
    pub(crate) async fn load_outcome_async(self) -> Outcome<Plugin> {
        let mut init = None;
        let loaded = self.0.load(&mut init).await;
        outcome_of_load(loaded, init)
    }

    /// Describes the module without running any of it. Unlike loading, it accepts unmet imports.
    ///
    /// # Errors
    ///
    /// Fails if the module cannot be read or compiled within the limits.
    pub fn inspect(self) -> Result<ModuleInfo, LoadError> {
        self.0.pool.supervisor.block_on(self.0.inspect())?.map_err(LoadError::into_public)
    }
}

fn outcome_of_load(loaded: Result<Arc<Loaded>, LoadError>, init: Option<Outcome<()>>) -> Outcome<Plugin> {
    let (usage, captured) = init.map(|init| (init.usage, init.captured)).unwrap_or_default();
    Outcome { result: loaded.map(Plugin).map_err(JobError::Load), usage, attempts: 0, worker_pid: None, captured }
}

impl fmt::Debug for PluginBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PluginBuilder")
            .field("name", &self.0.settings.name)
            .field("limits", &self.0.settings.limits)
            .finish_non_exhaustive()
    }
}
