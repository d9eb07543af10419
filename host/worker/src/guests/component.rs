//! WASI 0.2 programs: components that export `wasi:cli/run`.

use super::core_module::sorted;
use super::{Artifacts, Call, Calling, Kind, Linked, Live, Returned};
use crate::engine::Runtime;
use crate::guest::Guest;
use crate::imports;
use crate::outline::Outline;

use std::os::unix::fs::FileExt;
use wasmtime::{Result, Store, component, format_err};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::CommandPre;
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{Description, Entry, Failure, PluginSetup};

pub(super) struct Component;

impl Kind for Component {
    fn name(&self) -> ModuleKind {
        ModuleKind::Component
    }

    fn detect(&self, outline: &Outline<'_>) -> bool {
        wasmparser::Parser::is_component(outline.wasm)
    }

    fn describe(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
        match imports::component_probe(runtime, outline) {
            Some(probe) => describe_imports(runtime, &probe, description),
            None => Ok(()),
        }
    }

    fn compile(&self, runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<Vec<u8>> {
        let component =
            component::Component::from_binary(&runtime.engine, outline.wasm).map_err(|error| outline.explain(error))?;
        // The probe only had the imports that the component starts with.
        describe_imports(runtime, &component, description)?;
        if !description.info.unmet_imports.is_empty() {
            return Ok(Vec::new());
        }
        as_command(runtime, &component)?;
        component.serialize()
    }

    fn link(&self, runtime: &Runtime, _: &PluginSetup, artifacts: &Artifacts) -> Result<Box<dyn Linked>> {
        let mut bytes = vec![0; artifacts.code.metadata()?.len() as usize];
        artifacts.code.read_exact_at(&mut bytes, 0)?;
        // SAFETY: the host only sends what a compiler process of this build made, in a file that is sealed.
        let component = unsafe { component::Component::deserialize(&runtime.engine, bytes) }?;
        Ok(Box::new(as_command(runtime, &component)?))
    }
}

fn describe_imports(runtime: &Runtime, component: &component::Component, description: &mut Description) -> Result<()> {
    let ty = component.component_type();
    let names: Vec<&str> = ty.imports(&runtime.engine).map(|(name, _)| name).collect();
    description.info.wasi = sorted(names.iter().copied().filter_map(imports::package));
    description.info.unmet_imports = sorted(imports::unmet_in_component(runtime, component, &names)?.into_iter());
    Ok(())
}

fn as_command(runtime: &Runtime, component: &component::Component) -> Result<CommandPre<Guest>> {
    CommandPre::new(runtime.component_linker()?.instantiate_pre(component)?).map_err(|_| {
        format_err!("it is a component that does not export `wasi:cli/run`; only WASI 0.2 commands can be run")
    })
}

impl Linked for CommandPre<Guest> {
    fn call<'a>(&'a self, store: &'a mut Store<Guest>, _: &'a mut Option<Live>, call: Call) -> Calling<'a> {
        Box::pin(async move {
            if call.entry != Entry::Command {
                return Ok(Err(Failure::Load("a component has no functions to call".to_owned())));
            }
            let command = self.instantiate_async(&mut *store).await?;
            match command.wasi_cli_run().call_run(store).await? {
                Ok(()) => Ok(Ok(Returned::NOTHING)),
                Err(()) => Err(I32Exit(1).into()),
            }
        })
    }
}
