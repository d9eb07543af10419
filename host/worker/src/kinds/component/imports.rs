//! What a component imports. WASI 0.2 is provided, `wasi:http` needs a grant, and all else is a host function.

use super::to_json::{self, Json};
use super::{from_json, is_bytes, to_bytes, wit};
use crate::compile::error_texts;
use crate::compile::outline::Outline;
use crate::kinds::core_module::sorted;
use crate::kinds::{Guest, Runtime};
use wasmparser::Payload;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, InstancePre, LinkerInstance, ResourceType, Type, Val};
use wasmtime::{Result, bail, format_err};
use wexec_wire::message::{ArgumentShape, Call, Description, Failure};
use wexec_wire::text::clip;

const WASI_PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];
const HTTP: &str = "http";

/// The part of WASI that an import is from.
fn package(import: &str) -> Option<&str> {
    import.strip_prefix("wasi:")?.split('/').next()
}

fn is_built_in(import: &str) -> bool {
    package(import).is_some_and(|package| WASI_PACKAGES.contains(&package))
}

pub(super) fn is_wasi_0_3(name: &str) -> bool {
    (is_built_in(name) || package(name) == Some(HTTP)) && name.contains("@0.3.")
}

pub(super) fn describe(runtime: &Runtime, outline: &Outline<'_>, description: &mut Description) -> Result<()> {
    let info = &mut description.info;
    for &name in &outline.component_imports {
        if is_wasi_0_3(name) {
            info.unmet_imports.push(name.to_owned());
        } else if !is_built_in(name) && package(name) != Some(HTTP) {
            match wit::host_functions(outline, name) {
                Some(functions) => info.host_functions.extend(functions),
                None => info.unmet_imports.push(name.to_owned()),
            }
        }
    }
    info.host_functions.sort();
    info.wasi = sorted(outline.component_imports.iter().copied().filter_map(package));
    if let Some(probe) = probe(runtime, outline).filter(|_| info.unmet_imports.is_empty()) {
        info.unmet_imports.extend(first_unmet(runtime, &probe)?);
    }
    Ok(())
}

/// Returns a component with the imports that `outline` starts with, and none of its modules. Toolchains put all imports
/// there.
fn probe(runtime: &Runtime, outline: &Outline<'_>) -> Option<Component> {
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
    Component::from_binary(&runtime.wasmtime, &probe[..imports_end]).ok()
}

/// A linker stops at the first import that it lacks, and names that in its error.
pub(super) fn first_unmet(runtime: &Runtime, component: &Component) -> Result<Option<String>> {
    let Err(error) = link(runtime, component, false) else { return Ok(None) };
    let ty = component.component_type();
    let named =
        ty.imports(&runtime.wasmtime).map(|(name, _)| name).find(|name| error_texts::names_import(&error, name));
    named.map(|name| Some(name.to_owned())).ok_or(error)
}

/// Unless it `has_network`, its first use of `wasi:http` ends its job.
pub(super) fn link(runtime: &Runtime, component: &Component, has_network: bool) -> Result<InstancePre<Guest>> {
    let (wasmtime, ty) = (&runtime.wasmtime, component.component_type());
    if ty.imports(wasmtime).all(|(name, _)| is_built_in(name)) {
        return runtime.component_linker()?.instantiate_pre(component);
    }
    let (mut linker, mut resources) = (runtime.component_linker()?.clone(), Vec::new());
    if has_network {
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    }
    for (name, import) in ty.imports(wasmtime) {
        let is_provided = is_built_in(name) || (has_network && package(name) == Some(HTTP));
        let interface = match import.ty {
            ComponentItem::ComponentInstance(interface) => interface,
            ComponentItem::ComponentFunc(_) => {
                add_host_function(&mut linker.root(), name, name.to_owned())?;
                continue;
            }
            _ => continue,
        };
        let mut instance = (!is_provided).then(|| linker.instance(name)).transpose()?;
        for (item, export) in interface.exports(wasmtime) {
            match (export.ty, &mut instance) {
                // An interface lists those that it uses from others too, which must not be defined again.
                (ComponentItem::Resource(resource), instance) if !resources.contains(&resource) => {
                    resources.push(resource);
                    if let Some(instance) = instance {
                        instance.resource(item, ResourceType::host::<()>(), |_, _| Ok(()))?;
                    }
                }
                (ComponentItem::ComponentFunc(_), Some(instance)) if package(name) == Some(HTTP) => {
                    instance.func_new(item, |_, _, _, _| {
                        bail!("it used `wasi:http`, but the guest has no network; `--allow-host` grants a host")
                    })?;
                }
                (ComponentItem::ComponentFunc(_), Some(instance)) => {
                    add_host_function(instance, item, format!("{name}#{item}"))?
                }
                _ => {}
            }
        }
    }
    linker.instantiate_pre(component)
}

