//! WASI 0.1 programs. They may export functions of numbers too.

use super::core_module::{self, CoreModule, START};
use super::numeric::Numeric;
use super::{Artifacts, Call, Calling, Guest, Kind, Linked, Live, Returned, Runtime};
use crate::compile::outline::Outline;
use wasmtime::{ModuleExport, Result, Store};
use wasmtime_wasi::I32Exit;
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{Description, Entry, PluginSetup};

pub(super) struct Command;

impl Kind for Command {
    fn name(&self) -> ModuleKind {
        ModuleKind::Command
    }

    fn detect(&self, outline: &Outline<'_>) -> bool {
        outline.exported_functions().contains_key(START)
    }

    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
        Numeric.describe(runtime, outline, description)
    }

    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
        core_module::compile(runtime, outline, description)
    }

    fn link(&self, runtime: &Runtime, setup: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>> {
        let module = CoreModule::link(runtime, artifacts, setup.functions.iter())?;
        Ok(Box::new(LinkedCommand { start: module.export(START), module }))
    }
}

struct LinkedCommand {
    module: CoreModule,
    start: Option<ModuleExport>,
}

impl Linked for LinkedCommand {
    fn core(&self) -> Option<&CoreModule> {
        Some(&self.module)
    }

    fn call<'a>(&'a self, store: &'a mut Store<Guest>, live: &'a mut Option<Live>, call: Call) -> Calling<'a> {
        Box::pin(async move {
            if call.entry != Entry::Command {
                return super::numeric::call_in(&self.module, store, live, call).await;
            }
            let instance = Live::core(live, async || self.module.instantiate(store).await).await?;
            let start = instance.function(store, self.start.as_ref())?;
            match core_module::call_for_code(store, start).await? {
                0 => Ok(Ok(Returned::NOTHING)),
                code => Err(I32Exit(code).into()),
            }
        })
    }
}
