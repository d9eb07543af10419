//! The handle of a pool.

use super::{Jobs, Outcomes, Plugin, PluginBuilder, PoolBuilder};
use crate::load::{Owner, Source};
use crate::spec::{Bytes, Language, LoadError, PoolError, Quota};
use crate::supervisor::{Stage, Stats};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use wexec_wire::info::ModuleInfo;
use wexec_wire::message::Confinement;

/// Worker processes, and the queue of jobs for them.
///
/// It ends when the last clone of it is dropped, and the last of its plugins and jobs. No worker is left then, nor
/// if the host is killed. After `fork`, the copy in the child refuses all work, and dropping it harms nothing.
///
/// ```
/// let pool = wexec::Pool::new()?;
/// let adder = r#"(module (func (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1))))"#;
/// let sum: i32 = pool.plugin_bytes(adder).load()?.call("add", &(2, 3))?;
/// assert_eq!(sum, 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Pool(pub(crate) Arc<Owner>);

impl Pool {
    /// Makes a pool with the default settings. It starts no process until there is work.
    ///
    /// # Errors
    ///
    /// As [`PoolBuilder::build`].
    pub fn new() -> Result<Self, PoolError> {
        Self::builder().build()
    }

    /// Starts to describe a pool.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::new()
    }

    /// Loads the module or script at `path` with no grants, under the pool's limits.
    ///
    /// # Errors
    ///
    /// As [`PluginBuilder::load`].
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Plugin, LoadError> {
        self.plugin(path).load()
    }

    /// Starts to describe a plugin whose module is the file at `path`. One named like a [`Language`](Language::of_path)'s is a
    /// script.
    pub fn plugin(&self, path: impl AsRef<Path>) -> PluginBuilder {
        PluginBuilder::new(self, Source::File(path.as_ref().to_owned()), Language::of_path(path))
    }

    /// Starts to describe a plugin whose module, binary or text, is in memory.
    pub fn plugin_bytes(&self, module: impl Into<Bytes>) -> PluginBuilder {
        PluginBuilder::new(self, Source::Bytes(module.into().0), None)
    }

    /// Starts to describe a plugin that is a script in memory.
    ///
    /// ```no_run
    /// use wexec::{Language, Pool};
    ///
    /// let script = Pool::new()?.script(Language::Python, "def shout(text): return text.upper()").load()?;
    /// assert_eq!(script.call::<_, String>("shout", "tea")?, "TEA");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn script(&self, language: Language, source: impl Into<Bytes>) -> PluginBuilder {
        PluginBuilder::new(self, Source::Bytes(source.into().0), Some(language)).name(language.script_name())
    }

    /// Starts to describe a plugin with one function, `eval`, which takes a [`Snippet`](crate::Snippet) and returns the
    /// value of its last expression. In a snippet, host functions are global names.
    ///
    /// ```no_run
    /// use wexec::{Language, Pool, Snippet};
    ///
    /// let python = Pool::new()?.interpreter(Language::Python).load()?;
    /// let sum: i64 = python.call("eval", &Snippet::new("x + 1").input("x", &41))?;
    ///
    /// let mut repl = python.instance()?.rollback(true); // keeps its variables
    /// repl.call::<_, ()>("eval", &Snippet::new("x = 41"))?;
    /// assert_eq!(repl.call::<_, i64>("eval", &Snippet::new("x + 1"))?, sum);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn interpreter(&self, language: Language) -> PluginBuilder {
        PluginBuilder::new(self, Source::Snippets(language), Some(language))
    }

    /// Starts to describe a plugin from what [`Session::save`](crate::Session::save) or
    /// [`Instance::save`](crate::Instance::save) has returned. Its [`Plugin::session`] or [`Plugin::instance`] goes on from there.
    ///
    /// Give it host functions, grants, secrets and limits again. Loading names the host functions that are missing. The
    /// engine, the kind of values and a session's working folder are the state's, and so are the seed and the clock unless
    /// others are given. The bytes need not be trusted any more than a module.
    pub fn restore(&self, saved: impl Into<Bytes>) -> PluginBuilder {
        PluginBuilder::new(self, Source::Saved(saved.into().0), None)
    }

    /// Describes the module at `path` without running any of it. Unlike loading, it accepts unmet imports.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be read or compiled.
    pub fn inspect(&self, path: impl AsRef<Path>) -> Result<ModuleInfo, LoadError> {
        self.plugin(path).inspect()
    }

    /// Opens a stream of jobs from any of this pool's plugins, which is fed at one end and read at the other.
    ///
    /// Each job carries a tag of your own type `T`, which comes back with its outcome.
    ///
    /// ```
    /// # let pool = wexec::Pool::new()?;
    /// # let module = r#"(module (func (export "double") (param i32) (result i32) (i32.add (local.get 0) (local.get 0))))"#;
    /// # let plugin = pool.plugin_bytes(module).load()?;
    /// let double = plugin.function::<i32, i32>("double")?;
    /// let (mut jobs, outcomes) = pool.stream();
    /// std::thread::spawn(move || (0..1000).try_for_each(|n| jobs.send(n, double.job(&n))));
    /// for next in outcomes {
    ///     let (n, outcome) = next?;
    ///     assert_eq!(outcome.decode::<i32>().into_result()?, 2 * n);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn stream<T: Send + 'static>(&self) -> (Jobs<T>, Outcomes<T>) {
        super::stream::open(self)
    }

    /// How many jobs run at once.
    pub fn workers(&self) -> usize {
        self.0.supervisor.workers
    }

    /// How many more may be waiting for a host function. See [`PoolBuilder::max_waiting`].
    pub fn max_waiting(&self) -> usize {
        self.0.supervisor.max_waiting
    }

    /// Gives one tenant a quota, in place of any that it was given before. What is unset is inherited from
    /// [`PoolBuilder::tenant_quota`]. Jobs that are running or queued are not ended by it.
    ///
    /// # Errors
    ///
    /// Fails if the quota lets no job run.
    pub fn set_quota(&self, tenant: impl Into<String>, quota: Quota) -> Result<(), PoolError> {
        self.0.supervisor.set_quota(Some(tenant.into().into()), quota.check()?)
    }

    /// Counts workers, jobs and outcomes, in all and for each tenant.
    pub fn stats(&self) -> Stats {
        let loader = &self.0.loader;
        Stats { compilations: loader.compilations(), cache_hits: loader.cache_hits(), ..self.0.supervisor.stats() }
    }

    /// Starts a process to see how it is confined on this machine.
    ///
    /// # Errors
    ///
    /// Fails if it does not start.
    pub fn confinement(&self) -> Result<Confinement, PoolError> {
        self.0.supervisor.block_on(self.0.loader.probe())?
    }

    /// Accepts no more jobs, waits for those that are running or queued, and ends the workers.
    ///
    /// # Errors
    ///
    /// If the signal check fails, the jobs are cancelled instead.
    pub fn shutdown(&self) -> Result<(), PoolError> {
        let waited = self.0.supervisor.block_on(self.shutdown_async());
        Ok(waited.inspect_err(|_| self.0.supervisor.wind_down(Stage::Stopping))?)
    }

    /// Like [`Pool::shutdown`], without blocking.
    pub async fn shutdown_async(&self) {
        let _waiting = self.0.supervisor.depend();
        self.0.supervisor.wind_down(Stage::Closing);
        self.0.supervisor.stopped().await;
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool").field("workers", &self.workers()).field("limits", &self.0.limits).finish_non_exhaustive()
    }
}
