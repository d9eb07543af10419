//! Runs jobs on workers. All that it knows is in one private `State` behind a lock, which the verbs here change.
//!
//! There is no hand-off on the calling path: whoever takes the lock reads the pipes, asks the `scheduler` and writes the
//! next jobs. The `background` thread does that when nobody else does, and alone starts, watches and reaps workers.
//! Whatever may run the embedder's code is deferred until the lock has been released.

mod background;
mod events;
mod order;
mod scheduler;
mod state;
mod threads;
mod wait;
mod worker;

pub(crate) use events::{Event, Events, Subject};
pub(crate) use order::artifact::Artifact;
pub(crate) use order::calls::{Caller, Permit, Replier, Request, Services};
pub(crate) use order::grant::{Grant, GrantKey, OpenFolders};
pub(crate) use order::origin::{Module, Origin as ArtifactOrigin};
pub(crate) use order::sink::{Sink, Writer, retry_while};
pub(crate) use order::{Attendance, Collector, Layer, Options, Order, Recipient, Spec, Tenancy};
pub(crate) use scheduler::{JobId, Settings, Traffic};
pub(crate) use state::Stage;
pub use state::stats::{Stats, TenantStats};
pub(crate) use threads::{Tenant, Threads, Work};
pub(crate) use wait::{SignalCheck, Signals};
pub(crate) use worker::child::{Connection, Launcher, Rationed, START_TIMEOUT};
pub(crate) use worker::suspension::Suspension;

use crate::spec::{JobError, Outcome, Payload, PoolError, Quota};
use crate::sync::{contain, lock};
use state::{Deferred, State};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use tokio::sync::watch;
use wexec_sys::Poller;
use wexec_sys::process::Origin;
use wexec_wire::message::{KeptId, PluginId};

pub(crate) struct Supervisor {
    pub(crate) threads: Arc<Threads>,
    pub(crate) events: Arc<Events>,
    pub(crate) launcher: Launcher,
    pub(crate) cores: usize,
    pub(crate) workers: usize,
    pub(crate) max_waiting: usize,
    state: Mutex<State>,
    signal_check: Option<SignalCheck>,
    has_stopped: watch::Sender<bool>,
    poller: Poller,
    next_id: AtomicU64,
    origin: Origin,
}

/// Keeps jobs that have been submitted from starting, and lets them go again.
pub(crate) struct Gate<'a>(&'a mut State);

impl Gate<'_> {
    /// Returns `false` if it is too late.
    pub(crate) fn withhold(&mut self, job: JobId) -> bool {
        self.0.withhold(job)
    }

    pub(crate) fn release(&mut self, job: JobId) {
        self.0.release(job);
    }
}

impl Supervisor {
    /// Also returns the background thread.
    pub(crate) fn start(
        settings: Settings,
        quota: Quota,
        cores: usize,
        launcher: Launcher,
        signal_check: Option<SignalCheck>,
    ) -> io::Result<(Arc<Self>, JoinHandle<()>)> {
        let threads = Threads::new(quota.host_threads);
        let supervisor = Arc::new(Self {
            events: Events::new(threads.clone()),
            threads,
            launcher,
            cores,
            workers: settings.workers,
            max_waiting: settings.max_waiting,
            state: Mutex::new(State::new(settings, quota)),
            signal_check,
            has_stopped: watch::Sender::new(false),
            poller: Poller::new()?,
            next_id: AtomicU64::new(0),
            origin: Origin::this_process(),
        });
        Ok((supervisor.clone(), background::start(supervisor)?))
    }

    /// A number that no other job, plugin or kept result of this pool has.
    pub(crate) fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Whether this process is a fork of the pool's. It must then take no lock, which a thread that is gone may hold, and
    /// touch no pipe.
    pub(crate) fn is_inherited(&self) -> bool {
        self.origin.is_inherited()
    }

    pub(crate) fn open(self: &Arc<Self>, spec: Arc<Spec>) {
        self.unless_inherited(|state| state.open(spec));
    }

    /// Unloads `plugins`, and ends the workers that are dedicated to them.
    pub(crate) fn close(self: &Arc<Self>, plugins: &[PluginId]) {
        self.unless_inherited(|state| plugins.iter().for_each(|&plugin| state.close(plugin)));
    }

    /// Starts a worker for a plugin that is being loaded.
    pub(crate) fn prestart(self: &Arc<Self>, tenancy: Tenancy) {
        self.unless_inherited(|state| state.prestart(&tenancy, self.next_id()));
    }

    pub(crate) fn submit(self: &Arc<Self>, orders: impl IntoIterator<Item = Box<Order>>) {
        if self.is_inherited() {
            return orders.into_iter().for_each(|order| refuse_inherited(*order));
        }
        self.with(|state| orders.into_iter().for_each(|order| state.submit(order)));
    }

    /// Like [`Supervisor::submit`], and delivers the outcomes that have arrived.
    pub(crate) fn submit_and_read(self: &Arc<Self>, orders: impl IntoIterator<Item = Box<Order>>) {
        if self.is_inherited() {
            return orders.into_iter().for_each(|order| refuse_inherited(*order));
        }
        self.with(|state| {
            orders.into_iter().for_each(|order| state.submit(order));
            state.read_all();
        });
    }

