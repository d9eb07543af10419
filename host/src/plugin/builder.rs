//! The settings of a plugin, and the steps of loading it.

use super::Plugin;
use crate::error::{JobError, LoadError};
use crate::events::Event;
use crate::grants::Grant;
use crate::host_fn::{HostCall, HostError, HostFn};
use crate::job::JobBuilder;
use crate::limits::{Limit, Limits, MAX_STACK};
use crate::load::{Artifact, Request, Secrecy, Source};
use crate::outcome::Outcome;
use crate::pool::order::{Spec, Tenancy};
use crate::pool::{Pool, log_level};
use crate::sys::confine::Access;
use crate::text::{clip_start, tame};
use crate::threads::Tenant;
use crate::value::{Bytes, Input, Output};
use crate::wire::info::{ABI_VERSION, ModuleInfo};
use crate::wire::message::{Entry, Mount, PluginId, PluginSetup, Seat};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Describes a [`Plugin`]. Without grants, a guest sees no file, variable or socket.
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
pub struct PluginBuilder {
    pool: Pool,
    source: Source,
    name: String,
    limits: Limits,
    config: BTreeMap<String, String>,
    env: BTreeMap<String, String>,
    /// Each granted folder, its access, and where the guest sees it.
    mounts: Vec<((PathBuf, Access), String)>,
    scratch: Option<String>,
    tenant: Tenant,
    reuse: bool,
    prestart: bool,
    host_fns: HashMap<String, HostFn>,
    runtime: Option<tokio::runtime::Handle>,
}

impl PluginBuilder {
    pub(crate) fn new(pool: Pool, source: Source) -> Self {
        let (limits, config, env, mounts, scratch, tenant, reuse, prestart, host_fns, runtime) = Default::default();
        Self {
            pool,
            name: source.name(),
            source,
            limits,
            config,
            env,
            mounts,
            scratch,
            tenant,
            reuse,
            prestart,
            host_fns,
            runtime,
        }
    }

    /// What messages call the module. The default is its path. A command sees the last part as `argv[0]`.
    pub fn name(self, name: &str) -> Self {
        Self { name: crate::text::tame_line(name), ..self }
    }

    /// The limits that its jobs inherit. What is unset is inherited from the pool.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// A setting that the guest reads with `wexec_guest::config`.
    pub fn config(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.config.insert(key.into(), value.into());
        self
    }

