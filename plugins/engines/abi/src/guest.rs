//! The engine's side: what it asks of its worker, and how it answers.

pub mod stack;

use crate::{Device, Ending, Fact, export_name, imports};
use std::vec::Vec;

/// What any plugin may import, and what libc has.
mod raw {
    #[link(wasm_import_module = "wexec")]
    unsafe extern "C" {
        pub fn read_input(into: *mut u8);
        pub fn read_reply(into: *mut u8);
        pub fn config(key: *const u8, len: usize) -> i64;
        pub fn http_request(request: *const u8, len: usize) -> i64;
    }

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        pub fn random_get(into: *mut u8, len: usize) -> u32;
    }

    unsafe extern "C" {
        pub fn __wasm_call_ctors();
        pub fn __wasilibc_reset_preopens();
        pub fn __wasilibc_deinitialize_environ();
    }
}

#[unsafe(export_name = export_name!(VERSION))]
extern "C" fn version() {}

/// Asks the worker for a fact about the script.
pub fn fact(which: Fact) -> Option<Vec<u8>> {
    fact_by_number(which as u32)
}

/// As [`fact`], for a number that a script may have made up. The worker checks it.
pub fn fact_by_number(which: u32) -> Option<Vec<u8>> {
    reply(imports::fact(which)).ok()
}

/// Reports how the running export ends. The worker copies both texts before this returns.
pub fn finish(ending: Ending, bytes: &[u8], trace: &[u8]) {
    finish_by_number(ending as u32, bytes, trace);
}

/// As [`finish`], for a number that a script may have made up. The worker checks it.
pub fn finish_by_number(ending: u32, bytes: &[u8], trace: &[u8]) {
    // SAFETY: the worker only reads the two slices.
    unsafe { imports::finish(ending, bytes.as_ptr(), bytes.len(), trace.as_ptr(), trace.len()) }
}

/// Reads the input of a call.
///
/// # Safety
///
/// `len` must be what the worker passed to [`CALL`](crate::exports::CALL).
pub unsafe fn input(len: usize) -> Vec<u8> {
    // SAFETY: the worker writes exactly `len` bytes.
    unsafe { receive(len, raw::read_input) }
}

/// Returns a setting of the plugin.
pub fn config(key: &[u8]) -> Option<Vec<u8>> {
    // SAFETY: the worker only reads the key.
    reply(unsafe { raw::config(key.as_ptr(), key.len()) }).ok()
}

/// The JSON that a host function has returned, or the response to a request, or the text of an error.
pub type Reply = Result<Vec<u8>, Vec<u8>>;

/// `shape` has the bits of [`shape`](crate::shape).
pub fn call_host(name: &[u8], argument: &[u8], shape: u32) -> Reply {
    // SAFETY: the worker only reads the two slices.
    reply(unsafe { imports::call_host(name.as_ptr(), name.len(), argument.as_ptr(), argument.len(), shape) })
}

/// Starts a call that may overlap others, and returns its number. It returns `None` if another call has to end first.
pub fn start_call(name: &[u8], argument: &[u8], shape: u32) -> Option<u64> {
    // SAFETY: the worker only reads the two slices.
    let number = unsafe { imports::start_call(name.as_ptr(), name.len(), argument.as_ptr(), argument.len(), shape) };
    number.try_into().ok()
}

/// Makes an HTTP request, and waits for it.
pub fn http_request(request: &[u8]) -> Reply {
    // SAFETY: the worker only reads the request.
    reply(unsafe { raw::http_request(request.as_ptr(), request.len()) })
}

/// Starts an HTTP request, as [`start_call`] does a call.
pub fn start_request(request: &[u8]) -> Option<u64> {
    // SAFETY: the worker only reads the request.
    unsafe { imports::start_request(request.as_ptr(), request.len()) }.try_into().ok()
}

/// Has the host end a request that was started. Its reply still comes.
pub fn abandon(number: u64) {
    imports::abandon(number);
}

/// Waits at most `seconds`, which may be infinite, for a call that was started. Returns its number and its reply.
pub fn next_reply(seconds: f64) -> Option<(u64, Reply)> {
    let mut number = -1;
    // SAFETY: the worker writes only the number.
    let reply = reply(unsafe { imports::next_reply((seconds * 1e9) as u64, &mut number) });
    Some((number.try_into().ok()?, reply))
}

/// Returns a new descriptor for `device`, or an `errno`.
pub fn open_device(device: Device) -> Result<i32, i32> {
    descriptor(imports::open_device(device as u32))
}

/// Does what `dup` does, and returns the copy or an `errno`.
pub fn duplicate(fd: i32) -> Result<i32, i32> {
    descriptor(imports::duplicate(fd, -1))
}

/// Does what `dup2` does, and returns `to` or an `errno`. That is `EBUSY` if `to` is kept for a granted folder.
pub fn duplicate_to(fd: i32, to: i32) -> Result<i32, i32> {
    descriptor(imports::duplicate(fd, if to < 0 { i32::MAX } else { to }))
}

fn descriptor(answer: i32) -> Result<i32, i32> {
    if answer >= 0 { Ok(answer) } else { Err(-answer) }
}

/// Fills `bytes` with random numbers from WASI.
pub fn fill_random(bytes: &mut [u8]) {
    // SAFETY: WASI writes only within the slice.
    let errno = unsafe { raw::random_get(bytes.as_mut_ptr(), bytes.len()) };
    assert_eq!(errno, 0, "WASI has no random numbers");
}

/// Runs the constructors of libc. Naming them here keeps the linker from running them in every export.
///
/// # Safety
///
/// It must be the first thing that the engine does, and be done once.
pub unsafe fn run_constructors() {
    // SAFETY: the caller promises that they have not run.
    unsafe { raw::__wasm_call_ctors() }
}

/// Has libc look its folders and variables up again when it next needs them, so that a snapshot does not freeze them.
pub fn forget_grants() {
    // SAFETY: there is one thread, and no call of libc is in progress.
    unsafe {
        raw::__wasilibc_reset_preopens();
        raw::__wasilibc_deinitialize_environ();
    }
}

/// Fetches what an import has just answered: `n` bytes of value, or for `!n`, `n` bytes of error text.
fn reply(answer: i64) -> Reply {
    // SAFETY: the worker writes exactly as many bytes as it has just announced.
    let bytes = unsafe { receive(answer.max(!answer) as usize, raw::read_reply) };
    if answer >= 0 { Ok(bytes) } else { Err(bytes) }
}

/// # Safety
///
/// `read` must write exactly `len` bytes at the address that it is given.
unsafe fn receive(len: usize, read: unsafe extern "C" fn(*mut u8)) -> Vec<u8> {
    // QuickJS appends a zero to the text that it parses.
    let mut bytes = Vec::with_capacity(len + 1);
    // SAFETY: there is room for `len` bytes, and the caller promises that all get written.
    unsafe {
        read(bytes.as_mut_ptr());
        bytes.set_len(len);
    }
    bytes
}
