//! Finds out what a module is and what it needs, without running it.

use super::engine::Runtime;
use super::guest::Guest;
use super::outline::Outline;
use super::{abi, imports, numeric, wasi};
use crate::wire::info::{ABI_VERSION, FunctionInfo, InputKind, ModuleInfo, ModuleKind};
use crate::wire::message::Description;
use std::collections::{BTreeMap, BTreeSet};
use wasmparser::{FuncType, MemoryType, Payload, ValType};
use wasmtime::component::Component;
use wasmtime::{Result, bail, format_err};
use wasmtime_wasi::p2::bindings::CommandPre;

/// A line of the `wexec` custom section.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Note {
    name: String,
    signature: String,
    doc: String,
    input: InputKind,
}

/// Starts a description with what any kind of module has.
fn begin(kind: ModuleKind, outline: &Outline<'_>) -> Result<Description> {
    let memories = &outline.memories;
    if memories.iter().any(|memory| memory.shared) {
        bail!("it has a shared memory, on which it could wait past its deadline; build it without threads");
    }
    let size = |memory: &MemoryType| memory.initial.saturating_mul(1 << memory.page_size_log2.unwrap_or(16));
    let info = ModuleInfo {
        kind,
        abi_version: None,
        functions: Vec::new(),
        has_init: false,
        host_functions: Vec::new(),
        wasi: Vec::new(),
        initial_memory: memories.iter().map(size).fold(0, u64::saturating_add),
        unmet_imports: Vec::new(),
    };
    Ok(Description { info, snapshot_obstacle: None, memory64: memories.iter().any(|memory| memory.memory64) })
}

pub(super) fn module(runtime: &Runtime, outline: &Outline<'_>) -> Result<Description> {
    let exports = outline.exported_functions();
    let abi_version = exports.keys().find_map(|name| name.strip_prefix(abi::VERSION_PREFIX)?.parse().ok());
    let kind = match abi_version {
        Some(_) => ModuleKind::Plugin,
        None if exports.keys().any(|name| name.starts_with(abi::FUNCTION_PREFIX)) => {
            bail!("it has plugin functions but no ABI version; export a function `wexec_abi_{ABI_VERSION}`")
        }
        None if exports.contains_key("_start") => ModuleKind::Command,
        None => ModuleKind::Reactor,
    };
    let mut description = begin(kind, outline)?;
    let info = &mut description.info;
    info.abi_version = abi_version;
    info.has_init = kind == ModuleKind::Plugin && exports.contains_key(abi::INIT);
    info.functions =
        if kind == ModuleKind::Plugin { plugin_functions(&exports, outline) } else { numeric_functions(&exports) };

    // Another version may give these names other types. The host refuses it by its number.
    if abi_version.is_none_or(|version| version == ABI_VERSION) {
        for (name, ty) in &exports {
            let parameters = match *name {
                "_start" | "_initialize" | abi::INIT => 0,
                name if name.starts_with(abi::FUNCTION_PREFIX) => 2,
                _ => continue,
            };
            if ty.params() != &[ValType::I32; 2][..parameters] || !ty.results().is_empty() {
                bail!("its export `{name}` must take {parameters} `i32` and return nothing, but it is {ty}");
            }
        }
    }

    let names = |from| outline.imports().filter(move |import| import.module == from).map(|import| import.name);
    info.host_functions = sorted(names(abi::HOST_MODULE));
    info.wasi = sorted(names(wasi::MODULE).map(capability));
    info.unmet_imports = imports::unmet_in_module(runtime, outline)?;
    Ok(description)
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

fn plugin_functions(exports: &BTreeMap<&str, &FuncType>, outline: &Outline<'_>) -> Vec<FunctionInfo> {
    let sections = outline.payloads().filter_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == "wexec" => Some(section.data()),
        _ => None,
    });
    let notes = sections.flat_map(|data| data.split(|&byte| byte == b'\n')).flat_map(serde_json::from_slice::<Note>);
    let mut notes: BTreeMap<String, Note> = notes.map(|note| (note.name.clone(), note)).collect();
    let describe = |name: &str| {
        let Note { signature, doc, input, .. } = notes.remove(name).unwrap_or_default();
        FunctionInfo { name: name.to_owned(), input, signature, doc }
    };
    exports.keys().filter_map(|name| name.strip_prefix(abi::FUNCTION_PREFIX)).map(describe).collect()
}

fn numeric_functions(exports: &BTreeMap<&str, &FuncType>) -> Vec<FunctionInfo> {
    let is_plumbing = |name: &str| matches!(name, "_start" | "_initialize") || name.starts_with("__");
    let callable = exports.iter().filter(|(name, ty)| !is_plumbing(name) && numeric::is_callable(ty));
    let describe = |(name, ty): (&&str, &&FuncType)| FunctionInfo {
        name: (*name).to_owned(),
        input: if ty.params().is_empty() { InputKind::None } else { InputKind::Value },
        signature: numeric::signature(name, ty),
        doc: String::new(),
    };
    callable.map(describe).collect()
}

fn capability(function: &str) -> &'static str {
    match (function, function.split('_').next().unwrap_or_default()) {
        ("fd_read" | "fd_write" | "fd_close" | "fd_seek" | "fd_fdstat_get", _) => "stdio",
        (_, "fd" | "path") => "filesystem",
        (_, "args") => "arguments",
        (_, "environ") => "environment",
        (_, "clock") => "clocks",
        (_, "poll" | "sched") => "sleep",
        (_, "random") => "random",
        (_, "sock") => "sockets",
        _ => "exit",
    }
}

/// `component` may be the probe of its imports.
pub(super) fn component(runtime: &Runtime, component: &Component, outline: &Outline<'_>) -> Result<Description> {
    let mut description = begin(ModuleKind::Component, outline)?;
    let ty = component.component_type();
    let names: Vec<&str> = ty.imports(&runtime.engine).map(|(name, _)| name).collect();
    description.info.wasi = sorted(names.iter().copied().filter_map(imports::package));
    description.info.unmet_imports = sorted(imports::unmet_in_component(runtime, component, &names)?.into_iter());
    Ok(description)
}

pub(super) fn require_command(runtime: &Runtime, component: &Component) -> Result<()> {
    CommandPre::<Guest>::new(runtime.component_linker()?.instantiate_pre(component)?).map(drop).map_err(|_| {
        format_err!("it is a component that does not export `wasi:cli/run`; only WASI 0.2 commands can be run")
    })
}
