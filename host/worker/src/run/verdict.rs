//! Works out what an error from wasmtime means for a job.

use crate::guest::Guest;
use crate::{backtrace, linear_stack};
use wasmtime::{Error, Trap};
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
    let backtrace = || frames(error, guest);
    let trap = || Failure::Trap { message: message(error), backtrace: backtrace() };
    let failure = match error.downcast_ref() {
        Some(Trap::OutOfFuel) => Failure::FuelLimit,
        Some(Trap::StackOverflow) => Failure::StackOverflow { in_linear_memory: false, backtrace: backtrace() },
        Some(Trap::MemoryOutOfBounds)
            if !guest.setup.memory64 && linear_stack::has_overflowed(error, stack_pointer) =>
        {
            Failure::StackOverflow { in_linear_memory: !guest.is_interpreter, backtrace: backtrace() }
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

/// An interpreter's own frames are of no use to whoever wrote the script.
fn frames(error: &Error, guest: &Guest) -> String {
    if guest.is_interpreter { String::new() } else { backtrace::render(error) }
}

/// Where the guest was when it met a failure that has no backtrace of its own.
pub(crate) fn frames_of(failure: &Failure, error: &Error, guest: &Guest) -> String {
    use Failure::{CpuLimit, DiskLimit, FuelLimit, MemoryLimit, OutputLimit, Panic, Timeout};
    match failure {
        Panic { .. } | Timeout | CpuLimit | FuelLimit | MemoryLimit(_) | OutputLimit | DiskLimit => {
            frames(error, guest)
        }
        _ => String::new(),
    }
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
