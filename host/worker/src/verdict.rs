//! Works out what an error from wasmtime means for a job.

use crate::guest::Guest;
use crate::linear_stack;
use std::fmt::Write;
use wasmtime::{Error, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;
use wexec_wire::message::{Entry, Failure};
use wexec_wire::text::clip;

/// Exiting with 0 is the one error that is no failure.
pub(crate) fn of_error(error: &Error, guest: &Guest, entry: Entry, stack_pointer: Option<u32>) -> Result<(), Failure> {
    if let Some(&I32Exit(code)) = error.downcast_ref() {
        return match code {
            // An instance that has exited cannot go on, which matters if it was meant to last.
            0 if entry == Entry::Command || matches!(entry, Entry::Function(..)) && !guest.setup.reuse => Ok(()),
            _ => Err(Failure::Exit(u8::try_from(code).unwrap_or(u8::MAX))),
        };
    }
    let backtrace = if guest.is_interpreter { String::new() } else { backtrace(error) };
    let trap = || Failure::Trap { message: message(error), backtrace: backtrace.clone() };
    let failure = match error.downcast_ref() {
        Some(Trap::OutOfFuel) => Failure::FuelLimit,
        Some(Trap::StackOverflow) => Failure::StackOverflow { in_linear_memory: false, backtrace },
        Some(Trap::MemoryOutOfBounds)
            if !guest.setup.memory64 && linear_stack::has_overflowed(error, stack_pointer) =>
        {
            Failure::StackOverflow { in_linear_memory: !guest.is_interpreter, backtrace }
        }
        Some(Trap::UnreachableCodeReached) => rust_panic(&guest.link.stderr_tail()).unwrap_or_else(trap),
        _ => trap(),
    };
    Err(reconsider(failure, guest))
}

/// A guest that aborts after it was refused memory has been ended by that.
pub(crate) fn reconsider(failure: Failure, guest: &Guest) -> Failure {
    match (failure, guest.account.refusal) {
        (Failure::Trap { .. } | Failure::Panic { .. }, Some(refusal)) => Failure::MemoryLimit(refusal),
        (failure, _) => failure,
    }
}

fn message(error: &Error) -> String {
    clip(error.root_cause().to_string().trim_start_matches("wasm trap: ").as_bytes())
}

fn backtrace(error: &Error) -> String {
    let mut text = String::new();
    let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
    for (depth, frame) in frames.iter().enumerate() {
        let _ = match frame.func_name() {
            Some(name) => writeln!(text, "{depth:>3}: {:#}", rustc_demangle::demangle(name)),
            None => writeln!(text, "{depth:>3}: <function {}>", frame.func_index()),
        };
    }
    clip(text.trim_end().as_bytes())
}

/// Finds the message that a Rust program without the SDK prints just before it aborts.
fn rust_panic(stderr: &str) -> Option<Failure> {
    let (before, rest) = stderr.rsplit_once(" panicked at ")?;
    before.lines().last().filter(|line| line.starts_with("thread '"))?;
    let (place, message) = rest.split_once(":\n")?;
    let (file, line) = place.rsplit_once(':')?.0.rsplit_once(':')?;
    let message = message.split("\nnote: run with `RUST_BACKTRACE").next()?.trim_end();
    Some(Failure::Panic { message: clip(message.as_bytes()), file: clip(file.as_bytes()), line: line.parse().ok()? })
}
