//! Runs a Rust future for Python.
//!
//! Whether the work has ended, and how, is kept here. An exception from a signal handler can strike between any two steps
//! of Python code, but not within one of these methods.

use crate::Callback;
use crate::events::{Event, post};
use pyo3::prelude::*;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use wexec_front::bindings::{Doorbell, Origin, lock};

/// Makes the Python value of work that has ended, for each thread that asks.
type Value = Arc<dyn Fn(Python<'_>) -> PyResult<Py<PyAny>> + Send + Sync>;
type Convert<T> = fn(Python<'_>, &T) -> PyResult<Py<PyAny>>;

enum End {
    /// The lock is only taken with the GIL, so no fork inherits it locked.
    Finished(Mutex<Option<Value>>),
    Cancelled,
}

/// Tells work that its task is to stop.
#[derive(Clone, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Gives `None` if the task is stopped while `future` is pending. Stopping polls the work, so it needs no waker.
    pub(crate) async fn or<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        poll_fn(|context| match future.as_mut().poll(context) {
            Poll::Pending if self.0.load(Ordering::SeqCst) => Poll::Ready(None),
            polled => polled.map(Some),
        })
        .await
    }
}

enum Stage {
    New(Callback),
    Started(Callback, Pin<Box<dyn Future<Output = End> + Send>>),
    Ended,
}

pub(crate) struct Work {
    stage: Mutex<Stage>,
    stop: Stop,
    end: OnceLock<End>,
    /// Counts the reasons to poll again. Threads that wait sleep on it.
    wakes: Doorbell,
}

impl Work {
    /// Returns whom to tell, if this poll ends the work.
    pub(crate) fn poll(self: &Arc<Self>) -> Option<Callback> {
        let mut stage = lock(&self.stage);
        let (callback, end) = match &mut *stage {
            Stage::New(callback) if self.stop.0.load(Ordering::SeqCst) => (callback, End::Cancelled),
            Stage::Started(callback, future) => {
                match future.as_mut().poll(&mut Context::from_waker(&Waker::from(self.clone()))) {
                    Poll::Ready(end) => (callback, end),
                    Poll::Pending => return None,
                }
            }
            Stage::New(_) | Stage::Ended => return None,
        };
        let callback = callback.clone();
        self.end.get_or_init(|| end);
        *stage = Stage::Ended;
        self.wake_waiters();
        Some(callback)
    }

    /// Polls on a thread that is not there to run the callback.
    fn advance(self: &Arc<Self>) {
        if let Some(callback) = self.poll() {
            post(Event::notify(callback));
        }
    }

    fn wake_waiters(&self) {
        self.wakes.fetch_add(1, Ordering::SeqCst);
        self.wakes.ring();
    }
}

impl Wake for Work {
    fn wake(self: Arc<Self>) {
        self.wake_waiters();
        post(Event::Poll(self));
    }
}

/// Work that goes on until it ends or is stopped, whether or not this is kept.
#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Task {
    work: Arc<Work>,
    origin: Origin,
}

impl Task {
    /// Starts work that stopping simply drops.
    pub(crate) fn start<T: Send + Sync + 'static>(
        &self,
        py: Python<'_>,
        future: impl Future<Output = T> + Send + 'static,
        convert: Convert<T>,
    ) {
        self.start_stoppable(py, |stop| async move { stop.or(future).await }, convert);
    }

    /// Starts work that stops itself, and gives `None` if that has cancelled it.
    ///
    /// The first poll is made here, so that jobs are queued in the order of the calls.
    pub(crate) fn start_stoppable<T: Send + Sync + 'static, F: Future<Output = Option<T>> + Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Stop) -> F,
        convert: Convert<T>,
    ) {
        let future = work(self.work.stop.clone());
        let future = Box::pin(async move {
            let Some(result) = future.await else { return End::Cancelled };
            let value: Value = Arc::new(move |py| convert(py, &result));
            End::Finished(Mutex::new(Some(value)))
        });
        py.detach(|| {
            let mut stage = lock(&self.work.stage);
            if let Stage::New(callback) = &*stage {
                *stage = Stage::Started(callback.clone(), future);
            }
            drop(stage);
            self.work.advance();
        });
    }

    fn kept_value(&self) -> Option<&Mutex<Option<Value>>> {
        match self.work.end.get()? {
            End::Finished(value) => Some(value),
            End::Cancelled => None,
        }
    }
}

#[pymethods]
impl Task {
    /// It is made before its work starts, so that no work runs which Python has no way to stop.
    #[new]
    fn new(callback: Py<PyAny>) -> Self {
        let stage = Mutex::new(Stage::New(callback.into()));
        let work = Work { stage, stop: Stop::default(), end: OnceLock::new(), wakes: Doorbell::default() };
        Self { work: Arc::new(work), origin: Origin::this_process() }
    }

    fn has_ended(&self) -> bool {
        self.work.end.get().is_some()
    }

    fn is_cancelled(&self) -> bool {
        matches!(self.work.end.get(), Some(End::Cancelled))
    }

    /// When this returns, a job has been cancelled in the pool, but it may not have ended.
    fn stop(&self, py: Python<'_>) {
        if !self.has_ended() && !self.origin.is_inherited() {
            self.work.stop.0.store(true, Ordering::SeqCst);
            py.detach(|| self.work.advance());
        }
    }

    /// Returns whether there is nothing left to wait for, at the latest after `seconds` or a signal. It drives the work
    /// itself, and so relies on no other thread of Python's.
    fn wait(&self, py: Python<'_>, seconds: f64) -> bool {
        let work = &self.work;
        let is_over = || {
            work.advance();
            !matches!(*lock(&work.stage), Stage::Started(..))
        };
        self.has_ended()
            || self.origin.is_inherited()
            || py.detach(|| {
                let wakes = work.wakes.load(Ordering::SeqCst);
                is_over() || {
                    work.wakes.wait(wakes, Some(Duration::try_from_secs_f64(seconds).unwrap_or_default()));
                    is_over()
                }
            })
    }

    /// What the blocking form of the work returns, or else the exception that it raises. It is `None` unless the work
    /// has finished, and after `forget`.
    fn value(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        let value = lock(self.kept_value()?).clone()?;
        Some(value(py).unwrap_or_else(|error| error.into_value(py).into_any()))
    }

    /// Frees the value.
    fn forget(&self) {
        drop(self.kept_value().and_then(|value| lock(value).take()));
    }
}
