//! What WASI holds for one instance, and the check that this stays within the job's limits.

use super::clocks::{Clocks, Readings};
use super::descriptors::{Descriptors, LeftOpen};
use super::listing::Listings;
use super::random::Seeded;
use super::scratch::ScratchFolder;
use super::{Input, Invocation};
use crate::host::{Host, Stopped};
use std::sync::Arc;
use std::time::Duration;
use wasmtime::{Caller, Memory, Result};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{WasiCtxBuilder, WasiView};
use wexec_sys::clock::monotonic;
use wexec_sys::memory::Footprint;
use wexec_sys::{Access, Folder};
use wexec_wire::message::{Failure, JobLimits, PluginSetup, Refusal};

/// How often the worker's own memory is measured while a guest uses WASI.
const AUDIT_INTERVAL: Duration = Duration::from_millis(5);
/// How much WASI may hold for a guest beyond its memory limit.
const WASI_ALLOWANCE: u64 = 64 << 20;

/// The data of a store whose instance has WASI.
pub(crate) trait HasWasi: WasiView + Sized + 'static {
    fn wasi(&mut self) -> &mut Wasi;

    /// The memory that the pointers of a core module's calls are into.
    fn memory(caller: &mut Caller<'_, Self>) -> Result<Memory>;
}

pub(crate) struct Wasi {
    pub(crate) host: &'static Host,
    pub(super) setup: Arc<PluginSetup>,
    /// Those of the snapshot that the instance starts from.
    left_open: Arc<[(usize, LeftOpen)]>,
    /// These two are made on first use: that costs more than all else in a small job.
    context: Option<Box<WasiP1Ctx>>,
    descriptors: Option<Descriptors>,
    /// Set when the context has been replaced by an empty one, at a limit.
    pub(crate) has_lost_context: bool,
    pub(crate) scratch: Option<ScratchFolder>,
    pub(super) stdin: Option<Input>,
    pub(super) listings: Listings,
    pub(crate) clocks: Clocks,
    /// Set if the plugin has a seed.
    pub(crate) random: Option<Seeded>,
    audit: Audit,
}

/// Watches the worker's own memory during one job.
#[derive(Default)]
struct Audit {
    footprint: Option<&'static Footprint>,
    memory_limit: Option<u64>,
    last_measured: Duration,
    /// What it was the first time.
    at_start: Option<u64>,
}

impl Wasi {
    pub(crate) fn new(
        host: &'static Host,
        setup: Arc<PluginSetup>,
        (left_open, readings): (Arc<[(usize, LeftOpen)]>, Readings),
        footprint: Option<&'static Footprint>,
    ) -> Self {
        Self {
            host,
            clocks: Clocks::new(setup.repeat.clock, readings),
            random: setup.repeat.seed.map(|_| Seeded::default()),
            setup,
            left_open,
            context: None,
            descriptors: None,
            has_lost_context: false,
            scratch: None,
            stdin: None,
            listings: Listings::default(),
            audit: Audit { footprint, ..Audit::default() },
        }
    }

    pub(crate) fn begin_job(&mut self, limits: &JobLimits) {
        self.audit = Audit { footprint: self.audit.footprint, memory_limit: limits.memory, ..Audit::default() };
        if let Some(scratch) = &mut self.scratch {
            scratch.begin_job(limits.disk);
        }
    }

    /// If the plugin has a seed, starts the random numbers of a new instance whose first job has this `index`.
    pub(crate) fn seed(&self, index: u64, is_for_snapshot: bool) {
        if let Some((random, seed)) = self.random.as_ref().zip(self.setup.repeat.seed) {
            // Preloading, a top level and a job follow one another, and must not draw the same numbers.
            let is_preload = self.setup.script.as_ref().is_some_and(|script| !script.preload.is_empty());
            random.start(&[seed, index, self.host.seat.worker_id.into(), is_for_snapshot.into(), is_preload.into()]);
        }
    }

    pub(crate) fn resume_clocks(&self, saved: Readings) {
        self.clocks.resume(self.setup.repeat.clock, saved);
    }

    /// Makes the context now, as it must be if there are folders to open or arguments to pass.
    pub(crate) fn prepare(&mut self, invocation: Invocation<'_>, grants: &[(Folder, Access)]) -> Result<()> {
        (self.stdin, self.descriptors) = (invocation.stdin.clone(), None);
        let mut builder = super::builder(self.host, &self.setup, (&self.clocks, &self.random), invocation);
        super::grant(&mut builder, &self.setup, grants, self.scratch.as_ref().map(ScratchFolder::folder))?;
        (self.context, self.has_lost_context) = (Some(super::build(&mut builder)), false);
        Ok(())
    }

    /// Every call of wasmtime's WASI starts here. None can fail from here, so a guest over a limit loses its files and
    /// handles instead, and traps at the next tick.
    pub(crate) fn context(&mut self) -> &mut WasiP1Ctx {
        if self.audit().is_err() {
            self.context = Some(super::build(&mut WasiCtxBuilder::new()));
            self.has_lost_context = true;
        }
        self.files().1
    }

    pub(super) fn descriptors(&mut self) -> &mut Descriptors {
        self.descriptors.get_or_insert_with(|| Descriptors::new(&self.setup, &self.left_open))
    }

    /// The descriptors and the context that has their files, with no check of the limits.
    pub(crate) fn files(&mut self) -> (&mut Descriptors, &mut WasiP1Ctx) {
        let Self { host, setup, left_open, context, descriptors, clocks, random, .. } = self;
        (
            descriptors.get_or_insert_with(|| Descriptors::new(setup, left_open)),
            context.get_or_insert_with(|| {
                super::build(&mut super::builder(host, setup, (clocks, random), Invocation::NONE))
            }),
        )
    }

    /// Checks what WASI has used on the guest's behalf: the disk, and the worker's own memory.
    pub(crate) fn audit(&mut self) -> Result<(), Stopped> {
        if self.context.is_none() {
            return Ok(());
        }
        let (now, audit) = (monotonic(), &mut self.audit);
        if self.scratch.as_mut().is_some_and(|scratch| scratch.seems_over_limit(now)) {
            return Err(self.host.meter.stop(Failure::DiskLimit));
        }
        if audit.last_measured.is_zero() {
            audit.last_measured = now;
        } else if now - audit.last_measured > AUDIT_INTERVAL
            && let Some(bytes) = audit.footprint.and_then(Footprint::bytes)
        {
            audit.last_measured = now;
            let growth = bytes.saturating_sub(*audit.at_start.get_or_insert(bytes));
            if audit.memory_limit.is_some_and(|limit| growth > limit.saturating_add(self.setup.stack + WASI_ALLOWANCE))
            {
                return Err(self.host.meter.stop(Failure::MemoryLimit(Refusal::Limit)));
            }
        }
        Ok(())
    }
}
