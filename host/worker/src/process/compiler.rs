//! The compiler process: wasm in, artifact out. It never runs guest code.

use super::pipes::Pipes;
use crate::compile::outline::Outline;
use crate::compile::{config, error_texts};
use crate::kinds::{self, Runtime};
use crate::state::image;
use std::io::{self, Read};
use wasmparser::MemoryType;
use wasmtime::{Result, bail, ensure, format_err};
use wexec_sys::{FrameReader, confine, process};
use wexec_wire::frame::FrameError;
use wexec_wire::info::ModuleKind;
use wexec_wire::message::{CompileOrder, Compiled, Description};
use wexec_wire::text::{clip, size};

/// Starts the threads, and then the limit on memory, so that a low one is reported as itself.
pub(super) fn start(input: &FrameReader, order: &CompileOrder) -> io::Result<()> {
    let input = input.try_clone()?;
    std::thread::Builder::new().stack_size(64 << 10).spawn(move || {
        while !wexec_sys::wait([input.closed()], None) {}
        process::exit_now(0)
    })?;
    rayon::ThreadPoolBuilder::new().num_threads(order.threads).build_global().map_err(io::Error::other)?;
    order.memory.map_or(Ok(()), confine::limit_memory)
}

pub(super) fn run(mut pipes: Pipes, order: &CompileOrder) -> Result<(), FrameError> {
    let source = match pipes.decoder.bulk(&mut pipes.end.input) {
        // There is no room for the module. End as any other failed allocation does.
        Err(FrameError::TooLong(_)) => std::process::abort(),
        result => result?.ok_or(FrameError::Closed)?,
    };
    let (answer, artifact): (Compiled, _) =
        match if order.is_image { compile_image(&source, order) } else { compile(&source, order) } {
            Ok((description, artifact)) => (Ok(description), artifact),
            Err(error) if error_texts::is_out_of_memory(&error) => std::process::abort(),
            Err(error) => (Err(clip(format!("{error:#}").as_bytes())), Vec::new()),
        };
    Ok(pipes.send(&answer, &artifact)?)
}

fn compile(source: &[u8], order: &CompileOrder) -> Result<(Description, Vec<u8>)> {
    let unpacked = order.unpacked_len.map(|len| unpack(source, len)).transpose()?;
    let wasm = wat::parse_bytes(unpacked.as_deref().unwrap_or(source))
        .map_err(|error| format_err!("it is not valid wasm text: {}", error_texts::on_one_line(&error)))?;
    let outline = Outline::read(&wasm)?;
    let runtime = runtime(order, &outline)?;
    let kind = kinds::detect(&outline)?;
    let mut description = describe_memories(kind.name(), &outline)?;
    kind.describe(&runtime, &outline, &mut description)?;
    // A component says all that there is to know in its types, so inspecting one compiles nothing.
    let is_known = order.host_functions.is_none() && outline.is_component();
    if is_known || !description.can_be_linked(|name| order.host_functions.as_ref().is_none_or(|all| all.contains(name)))
    {
        return Ok((description, Vec::new()));
    }
    let artifact = kind.compile(&runtime, &outline, &mut description)?;
    ensure!(
        artifact.len() as u64 <= order.max_artifact,
        "it compiles to {}, but a module of its size may only take {}; lift the max-module limit to allow that",
        size(artifact.len() as u64),
        size(order.max_artifact)
    );
    Ok((description, artifact))
}

/// Returns the module that a saved state carries.
fn unpack(packed: &[u8], len: u64) -> Result<Vec<u8>> {
    let mut module = Vec::new();
    let unpacked = zstd::Decoder::with_buffer(packed)?.take(len.saturating_add(1)).read_to_end(&mut module);
    unpacked.map_err(|error| format_err!("the saved state is damaged: its module does not unpack: {error}"))?;
    ensure!(module.len() as u64 == len, "the saved state is damaged: its module has another length than it says");
    Ok(module)
}

fn compile_image(state: &[u8], order: &CompileOrder) -> Result<(Description, Vec<u8>)> {
    let (wasm, holdings) = image::to_module(state)?;
    let outline = Outline::read(&wasm)?;
    let artifact = runtime(order, &outline)?.wasmtime.precompile_module(&wasm)?;
    Ok((Description { holdings, ..describe_memories(ModuleKind::Reactor, &outline)? }, artifact))
}

fn runtime(order: &CompileOrder, outline: &Outline<'_>) -> Result<Runtime> {
    let mut config = config::common(order.settings);
    // Data that is sparser than this is copied into each instance, rather than mapped.
    config.memory_guaranteed_dense_image_size(order.max_padding / outline.memories.len().max(1) as u64);
    Runtime::new(&config)
}

/// Starts a description with what a module of any kind has.
fn describe_memories(kind: ModuleKind, outline: &Outline<'_>) -> Result<Description> {
    let memories = &outline.memories;
    if memories.iter().any(|memory| memory.shared) || outline.imports_shared_memory() {
        bail!(
            "it uses threads, and could wait on its shared memory past its deadline; build it without threads: for \
             `wasm32-wasip1` and not `wasm32-wasip1-threads`, and without `-pthread`"
        );
    }
    let size = |memory: &MemoryType| memory.initial.saturating_mul(1 << memory.page_size_log2.unwrap_or(16));
    let mut description = Description::empty(kind);
    description.info.initial_memory = memories.iter().map(size).fold(0, u64::saturating_add);
    description.memory64 = memories.iter().any(|memory| memory.memory64);
    description.grows_tables = outline.may_grow_a_table_past(config::TABLE_ELEMENTS);
    Ok(description)
}
