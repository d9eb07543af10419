//! The jobs of a `map`. Python takes the turns, so that no generator of the user's runs inside Rust.

use crate::options::Options;
use crate::outcome::{self, interruption};
use crate::task::Task;
use pyo3::prelude::*;
use std::task::Poll;
use wexec_core::{Bytes, Function, Payload, Plugin};
use wexec_front::bindings;

#[pyclass(module = "wexec._native")]
pub(crate) struct Feed {
    feed: bindings::Feed,
    function: Function<Bytes, Payload>,
    options: Option<Py<Options>>,
    #[pyo3(get)]
    is_finished: bool,
}

impl Feed {
    pub(crate) fn new(
        plugin: &Plugin,
        function: Function<Bytes, Payload>,
        options: Option<Py<Options>>,
        ordered: bool,
    ) -> Self {
        let feed = bindings::Feed::of(plugin);
        if !ordered {
            feed.read_in_any_order();
        }
        Self { feed, function, options, is_finished: false }
    }
}

#[pymethods]
impl Feed {
    fn wants_jobs(&self) -> bool {
        self.feed.wants_jobs()
    }

    /// Returns whether there is room for another.
    fn add(&mut self, input: &[u8]) -> bool {
        self.feed.add(self.options.iter().fold(self.function.job(&input.into()), |job, it| it.get().apply(job)))
    }

    fn end(&mut self) {
        self.feed.end();
    }

    fn send(&mut self, py: Python<'_>) {
        py.detach(|| self.feed.send());
    }

    /// The place of an input and its raw outcome, if one is ready.
    fn take(&mut self, py: Python<'_>) -> PyResult<Option<(u64, Py<PyAny>)>> {
        let Poll::Ready(next) = self.feed.try_next() else { return Ok(None) };
        self.is_finished = next.is_none();
        next.map(|(index, outcome)| Ok((index, outcome::to_python(py, &outcome)?))).transpose()
    }

    fn wait(&mut self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.feed.wait()).map_err(|interrupted| interruption(py, &interrupted))
    }

    fn start_wait(&self, py: Python<'_>, task: &Task) {
        task.start(py, self.feed.wait_async(), |py, ()| Ok(py.None()));
    }

    /// Cancels what is left. A traceback may keep this object for a long time.
    fn cancel(&mut self, py: Python<'_>) {
        py.detach(|| self.feed.cancel());
    }
}
