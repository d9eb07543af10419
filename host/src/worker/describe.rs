//! Finds out what a compiled module is and what it needs, without running it.

use super::engine::Runtime;
use super::guest::Guest;
use super::{abi, numeric, plugin, wasi};
use crate::wire::info::{ABI_VERSION, FunctionInfo, InputKind, ModuleInfo, ModuleKind};
use crate::wire::message::Description;
use std::collections::{BTreeMap, BTreeSet};
use wasmparser::{MemoryType, Parser, Payload};
use wasmtime::component::Component;
use wasmtime::{ExternType, FuncType, Module, Result, bail, format_err};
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

fn payloads(wasm: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    Parser::new(0).parse_all(wasm).map_while(Result::ok)
}

pub(super) fn exports_init(wasm: &[u8]) -> bool {
    let names = payloads(wasm).find_map(|payload| match payload {
        Payload::ExportSection(exports) => Some(exports.into_iter().map_while(Result::ok).map(|it| it.name).collect()),
        _ => None,
    });
    let names: Vec<&str> = names.unwrap_or_default();
    names.contains(&abi::INIT) && names.iter().any(|name| name.starts_with(abi::VERSION_PREFIX))
}

/// Starts a description with what any kind of module has.
fn outline(kind: ModuleKind, wasm: &[u8]) -> Result<Description> {
    let sections = payloads(wasm).filter_map(|payload| match payload {
        Payload::MemorySection(section) => Some(section),
        _ => None,
    });
    let memories: Vec<MemoryType> = sections.flat_map(|section| section.into_iter().map_while(Result::ok)).collect();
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

pub(super) fn module(runtime: &Runtime, module: &Module, wasm: &[u8]) -> Result<Description> {
    let exports = module.exports().filter_map(|export| Some((export.name(), export.ty().func()?.clone())));
    let exports: BTreeMap<&str, FuncType> = exports.collect();
    let abi_version = exports.keys().find_map(|name| name.strip_prefix(abi::VERSION_PREFIX)?.parse().ok());
    let kind = match abi_version {
        Some(_) => ModuleKind::Plugin,
        None if exports.keys().any(|name| name.starts_with(abi::FUNCTION_PREFIX)) => {
            bail!("it has plugin functions but no ABI version; export a function `wexec_abi_{ABI_VERSION}`")
        }
        None if exports.contains_key("_start") => ModuleKind::Command,
        None => ModuleKind::Reactor,
    };
    let mut description = outline(kind, wasm)?;
    let info = &mut description.info;
    info.abi_version = abi_version;
    info.has_init = exports_init(wasm);
    info.functions =
        if kind == ModuleKind::Plugin { plugin_functions(&exports, wasm) } else { numeric_functions(&exports) };

    // Another version may give these names other types. The host refuses it by its number.
    if abi_version.is_none_or(|version| version == ABI_VERSION) {
        for (name, ty) in &exports {
            let parameters = match *name {
                "_start" | "_initialize" | abi::INIT => 0,
                name if name.starts_with(abi::FUNCTION_PREFIX) => 2,
                _ => continue,
            };
            if ty.params().len() != parameters || !ty.params().all(|ty| ty.is_i32()) || ty.results().len() != 0 {
                bail!("its export `{name}` must take {parameters} `i32` and return nothing, but it is {ty}");
            }
        }
    }

    let names = |from| module.imports().filter(move |import| import.module() == from).map(|import| import.name());
    info.host_functions = sorted(names(abi::HOST_MODULE));
    info.wasi = sorted(names(wasi::MODULE).map(capability));
    if plugin::link(runtime, module).is_err() {
        info.unmet_imports = unmet_imports(runtime, module);
    }
    Ok(description)
}

fn sorted<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

fn plugin_functions(exports: &BTreeMap<&str, FuncType>, wasm: &[u8]) -> Vec<FunctionInfo> {
    let sections = payloads(wasm).filter_map(|payload| match payload {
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

fn numeric_functions(exports: &BTreeMap<&str, FuncType>) -> Vec<FunctionInfo> {
    let is_plumbing = |name: &str| matches!(name, "_start" | "_initialize") || name.starts_with("__");
    let callable = exports.iter().filter(|(name, ty)| !is_plumbing(name) && numeric::is_callable(ty));
    let describe = |(name, ty): (&&str, &FuncType)| FunctionInfo {
        name: (*name).to_owned(),
        input: if ty.params().len() == 0 { InputKind::None } else { InputKind::Value },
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

/// A linker stops at the first import that it lacks, and only shows what it has to a store. So each import is tried
/// as a module of its own.
fn unmet_imports(runtime: &Runtime, module: &Module) -> Vec<String> {
    let is_met = |from: &str, name: &str, ty: &ExternType| {
        let Some(ty) = ty.func().filter(|_| [wasi::MODULE, abi::MODULE, abi::HOST_MODULE].contains(&from)) else {
            return false;
        };
        let name: String = name.bytes().map(|byte| format!("\\{byte:02x}")).collect();
        let text = format!(
            "(module (import \"{from}\" \"{name}\" {}))",
            ty.to_string().replacen("(type ", "", 1).strip_suffix(')').unwrap_or_default()
        );
        let probe = wat::parse_str(text).ok().and_then(|wasm| Module::from_binary(&runtime.engine, &wasm).ok());
        probe.is_some_and(|probe| plugin::link(runtime, &probe).is_ok())
    };
    let unmet = module.imports().filter(|import| !is_met(import.module(), import.name(), &import.ty()));
    unmet.map(|import| format!("{}::{}", import.module(), import.name())).collect()
}

fn package(import: &str) -> Option<&str> {
    import.strip_prefix("wasi:")?.split('/').next()
}

pub(super) fn component(runtime: &Runtime, component: &Component, wasm: &[u8]) -> Result<Description> {
    let mut description = outline(ModuleKind::Component, wasm)?;
    let ty = component.component_type();
    let imports: Vec<&str> = ty.imports(&runtime.engine).map(|(name, _)| name).collect();
    description.info.wasi = sorted(imports.iter().copied().filter_map(package));
    match runtime.component_linker()?.instantiate_pre(component) {
        Ok(pre) => drop(CommandPre::<Guest>::new(pre).map_err(|_| {
            format_err!("it is a component that does not export `wasi:cli/run`; only WASI 0.2 commands can be run")
        })?),
        Err(error) => {
            // The error names the first import that failed, which may be of a package that is otherwise provided.
            let provided = ["cli", "clocks", "filesystem", "io", "random", "sockets"];
            let error = format!("{error:#}");
            let is_unmet =
                |name: &&str| !package(name).is_some_and(|it| provided.contains(&it)) || error.contains(name);
            description.info.unmet_imports = sorted(imports.iter().copied().filter(is_unmet));
        }
    }
    Ok(description)
}
