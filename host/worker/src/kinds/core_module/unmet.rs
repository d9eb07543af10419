//! Finds the imports of a core module that wexec cannot provide, before any time goes into compiling.
//!
//! A linker stops at the first import that it lacks, and only shows what it has to a store. So it is asked to link
//! probes: modules that have nothing but imports.

use super::{abi, toolchains};
use crate::compile::outline::{Import, Outline};
use crate::kinds::{self, Runtime};
use crate::wasi;
use std::collections::HashSet;
use wasmtime::{Module, Result};

/// Probing ends after this many have failed, since each takes a compilation.
const MAX_FAILED_PROBES: usize = 100;

pub(super) fn find(runtime: &Runtime, outline: &Outline<'_>) -> Result<Vec<String>> {
    let links = |imports: &[Import<'_>]| {
        let probe = wat::parse_str(format!("(module {})", imports.iter().map(as_text).collect::<String>()));
        let probe = probe.ok().and_then(|wasm| Module::from_binary(&runtime.wasmtime, &wasm).ok());
        probe.is_some_and(|probe| runtime.linker_for(&probe).is_ok_and(|linker| linker.instantiate_pre(&probe).is_ok()))
    };
    let is_built_in = |import: &Import<'_>| {
        [wasi::MODULE, wasi::OLD_MODULE, abi::MODULE].contains(&import.module)
            || kinds::provides(outline, import.module)
            || toolchains::provides(import.module, import.name)
    };
    let mut seen = HashSet::new();
    let imports: Vec<_> = outline.imports().filter(|&import| seen.insert(import)).collect();
    let built_in: Vec<_> = imports.iter().copied().filter(is_built_in).collect();
    let mut probes_left = if built_in.len() <= MAX_FAILED_PROBES && links(&built_in) { 0 } else { MAX_FAILED_PROBES };

    let mut unmet = Vec::new();
    for import in imports {
        let is_met = if kinds::with_host_module(import.module)
            .zip(import.ty)
            .is_some_and(|(kind, ty)| kind.is_host_function(ty))
        {
            true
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
