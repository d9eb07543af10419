//! Shares the [`Admission`] of a `map` or stream between its sender, its reader and the supervisor.

use super::draft::Draft;
use crate::admission::{Admission, Bounds};
use crate::load::Loaded;
use crate::spec::{JobError, Outcome, Payload, PoolError, weight};
use crate::supervisor::{Attendance, Collector, JobId, Order, Recipient, Supervisor, Traffic};
use crate::sync::{IdMap, lock, register, wake};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use tokio::sync::watch;
use wexec_wire::control::WINDOW;
use wexec_wire::message::PluginId;

/// How many bytes of inputs and outcomes a window should hold, beyond one job for each worker.
const BUDGET: usize = 64 << 20;
/// How many bytes the plugins of its unfinished jobs should hold. Only those of at least `LARGE_PLUGIN` are counted.
const PLUGIN_BUDGET: usize = 1 << 30;
const LARGE_PLUGIN: usize = 256 << 10;

pub(crate) struct Window<T> {
    supervisor: Arc<Supervisor>,
    contents: Mutex<Contents<T>>,
    is_abandoned: watch::Sender<bool>,
}

struct Contents<T> {
    jobs: Admission<Tagged<T>, Outcome<Payload>>,
    workers: usize,
    /// How many jobs keep the pool busy: one more for each worker than can be in progress.
    enough: usize,
    reader: Option<Waker>,
    sender: Option<Waker>,
    has_reader: bool,
    has_sender: bool,
    /// The sender has found room, and its job is about to be inserted.
    is_sending: bool,
    /// Jobs that were sent when outcomes were smaller than they turn out to be. They count as running.
    withheld: BTreeSet<JobId>,
    large_plugins: LargePlugins,
}

struct Tagged<T> {
    tag: T,
    /// Keeps the plugin loaded until the job has ended.
    plugin: Option<Arc<Loaded>>,
    queue_timeout: Option<Duration>,
}

/// How many unfinished jobs each large plugin has and its size, and the size of those plugins together.
#[derive(Default)]
struct LargePlugins {
    jobs: IdMap<PluginId, (usize, usize)>,
    bytes: usize,
}

fn admission<T, O>(workers: usize, enough: usize) -> Admission<T, O> {
    Admission::new(Bounds {
        workers,
        first_jobs: enough,
        max_jobs: enough.max(2 * WINDOW * workers),
        max_bytes: BUDGET,
    })
}

