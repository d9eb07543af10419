//! The jobs of a `map` or a stream that have been sent and not yet read, and how many more may follow.

use super::builder::JobBuilder;
use crate::outcome::Outcome;
use crate::plugin::Plugin;
use crate::pool::order::{Attendance, Order, Recipient};
use crate::pool::{JobId, Pool, Supervisor, Traffic};
use crate::sync::{IdMap, lock};
use crate::value::Payload;
use crate::wire::control::WINDOW;
use crate::wire::message::PluginId;
use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

/// How many bytes of inputs and outcomes a window should hold, beyond one job for each worker.
const BUDGET: usize = 64 << 20;
/// How many bytes the plugins of its unfinished jobs should hold. Only those of at least `LARGE_PLUGIN` are counted.
const PLUGIN_BUDGET: usize = 1 << 30;
const LARGE_PLUGIN: usize = 256 << 10;

pub(super) struct Window<T>(pub(super) Mutex<Contents<T>>, Arc<Supervisor>);

pub(super) struct Contents<T> {
    entries: IdMap<JobId, Entry<T>>,
    /// The order in which entries are read: that of sending, or of ending.
    order: VecDeque<JobId>,
    is_ordered: bool,
    workers: usize,
    /// How many jobs have ended. The window opens as they do, so that a few slow or huge ones do not fill it.
    ended: usize,
    running: usize,
    /// The bytes of all entries, and those of a recent large outcome, as a guess for those to come.
    bytes: usize,
    outcome_bytes: usize,
    pub(super) failures_left: Option<usize>,
    pub(super) reader: Option<Waker>,
    pub(super) sender: Option<Waker>,
    pub(super) has_reader: bool,
    pub(super) has_sender: bool,
    /// The sender has found room, and its job is about to be inserted.
    pub(super) is_sending: bool,
    /// Jobs that were sent when outcomes were smaller than they turn out to be. They count as running.
    withheld: BTreeSet<JobId>,
    /// How many unfinished jobs each large plugin has, and the size of those plugins together.
    large_plugins: IdMap<PluginId, usize>,
    plugin_bytes: usize,
}

struct Entry<T> {
    tag: T,
    /// Keeps the plugin loaded until the job has ended.
    plugin: Option<Plugin>,
    bytes: usize,
    outcome: Option<Outcome<Payload>>,
}

impl<T: Send + 'static> Window<T> {
    pub(super) fn new(pool: &Pool) -> Arc<Self> {
        Arc::new(Self(
            Mutex::new(Contents {
                entries: IdMap::default(),
                order: VecDeque::new(),
                is_ordered: true,
                workers: pool.workers(),
                ended: 0,
                running: 0,
                bytes: 0,
                outcome_bytes: 0,
                failures_left: None,
                reader: None,
                sender: None,
                has_reader: true,
                has_sender: true,
                is_sending: false,
                withheld: BTreeSet::new(),
                large_plugins: IdMap::default(),
                plugin_bytes: 0,
            }),
            pool.0.supervisor.clone(),
        ))
    }

    /// Makes a place for `job`, and returns what is to be submitted unless it has failed already.
    pub(super) fn admit<O>(self: &Arc<Self>, tag: T, job: JobBuilder<O>) -> Option<Box<Order>> {
        let id = JobId(job.plugin().supervisor().next_id());
        // A result that is not JSON has to count as a failure before more jobs are sent.
        let counts_failures = lock(&self.0).failures_left.is_some();
        let job = if counts_failures { job.options(|options| options.extras.checks_json = true) } else { job };
        let (plugin, order) = job.into_order(id, (Traffic::Bulk, Attendance::Caller), self.clone());
        self.insert(id, tag, Some(plugin), order.as_deref().map_or(0, Order::bulk_len));
        order.map_err(|error| self.deliver(id, error.into())).ok()
    }

    pub(super) fn insert(&self, id: JobId, tag: T, plugin: Option<Plugin>, bytes: usize) {
        let mut contents = lock(&self.0);
        if let Some(plugin) = plugin.as_ref().filter(|plugin| plugin.size() >= LARGE_PLUGIN) {
            let jobs = *contents.large_plugins.entry(plugin.spec().id).and_modify(|jobs| *jobs += 1).or_insert(1);
            contents.plugin_bytes += if jobs == 1 { plugin.size() } else { 0 };
        }
        contents.entries.insert(id, Entry { tag, plugin, bytes, outcome: None });
        (contents.bytes, contents.running) = (contents.bytes + bytes, contents.running + 1);
        contents.is_sending = false;
        if contents.is_ordered {
            contents.order.push_back(id);
        }
    }

    /// Cancels all that is left, and accepts no more.
    pub(super) fn abandon(&self) {
        let mut contents = lock(&self.0);
        contents.has_reader = false;
        contents.order.clear();
        contents.withheld.clear();
        let (entries, sender) = (std::mem::take(&mut contents.entries), contents.sender.take());
        drop(contents);
        sender.into_iter().for_each(Waker::wake);
        let mut running: Vec<_> =
            entries.iter().filter(|(_, entry)| entry.outcome.is_none()).map(|(&id, _)| id).collect();
        // Last first, so that a worker does not get to the next while one is being cancelled.
        running.sort_unstable_by(|a, b| b.cmp(a));
        self.1.cancel(running);
    }
}

