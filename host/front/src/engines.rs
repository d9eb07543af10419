//! For the program that builds engines.

pub use crate::load::Engines;

use crate::api::PluginBuilder;
use crate::spec::{Bytes, JobError};

/// Starts the interpreter of an engine that has just been linked, and returns the state that this leaves.
///
/// # Errors
///
/// Fails if the engine does not load or start. The error has what it printed.
pub fn start(engine: PluginBuilder) -> Result<Bytes, JobError> {
    Ok(engine.0.pool.supervisor.block_on(engine.0.start_engine())??.into())
}
