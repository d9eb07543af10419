//! The imports from `env` that a toolchain adds unasked, and that need no JavaScript.

use super::abi;
use crate::kinds::Guest;
use std::hash::{BuildHasher, RandomState};
use wasmtime::{Caller, ImportType, Linker, Result};
use wexec_wire::control::Stdio;
use wexec_wire::message::{Failure, MAX_TEXT};
use wexec_wire::text::clip;

const MODULE: &str = "env";
/// Emscripten's, which only tells its glue that the memory has moved.
const GROWTH_NOTICE: &str = "emscripten_notify_memory_growth";
/// AssemblyScript's.
const ABORT: &str = "abort";
const TRACE: &str = "trace";
const SEED: &str = "seed";

pub(crate) fn provides(module: &str, name: &str) -> bool {
    module == MODULE && [GROWTH_NOTICE, ABORT, TRACE, SEED].contains(&name)
}

pub(crate) fn define(linker: &mut Linker<Guest>, import: &ImportType<'_>) -> Result<()> {
    match (import.module(), import.name()) {
        (MODULE, GROWTH_NOTICE) => linker.func_wrap(MODULE, GROWTH_NOTICE, |_: u32| ()),
        (MODULE, ABORT) => linker.func_wrap(MODULE, ABORT, abort),
        (MODULE, TRACE) => linker.func_wrap(MODULE, TRACE, trace),
        // The 53 bits that a float can hold.
        (MODULE, SEED) => linker.func_wrap(MODULE, SEED, || (RandomState::new().hash_one(()) >> 11) as f64),
        _ => Ok(linker),
    }
    .map(drop)
}

/// A string of AssemblyScript's is UTF-16, and its length in bytes is just before it.
fn string(caller: &mut Caller<'_, Guest>, pointer: u32) -> Result<String> {
    let Some(start) = pointer.checked_sub(4) else { return Ok(String::new()) };
    let len = u32::from_le_bytes(abi::bytes(caller, start, 4)?.0.try_into()?) as usize;
    let (units, _) = abi::bytes(caller, pointer, len.min(2 * MAX_TEXT + 2))?.0.as_chunks();
    let units: Vec<_> = units.iter().map(|&unit| u16::from_le_bytes(unit)).collect();
    Ok(clip(String::from_utf16_lossy(&units).as_bytes()))
}

fn abort(mut caller: Caller<'_, Guest>, message: u32, file: u32, line: u32, _column: u32) -> Result<()> {
    let (message, file) = (string(&mut caller, message)?, string(&mut caller, file)?);
    Err(caller.data().host.meter.stop(Failure::Panic { message, file, line }).into())
}

#[expect(clippy::too_many_arguments, reason = "it is AssemblyScript's signature")]
fn trace(
    mut caller: Caller<'_, Guest>,
    message: u32,
    count: u32,
    a: f64,
    b: f64,
    c: f64,
    d: f64,
    e: f64,
) -> Result<()> {
    let numbers: String = [a, b, c, d, e].iter().take(count as usize).map(|number| format!(" {number}")).collect();
    let line = format!("trace: {}{numbers}\n", string(&mut caller, message)?);
    Ok(caller.data().host.print(Stdio::Err, line.as_bytes())?)
}
