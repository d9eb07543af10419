//! Running one job: its [`lifetime`], its call, its [`verdict`] and its [`report`].

mod backtrace;
mod job;
mod lifetime;
mod plugin;
mod report;
mod reset;
mod saving;
mod store;
mod verdict;

pub(crate) use job::run;
pub(crate) use plugin::Plugin;
pub(crate) use store::make_ready;

use crate::host::{Host, Ticker};
use crate::wasi::Scratch;
use bytes::Bytes;
use std::collections::HashMap;
use wexec_sys::memory::Footprint;
use wexec_sys::{Access, Folder, PageFile, PageTable};
use wexec_wire::message::{KeptId, LayerId, ResultKind};

/// What a worker has for all of its jobs.
pub(crate) struct Resources {
    pub(crate) host: &'static Host,
    pub(crate) ticker: Ticker,
    pub(crate) executor: tokio::runtime::Runtime,
    pub(crate) grants: Vec<(Folder, Access)>,
    pub(crate) scratch: Option<Scratch>,
    pub(crate) is_dedicated: bool,
    pub(crate) footprint: Option<&'static Footprint>,
    /// Only a dedicated worker opens it.
    pub(crate) page_table: Option<&'static PageTable>,
    /// Those that have come for the next job.
    pub(crate) layers: Vec<(LayerId, PageFile)>,
    pub(crate) kept: HashMap<KeptId, (ResultKind, Bytes)>,
}
