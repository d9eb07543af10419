//! A pool, with its signal check and its end.

use crate::events::Process;
use crate::options::Limits;
use crate::outcome::{PoolError, pool_error};
use crate::plugin::Builder;
use crate::signals;
use crate::task::Task;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use wexec_core::{Cache, Language, Limit, Quota, Status, TenantStats};
use wexec_front::bindings::{self, Origin, WeakPool, lock};

/// The name of each layer of confinement, and whether it is on.
type Layers = Vec<(&'static str, bool)>;

/// The attributes of `wexec._api._pool.Settings`.
#[derive(FromPyObject)]
struct Settings {
    workers: Option<usize>,
    max_processes: Option<usize>,
    max_waiting: Option<usize>,
    tenant_quota: QuotaFields,
    max_jobs_per_worker: Option<u64>,
    /// In seconds.
    idle_timeout: Option<f64>,
    queue_capacity: Option<usize>,
    has_cache: bool,
    cache: Option<PathBuf>,
    engine_dir: PathBuf,
    worker_program: PathBuf,
    require_confinement: bool,
}

/// What `wexec._api._pool._quota_fields` gives: for each field of a quota, whether it is set, and its number
/// unless it is lifted.
type QuotaFields = [(bool, Option<usize>); 3];

fn quota(fields: QuotaFields) -> Quota {
    let limit = |(is_set, most): (bool, Option<usize>)| {
        if is_set { most.map_or(Limit::Unlimited, Limit::Value) } else { Limit::Unset }
    };
    let [running, queued, host_threads] = fields.map(limit);
    Quota::default().running(running).queued(queued).host_threads(host_threads)
}

fn outcomes_as_json(outcomes: &[(Status, u64)]) -> serde_json::Map<String, serde_json::Value> {
    outcomes.iter().map(|&(status, count)| (status.to_string(), count.into())).collect()
}

fn tenant_as_json(
    TenantStats { name, busy, queued, outcomes, cpu, time_queued, .. }: &TenantStats,
) -> serde_json::Value {
    serde_json::json!([name, {
        "busy": busy, "queued": queued, "outcomes": outcomes_as_json(outcomes),
        "cpu": cpu.as_secs_f64(), "time_queued": time_queued.as_secs_f64(),
    }])
}

#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Pool {
    pool: wexec_core::Pool,
    origin: Origin,
    is_closed: AtomicBool,
}

/// Ends the pools that are left once the interpreter has gone, so that their scratch folders are removed. By then no
/// thread can run Python code, and none is woken only to print that its job was cancelled.
pub(crate) fn stop_all_at_exit() {
    extern "C" fn stop_all() {
        let pools = std::mem::take(&mut *lock(&Process::current().pools));
        for pool in pools.iter().filter_map(WeakPool::upgrade) {
            bindings::cancel_all(&pool);
            let _ = pool.shutdown();
        }
    }
    // SAFETY: the function lasts as long as the process, since Python never unloads an extension, and it uses none of
    // Python's API but `Py_IsInitialized`. If there is no room for it, the kernel still kills the workers.
    unsafe { pyo3::ffi::Py_AtExit(Some(stop_all)) };
}

fn language(name: &str) -> PyResult<Language> {
    serde_json::from_value(name.into()).map_err(|_| {
        PyValueError::new_err(format!("the language is 'python', 'javascript' or 'typescript', not {name:?}"))
    })
}

