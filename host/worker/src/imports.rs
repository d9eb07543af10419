//! Finds the imports that wexec cannot provide, before any time goes into compiling.
//!
//! A linker stops at the first import that it lacks, and only shows what it has to a store. So it is asked to link
//! probes: modules that have nothing but imports.

use crate::engine::Runtime;
use crate::outline::{Import, Outline};
use crate::{abi, guests, wasi};
use std::collections::HashSet;
use wasmparser::Payload;
use wasmparser::ValType::{I32, I64};
use wasmtime::component::Component;
use wasmtime::{Module, Result};

/// Probing ends after this many have failed, since each takes a compilation.
const MAX_FAILED_PROBES: usize = 100;
const WASI_PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

pub(crate) fn unmet_in_module(runtime: &Runtime, outline: &Outline<'_>) -> Result<Vec<String>> {
    let linker = runtime.core_linker()?;
    let links = |imports: &[Import<'_>]| {
        let probe = wat::parse_str(format!("(module {})", imports.iter().map(as_text).collect::<String>()));
        let probe = probe.ok().and_then(|wasm| Module::from_binary(&runtime.engine, &wasm).ok());
        probe.is_some_and(|probe| linker.instantiate_pre(&probe).is_ok())
    };
    let is_built_in =
        |import: &Import<'_>| [wasi::MODULE, abi::MODULE].contains(&import.module) || guests::provides(import.module);
    let mut seen = HashSet::new();
    let imports: Vec<_> = outline.imports().filter(|&import| seen.insert(import)).collect();
    let built_in: Vec<_> = imports.iter().copied().filter(is_built_in).collect();
    let mut probes_left = if built_in.len() <= MAX_FAILED_PROBES && links(&built_in) { 0 } else { MAX_FAILED_PROBES };

    let mut unmet = Vec::new();
    for import in imports {
        let is_met = if import.module == abi::HOST_MODULE {
            import.ty.is_some_and(|ty| ty.params() == [I32, I32] && ty.results() == [I64])
        } else if !is_built_in(&import) {
            false
        } else if probes_left == 0 || links(&[import]) {
            true
        } else {
            probes_left -= 1;
            false
        };
        if !is_met {
            unmet.push(format!("{}::{}", import.module, import.name));
        }
    }
    Ok(unmet)
}

/// wexec provides only functions, so a global stands for anything else.
fn as_text(import: &Import<'_>) -> String {
    let name: String = import.name.bytes().map(|byte| format!("\\{byte:02x}")).collect();
    let ty = import.ty.map_or_else(|| "(global i32)".to_owned(), ToString::to_string);
    format!("(import \"{}\" \"{name}\" {ty})", import.module)
}

/// The part of WASI that a component's import is from.
pub(crate) fn package(import: &str) -> Option<&str> {
    import.strip_prefix("wasi:")?.split('/').next()
}

/// Returns a component with the imports that `outline` starts with, and none of its modules. Toolchains put all imports
/// there.
pub(crate) fn component_probe(runtime: &Runtime, outline: &Outline<'_>) -> Option<Component> {
    const HEADER: usize = 8;
    let (mut probe, mut start, mut imports_end) = (outline.wasm[..HEADER].to_vec(), HEADER, HEADER);
    for payload in outline.payloads() {
        // Those of an inner module lie within the section that has just been passed.
        let Some((_, range)) = payload.as_section().filter(|(_, range)| range.start >= start) else { continue };
        let section = &outline.wasm[std::mem::replace(&mut start, range.end)..range.end];
        match payload {
            Payload::ComponentImportSection(_) => {
                probe.extend_from_slice(section);
                imports_end = probe.len();
            }
            Payload::ComponentTypeSection(_) | Payload::ComponentAliasSection(_) | Payload::CoreTypeSection(_) => {
                probe.extend_from_slice(section);
            }
            Payload::ModuleSection { .. } | Payload::CustomSection(_) => {}
            _ => break,
        }
    }
    Component::from_binary(&runtime.engine, &probe[..imports_end]).ok()
}

pub(crate) fn unmet_in_component<'a>(
    runtime: &Runtime,
    component: &Component,
    imports: &[&'a str],
) -> Result<Vec<&'a str>> {
    let Err(error) = runtime.component_linker()?.instantiate_pre(component) else { return Ok(Vec::new()) };
    // The error names the first import that failed, which may be of a package that is otherwise provided.
    let error = format!("{error:#}");
    let is_unmet = |name: &&str| !package(name).is_some_and(|it| WASI_PACKAGES.contains(&it)) || error.contains(name);
    Ok(imports.iter().copied().filter(is_unmet).collect())
}
