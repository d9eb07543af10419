//! The lock around a pool's [`State`], and the background thread.
//!
//! There is no hand-off on the calling path: whoever takes the lock reads the pipes, asks the scheduler and writes
//! the next jobs. The background thread does that when nobody else does, and alone starts, watches and reaps workers.

use super::channel::{Channel, Port, Reading};
use super::order::{Blueprint, Order};
use super::scheduler::{Event, JobId, LAG, Settings};
use super::scratch::ScratchRoot;
use super::state::{Aftermath, Stage, State};
use super::wait::SignalCheck;
use crate::child::Launcher;
use crate::error::JobError;
use crate::events::{self, Events};
use crate::sync::{Slot, contain, lock};
use crate::sys::clock::monotonic;
use crate::sys::poll::Poller;
use crate::threads::{Tenant, Threads, Work};
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::thread::JoinHandle;
use std::time::Duration;

/// How long an idle worker polls for its next job, if it has a core to do that on.
const WORKER_PATIENCE: Duration = Duration::from_micros(100);

pub(crate) struct Supervisor {
    pub(super) state: Mutex<State>,
    pub(crate) threads: Arc<Threads>,
    pub(crate) events: Arc<Events>,
    pub(crate) launcher: Launcher,
    pub(super) signal_check: Option<SignalCheck>,
    pub(super) cores: usize,
    pub(super) workers: usize,
    /// Those who wait for the background thread to end, or `None` once it has.
    mourners: Mutex<Option<Vec<Arc<Slot<()>>>>>,
    poller: Poller,
    next_id: AtomicU64,
}

impl Supervisor {
    pub(super) fn start(
        settings: Settings,
        cores: usize,
        launcher: Launcher,
        signal_check: Option<SignalCheck>,
    ) -> io::Result<(Arc<Self>, JoinHandle<()>)> {
        let threads: Arc<Threads> = Arc::default();
        let supervisor = Arc::new(Self {
            state: Mutex::new(State::new(settings)),
            events: Events::new(threads.clone()),
            threads,
            launcher,
            signal_check,
            cores,
            workers: settings.workers,
            mourners: Mutex::new(Some(Vec::new())),
            poller: Poller::new()?,
            next_id: AtomicU64::new(0),
        });
        let background =
            Background { supervisor: supervisor.clone(), chores: Vec::new(), submitted: 0, next_tick: Duration::ZERO };
        Ok((supervisor, std::thread::Builder::new().name("wexec-pool".to_owned()).spawn(|| background.run())?))
    }

    /// A number that no other job, plugin or kept result of this pool has.
    pub(crate) fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Changes the state, and does all that follows from the change.
    pub(crate) fn with<T>(self: &Arc<Self>, change: impl FnOnce(&mut State) -> T) -> T {
        self.within(lock(&self.state), change).0
    }

    /// Also returns whether any bytes were written.
    pub(super) fn within<T>(
        self: &Arc<Self>,
        mut state: MutexGuard<'_, State>,
        change: impl FnOnce(&mut State) -> T,
    ) -> (T, bool) {
        state.now = monotonic();
        let result = change(&mut state);
        state.settle();
        let mut has_written = false;
        let State { channels, presence, .. } = &mut *state;
        for channel in channels {
            has_written |= channel.flush();
            channel.arm(&self.poller, presence);
        }
        let is_needed =
            std::mem::take(&mut state.has_new_spawns) || state.stage != Stage::Open && state.jobs.is_empty();
        if is_needed || state.presence.is_dormant && !state.jobs.is_empty() {
            state.presence.is_dormant = false;
            self.poller.ring();
        }
        let Aftermath { ended, requests, sinks, notices, closed } = std::mem::take(&mut state.after);
        let queued = state.scheduler.queued();
        drop(state);

        self.events.send(notices);
        requests.into_iter().for_each(|request| request.serve(self));
        for (job, sink, tenant) in sinks {
            let supervisor = self.clone();
            if let Err(error) = self.threads.run(Work::Output, &tenant, move || sink.drain(&supervisor, job)) {
                let error = JobError::Internal(format!("there is no thread to write what the guest printed: {error}"));
                self.abort(job, error);
            }
        }
        for (order, outcome) in ended {
            if events::Event::are_jobs_traced() {
                let (module, status, wall) = (order.spec.name.clone(), outcome.status(), outcome.usage.wall);
                self.events.send([events::Event::JobEnded { module, status, wall, queued }]);
            }
            contain(|| order.recipient.deliver(order.id, outcome));
            self.dispose(order);
        }
        contain(|| drop(closed));
        (result, has_written)
    }

