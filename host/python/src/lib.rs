//! `wexec._native`, the half of the Python package that is written in Rust. `wexec/_native.pyi` describes it.
//!
//! It deals in bytes, and leaves values to the other half. It calls no Python code but signal handlers, and no thread
//! of a pool ever takes the GIL: what they want of Python goes through [`events`]. So an interpreter that exits, and
//! ends its daemon threads where they stand, never has to unwind through Rust.

mod events;
mod feed;
mod logging;
mod options;
mod outcome;
mod plain;
mod plugin;
mod pool;
mod session;
mod signals;
mod task;
mod team;

use pyo3::prelude::*;

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::{
        events::{Request, call_soon, next_event},
        feed::Feed,
        logging::{forward_logs, set_log_levels},
        options::{Limits, Options},
        outcome::{PoolError, QueueFull},
        plain::is_plain,
        plugin::{Builder, Plugin},
        pool::Pool,
        session::Session,
        signals::{Interrupt, is_main_thread},
        task::Task,
        team::{Kept, Team},
    };
    use pyo3::prelude::*;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::pool::stop_all_at_exit();
        Ok(())
    }
}

/// A Python function that other threads can name without the GIL.
type Callback = std::sync::Arc<Py<PyAny>>;

/// Makes a Python value, once the GIL is held.
type Deferred = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;
