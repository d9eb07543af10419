//! From a module's bytes to an artifact: found in memory, found in the disk cache, or compiled.
//!
//! The host reads and hashes a module but never parses it. All of this runs on helper threads.

use super::cache::Cache;
use super::engines::{Engines, Image, Unusable};
use super::grants::Granted;
use super::memo::Memo;
use super::packages::{self, Bytecode};
use super::{compile, preload};
use crate::spec::{Language, Limits, LoadError, PoolError};
use crate::supervisor::{Artifact, ArtifactOrigin, Event, Grant, Module, Subject, Supervisor, Tenant, Work};
use crate::sync::lock;
use bytes::Bytes;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, TryLockError, Weak};
use std::time::Duration;
use tokio::sync::oneshot;
use wexec_sys::memory::address_space_limit;
use wexec_sys::{Access, cpu_features};
use wexec_wire::frame::MAX_BULK;
use wexec_wire::message::{BoundsChecks, Build, CodeSettings, CompileOrder, Confinement, Description, Hello};
use wexec_wire::text::escape_line;

/// How often a thread that is loading looks whether anyone still waits for it.
pub(super) const CANCEL_INTERVAL: Duration = Duration::from_millis(20);
const ENGINE_COMPILE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Below this much address space, memories cannot each reserve 4 GiB.
const ROOMY_ADDRESS_SPACE: u64 = 128 << 30;
/// What a module may make the host hold grows with its size. These are bytes for each of its own: of zeros between its
/// data, and of its whole artifact.
const PADDING_PER_BYTE: u64 = 8;
const ARTIFACT_PER_BYTE: u64 = 64;
/// What any module gets on top of that. A snapshot's memory has been used, and is often sparse.
const BASE_PADDING: u64 = 1 << 20;
const BASE_PADDING_OF_SNAPSHOT: u64 = 64 << 20;
const BASE_ARTIFACT: u64 = 1 << 20;

/// Names an artifact by all that went into it.
pub(crate) type Key = blake3::Hash;

/// What an artifact is made from.
pub(crate) enum Input {
    Bytes(Bytes),
    /// A part of an engine. It is only read if it has to be compiled.
    Engine {
        path: PathBuf,
        digest: blake3::Hash,
    },
    /// The compressed module of a saved state, and the length that this gives for it.
    Packed {
        bytes: Bytes,
        len: u64,
    },
}

/// The name of an engine, the language that it is to run, and which of its images.
pub(super) type WantedEngine<'a> = (&'a str, Language, Image);

impl Input {
    fn digest(&self) -> blake3::Hash {
        match self {
            Self::Bytes(bytes) => blake3::hash(bytes),
            Self::Engine { digest, .. } => *digest,
            // No module has this hash, so its artifact is never taken for another's.
            Self::Packed { bytes, len } => blake3::Hasher::new_derive_key("wexec packed module")
                .update(&len.to_le_bytes())
                .update(bytes)
                .finalize(),
        }
    }

    fn origin(&self, digest: blake3::Hash, is_image: bool) -> ArtifactOrigin {
        let opened = |path| File::open(path).and_then(|file| Ok((file.metadata()?.len(), Module::File(file))));
        let (len, module) = match self {
            _ if is_image => (0, Module::None),
            Self::Bytes(bytes) => (bytes.len() as u64, Module::Bytes(bytes.clone())),
            Self::Engine { path, .. } => opened(path).unwrap_or((0, Module::None)),
            Self::Packed { bytes, len } => (*len, Module::Packed(bytes.clone())),
        };
        ArtifactOrigin::new(digest, len, module)
    }

    fn read(&self, name: &str) -> Result<Bytes, LoadError> {
        match self {
            Self::Bytes(bytes) | Self::Packed { bytes, .. } => Ok(bytes.clone()),
            Self::Engine { path, digest } => match std::fs::read(path) {
                Ok(bytes) if blake3::hash(&bytes) == *digest => Ok(bytes.into()),
                _ => Err(LoadError::Invalid {
                    module: name.to_owned(),
                    reason: format!(
                        "`{}` is damaged; build the engine again with `wexec engine add --force`",
                        path.display()
                    ),
                }),
            },
        }
    }
}

/// What a load asks of the compiler, apart from the module's bytes.
#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) name: String,
    pub(crate) tenant: Tenant,
    /// Nothing in them is unset.
    pub(crate) limits: Limits,
    /// As in [`CodeSettings`].
    pub(crate) is_repeatable: bool,
    /// This and the next are as in [`CompileOrder`].
    pub(crate) is_image: bool,
    pub(crate) host_functions: Option<BTreeSet<String>>,
}

