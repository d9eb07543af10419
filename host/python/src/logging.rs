//! Passes `tracing` events on to Python's `logging`. The subscriber is this library's own, and no other one's.

use crate::Callback;
use crate::events::{self, ask, post};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::atomic::{AtomicI32, Ordering};
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};

/// The lowest levels that are passed on, in Python's numbers.
static POOL_LEVEL: AtomicI32 = AtomicI32::new(0);
static GUEST_LEVEL: AtomicI32 = AtomicI32::new(0);

/// Both functions get a record as JSON: `pool` as bytes, and `guest` in a request, so that the guest waits for it.
#[pyfunction]
pub(crate) fn forward_logs(pool: Py<PyAny>, guest: Py<PyAny>) {
    let _ = tracing::subscriber::set_global_default(Forwarder { pool: pool.into(), guest: guest.into() });
}

#[pyfunction]
pub(crate) fn set_log_levels(pool: i32, guest: i32) {
    POOL_LEVEL.store(pool, Ordering::Relaxed);
    GUEST_LEVEL.store(guest, Ordering::Relaxed);
}

struct Forwarder {
    pool: Callback,
    guest: Callback,
}

fn is_from_guest(metadata: &Metadata<'_>) -> bool {
    metadata.target() == "wexec::guest"
}

fn python_level(metadata: &Metadata<'_>) -> i32 {
    match *metadata.level() {
        Level::ERROR => 40,
        Level::WARN => 30,
        Level::INFO => 20,
        _ => 10,
    }
}

impl Subscriber for Forwarder {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::DEBUG)
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let lowest = if is_from_guest(metadata) { &GUEST_LEVEL } else { &POOL_LEVEL };
        python_level(metadata) >= lowest.load(Ordering::Relaxed)
    }

    fn event(&self, event: &Event<'_>) {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let json = serde_json::to_vec(&(python_level(event.metadata()), fields.0)).unwrap_or_default();
        if is_from_guest(event.metadata()) {
            let _ = ask(&self.guest, json);
        } else {
            post(events::Event::Call(self.pool.clone(), Box::new(move |py| PyBytes::new(py, &json).into_py_any(py))));
        }
    }

    // A pool has no spans.
    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[derive(Default)]
struct Fields(BTreeMap<&'static str, String>);

impl tracing::field::Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0.insert(field.name(), format!("{value:?}"));
    }
}