#[pymethods]
impl Pool {
    #[new]
    fn new(py: Python<'_>, settings: Settings, limits: &Limits) -> PyResult<Self> {
        let cache = settings.cache.map(Cache::new).or_else(Cache::from_env).filter(|_| settings.has_cache);
        let mut builder = wexec_core::Pool::builder()
            .limits(limits.0)
            .cache(cache)
            .engine_dir(settings.engine_dir)
            .worker_program(settings.worker_program)
            .require_confinement(settings.require_confinement)
            .tenant_quota(quota(settings.tenant_quota))
            .signal_check(signals::check);
        if let Some(processes) = settings.max_processes {
            builder = builder.max_processes(processes);
        }
        if let Some(jobs) = settings.max_waiting {
            builder = builder.max_waiting(jobs);
        }
        if let Some(workers) = settings.workers {
            builder = builder.workers(workers);
        }
        if let Some(jobs) = settings.max_jobs_per_worker {
            builder = builder.max_jobs_per_worker(jobs);
        }
        if let Some(seconds) = settings.idle_timeout {
            let invalid = |error| PyValueError::new_err(format!("invalid value {seconds} for `idle_timeout`: {error}"));
            builder = builder.idle_timeout(Duration::try_from_secs_f64(seconds).map_err(invalid)?);
        }
        if let Some(capacity) = settings.queue_capacity {
            builder = builder.queue_capacity(capacity);
        }
        let pool = py.detach(|| builder.build()).map_err(|error| pool_error(py, &error))?;
        let mut pools = lock(&Process::current().pools);
        pools.retain(WeakPool::is_alive);
        pools.push(WeakPool::new(&pool));
        Ok(Self { pool, origin: Origin::this_process(), is_closed: AtomicBool::new(false) })
    }

    /// Raises if the pool was inherited through a fork.
    fn require_own(&self, py: Python<'_>) -> PyResult<()> {
        if self.origin.is_inherited() { Err(pool_error(py, &wexec_core::PoolError::Forked)) } else { Ok(()) }
    }

    /// Raises if the pool takes no work.
    fn require_open(&self, py: Python<'_>) -> PyResult<()> {
        self.require_own(py)?;
        if self.is_closed() { Err(PoolError::new_err("the pool is closed")) } else { Ok(()) }
    }

    fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    fn workers(&self) -> usize {
        self.pool.workers()
    }

    fn max_waiting(&self) -> usize {
        self.pool.max_waiting()
    }

    fn set_quota(&self, py: Python<'_>, tenant: String, fields: QuotaFields) -> PyResult<()> {
        py.detach(|| self.pool.set_quota(tenant, quota(fields))).map_err(|error| pool_error(py, &error))
    }

    fn file(&self, path: PathBuf) -> Builder {
        self.pool.plugin(path).into()
    }

    fn module(&self, module: &[u8]) -> Builder {
        self.pool.plugin_bytes(module).into()
    }

    fn script(&self, language: &str, source: &[u8]) -> PyResult<Builder> {
        Ok(self.pool.script(self::language(language)?, source).into())
    }

    fn interpreter(&self, language: &str) -> PyResult<Builder> {
        Ok(self.pool.interpreter(self::language(language)?).into())
    }

    fn saved(&self, state: &[u8]) -> Builder {
        self.pool.restore(state).into()
    }

    /// As JSON.
    fn stats(&self, py: Python<'_>) -> String {
        let stats = py.detach(|| self.pool.stats());
        let tenants: Vec<_> = stats.tenants.iter().map(tenant_as_json).collect();
        let wexec_core::Stats { workers, busy, queued, starts, restarts, compilations, cache_hits, outcomes, .. } =
            stats;
        serde_json::json!({
            "workers": workers, "busy": busy, "queued": queued, "starts": starts, "restarts": restarts,
            "compilations": compilations, "cache_hits": cache_hits, "outcomes": outcomes_as_json(&outcomes),
            "tenants": tenants,
        })
        .to_string()
    }

    fn confinement(&self, py: Python<'_>) -> PyResult<(Option<u32>, bool, bool, Layers)> {
        let found = py.detach(|| self.pool.confinement()).map_err(|error| pool_error(py, &error))?;
        Ok((found.landlock, found.seccomp, found.pagemap_scan, found.layers().collect()))
    }

    fn is_inherited(&self) -> bool {
        self.origin.is_inherited()
    }

    /// Makes `require_open` fail. What has passed it can still be submitted, until `close`.
    fn refuse_jobs(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    fn cancel_all(&self, py: Python<'_>) {
        self.refuse_jobs();
        py.detach(|| bindings::cancel_all(&self.pool));
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.pool.shutdown()).map_err(|error| pool_error(py, &error))
    }

    fn start_close(&self, py: Python<'_>, task: &Task) {
        let pool = self.pool.clone();
        task.start(py, async move { pool.shutdown_async().await }, |py, ()| Ok(py.None()));
    }
}
