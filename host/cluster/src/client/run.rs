//! What holds for all jobs of a client.

use std::time::Duration;
use wexec_core::Limits;
use wexec_front::spec::Pair;

/// The settings of a client's run.
#[derive(Clone)]
pub struct Run {
    /// What every job inherits.
    pub limits: Limits,
    /// The variables of every job.
    pub env: Vec<Pair>,
    /// The settings of every plugin.
    pub config: Vec<Pair>,
    /// The engine of each script in its language that names none.
    pub engine: Option<String>,
    /// The modules that every script wants preloaded.
    pub preload: Vec<String>,
    /// Whether outcomes come as their jobs end.
    pub is_unordered: bool,
    /// No job is sent after this many have failed.
    pub max_failures: Option<usize>,
    /// How long the run waits for a server, or for a machine to serve it.
    pub patience: Option<Duration>,
    /// Once this is true, the run is withdrawn.
    pub is_stopped: fn() -> bool,
}
