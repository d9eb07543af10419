//! The data of a store: one instance's memory account, WASI context and exchange with the host.

use crate::guests::{CoreInstance, Variables};
use crate::image::Holdings;
use crate::link::{Link, Stopped};
use crate::profile::Profile;
use crate::scratch::Folder;
use crate::wasi::{self, Descriptors, Input, Invocation, Listings};
use bytes::Bytes;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use wasmtime::{Memory, ResourceLimiter, Result};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::{WasiCtxBuilder, WasiCtxView, WasiView};
use wexec_wire::message::{Failure, JobLimits, PluginSetup, Refusal};
use wexec_wire::sys::clock::monotonic;
use wexec_wire::sys::confine::Access;
use wexec_wire::sys::memory::Footprint;

/// How often the worker's own memory is measured while a guest uses WASI.
const AUDIT_INTERVAL: Duration = Duration::from_millis(5);
/// How much WASI may hold for a guest beyond its memory limit.
const WASI_ALLOWANCE: u64 = 64 << 20;

/// The maximum of a 32-bit memory that declares none.
const ADDRESS_SPACE: u64 = 1 << 32;

pub(crate) struct Guest {
    pub(crate) link: &'static Link,
    pub(crate) setup: Arc<PluginSetup>,
    pub(crate) account: Account,
    pub(crate) scratch: Option<Folder>,
    /// An instance that was made before its job came. None of its code has run.
    pub(crate) ready: Option<CoreInstance>,
    /// The exported memory, once it has been looked up.
    pub(crate) memory: Option<Memory>,
    pub(crate) input: Pending,
    /// What `read_reply` gives next.
    pub(crate) reply: Vec<u8>,
    /// The arguments of the last `set_result`.
    pub(crate) result: Option<(u32, u32, u32)>,
    /// What an engine last passed to `finish`.
    pub(crate) ending: Option<Result<Bytes, Failure>>,
    /// Its wasm frames and its stack are then of no use to whoever wrote the script.
    pub(crate) is_interpreter: bool,
    /// The address on the native stack at which an engine's current export began.
    pub(crate) stack_base: Option<usize>,
    pub(crate) fuel_at_start: u64,
    /// The CPU time of this instance's earlier jobs, and the last reading of the clock that counts it.
    pub(crate) earlier_cpu: Duration,
    pub(crate) cpu_reading: Duration,
    pub(crate) listings: Listings,
    pub(crate) profile: Option<Box<Profile>>,
    /// Extism's. A checkpoint shares them until they change.
    pub(crate) variables: Option<Arc<Variables>>,
    /// Those of the snapshot that it starts from.
    holdings: Arc<Holdings>,
    /// These two are made on first use: that costs more than all else in a small job.
    wasi: Option<Box<WasiP1Ctx>>,
    descriptors: Option<Descriptors>,
    pub(crate) stdin: Option<Input>,
    /// Set when it has been replaced by an empty one, at a limit.
    pub(crate) has_lost_wasi: bool,
    footprint: Option<&'static Footprint>,
    /// When the footprint was last measured, and what it was the first time in this job.
    audit: (Duration, Option<u64>),
}

/// What `read_input` gives.
#[derive(Default)]
pub(crate) enum Pending {
    #[default]
    Nothing,
    /// The rest of the job's frame.
    InPipe,
    Kept(Bytes),
}

impl Guest {
    pub(crate) fn new(
        link: &'static Link,
        setup: Arc<PluginSetup>,
        holdings: Arc<Holdings>,
        footprint: Option<&'static Footprint>,
    ) -> Self {
        Self {
            link,
            setup,
            account: Account { link, used: 0, limit: u64::MAX, refusal: None },
            scratch: None,
            ready: None,
            memory: None,
            input: Pending::Nothing,
            reply: Vec::new(),
            result: None,
            ending: None,
            is_interpreter: false,
            stack_base: None,
            fuel_at_start: 0,
            earlier_cpu: Duration::ZERO,
            cpu_reading: Duration::ZERO,
            listings: Listings::default(),
            profile: None,
            variables: holdings.variables.clone(),
            holdings,
            wasi: None,
            descriptors: None,
            stdin: None,
            has_lost_wasi: false,
            footprint,
            audit: (Duration::ZERO, None),
        }
    }

