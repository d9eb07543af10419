//! Teams.

use crate::outcome::{self, value_or_outcome};
use crate::task::{Stop, Task};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use std::sync::Arc;
use wexec_core::{Bytes, JobError, Outcome, Payload, Status, TeamInput, Usage};
use wexec_front::bindings::cancel_team;
use wexec_front::spec::assemble;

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
    outcomes.into_iter().map(|it| outcome::to_python(py, &it)).collect::<PyResult<Vec<_>>>()?.into_py_any(py)
}

/// Gives a list of raw outcomes that all have a result, or else the raw outcome of the error.
fn results_to_python(py: Python<'_>, results: Result<Vec<Payload>, JobError>) -> PyResult<Py<PyAny>> {
    match results {
        Ok(results) => all_to_python(py, results.into_iter().map(Ok).map(bare)),
        Err(error) => outcome::to_python(py, &error.into()),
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

    fn start(&self, py: Python<'_>, name: &str, input: Input, task: &Task) {
        let (mut job, team) = (py.detach(|| self.0.submit(name, input)), self.0.clone());
        let results = |stop: Stop| async move {
            if let Some(results) = stop.or(&mut job).await {
                return Some(results);
            }
            let was_broken = team.is_broken();
            cancel_team(&team);
            // Cancelling ends the workers, which a call reports as lost state.
            let is_cancelled = |error: &JobError| matches!(error.status(), Status::StateLost | Status::Cancelled);
            Some(job.await).filter(|results| was_broken || !results.as_ref().is_err_and(is_cancelled))
        };
        task.start_stoppable(py, results, |py, results| results_to_python(py, results.clone()));
    }

    fn keep(&self, py: Python<'_>, name: &str, input: Input) -> Kept {
        Kept(py.detach(|| self.0.keep(name, input)))
    }

    fn fetch(&self, py: Python<'_>, kept: &Kept, worker_id: usize) -> PyResult<Py<PyAny>> {
        outcome::to_python(py, &bare(py.detach(|| self.0.fetch(&kept.0, worker_id))))
    }

    fn sync(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        value_or_outcome(py, py.detach(|| self.0.sync()).map(|()| true))
    }

    fn start_sync(&self, py: Python<'_>, task: &Task) {
        let team = self.0.clone();
        let synced = async move { team.sync_async().await };
        task.start(py, synced, |py, synced| value_or_outcome(py, synced.clone().map(|()| true)));
    }

    fn is_broken(&self) -> bool {
        self.0.is_broken()
    }
}
