//! From a module's bytes to an artifact: found in memory, found in the disk cache, or compiled.
//!
//! The host reads and hashes a module but never parses it. All of this runs on helper threads.

mod artifact;
mod cache;
mod compile;
mod source;

pub(crate) use artifact::Artifact;
pub use cache::{Cache, CacheUsage};
pub(crate) use source::Source;

use crate::error::{LoadError, PoolError};
use crate::limits::Limits;
use crate::pool::Supervisor;
use crate::sync::{Slot, contain, lock};
use crate::sys::memory::{address_space_limit, cpu_features};
use crate::wire::message::{BoundsChecks, CodeSettings, Confinement, Hello};
use bytes::Bytes;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError, TryLockError, Weak};
use std::time::{Duration, Instant};

/// How often a thread that is loading looks whether anyone still waits for it.
const CANCEL_INTERVAL: Duration = Duration::from_millis(20);
/// Below this much address space, memories cannot each reserve 4 GiB.
const ROOMY_ADDRESS_SPACE: u64 = 128 << 30;

/// Names an artifact by all that went into it.
pub(crate) type Key = blake3::Hash;

/// Whether an artifact may be written to the disk.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Secrecy {
    Public,
    Secret,
}

pub(crate) struct Loader {
    supervisor: Arc<Supervisor>,
    cache: Option<Cache>,
    /// Each inner lock is held while its artifact is made, so that it is made once.
    known: Mutex<HashMap<Key, Arc<Mutex<Weak<Artifact>>>>>,
    compilers: Mutex<usize>,
    compiler_ended: Condvar,
    max_compilers: usize,
    compilations: AtomicU64,
}

/// Set when nobody waits for an errand any more.
#[derive(Default)]
pub(crate) struct Abandoned(AtomicBool);

impl Abandoned {
    fn check(&self) -> Result<(), PoolError> {
        if self.0.load(Ordering::Relaxed) { Err(PoolError::Closed) } else { Ok(()) }
    }
}

impl Loader {
    pub(crate) fn new(supervisor: Arc<Supervisor>, cache: Option<Cache>, cores: usize) -> Self {
        let (known, compilers, compiler_ended, compilations) = Default::default();
        Self { supervisor, cache, known, compilers, compiler_ended, max_compilers: (2 * cores).max(4), compilations }
    }

    pub(crate) fn compilations(&self) -> u64 {
        self.compilations.load(Ordering::Relaxed)
    }

    /// The caches that no guest may write to: this pool's, and the one that other runs use by default.
    pub(crate) fn guarded_caches(&self) -> impl Iterator<Item = Cache> {
        self.cache.clone().into_iter().chain(Cache::from_env())
    }

    /// Runs `work` on a helper thread. Dropping the future tells it to give up.
    pub(crate) async fn errand<T: Send + 'static, E: From<PoolError> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &Abandoned) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        struct AbandonOnDrop(Arc<Abandoned>);

        impl Drop for AbandonOnDrop {
            fn drop(&mut self) {
                self.0.0.store(true, Ordering::Relaxed);
            }
        }

        let (slot, guard) = (Slot::new(), AbandonOnDrop(Arc::default()));
        let (loader, theirs, abandoned) = (self.clone(), slot.clone(), guard.0.clone());
        let started = self.supervisor.threads.run(move || {
            let mut result = Err(PoolError::CannotStart("loading panicked".to_owned()).into());
            contain(|| result = work(&loader, &abandoned));
            theirs.fill(result);
        });
        started.map_err(|error| PoolError::CannotStart(error.to_string()))?;
        std::future::poll_fn(|context| slot.poll(context)).await
    }

    pub(crate) async fn probe(self: &Arc<Self>) -> Result<Confinement, PoolError> {
        self.errand(|loader, abandoned| compile::probe(&loader.supervisor.launcher, abandoned)).await
    }

    /// Finds or makes the artifact of `module`. `limits` must have nothing unset.
    pub(crate) fn artifact(
        &self,
        name: &str,
        module: &Bytes,
        limits: &Limits,
        secrecy: Secrecy,
        abandoned: &Abandoned,
    ) -> Result<Arc<Artifact>, LoadError> {
        let is_cramped = address_space_limit().is_some_and(|limit| limit < ROOMY_ADDRESS_SPACE);
        let bounds = if is_cramped { BoundsChecks::Explicit } else { BoundsChecks::GuardPages };
        let settings = CodeSettings { fuel: limits.fuel.value().is_some(), bounds };
        let key = key(module, settings);
        let entry = self.entry(key);
        let began = Instant::now();
        let mut known = loop {
            match entry.try_lock() {
                Ok(known) => break known,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                // Another load is compiling it, under limits of its own.
                Err(TryLockError::WouldBlock) => std::thread::sleep(CANCEL_INTERVAL / 10),
            }
            abandoned.check()?;
            if let Some(limit) = limits.compile_timeout.value().filter(|&limit| began.elapsed() > limit) {
                return Err(LoadError::CompileTimeout { module: name.to_owned(), limit });
            }
        };
        if let Some(artifact) = known.upgrade() {
            return Ok(artifact);
        }
        let cache = self.cache.as_ref().filter(|_| secrecy == Secrecy::Public);
        let (description, code) = match cache.and_then(|cache| cache.fetch(&key)) {
            Some(found) => found,
            None => {
                let _place = self.place_for_compiler(abandoned)?;
                let (description, code) =
                    compile::compile(&self.supervisor.launcher, name, module, settings, limits, abandoned)?;
                self.compilations.fetch_add(1, Ordering::Relaxed);
                tracing::debug!(module = name, bytes = module.len(), "a module was compiled");
                cache.inspect(|cache| cache.store(&key, &description, &code));
                (description, code)
            }
        };
        let artifact = Arc::new(Artifact::new(description, settings, code));
        *known = Arc::downgrade(&artifact);
        Ok(artifact)
    }

    fn entry(&self, key: Key) -> Arc<Mutex<Weak<Artifact>>> {
        let mut known = lock(&self.known);
        if known.len() == known.capacity() {
            known.retain(|_, entry| Arc::strong_count(entry) > 1 || lock(entry).strong_count() > 0);
        }
        known.entry(key).or_default().clone()
    }

    fn place_for_compiler(&self, abandoned: &Abandoned) -> Result<impl Drop, PoolError> {
        struct Place<'a>(&'a Loader);

        impl Drop for Place<'_> {
            fn drop(&mut self) {
                *lock(&self.0.compilers) -= 1;
                self.0.compiler_ended.notify_all();
            }
        }

        let mut compilers = lock(&self.compilers);
        loop {
            abandoned.check()?;
            if *compilers < self.max_compilers {
                *compilers += 1;
                return Ok(Place(self));
            }
            compilers =
                self.compiler_ended.wait_timeout(compilers, CANCEL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    /// Gives abandoned compilers a moment to be killed and reaped.
    pub(crate) fn await_compilers(&self) {
        drop(
            self.compiler_ended
                .wait_timeout_while(lock(&self.compilers), Duration::from_millis(500), |count| *count > 0),
        );
    }
}

fn key(module: &[u8], settings: CodeSettings) -> Key {
    let context = (Hello::ours(), crate::worker::engine_version(), std::env::consts::ARCH, cpu_features(), settings);
    let mut hasher = blake3::Hasher::new_derive_key("wexec artifact 1");
    // A hasher takes any write.
    let _ = postcard::to_io(&context, &mut hasher);
    hasher.update(module).finalize()
}