/// The sender's side.
impl<T: Send + 'static> Window<T> {
    pub(crate) fn new(supervisor: Arc<Supervisor>) -> Arc<Self> {
        let enough = 2 * supervisor.workers + supervisor.max_waiting;
        let contents = Contents {
            jobs: admission(supervisor.workers, enough),
            enough,
            workers: supervisor.workers,
            reader: None,
            sender: None,
            has_reader: true,
            has_sender: true,
            is_sending: false,
            withheld: BTreeSet::new(),
            large_plugins: LargePlugins::default(),
        };
        Arc::new(Self { supervisor, contents: Mutex::new(contents), is_abandoned: watch::Sender::new(false) })
    }

    pub(crate) fn close_after_failures(&self, failures: usize) {
        lock(&self.contents).jobs.close_after_failures(failures);
    }

    pub(crate) fn has_room(&self) -> bool {
        lock(&self.contents).has_room()
    }

    /// Whether a sender should send now: it can send many jobs, or workers would otherwise idle.
    pub(crate) fn wants_jobs(&self) -> bool {
        lock(&self.contents).wants_jobs()
    }

    /// When this is ready, the sender has to call [`Window::admit`], [`Window::admit_ended`] or [`Window::postpone`].
    pub(crate) fn poll_room(&self, context: &Context<'_>) -> Poll<Result<(), PoolError>> {
        let mut contents = lock(&self.contents);
        if contents.is_closed() {
            Poll::Ready(Err(PoolError::Closed))
        } else if contents.has_room() {
            contents.is_sending = true;
            Poll::Ready(Ok(()))
        } else {
            register(&mut contents.sender, context);
            Poll::Pending
        }
    }

    /// Makes a place for `job`, and returns what is to be submitted unless it has failed already.
    pub(crate) fn admit(self: &Arc<Self>, tag: T, job: Draft) -> Option<Box<Order>> {
        let id = JobId(self.supervisor.next_id());
        let (plugin, order) = self.order(id, job);
        let (bytes, queue_timeout) = order.as_ref().map_or((0, None), |order| (order.bulk_len(), order.queue_timeout));
        drop(self.insert(id, Tagged { tag, plugin: Some(plugin), queue_timeout }, bytes));
        order.map_err(|error| self.deliver(id, error.into())).ok()
    }

    /// Takes a place in the order for a job that never ran.
    pub(crate) fn admit_ended(&self, tag: T, outcome: Outcome<Payload>) {
        let id = JobId(self.supervisor.next_id());
        drop(self.insert(id, Tagged { tag, plugin: None, queue_timeout: None }, 0));
        self.deliver(id, outcome);
    }

    fn order(self: &Arc<Self>, id: JobId, mut job: Draft) -> (Arc<Loaded>, Result<Box<Order>, JobError>) {
        // A result that is not JSON has to count as a failure before more jobs are sent.
        if lock(&self.contents).jobs.counts_failures() {
            job.choices().options.extras.checks_json = true;
        }
        job.into_order(id, Traffic::Bulk, Attendance::Caller, Recipient::Collector(self.clone()))
    }

    fn insert(&self, id: JobId, tagged: Tagged<T>, bytes: usize) -> MutexGuard<'_, Contents<T>> {
        let mut contents = lock(&self.contents);
        if let Some(plugin) = &tagged.plugin {
            contents.large_plugins.add_job(plugin);
        }
        contents.jobs.insert(id.0, tagged, bytes);
        contents.is_sending = false;
        contents
    }

    /// Submits what has been admitted.
    pub(crate) fn submit(&self, orders: impl IntoIterator<Item = Box<Order>>) {
        let mut ids = Vec::new();
        self.supervisor.submit(orders.into_iter().inspect(|order| ids.push(order.id)));
        // The reader may have gone since there was room.
        if !lock(&self.contents).has_reader {
            self.supervisor.cancel(&ids);
            self.abandon();
        }
    }

    /// No more jobs will come.
    pub(crate) fn end_sending(&self) {
        let mut contents = lock(&self.contents);
        contents.has_sender = false;
        let reader = contents.reader.take();
        drop(contents);
        wake(reader);
    }
}

/// For jobs whose plugins are still loading.
impl<T: Send + 'static> Window<T> {
    /// Takes a place in the order for a job that holds `bytes` meanwhile. [`Window::resume`] has to follow.
    pub(crate) fn postpone(&self, tag: T, bytes: usize) -> JobId {
        let id = JobId(self.supervisor.next_id());
        self.insert(id, Tagged { tag, plugin: None, queue_timeout: None }, bytes).jobs.postpone();
        id
    }

    /// Submits a postponed job, or ends it.
    pub(crate) fn resume(self: &Arc<Self>, id: JobId, job: Result<Draft, Box<Outcome<Payload>>>) {
        let (plugin, order) = match job.map(|job| self.order(id, job)) {
            Ok((plugin, order)) => (Some(plugin), order.map_err(|error| Box::new(error.into()))),
            Err(outcome) => (None, Err(outcome)),
        };
        let (bytes, queue_timeout) = order.as_ref().map_or((0, None), |order| (order.bulk_len(), order.queue_timeout));
        let mut guard = lock(&self.contents);
        let contents = &mut *guard;
        let Some(tagged) = contents.jobs.resume(id.0, bytes) else { return };
        if let Some(plugin) = &plugin {
            contents.large_plugins.add_job(plugin);
        }
        (tagged.plugin, tagged.queue_timeout) = (plugin, queue_timeout);
        drop(guard);
        match order {
            Ok(order) => self.submit(Some(order)),
            Err(outcome) => self.deliver(id, *outcome),
        }
    }

    pub(crate) fn postponed(&self) -> usize {
        lock(&self.contents).jobs.postponed()
    }

    /// Whether another plugin may be loaded. While jobs are withheld, theirs could wait for this very one.
    pub(crate) fn has_room_for_plugin(&self) -> bool {
        let contents = lock(&self.contents);
        contents.large_plugins.fit() || !contents.withheld.is_empty()
    }

    /// Waits until nobody reads the outcomes any more.
    pub(crate) async fn abandoned(&self) {
        // The sender is a field of `self`, so it is never gone.
        let _ = self.is_abandoned.subscribe().wait_for(|&is_abandoned| is_abandoned).await;
    }
}

