//! Teams.

use crate::outcome::{self, value_or_outcome};
use crate::task::Task;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use std::sync::Arc;
use wexec_core::bindings::cancel_team;
use wexec_core::spec::assemble;
use wexec_core::{Bytes, JobError, Outcome, Payload, TeamInput, Usage};

#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Team(pub(crate) Arc<wexec_core::Team>);

#[pyclass(frozen, module = "wexec._native")]
pub(crate) struct Kept(wexec_core::Kept);

#[derive(FromPyObject)]
enum Input {
    Same(PyBackedBytes),
    Kept(Py<Kept>),
    Each(Vec<PyBackedBytes>),
}

impl From<Input> for TeamInput {
    fn from(input: Input) -> Self {
        match input {
            Input::Same(bytes) => Self::from(&Bytes::from(&bytes[..])),
            Input::Kept(kept) => Self::from(&kept.get().0),
            Input::Each(each) => Self::each(&each.iter().map(|bytes| Bytes::from(&bytes[..])).collect::<Vec<_>>()),
        }
    }
}

/// A team tells nothing of a call but its result.
fn bare(result: Result<Payload, JobError>) -> Outcome<Payload> {
    assemble(result, Usage::default(), 1, None)
}

fn all_to_python(py: Python<'_>, outcomes: impl IntoIterator<Item = Outcome<Payload>>) -> PyResult<Py<PyAny>> {
    outcomes.into_iter().map(|it| outcome::to_python(py, it)).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
}

/// Gives a list of raw outcomes that all have a result, or else the raw outcome of the error.
fn results_to_python(py: Python<'_>, results: Result<Vec<Payload>, JobError>) -> PyResult<Py<PyAny>> {
    match results {
        Ok(results) => all_to_python(py, results.into_iter().map(Ok).map(bare)),
        Err(error) => outcome::to_python(py, error.into()),
    }
}

#[pymethods]
impl Team {
    fn call(&self, py: Python<'_>, name: &str, input: Input) -> PyResult<Py<PyAny>> {
        results_to_python(py, py.detach(|| self.0.call(name, input)))
    }

    fn outcomes(&self, py: Python<'_>, name: &str, input: Input) -> PyResult<Py<PyAny>> {
        all_to_python(py, py.detach(|| self.0.submit(name, input).outcomes()))
    }

    fn start(&self, py: Python<'_>, name: &str, input: Input, callback: Py<PyAny>) -> Task {
        let (job, mut unfinished) = (py.detach(|| self.0.submit(name, input)), CancelOnDrop(Some(self.0.clone())));
        let results = async move {
            let results = job.await;
            unfinished.disarm();
            results
        };
        Task::start(py, callback, results, results_to_python)
    }

    fn keep(&self, py: Python<'_>, name: &str, input: Input) -> Kept {
        Kept(py.detach(|| self.0.keep(name, input)))
    }

    fn fetch(&self, py: Python<'_>, kept: &Kept, worker_id: usize) -> PyResult<Py<PyAny>> {
        outcome::to_python(py, bare(py.detach(|| self.0.fetch(&kept.0, worker_id))))
    }

    fn sync(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.sync()).map(|()| true))
    }

    fn start_sync(&self, py: Python<'_>, callback: Py<PyAny>) -> Task {
        let team = self.0.clone();
        let synced = async move { team.sync_async().await };
        Task::start(py, callback, synced, |py, synced| value_or_outcome(py, synced.map(|()| true)))
    }

    fn is_broken(&self) -> bool {
        self.0.is_broken()
    }
}

/// Dropping a call of a team would let it run on.
struct CancelOnDrop(Option<Arc<wexec_core::Team>>);

impl CancelOnDrop {
    fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.as_deref().inspect(|team| cancel_team(team));
    }
}
