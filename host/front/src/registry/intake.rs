//! Sends jobs that arrive as data into a stream. One whose plugin has to be loaded keeps its place in the order of the
//! outcomes, and holds up only the later jobs of the same plugin.

use super::lookup::{Key, Registry};
use super::not_run::{NotRun, is_passing, not_run};
use super::resolved::Resolved;
use crate::spec::{JobSpec, Target};
use futures_util::future::select;
use std::collections::{HashMap, VecDeque};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Semaphore;
use tracing::Span;
use wexec_core::internals::{Inlet, Place, Postponed};
use wexec_core::{JobError, Jobs, PoolError};
use wexec_wire::lock;

/// How many jobs are submitted together, if each is no larger than this. That takes one write for each worker.
const MAX_GATHERED: usize = 64;
const SMALL_JOB: usize = 4 << 10;
/// How many plugins of one stream may be loading.
const MAX_LOADS: usize = 32;
/// After a load has failed this often in a row for a reason that may pass, the jobs that are waiting share its error.
const MAX_TRIES: u32 = 3;
/// How often a load that waits for memory looks whether there is any.
const ROOM_INTERVAL: Duration = Duration::from_millis(20);

/// The end of a stream that takes jobs as data. Dropping it ends the stream, once the rest has been read.
pub struct Intake<T: Send + 'static> {
    inlet: Inlet<T>,
    loads: Loads<T>,
    /// Jobs in a row that share their target cost no lookup.
    last: Option<(Arc<Target>, Resolved)>,
}

/// A job whose plugin is loading, and the span in which it was sent.
type Waiting = (Place, JobSpec, Span);

/// The loads that the jobs of an [`Intake`] wait for.
pub struct Loads<T>(Arc<Shared<T>>);

struct Shared<T> {
    registry: Arc<Registry>,
    postponed: Postponed<T>,
    /// The jobs that wait for each plugin, in their order.
    waiting: Mutex<HashMap<Key, VecDeque<Waiting>>>,
    permits: Semaphore,
}

impl<T: Send + 'static> Intake<T> {
    /// `jobs` is a stream of the registry's pool.
    pub fn new(registry: Arc<Registry>, jobs: Jobs<T>) -> Self {
        let inlet = Inlet::new(jobs);
        let (postponed, permits) = (inlet.postponed(), Semaphore::new(MAX_LOADS));
        Self {
            inlet,
            loads: Loads(Arc::new(Shared { registry, postponed, waiting: Mutex::default(), permits })),
            last: None,
        }
    }

    /// Returns a handle that outlasts it.
    pub fn loads(&self) -> Loads<T> {
        Loads(self.loads.0.clone())
    }

    /// Sends a job, or takes a place for its failure. It blocks as [`Jobs::send`] does, but not for a load.
    /// The job may wait for the next ones, until [`Intake::flush`].
    ///
    /// # Errors
    ///
    /// As [`Jobs::send`].
    pub fn send(&mut self, tag: T, job: Result<JobSpec, JobError>) -> Result<(), PoolError> {
        self.inlet.wait_for_room()?;
        self.admit(tag, job);
        Ok(())
    }

    /// Like [`Intake::send`], without blocking.
    ///
    /// # Errors
    ///
    /// As [`Jobs::send_async`].
    pub async fn send_async(&mut self, tag: T, job: Result<JobSpec, JobError>) -> Result<(), PoolError> {
        self.inlet.wait_for_room_async().await?;
        self.admit(tag, job);
        Ok(())
    }

    /// Submits the jobs that are waiting for others.
    pub fn flush(&mut self) {
        self.inlet.flush();
    }

    fn admit(&mut self, tag: T, job: Result<JobSpec, JobError>) {
        let is_small = job.as_ref().is_ok_and(|job| job.weight() <= SMALL_JOB);
        self.gather(tag, job);
        if !is_small || self.inlet.unsent() >= MAX_GATHERED {
            self.flush();
        }
    }

    fn gather(&mut self, tag: T, job: Result<JobSpec, JobError>) {
        let (shared, inlet) = (&self.loads.0, &mut self.inlet);
        let job = match job {
            Ok(job) => job,
            Err(error) => return inlet.add_ended(tag, error.into()),
        };
        let resolved = match self.last.take().filter(|(last, _)| Arc::ptr_eq(last, &job.target)) {
            Some((_, resolved)) => Ok(resolved),
            None => match shared.find(&job.target) {
                Some(resolved) => resolved,
                None => {
                    // Those that came earlier start earlier.
                    inlet.flush();
                    return shared.postpone(tag, job);
                }
            },
        };
        let described = resolved.and_then(|resolved| {
            let (target, resolved) = self.last.insert((job.target, resolved));
            resolved.describe(target, job.input, job.index).map_err(not_run)
        });
        match described {
            Ok(job) => inlet.add(tag, job),
            Err(outcome) => inlet.add_ended(tag, *outcome),
        }
    }
}