/// The reader's side.
impl<T> Window<T> {
    pub(crate) fn read_in_any_order(&self) {
        lock(&self.contents).jobs.read_in_any_order();
    }

    /// Counts a job as failed whose result the reader has found unfit.
    pub(crate) fn count_failure(&self) {
        let mut contents = lock(&self.contents);
        contents.jobs.count_failure();
        let sender = contents.sender_to_wake();
        drop(contents);
        wake(sender);
    }

    /// Takes the next outcome, or gives `None` at the end.
    pub(crate) fn poll_next(&self, context: &Context<'_>) -> Poll<Option<(T, Outcome<Payload>)>> {
        let mut contents = lock(&self.contents);
        let Some((tagged, outcome)) = contents.jobs.pop() else {
            if contents.jobs.is_empty() && !contents.is_sending && (!contents.has_sender || contents.is_closed()) {
                return Poll::Ready(None);
            }
            register(&mut contents.reader, context);
            return Poll::Pending;
        };
        let (sender, is_withholding) = (contents.sender_to_wake(), !contents.withheld.is_empty());
        drop(contents);
        if is_withholding {
            self.throttle();
        }
        wake(sender);
        Poll::Ready(Some((tagged.tag, outcome)))
    }

    /// For a thread that both sends and reads: it is ready when there is either to do.
    pub(crate) fn poll_turn(&self, context: &Context<'_>) -> Poll<()> {
        let mut contents = lock(&self.contents);
        if contents.jobs.has_next() || contents.has_sender && contents.wants_jobs() {
            return Poll::Ready(());
        }
        register(&mut contents.reader, context);
        if contents.has_sender {
            register(&mut contents.sender, context);
        }
        Poll::Pending
    }

    /// Cancels all that is left, and accepts no more.
    pub(crate) fn abandon(&self) {
        self.take_jobs();
    }

    /// Like [`Window::abandon`], but returns the outcomes that have not been read. Jobs that had not ended are cancelled.
    pub(crate) fn cancel_rest(&self) -> Vec<(T, Outcome<Payload>)> {
        let Some(mut jobs) = self.take_jobs() else { return Vec::new() };
        jobs.end_all(|| JobError::Cancelled.into());
        std::iter::from_fn(|| jobs.pop()).map(|(tagged, outcome)| (tagged.tag, outcome)).collect()
    }

    fn take_jobs(&self) -> Option<Admission<Tagged<T>, Outcome<Payload>>> {
        if self.supervisor.is_inherited() {
            return None;
        }
        let mut contents = lock(&self.contents);
        contents.has_reader = false;
        contents.withheld.clear();
        let empty = admission(contents.workers, contents.enough);
        let (jobs, sender) = (std::mem::replace(&mut contents.jobs, empty), contents.sender.take());
        drop(contents);
        wake(sender);
        self.is_abandoned.send_replace(true);
        let mut unfinished: Vec<_> = jobs.unfinished().map(JobId).collect();
        // Last first, so that a worker does not get to the next while one is being cancelled.
        unfinished.sort_unstable_by(|a, b| b.cmp(a));
        self.supervisor.cancel(&unfinished);
        Some(jobs)
    }