    /// An environment variable.
    pub fn env(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(key.into(), value.into());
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

    fn mount(mut self, host: &Path, guest: String, access: Access) -> Self {
        self.mounts.push(((host.into(), access), guest));
        self
    }

    /// Gives each job an empty folder under the path `guest`, which may be `/`.
    ///
    /// See [`JobBuilder::file`] and [`JobBuilder::collect`].
    pub fn scratch(self, guest: impl Into<String>) -> Self {
        Self { scratch: Some(guest.into()), ..self }
    }

    /// Whose plugin this is. Tenants never share a worker process.
    pub fn tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Some(tenant.into().into()), ..self }
    }

    /// Lets a worker keep one instance for all calls of this plugin, until one of them traps.
    ///
    /// That is faster, but a job then sees what earlier ones left in memory. To rely on that, use [`Plugin::instance`].
    pub fn reuse_instances(self, reuse: bool) -> Self {
        Self { reuse, ..self }
    }

    /// Starts a worker while the module loads, if the pool has a place free, so that the first job does not wait for it.
    pub fn prestart(self, prestart: bool) -> Self {
        Self { prestart, ..self }
    }

    /// Provides a function that the guest declares with `#[host_fn]`. Several arguments arrive as a tuple.
    ///
    /// It runs in this process, on a thread of its own, and may block: neither other jobs nor the deadline wait for it.
    /// If it fails or panics, the guest gets an error.
    pub fn host_fn<A: Output, R: Input>(
        mut self,
        name: impl Into<String>,
        function: impl Fn(&HostCall, A) -> Result<R, HostError> + Send + Sync + 'static,
    ) -> Self {
        self.host_fns.insert(name.into(), HostFn::blocking(function));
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
        self.host_fns.insert(name.into(), HostFn::asynchronous(function));
        Self { runtime: tokio::runtime::Handle::try_current().ok(), ..self }
    }

    /// Compiles the module, unless that has been done, and runs its `#[init]` function if it has one.
    ///
    /// # Errors
    ///
    /// Fails if the module cannot be read or compiled within the limits, if it needs what it is not given, if a
    /// directory cannot be granted, or if `init` fails.
    pub fn load(self) -> Result<Plugin, LoadError> {
        self.pool.clone().0.supervisor.block_on(self.load_async())?
    }

    /// Like [`PluginBuilder::load`], without blocking. Dropping the future stops the compiler.
    ///
    /// # Errors
    ///
    /// As [`PluginBuilder::load`].
    pub async fn load_async(self) -> Result<Plugin, LoadError> {
        let mut init = None;
        let loaded = self.load_noting_init(&mut init).await;
        let Some(init) = init else { return loaded };
        loaded.map_err(|mut error| {
            if let LoadError::Init { error, .. } = &mut error
                && let JobError::Error(text) | JobError::Trap { message: text, .. } = &mut **error
                && let Some(printed) = printed_text(&init)
            {
                *text = format!("{text}; it printed: {printed}");
            }
            error
        })
    }

    /// Like [`PluginBuilder::load`], but keeps what `init` printed and used, whether it succeeded or not.
    ///
    /// Any error is a [`JobError::Load`].
    pub fn load_outcome(self) -> Outcome<Plugin> {
        let mut init = None;
        let loaded = self.pool.0.supervisor.block_on(self.load_noting_init(&mut init));
        let result = loaded.unwrap_or_else(|interrupted| Err(interrupted.into())).map_err(JobError::Load);
        let (usage, captured) = init.map(|init| (init.usage, init.captured)).unwrap_or_default();
        Outcome { result, usage, attempts: 0, worker_pid: None, captured }
    }

    async fn load_noting_init(&self, init: &mut Option<Outcome<()>>) -> Result<Plugin, LoadError> {
        let (mounts, grants) = self.grant().await?;
        let tenancy = Tenancy { tenant: self.tenant.clone(), grants, scratch: self.scratch.is_some() };
        if self.prestart {
            let supervisor = &self.pool.0.supervisor;
            supervisor.with(|state| state.expect(tenancy.clone(), supervisor.next_id()));
        }
        let host_functions = Some(self.host_fns.keys().cloned().collect());
        let (module, artifact) = self.compile(self.source.clone(), Secrecy::Public, host_functions).await?;
        let info = Arc::new(artifact.description.info.clone());
        self.check(&info)?;
        let limits = self.limits.or(self.pool.0.limits);
        let setup = PluginSetup {
            name: self.name.rsplit('/').next().unwrap_or_default().to_owned(),
            kind: info.kind,
            functions: info.functions.iter().map(|function| function.name.clone()).collect(),
            settings: artifact.settings,
            memory64: artifact.description.memory64,
            stack: limits.or(Limits::BUILT_IN).stack_size(),
            config: self.config.clone(),
            env: self.env.clone().into_iter().collect(),
            mounts,
            scratch: self.scratch.clone(),
            reuse: self.reuse,
            log_level: log_level(),
        };
        let mut spec = Spec {
            id: PluginId(0),
            name: self.name.clone(),
            setup,
            encoded_setup: bytes::Bytes::new(),
            artifact,
            limits,
            tenancy,
            seat: None,
            host_fns: self.host_fns.clone(),
            runtime: self.runtime.clone(),
        };
        if info.has_init {
            spec.artifact = self.initialize(&spec, &info, module, init).await?;
        }
        Ok(Plugin::open(&self.pool, spec, info))
    }

    /// Describes the module without running any of it. Unlike loading, it accepts unmet imports.
    ///
    /// # Errors
    ///
    /// Fails if the module cannot be read or compiled within the limits.
    pub fn inspect(self) -> Result<ModuleInfo, LoadError> {
        let (_, artifact) =
            self.pool.0.supervisor.block_on(self.compile(self.source.clone(), Secrecy::Public, None))??;
        Ok(artifact.description.info.clone())
    }

    /// Returns the mounts, and the grants that they count in. Those are sorted, so that plugins can share workers.
    async fn grant(&self) -> Result<(Vec<Mount>, Vec<Grant>), LoadError> {
        if self.mounts.is_empty() {
            return Ok((Vec::new(), Vec::new()));
        }
        let wanted: Vec<_> = self.mounts.iter().map(|(wanted, _)| wanted.clone()).collect();
        let granted = self.pool.0.loader.errand(&self.tenant, move |loader, _| loader.grant(&wanted)).await?;
        let mut grants = granted.clone();
        grants.sort_by_cached_key(Grant::key);
        grants.dedup_by_key(|grant| grant.key());
        let mount = |(grant, (_, guest)): (&Grant, &(_, String))| Mount {
            grant: grants.partition_point(|other| other.key() < grant.key()),
            guest: guest.clone(),
        };
        Ok((granted.iter().zip(&self.mounts).map(mount).collect(), grants))
    }

    async fn compile(
        &self,
        source: Source,
        secrecy: Secrecy,
        host_functions: Option<BTreeSet<String>>,
    ) -> Result<(bytes::Bytes, Arc<Artifact>), LoadError> {
        let limits = self.limits.or(self.pool.0.limits).or(Limits::BUILT_IN);
        let request = Request { name: self.name.clone(), tenant: self.tenant.clone(), limits, secrecy, host_functions };
        let compile = self.pool.0.loader.errand(&self.tenant, move |loader, abandoned| {
            // A snapshot is bounded by the memory limit that it was made under.
            let module =
                source.read(&request.name, limits.max_module.value().filter(|_| secrecy == Secrecy::Public))?;
            loader.artifact(request, &module, abandoned).map(|artifact| (module, artifact))
        });
        compile.await
    }

    fn check(&self, info: &ModuleInfo) -> Result<(), LoadError> {
        let module = self.name.clone();
        let names: Vec<_> =
            info.host_functions.iter().filter(|name| !self.host_fns.contains_key(*name)).cloned().collect();
        if let Some(found) = info.abi_version.filter(|&version| version != ABI_VERSION) {
            Err(LoadError::AbiVersion { module, found, supported: ABI_VERSION })
        } else if !info.unmet_imports.is_empty() {
            Err(LoadError::UnmetImports { module, imports: info.unmet_imports.clone() })
        } else if self.limits.or(self.pool.0.limits).stack.value() > Some(MAX_STACK) {
            Err(LoadError::Invalid { module, reason: "the stack limit can be at most 1 GiB".to_owned() })
        } else if !names.is_empty() {
            Err(LoadError::MissingHostFunctions { module, names })
        } else {
            Ok(())
        }
    }

    /// Runs `init` in a worker of its own, and returns the artifact that jobs start from.
    async fn initialize(
        &self,
        spec: &Spec,
        info: &Arc<ModuleInfo>,
        module: bytes::Bytes,
        init: &mut Option<Outcome<()>>,
    ) -> Result<Arc<Artifact>, LoadError> {
        let plugin = Plugin::open(&self.pool, Spec { seat: Some(Seat::ALONE), ..spec.clone() }, info.clone());
        let obstacle = spec.artifact.description.snapshot_obstacle.clone();
        let (entry, input) =
            if obstacle.is_some() { (Entry::Instantiate, Bytes::default()) } else { (Entry::Snapshot, module.into()) };
        let job =
            JobBuilder::<Bytes>::new(plugin, entry, Ok(input)).limits(Limits::default().max_input(Limit::Unlimited));
        let Outcome { result, usage, attempts, worker_pid, captured } = job.submit().await;
        let init = init.insert(Outcome { result: Ok(()), usage, attempts, worker_pid, captured });
        let events = &self.pool.0.supervisor.events;
        events.send(printed_text(init).map(|text| Event::InitPrinted { module: self.name.clone(), text }));
        let snapshot = result.map_err(|error| match error {
            JobError::Load(error) => error,
            JobError::Pool(error) => error.into(),
            error => LoadError::Init { module: self.name.clone(), error: Box::new(error) },
        })?;
        let obstacle = match obstacle {
            Some(obstacle) => obstacle,
            None => match self.compile(Source::Bytes(snapshot.0), Secrecy::Secret, None).await {
                // The worker that made it is not trusted to have left the rest of the module alone.
                Ok((_, artifact)) if artifact.description.info.kind == info.kind && artifact.len > 0 => {
                    return Ok(artifact);
                }
                Ok(_) => "its snapshot is not a plugin".to_owned(),
                Err(error @ (LoadError::Pool(_) | LoadError::Interrupted(_))) => return Err(error),
                Err(error) => error.to_string(),
            },
        };
        events.send([Event::NoSnapshot { module: self.name.clone(), obstacle }]);
        Ok(spec.artifact.clone())
    }
}

/// The end of what `init` printed, fit for a message.
fn printed_text(init: &Outcome<()>) -> Option<String> {
    let streams = [init.stdout(), init.stderr()].map(|bytes| tame(clip_start(bytes).trim_end()));
    Some(streams.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}

impl fmt::Debug for PluginBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PluginBuilder").field("name", &self.name).field("limits", &self.limits).finish_non_exhaustive()
    }
}
