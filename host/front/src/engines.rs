//! For the program that builds engines.

pub use wexec_core::internals::{Engines, Image};

use wexec_core::{Bytes, JobError, PluginBuilder, internals};

/// Starts the interpreter of an engine that has just been linked, and returns the state that this leaves.
///
/// # Errors
///
/// Fails if the engine does not load or start. The error has what it printed.
pub fn start(engine: PluginBuilder) -> Result<Bytes, JobError> {
    internals::start_engine(engine)
}
