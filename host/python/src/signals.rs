//! What ends a blocking call early: a signal handler that raises, or an [`Interrupt`].

use pyo3::prelude::*;
use std::cell::RefCell;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use wexec_front::bindings;

thread_local! {
    static WATCHED: RefCell<Option<Arc<AtomicBool>>> = const { RefCell::new(None) };
}

#[pyfunction]
pub(crate) fn is_main_thread() -> bool {
    bindings::is_main_thread()
}

/// A pool's signal check. Python runs handlers on the main thread alone, so no other takes the GIL for this.
pub(crate) fn check() -> Result<(), Box<dyn Error + Send + Sync>> {
    if WATCHED.with_borrow(|watched| watched.as_ref().is_some_and(|is_set| is_set.load(Ordering::Relaxed))) {
        return Err("the caller has stopped waiting".into());
    }
    let checked = is_main_thread().then(|| Python::try_attach(|py| py.check_signals()));
    Ok(checked.flatten().unwrap_or(Ok(()))?)
}

/// Interrupts a thread that blocks on behalf of a greenlet, as Ctrl-C does the main thread.
#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Interrupt(Arc<AtomicBool>);

#[pymethods]
impl Interrupt {
    #[new]
    fn new() -> Self {
        Self(Arc::default())
    }

    /// Makes this thread heed it, in place of any other.
    fn watch(&self) {
        WATCHED.set(Some(self.0.clone()));
    }

    fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