/// Where a pool finds what has been compiled or built.
pub(crate) struct Stores {
    pub(crate) cache: Option<Cache>,
    pub(crate) engines: Option<Engines>,
    pub(crate) is_for_one_job: bool,
}

pub(crate) struct Loader {
    supervisor: Arc<Supervisor>,
    pub(super) cache: Option<Cache>,
    engines: Option<Engines>,
    /// Copying a large entry of the cache would then cost more than the job.
    is_for_one_job: bool,
    pub(super) packages: Memo<packages::Key, Bytecode>,
    pub(super) preloaded: Memo<preload::Key, Artifact>,
    /// The artifacts of the engines that have been used. They are large, and each new script needs them.
    kept: Mutex<Vec<Arc<Artifact>>>,
    /// Each inner lock is held while its artifact is made, so that it is made once.
    known: Mutex<HashMap<Key, Arc<Mutex<Weak<Artifact>>>>>,
    granted: Granted,
    /// The tenant of each running compiler.
    compilers: Mutex<Vec<Tenant>>,
    compiler_ended: Condvar,
    compilations: AtomicU64,
    cache_hits: AtomicU64,
}

/// Set when nobody waits for a load any more.
#[derive(Default)]
pub(crate) struct Abandoned(AtomicBool);

impl Abandoned {
    pub(super) fn check(&self) -> Result<(), PoolError> {
        if self.0.load(Ordering::Relaxed) { Err(PoolError::Closed) } else { Ok(()) }
    }
}

impl Loader {
    pub(crate) fn new(supervisor: Arc<Supervisor>, Stores { cache, engines, is_for_one_job }: Stores) -> Self {
        Self {
            supervisor,
            cache,
            engines,
            is_for_one_job,
            packages: Memo::default(),
            preloaded: Memo::default(),
            kept: Mutex::default(),
            known: Mutex::default(),
            granted: Granted::default(),
            compilers: Mutex::default(),
            compiler_ended: Condvar::new(),
            compilations: AtomicU64::new(0),
            cache_hits: AtomicU64::new(0),
        }
    }

    pub(crate) fn cache_hits(&self) -> u64 {
        self.cache_hits.load(Ordering::Relaxed)
    }

    pub(crate) fn compilations(&self) -> u64 {
        self.compilations.load(Ordering::Relaxed)
    }

    pub(crate) fn grant(&self, wanted: &[(PathBuf, Access)]) -> Result<Vec<Grant>, LoadError> {
        // No guest may write to this pool's cache, nor to the one that other runs use by default.
        let caches: Vec<_> = self.cache.clone().into_iter().chain(Cache::from_env()).collect();
        let engines: Vec<_> = self.engines.clone().into_iter().chain(Engines::from_env()).collect();
        self.granted.grant(wanted, &caches, &engines)
    }

    /// Runs `work` on a helper thread. Dropping the future tells it to give up.
    pub(crate) async fn on_helper_thread<T: Send + 'static, E: From<PoolError> + Send + 'static>(
        self: &Arc<Self>,
        tenant: &Tenant,
        work: impl FnOnce(&Self, &Abandoned) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        struct AbandonOnDrop(Arc<Abandoned>);

        impl Drop for AbandonOnDrop {
            fn drop(&mut self) {
                self.0.0.store(true, Ordering::Relaxed);
            }
        }

        if self.supervisor.is_inherited() {
            return Err(PoolError::Forked.into());
        }
        let ((sender, result), guard) = (oneshot::channel(), AbandonOnDrop(Arc::default()));
        let (loader, abandoned, watched) = (self.clone(), guard.0.clone(), guard.0.clone());
        let is_wanted = move || watched.check().is_ok();
        let task = move || drop(sender.send(work(&loader, &abandoned)));
        let started = self.supervisor.threads.run_if(Work::Load, tenant, is_wanted, task);
        started.map_err(|error| PoolError::CannotStart(format!("there is no thread to load on: {error}")))?;
        result.await.map_err(|_| PoolError::CannotStart("loading panicked".to_owned()))?
    }

    pub(crate) async fn probe(self: &Arc<Self>) -> Result<Confinement, PoolError> {
        self.on_helper_thread(&None, |loader, abandoned| Ok(compile::probe(&loader.supervisor.launcher, abandoned)?.0))
            .await
    }

    /// The build of the worker program. One that is not this executable is asked, once.
    fn build(&self, abandoned: &Abandoned) -> Result<Build, PoolError> {
        let launcher = &self.supervisor.launcher;
        match launcher.build.get() {
            Some(&build) => Ok(build),
            None => compile::probe(launcher, abandoned).map(|(_, build)| *launcher.build.get_or_init(|| build)),
        }
    }