    /// Holds jobs back while outcomes pile up, and lets them go one by one as those are read.
    fn throttle(&self) {
        // With both locks held, so that the supervisor and `withheld` agree.
        self.supervisor.throttle(|mut gate| {
            let contents = &mut *lock(&self.contents);
            if contents.is_overfull() {
                contents.withheld.extend(contents.jobs.unfinished().map(JobId).filter(|&id| gate.withhold(id)));
            }
            while let Some(&next) = contents.withheld.first() {
                let active = contents.active();
                let is_awaited = contents.jobs.next_to_read().map_or(active == 0, |head| head == next.0);
                if !is_awaited && (contents.jobs.bytes() >= BUDGET || active >= 2 * contents.workers) {
                    break;
                }
                contents.withheld.remove(&next);
                gate.release(next);
            }
        });
    }
}

impl<T: Send> Collector for Window<T> {
    fn deliver(&self, id: JobId, outcome: Outcome<Payload>) {
        let (bytes, has_failed) = (weight(&outcome, |payload| payload.bytes.len()), outcome.result.is_err());
        let (mut contents, queued) = (lock(&self.contents), outcome.usage.queued);
        let Some(tagged) = contents.jobs.end(id.0, outcome, bytes, has_failed) else { return };
        let plugin = tagged.plugin.take();
        // Or jobs would reach their queue timeout only because they were sent so far ahead.
        if tagged.queue_timeout.is_some_and(|limit| queued > limit / 4) {
            contents.jobs.slow_down();
        }
        if let Some(plugin) = &plugin {
            contents.large_plugins.remove_job(plugin);
        }
        contents.withheld.remove(&id);
        let reader = if contents.jobs.next_to_read() == Some(id.0) { contents.reader.take() } else { None };
        let (sender, is_overfull) = (contents.sender_to_wake(), contents.is_overfull());
        drop(contents);
        drop(plugin);
        if is_overfull {
            self.throttle();
        }
        wake(reader);
        wake(sender);
    }
}

impl<T> Contents<T> {
    fn is_closed(&self) -> bool {
        !self.has_reader || self.jobs.is_closed()
    }

    /// How many jobs the scheduler has.
    fn active(&self) -> usize {
        self.jobs.running() - self.jobs.postponed() - self.withheld.len()
    }

    fn is_overfull(&self) -> bool {
        self.jobs.bytes() > 2 * BUDGET && self.active() > self.workers
    }

    fn has_room(&self) -> bool {
        self.withheld.is_empty() && self.jobs.has_room() && (self.large_plugins.fit() || self.jobs.is_below_one_each())
    }

    fn wants_jobs(&self) -> bool {
        self.has_room() && (self.jobs.has_much_room() || self.active() < self.enough)
    }

    fn sender_to_wake(&mut self) -> Option<Waker> {
        if self.sender.is_some() && (self.is_closed() || self.wants_jobs()) { self.sender.take() } else { None }
    }
}

impl LargePlugins {
    fn add_job(&mut self, plugin: &Loaded) {
        if plugin.size() >= LARGE_PLUGIN {
            let (jobs, size) = self.jobs.entry(plugin.spec.id).or_insert((0, plugin.size()));
            *jobs += 1;
            if *jobs == 1 {
                self.bytes += *size;
            }
        }
    }

    fn remove_job(&mut self, plugin: &Loaded) {
        let Some((jobs, size)) = self.jobs.get_mut(&plugin.spec.id) else { return };
        *jobs -= 1;
        if *jobs == 0 {
            self.bytes -= *size;
            self.jobs.remove(&plugin.spec.id);
        }
    }

    /// One always does, however large.
    fn fit(&self) -> bool {
        self.bytes < PLUGIN_BUDGET || self.jobs.len() == 1
    }
}
