//! A session: its steps, its host functions and its files.

use crate::events::host_function;
use crate::options::Options;
use crate::outcome::{self, value_or_outcome};
use crate::plugin::outcome_unless_cancelled;
use crate::task::Task;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use std::sync::Arc;
use wexec_core::{Bytes, JobBuilder, JobError, Payload, Snippet, Step};
use wexec_front::bindings::add_host_fn;

#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Session(pub(crate) Arc<wexec_core::Session>);

/// The name of each variable, and its value as JSON.
type Inputs = Vec<(String, PyBackedBytes)>;

impl Session {
    fn job(&self, code: String, inputs: Inputs, options: &Options) -> JobBuilder<Payload> {
        let with_input = |snippet: Snippet, (name, json): (_, PyBackedBytes)| snippet.input(name, &Bytes::from(&*json));
        options.apply(self.0.job(&inputs.into_iter().fold(Snippet::new(code), with_input)))
    }
}

/// Makes the tuple that `_native.pyi` calls `RawStep`.
fn step_to_python(py: Python<'_>, step: &Step) -> PyResult<Py<PyAny>> {
    (outcome::to_python(py, step.outcome())?, step.display(), step.text(), step.is_stopped()).into_py_any(py)
}

fn file_to_python(py: Python<'_>, file: &Result<Option<Bytes>, JobError>) -> PyResult<Py<PyAny>> {
    value_or_outcome(py, file.clone().map(|file| file.map(|bytes| PyBytes::new(py, &bytes).unbind())))
}

pub(crate) fn state_to_python(py: Python<'_>, state: &Result<Bytes, JobError>) -> PyResult<Py<PyAny>> {
    value_or_outcome(py, state.clone().map(|bytes| PyBytes::new(py, &bytes).unbind()))
}

#[pymethods]
impl Session {
    fn run(&self, py: Python<'_>, code: String, inputs: Inputs, options: &Options) -> PyResult<Py<PyAny>> {
        step_to_python(py, &py.detach(|| self.job(code, inputs, options).run().into()))
    }

    fn start(&self, py: Python<'_>, code: String, inputs: Inputs, options: &Options, task: &Task) {
        let job = py.detach(|| self.job(code, inputs, options).submit());
        task.start_stoppable(
            py,
            async |stop| outcome_unless_cancelled(job, stop).await.map(Step::from),
            step_to_python,
        );
    }

    fn add_host_function(&self, name: &str, handler: Py<PyAny>, signature: &str, doc: &str, is_async: bool) {
        add_host_fn(&self.0, name, is_async, host_function(handler));
        self.0.document_host_fn(name, signature, doc);
    }

    fn describe(&self) -> String {
        self.0.describe()
    }

    fn save(&self, py: Python<'_>, is_thin: bool) -> PyResult<Py<PyAny>> {
        state_to_python(py, &py.detach(|| if is_thin { self.0.save_thin() } else { self.0.save() }))
    }

    fn start_save(&self, py: Python<'_>, is_thin: bool, task: &Task) {
        if is_thin {
            task.start(py, py.detach(|| self.0.save_thin_async()), state_to_python);
        } else {
            task.start(py, py.detach(|| self.0.save_async()), state_to_python);
        }
    }

    fn fork(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.fork()).map(|it| Self(Arc::new(it))))
    }

    fn start_fork(&self, py: Python<'_>, task: &Task) {
        let twin = self.0.fork_async();
        task.start(py, async { twin.await.map(Arc::new) }, |py, twin| value_or_outcome(py, twin.clone().map(Self)));
    }

    fn write_file(&self, py: Python<'_>, path: &str, contents: &[u8]) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.write_file(path, contents)).map(|()| true))
    }

    fn start_write_file(&self, py: Python<'_>, path: &str, contents: &[u8], task: &Task) {
        let written = py.detach(|| self.0.write_file_async(path, contents.into()));
        task.start(py, written, |py, written| value_or_outcome(py, written.clone().map(|()| true)));
    }

    fn read_file(&self, py: Python<'_>, path: &str) -> PyResult<Py<PyAny>> {
        file_to_python(py, &py.detach(|| self.0.read_file(path)))
    }

    fn start_read_file(&self, py: Python<'_>, path: &str, task: &Task) {
        task.start(py, py.detach(|| self.0.read_file_async(path)), file_to_python);
    }

    fn list_files(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.list_files()))
    }

    fn start_list_files(&self, py: Python<'_>, task: &Task) {
        task.start(py, py.detach(|| self.0.list_files_async()), |py, paths| value_or_outcome(py, paths.clone()));
    }
}
