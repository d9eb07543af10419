//! The settings of a pool.

use super::Pool;
use crate::load::{Cache, Engines, Owner};
use crate::spec::{BoxError, Limits, PoolError};
use crate::supervisor::{Launcher, Settings, SignalCheck, Supervisor};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use wexec_wire::BUILT_IN_WORKER;

/// Makes a [`Pool`] with other than the default settings.
///
/// ```
/// use std::time::Duration;
///
/// let limits = wexec::Limits::default().timeout(Duration::from_secs(2));
/// let pool = wexec::Pool::builder().workers(4).limits(limits).require_confinement(true).build()?;
/// # Ok::<(), wexec::PoolError>(())
/// ```
#[must_use]
pub struct PoolBuilder {
    workers: Option<usize>,
    jobs_per_worker: u64,
    idle_timeout: Duration,
    queue_capacity: usize,
    limits: Limits,
    cache: Option<Cache>,
    engines: Option<Engines>,

    program: Option<PathBuf>,
    require_confinement: bool,
    signal_check: Option<SignalCheck>,
}

impl PoolBuilder {
    pub(super) fn new() -> Self {
        Self {
            workers: None,
            jobs_per_worker: u64::MAX,
            idle_timeout: Duration::from_secs(60),
            queue_capacity: 1024,
            limits: Limits::default(),
            cache: Cache::from_env(),
            engines: Engines::from_env(),
            program: None,
            require_confinement: false,
            signal_check: None,
        }
    }

    /// The most workers that run jobs at once, over all tenants. The default is the number of available cores.
    ///
    /// They start on demand. An [`Instance`](crate::Instance) or a [`Team`](crate::Team) has its own on top.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Replaces a worker after it has run this many jobs. By default it never is.
    pub fn max_jobs_per_worker(self, jobs: u64) -> Self {
        Self { jobs_per_worker: jobs, ..self }
    }

    /// Retires a worker that has had no job for this long. The default is a minute.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// How many jobs may wait for a worker before [`try_submit`](crate::JobBuilder::try_submit) refuses. The default
    /// is 1024.
    pub fn queue_capacity(self, queue_capacity: usize) -> Self {
        Self { queue_capacity, ..self }
    }

    /// The limits that plugins inherit.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Where compiled modules are kept, or `None` for nowhere. The default is [`Cache::from_env`].
    pub fn cache(self, cache: impl Into<Option<Cache>>) -> Self {
        Self { cache: cache.into(), ..self }
    }

    /// The folder in which `wexec engine add` has put the engines. The default is `$WEXEC_ENGINE_DIR`, or else
    /// `wexec/engines` in the XDG data folder.
    pub fn engine_dir(self, folder: impl AsRef<Path>) -> Self {
        Self { engines: Some(Engines::new(folder)), ..self }
    }

    /// The executable that workers run: any that links this version of wexec, such as the `wexec` binary.
    ///
    /// The default is the host's own, which cannot work with `wexec-core` alone, nor where wexec is in a shared library.
    pub fn worker_program(self, program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    /// Refuses to work on a kernel that lacks Landlock or seccomp, rather than warning once.
    pub fn require_confinement(self, require_confinement: bool) -> Self {
        Self { require_confinement, ..self }
    }

    /// Runs `check` on any thread that is blocked in a call of this pool, when a signal interrupts it and at least
    /// every 50 ms. It is for a host, such as an interpreter, whose handlers only note a signal.
    ///
    /// `Ok` resumes the wait. `Err` cancels what is waited for, and reaches the caller as
    /// [`Interrupted`](crate::Interrupted).
    pub fn signal_check(self, check: impl Fn() -> Result<(), BoxError> + Send + Sync + 'static) -> Self {
        Self { signal_check: Some(Box::new(check)), ..self }
    }

    /// Makes the pool.
    ///
    /// # Errors
    ///
    /// Fails if a count is zero, if there is no program for workers, or if confinement is required and incomplete.
    pub fn build(self) -> Result<Pool, PoolError> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = self.workers.unwrap_or(cores);
        for (name, is_zero) in [("workers", workers == 0), ("max_jobs_per_worker", self.jobs_per_worker == 0)] {
            if is_zero {
                return Err(PoolError::InvalidSetting(format!("`{name}` must be at least 1")));
            }
        }
        let (program, build) = match self.program {
            Some(program) => (program, OnceLock::new()),
            None => {
                let build = BUILT_IN_WORKER.get().and_then(|built_in| built_in()).ok_or(PoolError::NoWorkerProgram)?;
                // Unlike a path, this is the running executable even after that has been replaced on disk.
                ("/proc/self/exe".into(), build.into())
            }
        };
        let launcher = Launcher { program, build, require_confinement: self.require_confinement };
        // Each mapped module holds one of the worker's descriptors.
        let max_loaded = (wexec_wire::sys::fd::limit() / 8).clamp(1, 128) as usize;
        let settings =
            Settings { workers, jobs_per_worker: self.jobs_per_worker, max_loaded, idle_timeout: self.idle_timeout };
        let started = Supervisor::start(settings, cores, launcher, self.signal_check);
        let (supervisor, background) = started.map_err(|error| PoolError::CannotStart(error.to_string()))?;
        let pool =
            Pool(Owner::new(supervisor, background, (self.cache, self.engines), self.limits, self.queue_capacity));
        if self.require_confinement {
            pool.confinement()?;
        }
        Ok(pool)
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolBuilder")
            .field("workers", &self.workers)
            .field("limits", &self.limits)
            .finish_non_exhaustive()
    }
}
