//! The memory that an instance may have.

use crate::host::Host;
use std::sync::atomic::Ordering::Relaxed;
use wasmtime::{ResourceLimiter, Result};
use wexec_wire::message::Refusal;

/// The maximum of a 32-bit memory that declares none.
const ADDRESS_SPACE: u64 = 1 << 32;

/// Counts linear memories, tables and the GC heap against one limit. None of them shrinks, so the total is the peak.
pub(crate) struct Account {
    host: &'static Host,
    pub(crate) used: u64,
    pub(crate) limit: u64,
    pub(crate) refusal: Option<Refusal>,
}

impl Account {
    pub(super) fn new(host: &'static Host) -> Self {
        Self { host, used: 0, limit: u64::MAX, refusal: None }
    }

    pub(super) fn begin_job(&mut self, limit: Option<u64>) {
        (self.limit, self.refusal) = (limit.unwrap_or(u64::MAX), None);
        self.host.control.progress.memory.store(self.used, Relaxed);
    }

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
        self.host.control.progress.memory.store(self.used, Relaxed);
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
