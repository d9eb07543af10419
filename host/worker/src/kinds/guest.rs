//! The data of a store: what a worker holds for one instance of any kind.

use super::account::Account;
use super::component::HttpData;
use super::core_module::CoreData;
use super::extism::ExtismData;
use super::profile::Profile;
use super::script::ScriptData;
use crate::host::Host;
use crate::state::{Holder, Holdings, Variables};
use crate::wasi::{HasWasi, Wasi};
use std::sync::Arc;
use wasmtime::{Caller, Extern, Memory, Result, format_err};
use wasmtime_wasi::{WasiCtxView, WasiView};
use wexec_sys::memory::Footprint;
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{JobLimits, PluginSetup};

pub(crate) struct Guest {
    pub(crate) host: &'static Host,
    pub(crate) setup: Arc<PluginSetup>,
    pub(crate) account: Account,
    pub(crate) wasi: Wasi,
    pub(crate) fuel_at_start: u64,
    pub(crate) profile: Option<Box<Profile>>,
    /// What only some kinds use. Each keeps the fields of its own to itself.
    pub(crate) core: CoreData,
    pub(super) script: ScriptData,
    pub(super) extism: ExtismData,
    pub(super) http: HttpData,
}

impl Guest {
    pub(crate) fn new(
        host: &'static Host,
        setup: Arc<PluginSetup>,
        holdings: &Holdings,
        footprint: Option<&'static Footprint>,
    ) -> Self {
        Self {
            host,
            account: Account::new(host),
            wasi: Wasi::new(host, setup.clone(), (holdings.descriptors.clone(), holdings.clocks), footprint),
            setup,
            fuel_at_start: 0,
            profile: None,
            core: CoreData::default(),
            script: ScriptData::default(),
            extism: ExtismData::new(holdings),
            http: HttpData::new(host),
        }
    }

    pub(crate) fn begin_job(&mut self, limits: &JobLimits) {
        self.account.begin_job(limits.memory);
        self.wasi.begin_job(limits);
    }

    /// Frees what a job has left in an instance that lasts.
    pub(crate) fn end_job(&mut self) {
        self.core.end_job();
        self.script = ScriptData::default();
        self.extism.end_job();
    }

    /// Gets ready to be the data of a new store, whose instance takes over its files.
    pub(crate) fn forget_instance(&mut self) {
        (self.account, self.core) = (Account::new(self.host), CoreData::default());
    }

    /// Its wasm frames and its stack are then of no use to whoever wrote the script.
    pub(crate) fn is_engine(&self) -> bool {
        self.setup.kind == ModuleKind::Script
    }
}

impl HasWasi for Guest {
    fn wasi(&mut self) -> &mut Wasi {
        &mut self.wasi
    }

    fn memory(caller: &mut Caller<'_, Self>) -> Result<Memory> {
        if let Some(memory) = caller.data().core.memory {
            return Ok(memory);
        }
        let memory = caller.get_export("memory").and_then(Extern::into_memory);
        caller.data_mut().core.memory = memory;
        memory.ok_or_else(|| format_err!("the module does not export its memory as `memory`"))
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.wasi.context().ctx()
    }
}

impl Holder for Guest {
    fn files(&mut self) -> Option<&mut Wasi> {
        Some(&mut self.wasi)
    }

    fn variables(&mut self) -> Option<&mut Option<Arc<Variables>>> {
        Some(self.extism.variables())
    }
}
