//! How a worker reports the end of a job.

use crate::control::Seq;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub seq: Seq,
    pub verdict: Result<ResultKind, Failure>,
    pub usage: Measures,
    pub attachments: Option<Box<Attachments>>,
}

/// What most reports do without.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachments {
    /// The path and length of each file that was collected.
    pub files: Vec<(String, u64)>,
    /// The indices of what gave no file in [`Extras::collect`](super::Extras::collect), in ascending order.
    pub unmatched: Vec<usize>,
    /// Where the guest was, if its failure does not say.
    pub backtrace: String,
    pub profile_len: u64,
}

impl Attachments {
    /// How much of the report's bulk they take.
    pub fn bulk_len(&self) -> u64 {
        self.files.iter().fold(self.profile_len, |sum, &(_, len)| sum.saturating_add(len))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResultKind {
    /// A command has no result.
    Nothing,
    Value,
    Bytes,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Measures {
    /// On the monotonic clock.
    pub started_nanos: u64,
    pub wall_nanos: u64,
    pub cpu_nanos: u64,
    pub memory: u64,
    pub refusal: Option<Refusal>,
    pub fuel: u64,
}

/// Why a guest's memory or table last failed to grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    Limit,
    /// The module gives its memory this maximum, in bytes.
    MemoryMaximum(u64),
    /// The table can have no more than this many elements.
    TableMaximum(u64),
    AddressSpace,
    /// The kernel gave no more.
    System,
}

/// How a job failed, as far as its worker can tell.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    Error(String),
    InvalidInput(String),
    InvalidOutput(String),
    Exit(u8),
    Panic {
        message: String,
        file: String,
        line: u32,
    },
    Trap {
        message: String,
        backtrace: String,
    },
    StackOverflow {
        in_linear_memory: bool,
        backtrace: String,
    },
    Timeout,
    CpuLimit,
    FuelLimit,
    MemoryLimit(Refusal),
    OutputLimit,
    DiskLimit,
    Cancelled,
    /// The artifact could not be mapped.
    Load(String),
    Init(String),
    Internal(String),
    /// One that a script did not catch.
    Exception {
        message: String,
        backtrace: String,
    },
}

impl Failure {
    /// Whether the function returned by itself, so that its instance is fit for another call.
    pub fn spares_instance(&self) -> bool {
        matches!(self, Self::Error(_) | Self::Exception { .. } | Self::InvalidInput(_) | Self::InvalidOutput(_))
    }
}
