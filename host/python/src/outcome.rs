//! Outcomes and errors, as Python gets them.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{IntoPyObjectExt, create_exception};
use wexec_core::{Interrupted, JobError, LoadError, Outcome, Payload};
use wexec_front::spec::Details;

create_exception!(wexec, PoolError, PyRuntimeError, "The pool cannot do this, through no fault of a guest's.");
create_exception!(
    wexec,
    QueueFull,
    PoolError,
    "A tenant has used up its quota of queued jobs, or in `try_submit` the `queue_capacity`."
);

pub(crate) fn pool_error(py: Python<'_>, error: &wexec_core::PoolError) -> PyErr {
    match error {
        wexec_core::PoolError::Interrupted(interrupted) => interruption(py, interrupted),
        wexec_core::PoolError::InvalidSetting(_) => PyValueError::new_err(error.to_string()),
        wexec_core::PoolError::QueueFull => QueueFull::new_err(error.to_string()),
        _ => PoolError::new_err(error.to_string()),
    }
}

/// The very exception that a signal handler has raised.
pub(crate) fn interruption(py: Python<'_>, interrupted: &Interrupted) -> PyErr {
    let raised = interrupted.downcast_ref::<PyErr>();
    raised.map_or_else(|| PoolError::new_err(interrupted.to_string()), |error| error.clone_ref(py))
}

/// Raises an error that is no verdict on a job.
fn require_verdict(py: Python<'_>, error: &JobError) -> PyResult<()> {
    match error {
        JobError::Interrupted(it) | JobError::Load(LoadError::Interrupted(it)) => Err(interruption(py, it)),
        // A job that was queued when its pool closed has an outcome like any other.
        JobError::Pool(wexec_core::PoolError::Closed) => Ok(()),
        JobError::Pool(error) | JobError::Load(LoadError::Pool(error)) => Err(pool_error(py, error)),
        _ => Ok(()),
    }
}

/// Makes the tuple that `_native.pyi` calls `RawOutcome`.
pub(crate) fn to_python(py: Python<'_>, outcome: &Outcome<Payload>) -> PyResult<Py<PyAny>> {
    let (result, usage) = (outcome.result(), outcome.usage());
    result.err().map_or(Ok(()), |error| require_verdict(py, error))?;
    let payload = result.ok().filter(|payload| !payload.is_from_command());
    let bytes = |bytes| PyBytes::new(py, bytes);
    let details = Details::of(outcome).or_else(|| outcome.profile().map(|_| Details::default()));
    let details = details.map(|Details { error, exit_code, backtrace, unmatched, .. }| {
        let files: Vec<_> = outcome.files().map(|(path, contents)| (path, bytes(contents))).collect();
        (
            outcome.status().as_str(),
            error,
            exit_code,
            backtrace,
            bytes(outcome.stdout()),
            bytes(outcome.stderr()),
            (files, unmatched, outcome.profile().map(bytes)),
        )
    });
    (
        payload.map(|payload| bytes(payload.as_bytes())),
        payload.is_some_and(|payload| !payload.is_bytes()),
        details,
        (
            usage.wall.as_secs_f64(),
            usage.cpu.as_secs_f64(),
            usage.memory,
            usage.memory_refused,
            usage.fuel,
            usage.queued.as_secs_f64(),
            usage.requests,
            usage.bytes_sent,
            usage.bytes_received,
        ),
        outcome.attempts(),
        outcome.worker_pid(),
    )
        .into_py_any(py)
}

/// Gives the value, or else the raw outcome of the error.
pub(crate) fn value_or_outcome(
    py: Python<'_>,
    result: Result<impl for<'py> IntoPyObject<'py>, impl Into<JobError>>,
) -> PyResult<Py<PyAny>> {
    result.map_or_else(|error| to_python(py, &error.into().into()), |value| value.into_py_any(py))
}