    /// Returns the hashes of what [`Loader::engine`] would give.
    pub(super) fn engine_hashes(&self, (name, language, image): WantedEngine<'_>) -> Option<[blake3::Hash; 2]> {
        let parts = self.engines.as_ref().filter(|_| language.runs_in(name))?.find(name, image).ok()?;
        Some(parts.map(|part| part.digest()))
    }

    /// Returns the code and the image of an engine.
    pub(super) fn engine(
        &self,
        request: Request,
        (name, language, image): WantedEngine<'_>,
        abandoned: &Abandoned,
    ) -> Result<[Arc<Artifact>; 2], LoadError> {
        let module = request.name.clone();
        if !language.runs_in(name) {
            let reason = format!("`{}` is no engine for {language}", escape_line(name));
            return Err(LoadError::Invalid { module, reason });
        }
        let found = self.engines.as_ref().map_or(Err(Unusable::Missing), |engines| engines.find(name, image));
        let stale = || LoadError::StaleEngine { module: module.clone(), engine: name.to_owned() };
        let [code, image] = found.map_err(|unusable| match unusable {
            Unusable::Missing if name == language.default_engine() => {
                LoadError::NoEngine { module: module.clone(), language }
            }
            Unusable::Missing => LoadError::NoNamedEngine { module: module.clone(), engine: name.to_owned() },
            Unusable::Stale => stale(),
        })?;
        // The limits on loading are meant for the script. The largest engine takes minutes on a slow machine.
        let limits = Limits::BUILT_IN.fuel(request.limits.fuel).compile_timeout(ENGINE_COMPILE_TIMEOUT);
        let request = Request { limits, ..request };
        let code = self.artifact(request.clone(), &code, abandoned)?;
        if code.description.engine_abi != Some(wexec_engine_abi::VERSION) {
            return Err(stale());
        }
        let artifacts = [code, self.artifact(Request { is_image: true, ..request }, &image, abandoned)?];
        let mut kept = lock(&self.kept);
        for artifact in &artifacts {
            if !kept.iter().any(|other| Arc::ptr_eq(other, artifact)) {
                kept.push(artifact.clone());
            }
        }
        Ok(artifacts)
    }

    /// Finds or makes the artifact of `input`. If its imports cannot be met, that has only a description.
    pub(crate) fn artifact(
        &self,
        request: Request,
        input: &Input,
        abandoned: &Abandoned,
    ) -> Result<Arc<Artifact>, LoadError> {
        let Request { limits, is_image, is_repeatable, .. } = request;
        let is_cramped = address_space_limit().is_some_and(|limit| limit < ROOMY_ADDRESS_SPACE);
        let bounds = if is_cramped { BoundsChecks::Explicit } else { BoundsChecks::GuardPages };
        let settings = CodeSettings { fuel: limits.fuel.value().is_some(), bounds, is_repeatable };
        let digest = input.digest();
        let key = key(digest, is_image, settings, self.build(abandoned)?);
        let entry = self.entry(key);
        let clock = &self.supervisor.launcher.suspension;
        let began = clock.now();
        let mut known = loop {
            match entry.try_lock() {
                Ok(known) => break known,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                // Another load is compiling it, under limits of its own.
                Err(TryLockError::WouldBlock) => std::thread::sleep(CANCEL_INTERVAL / 10),
            }
            abandoned.check()?;
            if let Some(limit) = limits.compile_timeout.value().filter(|&limit| clock.now() - began > limit) {
                return Err(LoadError::CompileTimeout { module: request.name, limit });
            }
        };
        if let Some(artifact) = known.upgrade() {
            return Ok(artifact);
        }
        // What a plugin's `init` leaves may hold secrets, so it never reaches the disk.
        let is_cached = !is_image || matches!(input, Input::Engine { .. });
        let fetch = |cache: &Cache| match self.is_for_one_job {
            true => cache.fetch_in_place(&key, settings, self.supervisor.cores),
            false => cache.fetch(&key, settings),
        };
        let mut artifact = match self.cache.as_ref().filter(|_| is_cached).and_then(fetch) {
            Some(found) => {
                self.cache_hits.fetch_add(1, Ordering::Relaxed);
                found
            }
            None => {
                let module = input.read(&request.name)?;
                let unpacked_len = if let Input::Packed { len, .. } = input { Some(*len) } else { None };
                let (description, code) = self.compile(request, (&module, unpacked_len), settings, abandoned)?;
                if is_cached && !code.is_empty() {
                    self.store(&key, &description, &code);
                }
                let artifact = Artifact::new(description, settings, code.len(), |to| to.write_all(&code));
                artifact.map_err(|error| PoolError::CannotStart(error.to_string()))?
            }
        };
        artifact.origin = input.origin(digest, is_image);
        let artifact = Arc::new(artifact);
        // One whose imports were not met has no code, and the next load may provide them.
        if artifact.len > 0 {
            *known = Arc::downgrade(&artifact);
        }
        Ok(artifact)
    }