    pub(super) fn abort(self: &Arc<Self>, job: JobId, error: JobError) {
        self.with(|state| state.abort(job, error));
    }

    /// Dropping the embedder's values may block.
    fn dispose(&self, order: Box<Order>) {
        if order.options.as_ref().is_some_and(|it| it.data.is_some() || it.stdin.is_some() || it.sink.is_some()) {
            let _ = self.threads.run(Work::Disposal, &order.spec.tenancy.tenant.clone(), || drop(order));
        } else {
            contain(|| drop(order));
        }
    }

    pub(crate) fn cancel(self: &Arc<Self>, jobs: impl IntoIterator<Item = JobId>) {
        self.with(|state| jobs.into_iter().for_each(|job| state.cancel(job)));
    }

    /// Moves on to `stage`. The slot is filled when no worker is left.
    pub(super) fn wind_down(self: &Arc<Self>, stage: Stage) -> Arc<Slot<()>> {
        let slot = Slot::new();
        lock(&self.mourners).as_mut().map_or_else(|| slot.fill(()), |mourners| mourners.push(slot.clone()));
        self.with(|state| {
            state.stage = state.stage.max(stage);
            state.jobs.keys().copied().collect::<Vec<_>>().into_iter().for_each(|job| state.release(job));
        });
        self.poller.ring();
        slot
    }
}

struct Background {
    supervisor: Arc<Supervisor>,
    /// Threads that remove scratch folders, with the tenant whose jobs filled them.
    chores: Vec<(Option<Tenant>, JoinHandle<()>)>,
    /// How many jobs had been submitted at the last tick.
    submitted: u64,
    next_tick: Duration,
}

/// What the background thread does after it has looked at the state.
enum Next {
    Sleep(Option<Duration>),
    Stop,
}

impl Background {
    fn run(mut self) {
        let (supervisor, mut tokens) = (self.supervisor.clone(), Vec::new());
        loop {
            let mut buried = Vec::new();
            supervisor.with(|state| self.look(state, &tokens, &mut buried));
            buried.into_iter().for_each(|channel| self.dispose(channel));
            self.spawn_workers();
            match self.next() {
                Next::Stop => break,
                Next::Sleep(timeout) => {
                    tokens.clear();
                    supervisor.poller.wait(timeout, &mut tokens);
                }
            }
        }
        self.stop();
    }

    fn look(&mut self, state: &mut State, tokens: &[u64], buried: &mut Vec<Channel>) {
        for (worker, port) in tokens.iter().copied().map(Port::of_token) {
            let Some(index) = state.index_of(worker) else { continue };
            state.channels[index].disarmed(port);
            match port {
                Port::Exit => buried.push(state.bury(index)),
                Port::Output => state.read(index, Reading::Forced),
                Port::Input | Port::Replies => {}
            }
        }
        state.presence.is_dormant = false;
        if state.now >= self.next_tick {
            state.tick();
            self.next_tick = state.now + LAG;
            // While jobs keep coming, ticking on is cheaper than being woken for each.
            let is_quiet = std::mem::replace(&mut self.submitted, state.tally.submitted) == self.submitted;
            state.presence.is_dormant = is_quiet && state.jobs.is_empty();
        }
    }

