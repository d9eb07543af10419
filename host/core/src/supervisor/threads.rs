//! Helper threads, for whatever may block.
//!
//! Each tenant has a queue for each kind of work, so a task only ever waits behind others of its own tenant and kind.

use crate::spec::Limit;
use crate::sync::{contain, lock};
use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// A queue may always run this many tasks at once.
const RESERVED: usize = 16;
/// It may run more while fewer than this many of its kind are running, over all tenants.
const SHARED: usize = 512;
/// How long an idle thread waits for another task.
const LINGER: Duration = Duration::from_secs(2);

/// `None` is the tenant of plugins that name none.
pub(crate) type Tenant = Option<Arc<str>>;

/// The kinds of task.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Work {
    HostFunction,
    Stdin,
    Output,
    Log,
    Reduction,
    Load,
    /// Dropping the embedder's values.
    Disposal,
    Events,
}

type QueueId = (Work, Tenant);

struct Task {
    run: Box<dyn FnOnce() + Send>,
    is_wanted: Box<dyn Fn() -> bool + Send>,
}

pub(crate) struct Threads {
    state: Mutex<State>,
    task_ready: Condvar,
}

#[derive(Default)]
struct State {
    /// Only those that have a thread.
    queues: HashMap<QueueId, Queue>,
    running: HashMap<Work, usize>,
    /// Tasks that count as running, and that an idle thread is about to take.
    ready: VecDeque<(QueueId, Task)>,
    idle: usize,
    is_dismissed: bool,
    /// How many host functions of a tenant may run at once: what all inherit, and what some have of their own.
    inherited_quota: Limit<usize>,
    quotas: HashMap<Tenant, Limit<usize>>,
}

#[derive(Default)]
struct Queue {
    running: usize,
    waiting: VecDeque<Task>,
}

impl Threads {
    pub(super) fn new(inherited_quota: Limit<usize>) -> Arc<Self> {
        Arc::new(Self { state: Mutex::new(State { inherited_quota, ..State::default() }), task_ready: Condvar::new() })
    }

    pub(super) fn set_quota(&self, tenant: Tenant, quota: Limit<usize>) {
        lock(&self.state).quotas.insert(tenant, quota);
    }

    /// Runs `task` on another thread. If there is none to be had, the task is dropped.
    pub(crate) fn run(
        self: &Arc<Self>,
        work: Work,
        tenant: &Tenant,
        task: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        self.run_if(work, tenant, || true, task)
    }

    /// Like [`Threads::run`], but drops the task if `is_wanted` turns false before it starts.
    pub(crate) fn run_if(
        self: &Arc<Self>,
        work: Work,
        tenant: &Tenant,
        is_wanted: impl Fn() -> bool + Send + 'static,
        task: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        // Declared before the guard, so that tasks are dropped with the lock released.
        let (id, task) = ((work, tenant.clone()), Task { run: Box::new(task), is_wanted: Box::new(is_wanted) });
        let _unwanted: VecDeque<Task>;
        let mut guard = lock(&self.state);
        let state = &mut *guard;

        let running = state.queues.get(&id).map_or(0, |queue| queue.running);
        let is_within_quota = running < state.quota(&id);
        let running_of_kind = state.running.entry(work).or_default();
        let mut has_thread = is_within_quota && (running < RESERVED || *running_of_kind < SHARED);
        if has_thread && state.idle <= state.ready.len() {
            let threads = self.clone();
            match std::thread::Builder::new().name("wexec-task".to_owned()).spawn(move || threads.serve()) {
                Ok(_) => state.idle += 1,
                Err(error) if running == 0 => return Err(error),
                Err(_) => has_thread = false,
            }
        }
        let queue = state.queues.entry(id.clone()).or_default();
        // While its threads are stuck, a queue must not fill up with the calls of jobs that have ended.
        if !queue.waiting.is_empty() {
            (queue.waiting, _unwanted) = queue.waiting.drain(..).partition(|task| (task.is_wanted)());
        }
        queue.waiting.push_back(task);
        if has_thread {
            queue.running += 1;
            *running_of_kind += 1;
            state.ready.extend(queue.waiting.pop_front().map(|task| (id, task)));
            drop(guard);
            self.task_ready.notify_one();
        }
        Ok(())
    }

    /// Lets the threads go as soon as they have nothing to do.
    pub(crate) fn dismiss(&self) {
        lock(&self.state).is_dismissed = true;
        self.task_ready.notify_all();
    }

    /// A new thread has been counted as idle.
    fn serve(&self) {
        let mut state = lock(&self.state);
        loop {
            let has_nothing = |state: &mut State| state.ready.is_empty() && !state.is_dismissed;
            let waited = self.task_ready.wait_timeout_while(state, LINGER, has_nothing);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            state.idle -= 1;
            let Some((id, first)) = state.ready.pop_front() else { return };
            let mut next = Some(first);
            while let Some(task) = next {
                drop(state);
                contain(|| {
                    let Task { run, is_wanted } = task;
                    if is_wanted() {
                        run();
                    }
                });
                state = lock(&self.state);
                next = state.next_in(&id);
            }
            state.idle += 1;
        }
    }
}

impl State {
    fn quota(&self, (work, tenant): &QueueId) -> usize {
        let own = || self.quotas.get(tenant).copied().unwrap_or_default();
        let quota = if *work == Work::HostFunction { own().or(self.inherited_quota) } else { Limit::Unlimited };
        quota.value().unwrap_or(usize::MAX)
    }

    /// Gives a thread of the queue its next task, or else takes the thread off the queue.
    fn next_in(&mut self, id: &QueueId) -> Option<Task> {
        let quota = self.quota(id);
        let queue = self.queues.get_mut(id)?;
        if let Some(task) = queue.waiting.pop_front_if(|_| queue.running <= quota) {
            return Some(task);
        }
        queue.running -= 1;
        if queue.running == 0 {
            self.queues.remove(id);
        }
        self.running.entry(id.0).and_modify(|running| *running -= 1);
        None
    }
}
