//! Works out what the end of a call means for its job.

use super::backtrace;
use crate::compile::{error_texts, linear_stack};
use crate::kinds::{Called, Guest, Live, Returned};
use wasmtime::{Error, Store, Trap};
use wasmtime_wasi::I32Exit;
use wexec_wire::message::{Entry, Failure};
use wexec_wire::text::clip;

/// How a job has ended.
pub(super) struct Verdict {
    pub(super) result: Result<Returned, Failure>,
    /// Where the guest was, if its failure has no backtrace of its own.
    pub(super) backtrace: String,
}

impl Verdict {
    /// `stop` is why the job was stopped, if it was. That comes before whatever the guest made of it.
    pub(super) fn decide(
        called: Called,
        stop: Option<Failure>,
        store: &mut Store<Guest>,
        live: Option<&Live>,
        entry: Entry,
    ) -> Self {
        let (result, error) = match (called, stop) {
            (called, Some(failure)) => (Err(reconsider(failure, store.data())), called.err()),
            (Ok(result), None) => (result, None),
            (Err(error), None) => {
                let pointer = stack_pointer(store, live);
                (of_error(&error, store.data(), entry, pointer).map(|()| Returned::NOTHING), Some(error))
            }
        };
        let backtrace =
            result.as_ref().err().zip(error).map(|(failure, error)| frames_of(failure, &error, store.data()));
        Self { result, backtrace: backtrace.unwrap_or_default() }
    }
}

fn stack_pointer(store: &mut Store<Guest>, live: Option<&Live>) -> Option<u32> {
    live?.as_core()?.get_global(&mut *store, linear_stack::EXPORT)?.get(store).i32().map(i32::cast_unsigned)
}

/// Exiting with 0 is the one error that is no failure.
fn of_error(error: &Error, guest: &Guest, entry: Entry, stack_pointer: Option<u32>) -> Result<(), Failure> {
    if let Some(&I32Exit(code)) = error.downcast_ref() {
        return match code {
            // An instance that has exited cannot go on, which matters if it was meant to last.
            0 if entry == Entry::Command || matches!(entry, Entry::Function(..)) && !guest.setup.reuse => Ok(()),
            _ => Err(Failure::Exit(u8::try_from(code).unwrap_or(u8::MAX))),
        };
    }
    let backtrace = || frames(error, guest);
    let trap = || Failure::Trap { message: clip(error_texts::cause(error).as_bytes()), backtrace: backtrace() };
    let failure = match error.downcast_ref() {
        Some(Trap::OutOfFuel) => Failure::FuelLimit,
        Some(Trap::StackOverflow) => Failure::StackOverflow { in_linear_memory: false, backtrace: backtrace() },
        Some(Trap::MemoryOutOfBounds)
            if !guest.setup.memory64 && linear_stack::has_overflowed(error, stack_pointer) =>
        {
            Failure::StackOverflow { in_linear_memory: !guest.is_engine(), backtrace: backtrace() }
        }
        Some(Trap::UnreachableCodeReached) => rust_panic(&guest.host.meter.stderr_tail()).unwrap_or_else(trap),
        _ => trap(),
    };
    Err(reconsider(failure, guest))
}

/// A guest that aborts after it was refused memory has been ended by that.
fn reconsider(failure: Failure, guest: &Guest) -> Failure {
    match (failure, guest.account.refusal) {
        (Failure::Trap { .. } | Failure::Panic { .. }, Some(refusal)) => Failure::MemoryLimit(refusal),
        (failure, _) => failure,
    }
}

/// An interpreter's own frames are of no use to whoever wrote the script.
fn frames(error: &Error, guest: &Guest) -> String {
    if guest.is_engine() { String::new() } else { backtrace::render(error, &guest.setup.lines) }
}

/// Where the guest was when it met a failure that has no backtrace of its own.
fn frames_of(failure: &Failure, error: &Error, guest: &Guest) -> String {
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