    /// Refuses `order` if `capacity` jobs of its tenant are waiting for a worker, or as many as its quota allows.
    pub(crate) fn try_submit(self: &Arc<Self>, order: Box<Order>, capacity: usize) -> Result<(), PoolError> {
        if self.is_inherited() {
            return Err(PoolError::Forked);
        }
        let refused = self.with(|state| {
            if !state.has_room_for(&order, capacity) {
                return Some(order);
            }
            state.submit(order);
            None
        });
        refused.map_or(Ok(()), |_| Err(PoolError::QueueFull))
    }

    pub(crate) fn cancel(self: &Arc<Self>, jobs: &[JobId]) {
        self.unless_inherited(|state| jobs.iter().for_each(|&job| state.cancel(job)));
    }

    /// Runs `decide` under the lock, so that no job starts or ends meanwhile.
    pub(crate) fn throttle(self: &Arc<Self>, decide: impl FnOnce(Gate<'_>)) {
        self.unless_inherited(|state| decide(Gate(state)));
    }

    /// Frees the result that each of `members` has left on its dedicated worker.
    pub(crate) fn forget(self: &Arc<Self>, members: &[PluginId], kept: KeptId) {
        self.unless_inherited(|state| members.iter().for_each(|&member| state.forget(member, kept)));
    }

    pub(crate) fn set_quota(self: &Arc<Self>, tenant: Tenant, quota: Quota) -> Result<(), PoolError> {
        self.unless_inherited(|state| state.set_quota(&tenant, quota)).ok_or(PoolError::Forked)?;
        self.threads.set_quota(tenant, quota.host_threads);
        Ok(())
    }

    /// It leaves out what only the loader knows.
    pub(crate) fn stats(self: &Arc<Self>) -> Stats {
        let mut stats = self.unless_inherited(State::stats).unwrap_or_default();
        stats.tenants.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        stats
    }

    pub(crate) fn wind_down(self: &Arc<Self>, stage: Stage) {
        if self.unless_inherited(|state| state.wind_down(stage)).is_some() {
            self.poller.ring();
        }
    }

    /// Stops the children and this process. The lock is held meanwhile, so that no thread sees a clock that is not set.
    pub(crate) fn suspend(self: &Arc<Self>) {
        self.unless_inherited(|state| self.launcher.suspension.suspend(|total| state.set_suspended(total)));
    }

    /// Waits until no worker is left, after [`Supervisor::wind_down`].
    pub(crate) async fn stopped(&self) {
        if self.is_inherited() {
            return;
        }
        // The sender is a field of `self`, so it is never gone.
        let _ = self.has_stopped.subscribe().wait_for(|&has_stopped| has_stopped).await;
    }

    /// Cancels a job that the host cannot serve any longer.
    fn abort(self: &Arc<Self>, job: JobId, error: JobError) {
        self.with(|state| state.abort(job, error));
    }

    fn unless_inherited<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> Option<T> {
        (!self.is_inherited()).then(|| self.with(change))
    }

    /// Changes the state, and does all that follows from the change.
    fn with<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        state.read_clock();
        let result = change(&mut state);
        self.unlock(state);
        result
    }

    /// Writes to the workers, releases the lock and does what was deferred. Returns whether any bytes were written.
    fn unlock(self: &Arc<Self>, mut state: MutexGuard<'_, State>) -> bool {
        let has_written = state.flush(&self.poller);
        let (Deferred { ended, calls, sinks, events, closed }, queued) = (state.take_deferred(), state.queued());
        drop(state);

        self.events.send(events);
        for call in calls {
            call.serve(self);
        }
        for (job, sink, tenant) in sinks {
            let supervisor = self.clone();
            if let Err(error) = self.threads.run(Work::Output, &tenant, move || sink.drain(&supervisor, job)) {
                let error = JobError::Internal(format!("there is no thread to write what the guest printed: {error}"));
                self.abort(job, error);
            }
        }
        for (order, outcome) in ended {
            self.deliver(*order, outcome, queued);
        }
        contain(|| drop(closed));
        has_written
    }

    fn deliver(&self, order: Order, outcome: Outcome<Payload>, queued: usize) {
        if Event::are_jobs_traced() {
            let (subject, status, usage) = (Subject::job(&order), outcome.status(), outcome.usage);
            self.events.send([Event::JobEnded { subject, status, usage, queued }]);
        }
        let Order { id, spec, options, recipient, .. } = order;
        contain(|| recipient.deliver(id, outcome));
        if options.as_ref().is_some_and(|options| options.may_block_on_drop) {
            let _ = self.threads.run(Work::Disposal, &spec.tenancy.tenant.clone(), || drop((spec, options)));
        } else {
            contain(|| drop((spec, options)));
        }
    }
}

fn refuse_inherited(order: Order) {
    order.recipient.deliver(order.id, JobError::from(PoolError::Forked).into());
}