fn add_host_function(instance: &mut LinkerInstance<'_, Guest>, item: &str, name: String) -> Result<()> {
    instance.func_new(item, move |store, ty, arguments, results| {
        let guest = store.data();
        let (argument, shape) =
            encode(guest, &ty, arguments).map_err(|failure| end(guest, &name, "was given", failure))?;
        let reply = guest.host.call(Call::HostFn(name.clone(), shape), &argument)?;
        let read = |ty: Option<Type>, bytes: &[u8]| {
            ty.map(|ty| from_json::lone_value(guest, &ty, bytes))
                .transpose()
                .map_err(|failure| end(guest, &name, "returned", failure))
        };
        let failed = |why: &[u8]| format_err!("the host function `{name}` failed: {}", clip(why));
        let value = match (ty.results().next(), reply) {
            (Some(Type::Result(ty)), Ok(reply)) => Some(Val::Result(Ok(read(ty.ok(), &reply)?.map(Box::new)))),
            (Some(Type::Result(ty)), Err(why)) => {
                let error = ty.err().map(|ty| read_error(guest, &ty, &why).ok_or_else(|| failed(&why))).transpose()?;
                Some(Val::Result(Err(error.map(Box::new))))
            }
            (ty, Ok(reply)) => read(ty, &reply)?,
            (_, Err(why)) => return Err(failed(&why)),
        };
        if let Some(value) = value {
            results[0] = value;
        }
        Ok(())
    })
}

/// The text of an error is a string, the name of a case, or the JSON of any other value.
fn read_error(guest: &Guest, ty: &Type, text: &[u8]) -> Option<Val> {
    let quoted = serde_json::to_vec(&clip(text)).ok()?;
    from_json::lone_value(guest, ty, &quoted).or_else(|_| from_json::lone_value(guest, ty, text)).ok()
}

/// Ends the job for a value that cannot pass to or from a host function.
fn end(guest: &Guest, name: &str, verb: &str, failure: Failure) -> wasmtime::Error {
    match failure {
        Failure::InvalidInput(why) | Failure::InvalidOutput(why) => {
            format_err!("the host function `{name}` {verb} a value that does not fit: {why}")
        }
        failure => guest.host.meter.stop(failure).into(),
    }
}

fn encode(guest: &Guest, ty: &ComponentFunc, arguments: &[Val]) -> Result<(Vec<u8>, ArgumentShape), Failure> {
    let limit = guest.host.meter.max_argument();
    let is_bytes = arguments.len() == 1 && ty.params().all(|(_, ty)| is_bytes(&ty));
    let argument = match arguments {
        [] => b"null".to_vec(),
        [bytes] if is_bytes => to_bytes(bytes),
        [only] => to_json::write(&Json(only), limit)?,
        several => to_json::write(&several.iter().map(Json).collect::<Vec<_>>(), limit)?,
    };
    Ok((argument, ArgumentShape { is_spread: arguments.len() != 1, has_keywords: false, is_bytes, overlaps: false }))
}