    pub(crate) fn begin_job(&mut self, limits: &JobLimits) {
        (self.account.limit, self.account.refusal) = (limits.memory.unwrap_or(u64::MAX), None);
        self.link.control.progress.memory.store(self.account.used, Relaxed);
        (self.result, self.ending, self.audit) = (None, None, (Duration::ZERO, None));
        if let Some(scratch) = &mut self.scratch {
            scratch.begin_job(limits.disk);
        }
    }

    /// Gets ready to be the data of a new store, whose instance takes over its files.
    pub(crate) fn forget_instance(&mut self) {
        self.account = Account { link: self.link, used: 0, limit: u64::MAX, refusal: None };
        self.memory = None;
    }

    /// Makes the WASI context now, as it must be if there are directories to open or arguments to pass.
    pub(crate) fn prepare_wasi(&mut self, invocation: Invocation<'_>, grants: &[(File, Access)]) -> Result<()> {
        (self.stdin, self.descriptors) = (invocation.stdin.clone(), None);
        let mut builder = wasi::builder(self.link, &self.setup, invocation);
        wasi::grant(&mut builder, &self.setup, grants, self.scratch.as_ref().map(AsFd::as_fd))?;
        (self.wasi, self.has_lost_wasi) = (Some(wasi::build(&mut builder)), false);
        Ok(())
    }

    /// Every call of wasmtime's WASI starts here. None can fail from here, so a guest over a limit loses its files and
    /// handles instead, and traps at the next tick.
    pub(crate) fn wasi(&mut self) -> &mut WasiP1Ctx {
        if self.audit().is_err() {
            self.wasi = Some(wasi::build(&mut WasiCtxBuilder::new()));
            self.has_lost_wasi = true;
        }
        self.files().1
    }

    pub(crate) fn descriptors(&mut self) -> &mut Descriptors {
        self.descriptors.get_or_insert_with(|| Descriptors::new(&self.setup, &self.holdings.descriptors))
    }

    /// The descriptors and the context that has their files, with no check of the limits.
    pub(crate) fn files(&mut self) -> (&mut Descriptors, &mut WasiP1Ctx) {
        let Self { link, setup, holdings, wasi, descriptors, .. } = self;
        (
            descriptors.get_or_insert_with(|| Descriptors::new(setup, &holdings.descriptors)),
            wasi.get_or_insert_with(|| wasi::build(&mut wasi::builder(link, setup, Invocation::NONE))),
        )
    }

    /// Checks what WASI has used on the guest's behalf: the disk, and the worker's own memory.
    pub(crate) fn audit(&mut self) -> Result<(), Stopped> {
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
                return Err(self.link.stop(Failure::MemoryLimit(Refusal::Limit)));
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
pub(crate) struct Account {
    link: &'static Link,
    pub(crate) used: u64,
    pub(crate) limit: u64,
    pub(crate) refusal: Option<Refusal>,
}

impl Account {
    /// `ceiling` is what the growth would pass, apart from the limit.
    fn grow(&mut self, bytes: u64, ceiling: Option<Refusal>) -> bool {
        let is_over_limit = self.used.saturating_add(bytes) > self.limit;
        let refusal = match ceiling {
            None | Some(Refusal::AddressSpace) if is_over_limit => Some(Refusal::Limit),
            ceiling => ceiling,
        };
        if refusal.is_some() {
            self.refusal = refusal;
            return false;
        }
        self.used = self.used.saturating_add(bytes);
        self.link.control.progress.memory.store(self.used, Relaxed);
        true
    }
}

/// Nothing is refunded after a failure: wasmtime also reports failures that it never asked about.
impl ResourceLimiter for Account {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let ceiling = maximum.filter(|&maximum| desired > maximum).map(|maximum| match maximum as u64 {
            ADDRESS_SPACE => Refusal::AddressSpace,
            bytes => Refusal::MemoryMaximum(bytes),
        });
        Ok(self.grow(desired.saturating_sub(current) as u64, ceiling))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let ceiling = maximum.filter(|&maximum| desired > maximum).map(|len| Refusal::TableMaximum(len as u64));
        Ok(self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()) as u64, ceiling))
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.refusal = Some(Refusal::System);
        Ok(())
    }

    /// Only a size that overflows gets here.
    fn table_grow_failed(&mut self, _: wasmtime::Error) -> Result<()> {
        self.refusal = Some(Refusal::AddressSpace);
        Ok(())
    }
}