    fn next(&self) -> Next {
        let state = lock(&self.supervisor.state);
        if state.stage == Stage::Stopping || state.stage == Stage::Closing && state.jobs.is_empty() {
            return Next::Stop;
        }
        if state.to_spawn.iter().any(|(_, blueprint)| self.may_spawn(blueprint)) {
            return Next::Sleep(Some(Duration::ZERO));
        }
        let is_starting = !state.to_spawn.is_empty()
            || state.channels.iter().any(|it| matches!(it.phase, super::channel::Phase::Starting { .. }));
        let until = if state.presence.is_dormant && !is_starting {
            state.scheduler.next_retirement()
        } else {
            Some(self.next_tick)
        };
        Next::Sleep(until.map(|until| until.saturating_sub(monotonic())))
    }

    /// A tenant that fills scratch folders faster than they can be removed waits for that.
    fn may_spawn(&self, blueprint: &Blueprint) -> bool {
        let is_theirs = |(tenant, chore): &&(Option<Tenant>, JoinHandle<()>)| {
            tenant.as_ref() == Some(&blueprint.tenancy.tenant) && !chore.is_finished()
        };
        !blueprint.tenancy.scratch || self.chores.iter().filter(is_theirs).count() <= self.supervisor.workers
    }

    fn spawn_workers(&mut self) {
        static SWEPT: Once = Once::new();
        let supervisor = self.supervisor.clone();
        // A large team must not keep this thread from its ticks and pipes.
        let until = monotonic() + LAG / 5;
        while monotonic() < until {
            let mut state = lock(&supervisor.state);
            let Some(next) = state.to_spawn.iter().rposition(|(_, blueprint)| self.may_spawn(blueprint)) else {
                return;
            };
            let (worker, blueprint) = state.to_spawn.remove(next);
            drop(state);
            if blueprint.tenancy.scratch {
                SWEPT.call_once(|| self.in_the_background(None, ScratchRoot::sweep));
            }
            let is_crowded = blueprint.dedication.map_or(supervisor.workers, |(_, seat)| seat.num_workers as usize)
                > supervisor.cores;
            let patience = if is_crowded { WORKER_PATIENCE / 10 } else { WORKER_PATIENCE };
            let spawned = Channel::spawn(&supervisor.launcher, worker, &blueprint, patience, monotonic());
            supervisor.with(|state| match spawned {
                Ok(channel) => {
                    state.channels.push(channel);
                    if blueprint.dedication.is_some_and(|(plugin, _)| !state.plugins.contains_key(&plugin)) {
                        state.retire(state.channels.len() - 1);
                    }
                }
                Err(why) => {
                    state.last_start_error = why;
                    state.tell(Event::Gone(worker));
                }
            });
        }
    }

    fn dispose(&mut self, mut channel: Channel) {
        if let Some(scratch) = channel.scratch.take() {
            self.in_the_background(Some(channel.tenant), || drop(scratch));
        }
    }

    fn in_the_background(&mut self, tenant: Option<Tenant>, chore: impl FnOnce() + Send + 'static) {
        self.chores.retain(|(_, chore)| !chore.is_finished());
        self.chores
            .extend(std::thread::Builder::new().name("wexec-sweep".to_owned()).spawn(chore).map(|it| (tenant, it)));
    }

    fn stop(mut self) {
        let channels = self.supervisor.with(|state| {
            state.stage = Stage::Stopping;
            let jobs: Vec<_> = state.jobs.keys().copied().collect();
            jobs.iter().for_each(|&job| state.cancel(job));
            (0..state.channels.len()).for_each(|index| state.retire(index));
            jobs.iter().for_each(|&job| state.deliver(job, JobError::Cancelled.into()));
            std::mem::take(&mut state.channels)
        });
        drop(channels);
        self.chores.drain(..).for_each(|(_, chore)| drop(chore.join()));
        self.supervisor.events.flush();
        self.supervisor.threads.dismiss();
        let mourners = lock(&self.supervisor.mourners).take();
        mourners.into_iter().flatten().for_each(|slot| slot.fill(()));
    }
}