    /// A cache that cannot be written is only slow.
    pub(super) fn store(&self, key: &Key, description: &impl serde::Serialize, code: &[u8]) {
        if let Some(cache) = &self.cache
            && let Err(error) = cache.store(key, description, code)
        {
            let why = format!("cannot write to the cache in `{}`: {error}", cache.path().display());
            self.supervisor.events.send([Event::CacheUnwritable { why }]);
        }
    }

    fn compile(
        &self,
        request: Request,
        (module, unpacked_len): (&Bytes, Option<u64>),
        settings: CodeSettings,
        abandoned: &Abandoned,
    ) -> Result<(Description, Vec<u8>), LoadError> {
        let Request { name, tenant, limits, is_image, host_functions, .. } = request;
        let len = unpacked_len.unwrap_or(module.len() as u64);
        let base = if is_image { BASE_PADDING_OF_SNAPSHOT } else { BASE_PADDING };
        let max_artifact =
            limits.max_module.value().map_or(MAX_BULK, |_| base + BASE_ARTIFACT + ARTIFACT_PER_BYTE * len);
        let order = CompileOrder {
            is_image,
            unpacked_len,
            settings,
            memory: limits.compile_memory.value(),
            threads: self.supervisor.cores,
            max_padding: base + PADDING_PER_BYTE * len,
            max_artifact: max_artifact.min(MAX_BULK),
            host_functions,
        };
        let (_place, events) = (self.place_for_compiler(tenant.clone(), abandoned)?, &self.supervisor.events);
        let (description, code) =
            compile::compile(&self.supervisor.launcher, &name, module, order, &limits, events, abandoned)?;
        if !code.is_empty() && !is_image {
            self.compilations.fetch_add(1, Ordering::Relaxed);
            events.send([Event::Compiled { subject: Subject::plugin(&tenant, &name), bytes: module.len() }]);
        }
        Ok((description, code))
    }

    fn entry(&self, key: Key) -> Arc<Mutex<Weak<Artifact>>> {
        let mut known = lock(&self.known);
        if known.len() == known.capacity() {
            known.retain(|_, entry| Arc::strong_count(entry) > 1 || lock(entry).strong_count() > 0);
        }
        known.entry(key).or_default().clone()
    }

    /// A tenant that has no compiler running need not wait for those of others, unless there are very many.
    fn place_for_compiler(&self, tenant: Tenant, abandoned: &Abandoned) -> Result<impl Drop, PoolError> {
        struct Place<'a>(&'a Loader, Tenant);

        impl Drop for Place<'_> {
            fn drop(&mut self) {
                let mut compilers = lock(&self.0.compilers);
                if let Some(index) = compilers.iter().position(|tenant| *tenant == self.1) {
                    compilers.swap_remove(index);
                }
                self.0.compiler_ended.notify_all();
            }
        }

        let mut compilers = lock(&self.compilers);
        loop {
            abandoned.check()?;
            let most = (2 * self.supervisor.cores).max(4) * if compilers.contains(&tenant) { 1 } else { 2 };
            if compilers.len() < most {
                compilers.push(tenant.clone());
                return Ok(Place(self, tenant));
            }
            compilers =
                self.compiler_ended.wait_timeout(compilers, CANCEL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Gives abandoned compilers a moment to be killed and reaped.
    pub(crate) fn await_compilers(&self) {
        drop(
            self.compiler_ended
                .wait_timeout_while(lock(&self.compilers), Duration::from_millis(500), |all| !all.is_empty()),
        );
    }
}

fn key(digest: blake3::Hash, is_image: bool, settings: CodeSettings, build: Build) -> Key {
    let context = (Hello::ours(), build, std::env::consts::ARCH, cpu_features(), settings, is_image);
    let mut hasher = blake3::Hasher::new_derive_key("wexec artifact 2");
    // A hasher takes any write.
    let _ = postcard::to_io(&context, &mut hasher);
    hasher.update(digest.as_bytes()).finalize()
}
