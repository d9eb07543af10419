//! The settings of a pool.

use super::Pool;
use crate::load::{Cache, Engines, Owner, Stores};
use crate::spec::{BoxError, Limits, PoolError, Quota};
use crate::supervisor::{Launcher, Settings, SignalCheck, Supervisor, Suspension};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use wexec_sys::{memory, process};
use wexec_wire::BUILT_IN_WORKER;

/// By default, workers take at most half of the process's descriptors.
const DESCRIPTORS_PER_PROCESS: u64 = 2 * process::HANDLES_PER_WORKER;
/// By default, there is at most one worker for each this many bytes of memory. A new one needs about a tenth of them.
const MEMORY_PER_PROCESS: u64 = 16 << 20;
const MAX_DEFAULT_PROCESSES: u64 = 4096;
/// Linux has no more process ids than this.
const MAX_PROCESSES: usize = 1 << 22;
const WAITING_PER_CORE: usize = 4;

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
    max_processes: Option<usize>,
    max_waiting: Option<usize>,
    quota: Quota,
    jobs_per_worker: u64,
    idle_timeout: Duration,
    queue_capacity: usize,
    limits: Limits,
    pub(crate) stores: Stores,
    program: Option<PathBuf>,
    require_confinement: bool,
    signal_check: Option<SignalCheck>,
}

impl PoolBuilder {
    pub(super) fn new() -> Self {
        Self {
            workers: None,
            max_processes: None,
            max_waiting: None,
            quota: Quota::default(),
            jobs_per_worker: u64::MAX,
            idle_timeout: Duration::from_secs(60),
            queue_capacity: 1024,
            limits: Limits::default(),
            stores: Stores { cache: Cache::from_env(), engines: Engines::from_env(), is_for_one_job: false },
            program: None,
            require_confinement: false,
            signal_check: None,
        }
    }

    /// How many jobs run at once, over all tenants. The default is the number of available cores.
    ///
    /// Workers start on demand. An [`Instance`](crate::Instance) or a [`Team`](crate::Team) has its own on top.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// How many workers may exist, idle ones and the spare included, but not those of instances and teams.
    ///
    /// Each tenant needs a worker of its own, and keeps it between jobs. When there is no place for another, the one that
    /// was used least recently goes. The default is as many as take half of the descriptors that this process may open,
    /// and one for each 16 MiB of memory. It is at most 4096, and never fewer than `workers`.
    pub fn max_processes(self, processes: usize) -> Self {
        Self { max_processes: Some(processes), ..self }
    }

    /// How many jobs may wait for a host function or a request without counting towards [`workers`](Self::workers).
    ///
    /// Each keeps its worker and its memory, and goes on as soon as the function returns. So up to `workers` and this
    /// many jobs are in progress. The default is four for each core, or 0 if `workers` is set.
    pub fn max_waiting(self, jobs: usize) -> Self {
        Self { max_waiting: Some(jobs), ..self }
    }

    /// The quota that each tenant inherits, the one of plugins that name none included. See [`Pool::set_quota`].
    pub fn tenant_quota(self, quota: Quota) -> Self {
        Self { quota, ..self }
    }

    /// Replaces a worker after it has run this many jobs. By default it never is.
    pub fn max_jobs_per_worker(self, jobs: u64) -> Self {
        Self { jobs_per_worker: jobs, ..self }
    }

    /// Retires a worker that has had no job for this long. The default is a minute.
    pub fn idle_timeout(self, idle_timeout: Duration) -> Self {
        Self { idle_timeout, ..self }
    }

    /// How many jobs of one tenant may wait for a worker before [`try_submit`](crate::JobBuilder::try_submit) refuses
    /// another. The default is 1024.
    pub fn queue_capacity(self, queue_capacity: usize) -> Self {
        Self { queue_capacity, ..self }
    }

    /// The limits that plugins inherit.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Where compiled modules are kept, or `None` for nowhere. The default is [`Cache::from_env`].
    pub fn cache(self, cache: impl Into<Option<Cache>>) -> Self {
        Self { stores: Stores { cache: cache.into(), ..self.stores }, ..self }
    }

