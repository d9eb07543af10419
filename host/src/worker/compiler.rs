//! The compiler process: wasm in, artifact out. It never runs guest code.

use super::engine::{self, Runtime};
use super::entry::Pipes;
use super::outline::Outline;
use super::{describe, imports, linear_stack, plugin, snapshot};
use crate::sys::poll::{self, Interest};
use crate::sys::{confine, process};
use crate::text::{clip, size};
use crate::wire::frame::FrameError;
use crate::wire::message::{CompileOrder, Compiled, Description};
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use wasmparser::{Parser, Validator, WasmFeatures};
use wasmtime::component::Component;
use wasmtime::{Error, Module, Result, ensure, format_err};

/// Starts the threads, and then the limit on memory, so that a low one is reported as itself.
pub(super) fn start(input: &File, order: &CompileOrder) -> io::Result<()> {
    let input = input.try_clone()?;
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        while !poll::wait([(input.as_fd(), Interest::Close)], None) {}
        process::exit_now(0)
    })?;
    rayon::ThreadPoolBuilder::new().num_threads(order.threads).build_global().map_err(io::Error::other)?;
    order.memory.map_or(Ok(()), confine::limit_memory)
}

pub(super) fn run(mut pipes: Pipes, order: &CompileOrder) -> Result<(), FrameError> {
    let source = match pipes.decoder.bulk(&mut &pipes.input) {
        // There is no room for the module. End as any other failed allocation does.
        Err(FrameError::TooLong(_)) => std::process::abort(),
        result => result?.ok_or(FrameError::Closed)?,
    };
    let (answer, artifact): (Compiled, _) = match compile(&source, order) {
        Ok((description, artifact)) => (Ok(description), artifact),
        Err(error) if is_out_of_memory(&error) => std::process::abort(),
        Err(error) => (Err(clip(format!("{error:#}").as_bytes())), Vec::new()),
    };
    Ok(pipes.send(&answer, &artifact)?)
}

fn is_out_of_memory(error: &Error) -> bool {
    error.is::<wasmtime::OutOfMemory>() || error.root_cause().to_string().starts_with("Cannot allocate memory")
}

fn compile(source: &[u8], order: &CompileOrder) -> Result<(Description, Vec<u8>)> {
    let wasm =
        wat::parse_bytes(source).map_err(|error| format_err!("it is not valid wasm text: {}", one_line(&error)))?;
    let outline = Outline::read(&wasm).map_err(|error| explain(error, &wasm))?;
    let mut config = engine::config(order.settings);
    // Data that is sparser than this is copied into each instance, rather than mapped.
    config.memory_guaranteed_dense_image_size(order.max_padding / outline.memories.len().max(1) as u64);
    let runtime = Runtime::new(&config)?;
    let (description, artifact) = match Parser::is_component(&wasm) {
        true => compile_component(&runtime, &outline)?,
        false => compile_module(&runtime, &outline, order)?,
    };
    ensure!(
        artifact.len() as u64 <= order.max_artifact,
        "it compiles to {}, but a module of its size may only take {}; lift the max-module limit to allow that",
        size(artifact.len() as u64),
        size(order.max_artifact)
    );
    Ok((description, artifact))
}

fn compile_component(runtime: &Runtime, outline: &Outline<'_>) -> Result<(Description, Vec<u8>)> {
    if let Some(probe) = imports::component_probe(runtime, outline) {
        let description = describe::component(runtime, &probe, outline)?;
        if !description.info.unmet_imports.is_empty() {
            return Ok((description, Vec::new()));
        }
    }
    let component = Component::from_binary(&runtime.engine, outline.wasm).map_err(|it| explain(it, outline.wasm))?;
    let description = describe::component(runtime, &component, outline)?;
    if !description.info.unmet_imports.is_empty() {
        return Ok((description, Vec::new()));
    }
    describe::require_command(runtime, &component)?;
    Ok((description, component.serialize()?))
}

fn compile_module(runtime: &Runtime, outline: &Outline<'_>, order: &CompileOrder) -> Result<(Description, Vec<u8>)> {
    let (mut description, wasm) = (describe::module(runtime, outline)?, outline.wasm);
    if !description.info.can_be_linked(|name| order.host_functions.as_ref().is_none_or(|all| all.contains(name))) {
        return Ok((description, Vec::new()));
    }
    let instrumented = description.info.has_init.then(|| snapshot::instrument(wasm));
    let code = instrumented.as_ref().and_then(|result| result.as_deref().ok()).unwrap_or(wasm);
    let exposed = linear_stack::export_pointer(code);
    let module = Module::from_binary(&runtime.engine, exposed.as_deref().unwrap_or(code))
        .map_err(|error| explain(error, wasm))?;
    // A probe does not repeat every detail of a type, such as its recursion group.
    plugin::link(runtime, &module)?;
    description.snapshot_obstacle = instrumented.and_then(Result::err).map(|error| format!("{error:#}"));
    Ok((description, module.serialize()?))
}

/// The text parser draws the line in question under its message.
fn one_line(error: &wat::Error) -> String {
    let text = error.to_string();
    let message = text.lines().next().unwrap_or_default();
    let place = text.split_once("<anon>:").and_then(|(_, rest)| rest.split_whitespace().next()?.split_once(':'));
    place.map_or(message.to_owned(), |(line, column)| format!("{message} at line {line} column {column}"))
}

/// Says why `wasm` was refused, in terms of what to do about it.
fn explain(error: Error, wasm: &[u8]) -> Error {
    let validate = |features| Validator::new_with_features(features).validate_all(wasm).map(drop);
    match validate(WasmFeatures::all()) {
        Err(invalid)
            if invalid.message().contains("unexpected end")
                || invalid.message().contains("out of bounds") && invalid.offset() < 16 =>
        {
            format_err!("it ends too early, after {} bytes; copy or build it again", wasm.len())
        }
        Err(invalid) => format_err!("it is not valid wasm: {invalid}; build it again"),
        Ok(()) if validate(WasmFeatures::all() - WasmFeatures::LEGACY_EXCEPTIONS).is_err() => format_err!(
            "it uses legacy exceptions (`try` and `catch`); build it with `try_table`, or convert it with \
             `wasm-opt --translate-to-exnref`"
        ),
        Ok(()) if is_out_of_memory(&error) => error,
        Ok(()) => format_err!("it uses what wexec does not run: {}", error.root_cause()),
    }
}