impl<T> Window<T> {
    /// Holds jobs back while outcomes pile up, and lets them go one by one as those are read.
    fn regulate(&self) {
        // With both locks held, so that the supervisor and `withheld` agree.
        self.1.with(|state| {
            let contents = &mut *lock(&self.0);
            if contents.is_overfull() {
                let unfinished = contents.entries.iter().filter(|(_, entry)| entry.outcome.is_none());
                contents.withheld.extend(unfinished.map(|(&id, _)| id).filter(|&id| state.withhold(id)));
            }
            while let Some(&next) = contents.withheld.first() {
                let active = contents.running - contents.withheld.len();
                let is_awaited = contents.order.front().map_or(active == 0, |&head| head == next);
                if !is_awaited && (contents.bytes >= BUDGET || active >= 2 * contents.workers) {
                    break;
                }
                contents.withheld.remove(&next);
                state.release(next);
            }
        });
    }

    /// Takes the next outcome, if it has come.
    pub(super) fn pop(&self, mut contents: MutexGuard<'_, Contents<T>>) -> Option<(T, Outcome<Payload>)> {
        let (entry, is_withholding) = (contents.pop()?, !contents.withheld.is_empty());
        let sender = contents.sender_to_wake();
        drop(contents);
        if is_withholding {
            self.regulate();
        }
        sender.into_iter().for_each(Waker::wake);
        Some((entry.tag, entry.outcome?))
    }
}

impl<T: Send> Recipient for Window<T> {
    fn deliver(&self, id: JobId, outcome: Outcome<Payload>) {
        let mut guard = lock(&self.0);
        let contents = &mut *guard;
        let Some(entry) = contents.entries.get_mut(&id) else { return };
        let weight = outcome.weight();
        if outcome.result.is_err() {
            contents.failures_left = contents.failures_left.map(|left| left.saturating_sub(1));
        }
        (entry.bytes, entry.outcome) = (entry.bytes + weight, Some(outcome));
        let plugin = entry.plugin.take();
        if let Some(plugin) = &plugin
            && let Some(jobs) = contents.large_plugins.get_mut(&plugin.spec().id)
        {
            *jobs -= 1;
            if *jobs == 0 {
                contents.large_plugins.remove(&plugin.spec().id);
                contents.plugin_bytes -= plugin.size();
            }
        }
        (contents.bytes, contents.running, contents.ended) =
            (contents.bytes + weight, contents.running - 1, contents.ended + 1);
        contents.outcome_bytes = weight.max(contents.outcome_bytes - contents.outcome_bytes / 64);
        if !contents.is_ordered {
            contents.order.push_back(id);
        }
        let reader = contents.reader.take_if(|_| contents.order.front() == Some(&id));
        contents.withheld.remove(&id);
        let (sender, is_overfull) = (contents.sender_to_wake(), contents.is_overfull());
        drop(guard);
        drop(plugin);
        if is_overfull {
            self.regulate();
        }
        reader.into_iter().chain(sender).for_each(Waker::wake);
    }
}

impl<T> Contents<T> {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn is_closed(&self) -> bool {
        !self.has_reader || self.failures_left == Some(0)
    }

    pub(super) fn read_in_any_order(&mut self) {
        self.is_ordered = false;
        self.order.retain(|id| self.entries[id].outcome.is_some());
    }

    fn is_overfull(&self) -> bool {
        self.bytes > 2 * BUDGET && self.running > self.withheld.len() + self.workers
    }

    fn capacity(&self) -> usize {
        (2 * self.workers + self.ended).min(2 * WINDOW * self.workers)
    }

    /// Whether another job may be sent now.
    pub(super) fn has_room(&self) -> bool {
        self.has_room_for_part(1)
    }

    /// Whether it is worth waking for: half of the window is free.
    pub(super) fn has_much_room(&self) -> bool {
        self.has_room_for_part(2)
    }

    fn has_room_for_part(&self, divisor: usize) -> bool {
        // When the last failure that is allowed happens, no job must be waiting to start.
        if self.failures_left.is_some_and(|left| self.running + 1 >= left.saturating_add(self.workers)) {
            return false;
        }
        let bytes = self.bytes + self.running * self.outcome_bytes;
        self.withheld.is_empty()
            && (self.entries.len() < self.workers
                || self.entries.len() < self.capacity() / divisor
                    && bytes < BUDGET / divisor
                    && (self.plugin_bytes < PLUGIN_BUDGET || self.large_plugins.len() == 1))
    }

    /// A sender is woken when it can send many, or when workers would otherwise idle.
    pub(super) fn sender_to_wake(&mut self) -> Option<Waker> {
        self.sender.as_ref()?;
        let is_due = self.is_closed() || self.has_much_room() || self.is_starving() && self.has_room();
        self.sender.take_if(|_| is_due)
    }

    pub(super) fn is_starving(&self) -> bool {
        self.running < 2 * self.workers
    }

    pub(super) fn has_next(&self) -> bool {
        self.order.front().is_some_and(|id| self.entries[id].outcome.is_some())
    }

    fn pop(&mut self) -> Option<Entry<T>> {
        let id = self.order.pop_front_if(|id| self.entries[id].outcome.is_some())?;
        self.entries.remove(&id).inspect(|entry| self.bytes -= entry.bytes)
    }
}
