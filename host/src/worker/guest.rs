//! The data of a store: one instance's memory account, WASI context and exchange with the host.

use super::link::{Link, Stopped};
use super::scratch::Folder;
use super::wasi::{self, Invocation};
use crate::sys::clock::monotonic;
use crate::sys::memory::Footprint;
use crate::wire::message::{Failure, JobLimits, PluginSetup};
use bytes::Bytes;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use wasmtime::{Memory, ResourceLimiter, Result};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{WasiCtxBuilder, WasiCtxView, WasiView};

/// How often the worker's own memory is measured while a guest uses WASI.
const AUDIT_INTERVAL: Duration = Duration::from_millis(5);
/// How much WASI may hold for a guest beyond its memory limit.
const WASI_ALLOWANCE: u64 = 64 << 20;

pub(super) struct Guest {
    pub(super) link: &'static Link,
    pub(super) setup: Arc<PluginSetup>,
    pub(super) account: Account,
    pub(super) scratch: Option<Folder>,
    /// The exported memory, once it has been looked up.
    pub(super) memory: Option<Memory>,
    pub(super) input: Pending,
    /// What `read_reply` gives next.
    pub(super) reply: Vec<u8>,
    /// The arguments of the last `set_result`.
    pub(super) result: Option<(u32, u32, u32)>,
    pub(super) fuel_at_start: u64,
    /// Made on first use: that costs more than all else in a small job.
    wasi: Option<Box<WasiP1Ctx>>,
    footprint: Option<&'static Footprint>,
    /// When the footprint was last measured, and what it was the first time in this job.
    audit: (Duration, Option<u64>),
}

/// What `read_input` gives.
#[derive(Default)]
pub(super) enum Pending {
    #[default]
    Nothing,
    /// The rest of the job's frame.
    InPipe,
    Kept(Bytes),
}

impl Guest {
    pub(super) fn new(link: &'static Link, setup: Arc<PluginSetup>, footprint: Option<&'static Footprint>) -> Self {
        Self {
            link,
            setup,
            account: Account { link, used: 0, limit: u64::MAX, refused: false },
            scratch: None,
            memory: None,
            input: Pending::Nothing,
            reply: Vec::new(),
            result: None,
            fuel_at_start: 0,
            wasi: None,
            footprint,
            audit: (Duration::ZERO, None),
        }
    }

    pub(super) fn begin_job(&mut self, limits: &JobLimits) {
        (self.account.limit, self.account.refused) = (limits.memory.unwrap_or(u64::MAX), false);
        self.link.control.progress.memory.store(self.account.used, Relaxed);
        (self.result, self.audit) = (None, (Duration::ZERO, None));
        if let Some(scratch) = &mut self.scratch {
            scratch.begin_job(limits.disk);
        }
    }

    /// Makes the WASI context now, as it must be if there are directories to open or arguments to pass.
    pub(super) fn prepare_wasi(&mut self, invocation: Invocation<'_>) -> Result<()> {
        let mut builder = wasi::builder(self.link, &self.setup, invocation);
        wasi::grant(&mut builder, &self.setup, self.scratch.as_ref().map(Folder::path))?;
        self.wasi = Some(wasi::build(&mut builder));
        Ok(())
    }

    /// Every WASI call starts here. None can fail from here, so a guest over a limit loses its files and handles
    /// instead, and traps at the next tick.
    pub(super) fn wasi(&mut self) -> &mut WasiP1Ctx {
        if self.audit().is_err() {
            self.wasi = Some(wasi::build(&mut WasiCtxBuilder::new()));
            self.scratch = None;
        }
        self.wasi.get_or_insert_with(|| wasi::build(&mut wasi::builder(self.link, &self.setup, Invocation::NONE)))
    }

    /// Checks what WASI has used on the guest's behalf: the disk, and the worker's own memory.
    pub(super) fn audit(&mut self) -> Result<(), Stopped> {
        if self.wasi.is_none() {
            return Ok(());
        }
        let now = monotonic();
        if self.scratch.as_mut().is_some_and(|scratch| scratch.seems_over_limit(now)) {
            return Err(self.link.stop(Failure::DiskLimit));
        }
        if self.audit.0.is_zero() {
            self.audit.0 = now;
        } else if now - self.audit.0 > AUDIT_INTERVAL
            && let Some(bytes) = self.footprint.and_then(Footprint::bytes)
        {
            self.audit.0 = now;
            let growth = bytes.saturating_sub(*self.audit.1.get_or_insert(bytes));
            if growth > self.account.limit.saturating_add(self.setup.stack + WASI_ALLOWANCE) {
                return Err(self.link.stop(Failure::MemoryLimit));
            }
        }
        Ok(())
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi().ctx()
    }
}

/// Counts linear memories, tables and the GC heap against one limit. None of them shrinks, so the total is the peak.
pub(super) struct Account {
    link: &'static Link,
    pub(super) used: u64,
    pub(super) limit: u64,
    pub(super) refused: bool,
}

impl Account {
    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> bool {
        let growth = (desired.saturating_sub(current) as u64).saturating_mul(unit as u64);
        if self.used.saturating_add(growth) > self.limit || maximum.is_some_and(|maximum| desired > maximum) {
            self.refused = true;
            return false;
        }
        self.used = self.used.saturating_add(growth);
        self.link.control.progress.memory.store(self.used, Relaxed);
        true
    }

    /// Nothing is refunded: wasmtime also reports failures that it never asked about.
    fn note_failure(&mut self) -> Result<()> {
        self.refused = true;
        Ok(())
    }
}

impl ResourceLimiter for Account {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        Ok(self.grow(current, desired, maximum, 1))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        Ok(self.grow(current, desired, maximum, size_of::<usize>()))
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.note_failure()
    }

    fn table_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.note_failure()
    }
}