impl<T: Send + 'static> Loads<T> {
    /// How many jobs are waiting for one.
    pub fn waiting_jobs(&self) -> usize {
        self.0.postponed.count()
    }
}

impl<T: Send + 'static> Shared<T> {
    /// Returns what runs the jobs of `target`, if that is loaded and no earlier job still waits for it.
    fn find(&self, target: &Target) -> Option<Result<Resolved, NotRun>> {
        let waiting = lock(&self.waiting);
        if !waiting.is_empty() && waiting.contains_key(&self.registry.key(target)) {
            return None;
        }
        drop(waiting);
        self.registry.resolve_loaded(target)
    }

    fn postpone(self: &Arc<Self>, tag: T, job: JobSpec) {
        let (key, mut waiting) = (self.registry.key(&job.target), lock(&self.waiting));
        if let Some(jobs) = waiting.get_mut(&key) {
            // They keep one copy of the module.
            let module = jobs.back().map_or(job.module.clone(), |(_, earlier, _)| earlier.module.clone());
            return jobs.push_back((self.postponed.add(tag, job.weight()), JobSpec { module, ..job }, Span::current()));
        }
        // A large module counts for less, or one alone would fill the window and hold up all later jobs.
        let place = self.postponed.add(tag, job.weight() + job.module.len() / 8);
        match self.registry.runtime() {
            Ok(runtime) => {
                waiting.insert(key.clone(), [(place, job, Span::current())].into());
                let shared = self.clone();
                runtime.spawn(async move {
                    select(pin!(shared.serve(&key)), pin!(shared.postponed.abandoned())).await;
                });
            }
            Err(error) => self.postponed.resume(place, Err(not_run(error))),
        }
    }

    /// Submits the jobs that wait for one plugin, in their order.
    async fn serve(&self, key: &Key) {
        let _permit = self.permits.acquire().await;
        while !self.postponed.has_room_for_plugin() {
            tokio::time::sleep(ROOM_INTERVAL).await;
        }
        let mut failures = 0;
        while let Some((place, JobSpec { target, module, input, index }, span)) = self.next_waiting(key) {
            let resolved = self.registry.resolve(&target, &module).await;
            failures = if resolved.as_ref().is_err_and(is_passing) { failures + 1 } else { 0 };
            if let Err(outcome) = &resolved
                && failures == MAX_TRIES
            {
                let others = lock(&self.waiting).get_mut(key).map(std::mem::take).unwrap_or_default();
                others.into_iter().for_each(|(place, ..)| self.postponed.resume(place, Err(outcome.clone())));
                failures = 0;
            }
            let job = resolved
                .and_then(|resolved| span.in_scope(|| resolved.describe(&target, input, index)).map_err(not_run));
            self.postponed.resume(place, job);
        }
    }

    fn next_waiting(&self, key: &Key) -> Option<Waiting> {
        let mut waiting = lock(&self.waiting);
        let next = waiting.get_mut(key)?.pop_front();
        if next.is_none() {
            waiting.remove(key);
        }
        next
    }
}
