//! What host and worker say about saving, forking and repeating.

use serde::{Deserialize, Serialize};

/// How many layers an instance maps at most.
pub const MAX_LAYERS: usize = 8;

/// Names a layer within its pool. That is a sealed file in memory, with pages that an instance shares with its twins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LayerId(pub u64);

/// How a state holds the pages of its memories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    /// It has all that are not zeros.
    Whole,
    /// It has those that differ from the engine's image.
    Thin,
    /// It starts with a list of the layers that have them. The job that saves it gets one empty layer to fill, and the job
    /// that restores it gets those of the list.
    Shared,
}

/// What makes the jobs of a plugin give the same result each time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeat {
    pub seed: Option<u64>,
    /// When its time starts, in nanoseconds since 1970.
    pub clock: Option<u64>,
}
