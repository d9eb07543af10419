//! The host as a guest sees it: safe wrappers over the imports of ABI 1.

use crate::entry::ResultKind;
use crate::host::HostImport;
use crate::http::{self, Request, Response, messages};
use crate::team::{Element, Operation};
use std::cell::Cell;
use std::io::Write;

mod raw {
    #[link(wasm_import_module = "wexec")]
    unsafe extern "C" {
        pub fn read_input(into: *mut u8);
        pub fn read_reply(into: *mut u8);
        pub fn set_result(kind: u32, bytes: *const u8, len: usize);
        pub fn config(key: *const u8, len: usize) -> i64;
        pub fn panic(message: *const u8, message_len: usize, file: *const u8, file_len: usize, line: u32);
        pub safe fn log_level() -> u32;
        pub fn write_log(level: u32, text: *const u8, len: usize);
        pub fn http_request(request: *const u8, len: usize) -> i64;
        pub safe fn team_info(which: u32) -> usize;
        pub fn team_call(operation: u32, scope: u32, detail: u32, data: *const u8, len: usize) -> i64;
    }
}

pub(crate) use raw::team_info;

/// The name of this export is how the host learns the ABI version.
#[unsafe(no_mangle)]
extern "C" fn wexec_abi_1() {}

thread_local! {
    /// The host reads a result after the function has returned, so it is kept until the next call.
    static RESULT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static HOOKED: Cell<bool> = const { Cell::new(false) };
}

/// Prepares for a call from the host.
pub(crate) fn enter() {
    RESULT.take();
    if !HOOKED.replace(true) {
        std::panic::set_hook(Box::new(report_panic));
        // Failing means that a constructor of the plugin installed a logger, which is its right.
        let _ = log::set_logger(&HostLog);
    }
    let level = log::LevelFilter::iter().nth(raw::log_level() as usize);
    log::set_max_level(level.unwrap_or(log::LevelFilter::Trace));
}

pub(crate) fn input(len: usize) -> Vec<u8> {
    // SAFETY: `len` is what the host passed to the exported function, and it writes exactly that many bytes.
    unsafe { receive(len, raw::read_input) }
}

pub(crate) fn set_result(kind: ResultKind, bytes: Vec<u8>) {
    flush_stdout();
    // SAFETY: the host only reads the bytes, and `RESULT` keeps them in place until it has.
    unsafe { raw::set_result(kind as u32, bytes.as_ptr(), bytes.len()) };
    RESULT.set(bytes);
}

pub(crate) fn config(key: &str) -> Option<String> {
    // SAFETY: the host only reads the key.
    let answer = unsafe { raw::config(key.as_ptr(), key.len()) };
    String::from_utf8(reply(answer).ok()?).ok()
}

pub(crate) fn call_host(import: HostImport, argument: Vec<u8>) -> Result<Vec<u8>, String> {
    // SAFETY: `#[host_fn]` only builds a `HostImport` from an import of this signature, which only reads.
    reply(unsafe { (import.function)(argument.as_ptr(), argument.len()) })
}

pub(crate) fn http_request(request: Request) -> Result<Response, http::Error> {
    let message = messages::write(request);
    // SAFETY: the host only reads the message.
    messages::read(reply(unsafe { raw::http_request(message.as_ptr(), message.len()) }))
}

pub(crate) fn team_call<T: Element>(
    operation: Operation,
    scope: u32,
    detail: u32,
    data: &[T],
) -> Result<Vec<T>, String> {
    // SAFETY: the host only reads the elements.
    reply(unsafe { raw::team_call(operation as u32, scope, detail, data.as_ptr().cast(), size_of_val(data)) })
}

/// Fetches what an import has just answered: `n` bytes of value, or for `!n`, `n` bytes of error text.
fn reply<T: Element>(answer: i64) -> Result<Vec<T>, String> {
    // SAFETY: the host writes exactly as many bytes as it has just announced.
    unsafe {
        match answer {
            0.. => Ok(receive(answer as usize, raw::read_reply)),
            _ => Err(String::from_utf8_lossy(&receive(!answer as usize, raw::read_reply)).into_owned()),
        }
    }
}

/// # Safety
///
/// `read` must write exactly `len` bytes at the address that it is given.
unsafe fn receive<T: Element>(len: usize, read: unsafe extern "C" fn(*mut u8)) -> Vec<T> {
    let mut elements = Vec::<T>::with_capacity(len.div_ceil(size_of::<T>()));
    // SAFETY: there is room for `len` bytes, the caller promises that all get written, and any bytes are an element.
    unsafe {
        read(elements.as_mut_ptr().cast());
        elements.set_len(len / size_of::<T>());
    }
    elements
}

/// An instance never exits, so nothing else would flush an unfinished line.
fn flush_stdout() {
    let _ = std::io::stdout().flush();
}

fn report_panic(panic: &std::panic::PanicHookInfo<'_>) {
    flush_stdout();
    let message = panic.payload_as_str().unwrap_or("(not a string)");
    let (file, line) = panic.location().map_or(("", 0), |at| (at.file(), at.line()));
    // SAFETY: the host only reads the two strings.
    unsafe { raw::panic(message.as_ptr(), message.len(), file.as_ptr(), file.len(), line) }
}

struct HostLog;

impl log::Log for HostLog {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &log::Record<'_>) {
        let text = record.args().to_string();
        // SAFETY: the host only reads the text.
        unsafe { raw::write_log(record.level() as u32, text.as_ptr(), text.len()) }
    }

    fn flush(&self) {}
}