    /// The folder in which `wexec engine add` has put the engines. The default is `$WEXEC_ENGINE_DIR`, or else
    /// `wexec/engines` in the XDG data folder, or in `%LOCALAPPDATA%`.
    pub fn engine_dir(self, folder: impl AsRef<Path>) -> Self {
        Self { stores: Stores { engines: Some(Engines::new(folder)), ..self.stores }, ..self }
    }

    /// The executable that workers run: any that links this version of wexec, such as the `wexec` binary.
    ///
    /// The default is the host's own, which cannot work with `wexec-core` alone, nor where wexec is in a shared library.
    /// On Windows it needs a call of `wexec::take_over_if_worker` at the top of `main`.
    pub fn worker_program(self, program: impl Into<PathBuf>) -> Self {
        Self { program: Some(program.into()), ..self }
    }

    /// Refuses to work where a [layer of confinement](Pool::confinement) is missing, rather than warning once.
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
    /// Fails if a count is zero, if `max_processes` is below `workers`, if there is no program for workers, or if
    /// confinement is required and incomplete.
    pub fn build(self) -> Result<Pool, PoolError> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (settings, quota) = (self.settings(cores)?, self.quota.check()?);
        let (program, build) = match self.program {
            Some(program) => (program, OnceLock::new()),
            None => {
                let build = BUILT_IN_WORKER.get().and_then(|built_in| built_in()).ok_or(PoolError::NoWorkerProgram)?;
                // Unlike a path, this is the running executable even after that has been replaced on disk.
                (process::executable(), build.into())
            }
        };
        let launcher = Launcher {
            program,
            build,
            require_confinement: self.require_confinement,
            suspension: Suspension::default(),
        };
        let started = Supervisor::start(settings, quota, cores, launcher, self.signal_check);
        let (supervisor, background) = started.map_err(|error| PoolError::CannotStart(error.to_string()))?;
        let pool = Pool(Owner::new(supervisor, background, self.stores, self.limits, self.queue_capacity));
        if self.require_confinement {
            pool.confinement()?;
        }
        Ok(pool)
    }

    fn settings(&self, cores: usize) -> Result<Settings, PoolError> {
        let invalid = |why| Err(PoolError::InvalidSetting(why));
        for (name, is_zero) in [
            ("workers", self.workers == Some(0)),
            ("max_processes", self.max_processes == Some(0)),
            ("max_jobs_per_worker", self.jobs_per_worker == 0),
        ] {
            if is_zero {
                return invalid(format!("`{name}` must be at least 1"));
            }
        }
        let (descriptors, memory) = (process::max_handles(), memory::total());
        let fitting =
            (descriptors / DESCRIPTORS_PER_PROCESS).min(memory / MEMORY_PER_PROCESS).min(MAX_DEFAULT_PROCESSES);
        let workers = self.workers.or(self.max_processes.map(|most| most.min(cores))).unwrap_or(cores);
        let max_processes = self.max_processes.unwrap_or(workers.max(fitting as usize));
        if max_processes < workers {
            return invalid(format!(
                "`max_processes` is {max_processes}, but must be at least `workers`, which is {workers}"
            ));
        }
        let max_processes = max_processes.min(MAX_PROCESSES);
        let workers = workers.min(max_processes);
        let max_waiting = self.max_waiting.unwrap_or(if self.workers.is_some() { 0 } else { WAITING_PER_CORE * cores });
        Ok(Settings {
            workers,
            max_waiting: max_waiting.min(max_processes - workers),
            max_processes,
            max_idle_bytes: memory / 4,
            jobs_per_worker: self.jobs_per_worker,
            // Each mapped artifact holds one of the worker's descriptors, of which guests keep half.
            max_loaded: (descriptors / 4).clamp(2, 512) as usize,
            idle_timeout: self.idle_timeout,
        })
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
