//! What a pool tells `tracing`. A subscriber may block, so events reach it from a thread that nothing else waits for.

use super::order::Order;
use super::threads::{Tenant, Threads, Work};
use crate::spec::{Status, Usage};
use crate::sync::{contain, lock};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;
use tracing::level_filters::LevelFilter;
use wexec_wire::message::{Confinement, missing_layers};

/// While this many wait for the subscriber, more are dropped.
const MAX_BACKLOG: usize = 1 << 14;
/// How long a pool that is ending waits for a subscriber that takes nothing.
const PATIENCE: Duration = Duration::from_millis(250);

/// What an event is about.
#[derive(Default)]
pub(crate) struct Subject {
    tenant: Tenant,
    /// The name of a plugin.
    module: Option<String>,
    job: Option<u64>,
}

impl Subject {
    pub(crate) fn tenant(tenant: &Tenant) -> Self {
        Self { tenant: tenant.clone(), ..Self::default() }
    }

    pub(crate) fn plugin(tenant: &Tenant, name: &str) -> Self {
        Self { module: Some(name.to_owned()), ..Self::tenant(tenant) }
    }

    pub(super) fn job(order: &Order) -> Self {
        Self { job: Some(order.id.0), ..Self::plugin(&order.spec.tenancy.tenant, &order.spec.name) }
    }
}

pub(crate) enum Event {
    WorkerStarted { subject: Subject, pid: u32 },
    WorkerRetired { subject: Subject, pid: u32 },
    WorkerLost { subject: Subject, pid: u32, why: String },
    Unconfined { layers: String },
    JobEnded { subject: Subject, status: Status, usage: Usage, queued: usize },
    Compiled { subject: Subject, bytes: usize },
    CacheUnwritable { why: String },
    InitPrinted { subject: Subject, text: String },
    NoSnapshot { subject: Subject, obstacle: String },
    Dropped { count: usize },
}

impl Event {
    /// Whether a subscriber may want [`Event::JobEnded`]. Asking runs none of its code.
    pub(crate) fn are_jobs_traced() -> bool {
        LevelFilter::current() == LevelFilter::TRACE
    }

    /// The warning that children are less confined than they should be, once in a process.
    pub(crate) fn if_unconfined(confinement: Confinement) -> Option<Self> {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        missing_layers(confinement)
            .filter(|_| !HAS_WARNED.swap(true, Ordering::Relaxed))
            .map(|layers| Self::Unconfined { layers })
    }

    fn emit(self) {
        macro_rules! about {
            ($subject:ident, $level:ident, $($rest:tt)*) => {
                tracing::$level!(tenant = $subject.tenant.as_deref(), module = $subject.module.as_deref(), job = $subject.job, $($rest)*)
            };
        }
        match self {
            Self::WorkerStarted { subject, pid } => about!(subject, debug, pid, "a worker started"),
            Self::WorkerRetired { subject, pid } => about!(subject, debug, pid, "a worker retired"),
            Self::WorkerLost { subject, pid, why } => {
                let Subject { tenant, module, job } = subject;
                let (tenant, module) = (tenant.as_deref(), module.as_deref());
                tracing::info!(target: "wexec::lost_worker", tenant, module, job, pid, "a worker {why}");
            }
            Self::Unconfined { layers } => {
                tracing::warn!("a worker lacks {layers}, so it is less confined than it could be");
            }
            Self::JobEnded { subject, status, usage: Usage { wall, queued: time_queued, .. }, queued } => {
                about!(subject, trace, status = status.as_str(), ?wall, ?time_queued, queued, "a job ended");
            }
            Self::Compiled { subject, bytes } => about!(subject, debug, bytes, "a module was compiled"),
            Self::CacheUnwritable { why } => tracing::info!("{why}"),
            Self::InitPrinted { subject, text } => about!(subject, info, "`init` printed: {text}"),
            Self::NoSnapshot { subject, obstacle } => {
                about!(
                    subject,
                    warn,
                    "a plugin cannot be snapshotted, so its `init` runs in every instance: {obstacle}"
                );
            }
            Self::Dropped { count } => tracing::warn!("{count} events were dropped, because the subscriber was slow"),
        }
    }
}

pub(crate) struct Events {
    threads: Arc<Threads>,
    backlog: Mutex<Backlog>,
    emptied: Condvar,
}

#[derive(Default)]
struct Backlog {
    events: VecDeque<Event>,
    dropped: usize,
    taken: u64,
    has_thread: bool,
}

impl Events {
    pub(crate) fn new(threads: Arc<Threads>) -> Arc<Self> {
        Arc::new(Self { threads, backlog: Mutex::default(), emptied: Condvar::new() })
    }

    /// Never blocks.
    pub(crate) fn send(self: &Arc<Self>, events: impl IntoIterator<Item = Event>) {
        for event in events {
            let mut backlog = lock(&self.backlog);
            if backlog.events.len() < MAX_BACKLOG {
                backlog.events.push_back(event);
            } else {
                backlog.dropped += 1;
            }
            if !backlog.has_thread {
                let events = self.clone();
                backlog.has_thread = self.threads.run(Work::Events, &None, move || events.emit_all()).is_ok();
            }
        }
    }

    fn emit_all(&self) {
        loop {
            let mut backlog = lock(&self.backlog);
            let event = match backlog.events.pop_front() {
                Some(event) => event,
                None if backlog.dropped > 0 => Event::Dropped { count: std::mem::take(&mut backlog.dropped) },
                None => {
                    backlog.has_thread = false;
                    return self.emptied.notify_all();
                }
            };
            backlog.taken += 1;
            drop(backlog);
            contain(|| event.emit());
        }
    }

    /// Waits for the events that have been sent, for as long as the subscriber keeps taking them.
    pub(crate) fn flush(&self) {
        let mut backlog = lock(&self.backlog);
        while backlog.has_thread {
            let before = backlog.taken;
            let waited = self.emptied.wait_timeout_while(backlog, PATIENCE, |backlog| backlog.has_thread);
            backlog = waited.unwrap_or_else(PoisonError::into_inner).0;
            if backlog.taken == before {
                return;
            }
        }
    }
}
