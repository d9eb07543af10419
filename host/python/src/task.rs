//! Runs a Rust future for a Python one.

use crate::events::{Event, post};
use crate::{Callback, Deferred};
use pyo3::prelude::*;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use wexec_core::bindings::{Origin, lock};

type Work = (Pin<Box<dyn Future<Output = Deferred> + Send>>, Callback);

/// It is empty once the future has ended or been cancelled.
pub(crate) struct Running(Mutex<Option<Work>>);

impl Running {
    /// Returns whom to tell what, if the future ends.
    pub(crate) fn poll(self: &Arc<Self>) -> Option<(Callback, Deferred)> {
        let mut work = lock(&self.0);
        let Poll::Ready(value) = work.as_mut()?.0.as_mut().poll(&mut Context::from_waker(&Waker::from(self.clone())))
        else {
            return None;
        };
        work.take().map(|(_, callback)| (callback, value))
    }
}

impl Wake for Running {
    fn wake(self: Arc<Self>) {
        post(Event::Poll(self));
    }
}

/// Work that goes on until it ends or is cancelled, whether or not this is kept.
#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Task {
    running: Arc<Running>,
    origin: Origin,
}

impl Task {
    /// `callback` gets the result. The first poll is made here, so that jobs are queued in the order of the calls.
    pub(crate) fn start<T: Send + 'static>(
        py: Python<'_>,
        callback: Py<PyAny>,
        future: impl Future<Output = T> + Send + 'static,
        convert: fn(Python<'_>, T) -> PyResult<Py<PyAny>>,
    ) -> Self {
        let future = Box::pin(async move {
            let result = future.await;
            Box::new(move |py: Python<'_>| convert(py, result)) as Deferred
        });
        let running = Arc::new(Running(Mutex::new(Some((future, callback.into())))));
        if let Some((callback, value)) = py.detach(|| running.poll()) {
            post(Event::Call(callback, value));
        }
        Self { running, origin: Origin::this_process() }
    }
}

#[pymethods]
impl Task {
    fn cancel(&self, py: Python<'_>) {
        if !self.origin.is_inherited() {
            py.detach(|| drop(lock(&self.running.0).take()));
        }
    }
}
