//! The queue through which the threads of a pool reach Python. Threads that Python has started take from it.

use crate::task::Work;
use crate::{Callback, Deferred};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};
use wexec_core::{Bytes, HostCall, HostError};
use wexec_front::bindings::{Origin, WeakPool, argument_shape, host_exception, lock};

pub(crate) enum Event {
    /// Python is to call the function with the value.
    Call(Callback, Deferred),
    Poll(Arc<Work>),
}

impl Event {
    /// Has Python call `callback` with `None`.
    pub(crate) fn notify(callback: Callback) -> Self {
        Self::Call(callback, none())
    }
}

fn none() -> Deferred {
    Box::new(|py| Ok(py.None()))
}

/// What each process has one of. A fork starts anew, since a thread that it lacks may hold its parent's locks.
pub(crate) struct Process {
    origin: Origin,
    fork: OnceLock<Box<Process>>,
    events: Mutex<VecDeque<Event>>,
    arrived: Condvar,
    pub(crate) pools: Mutex<Vec<WeakPool>>,
}

impl Process {
    pub(crate) fn current() -> &'static Self {
        static FIRST: OnceLock<Process> = OnceLock::new();
        let new = || Self {
            origin: Origin::this_process(),
            fork: OnceLock::new(),
            events: Mutex::default(),
            arrived: Condvar::new(),
            pools: Mutex::default(),
        };
        let mut process = FIRST.get_or_init(new);
        while process.origin.is_inherited() {
            process = process.fork.get_or_init(|| Box::new(new()));
        }
        process
    }

    fn next_call(&self, timeout: Duration) -> Option<(Callback, Deferred)> {
        loop {
            let waited = self.arrived.wait_timeout_while(lock(&self.events), timeout, |events| events.is_empty());
            let event = waited.unwrap_or_else(PoisonError::into_inner).0.pop_front()?;
            match event {
                Event::Call(callback, value) => return Some((callback, value)),
                Event::Poll(work) => match work.poll() {
                    Some(callback) => return Some((callback, none())),
                    None => continue,
                },
            }
        }
    }
}

pub(crate) fn post(event: Event) {
    let process = Process::current();
    lock(&process.events).push_back(event);
    process.arrived.notify_one();
}

/// Has one of the threads call `callback` with `None`.
#[pyfunction]
pub(crate) fn call_soon(callback: Py<PyAny>) {
    post(Event::notify(callback.into()));
}

/// Waits for a function that is to be called, and its argument. That is an exception if making it has failed.
#[pyfunction]
pub(crate) fn next_event(py: Python<'_>, timeout: Option<f64>) -> Option<(Py<PyAny>, Py<PyAny>)> {
    let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(Duration::MAX);
    let (callback, value) = py.detach(|| Process::current().next_call(timeout))?;
    Some((callback.clone_ref(py), value(py).unwrap_or_else(|error| error.into_value(py).into_any())))
}

type Answer = Result<Vec<u8>, HostError>;

/// Has Python call `callback` with a [`Request`], and blocks until that is answered or dropped.
pub(crate) fn ask(callback: &Callback, data: Vec<u8>) -> Result<Vec<u8>, String> {
    request(callback, data, None).map_err(|error| error.to_string())
}

/// Makes a host function that [asks](ask) `callback`.
pub(crate) fn host_function(callback: Py<PyAny>) -> impl Fn(&HostCall, Bytes) -> Result<Bytes, HostError> {
    let callback = Callback::new(callback);
    move |call, argument| request(&callback, argument.into(), Some(call.clone())).map(Bytes::from)
}

fn request(callback: &Callback, data: Vec<u8>, call: Option<HostCall>) -> Answer {
    let (answer, answered) = mpsc::sync_channel(1);
    let request = Request { data, call, answer };
    post(Event::Call(callback.clone(), Box::new(|py| request.into_py_any(py))));
    answered.recv().unwrap_or_else(|_| Err(HostError::new("the host dropped the call")))
}

/// What a thread of the pool waits for an answer to.
#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Request {
    data: Vec<u8>,
    /// Set if it is a call of a host function.
    call: Option<HostCall>,
    answer: mpsc::SyncSender<Answer>,
}

#[pymethods]
impl Request {
    fn data<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.data)
    }

    /// Only the first answer counts.
    fn reply(&self, data: &[u8]) {
        let _ = self.answer.try_send(Ok(data.to_vec()));
    }

    fn fail(&self, message: String) {
        let _ = self.answer.try_send(Err(HostError::new(message)));
    }

    /// Like `fail`. A session also gets `details`, which are a JSON object.
    fn fail_as(&self, message: String, details: &[u8]) {
        let _ = self.answer.try_send(Err(host_exception(message, serde_json::from_slice(details).unwrap_or_default())));
    }

    /// Ends the step of a session. The value stays with Python.
    fn stop(&self) {
        let _ = self.answer.try_send(Err(HostError::stop(&())));
    }

    /// Whether the argument is an array of the arguments, whether the last of them holds the keywords, and whether it is
    /// raw bytes.
    fn shape(&self) -> (bool, bool, bool) {
        let shape = self.call.as_ref().map(argument_shape).unwrap_or_default();
        (shape.is_spread, shape.has_keywords, shape.is_bytes)
    }

    fn context(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        Some(self.call.as_ref()?.data::<Callback>()?.clone_ref(py))
    }

    fn seconds_left(&self) -> Option<f64> {
        Some(self.call.as_ref()?.deadline()?.saturating_duration_since(Instant::now()).as_secs_f64())
    }

    fn is_cancelled(&self) -> bool {
        self.call.as_ref().is_some_and(HostCall::is_cancelled)
    }
}
