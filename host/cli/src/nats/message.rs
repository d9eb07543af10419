//! What clients and serving machines say to each other. A change to any type in here is a new [`FORMAT`].

use crate::limits::LimitFlags;
use crate::runner::{Input, Target};
use crate::verdict::Verdict;
use async_nats::HeaderMap;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub(super) const FORMAT: &str = "1";

/// Headers keep their meaning in every format, so that any two releases can tell that they differ.
pub(super) const FORMAT_HEADER: &str = "Wexec-Format";
/// The number of a chunk within its run.
pub(super) const CHUNK_HEADER: &str = "Wexec-Chunk";
/// Names the object that holds the body, if that is too large for a message.
pub(super) const OBJECT_HEADER: &str = "Wexec-Object";
/// Set instead of a body if a chunk will not be run. It has a [`Refusal`], a space, and the reason.
pub(super) const REFUSAL_HEADER: &str = "Wexec-Refusal";

pub(super) fn header<'a>(headers: Option<&'a HeaderMap>, name: &str) -> Option<&'a str> {
    headers?.get(name).map(|value| value.as_str())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Refusal {
    /// It was delivered too often.
    Lost,
    Unreadable,
}

impl Refusal {
    pub(super) fn word(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Unreadable => "unreadable",
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub(super) targets: Vec<Arc<Target>>,
    /// Each job's number in its run, the index of its target, and its input.
    pub(super) jobs: Vec<(u64, usize, Input)>,
}

/// The outcomes of some of a chunk's jobs.
pub(super) type Part = Vec<(u64, Verdict)>;

/// A serving machine's answer to a ping.
#[derive(Serialize, Deserialize)]
pub(super) struct Offer {
    pub(super) workers: usize,
    pub(super) ceilings: LimitFlags,
}

pub(super) fn above_ceiling(flag: &str) -> String {
    format!("its limit is above the `{flag}` of the serving machine, which a client cannot raise")
}
