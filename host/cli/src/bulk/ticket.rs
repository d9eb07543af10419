//! What a record asks for, and what is kept of it until its outcome is written.

use crate::input::Record;
use std::path::PathBuf;
use std::sync::Arc;
use wexec::JobError;
use wexec_front::spec::JobSpec;

/// What a record asks for.
pub(crate) struct Request {
    pub(crate) job: Result<JobSpec, JobError>,
    /// As JSON.
    pub(crate) id: Option<Box<str>>,
    /// The path and hash of a module that the last request did not use.
    pub(crate) module: Option<Arc<(PathBuf, blake3::Hash)>>,
}

/// What travels with a job, and comes back with its outcome.
pub(crate) struct Ticket {
    pub(super) record: Record,
    pub(super) id: Option<Box<str>>,
    pub(super) module: Option<Arc<(PathBuf, blake3::Hash)>>,
}
