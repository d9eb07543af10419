//! What an engine asks of its worker, and how it answers. `host/worker/src/guests/script.rs` is the other side.
//!
//! An engine is a plugin with these exports in place of functions:
//!
//! | export | does |
//! |---|---|
//! | `wexec_engine_start()` | starts the interpreter, once, when the engine is built |
//! | `wexec_describe()` | checks the script's syntax and lists its functions, without running it |
//! | `_start()` | runs the script as a program |
//! | `wexec_init()` | runs the script's top level |
//! | `wexec_call(len, index)` | calls one of its functions |

pub mod stack;

mod raw {
    #[link(wasm_import_module = "wexec")]
    unsafe extern "C" {
        pub fn read_input(into: *mut u8);
        pub fn read_reply(into: *mut u8);
        pub fn config(key: *const u8, len: usize) -> i64;
    }

    #[link(wasm_import_module = "wexec_engine")]
    unsafe extern "C" {
        pub safe fn fact(which: u32) -> i64;
        /// How much of the native stack is left, counted from the first call of this in the running export.
        pub safe fn stack_left() -> u64;
        pub fn call_host(name: *const u8, name_len: usize, argument: *const u8, len: usize, shape: u32) -> i64;
        pub fn finish(ending: u32, bytes: *const u8, len: usize, trace: *const u8, trace_len: usize);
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

/// What the worker knows of the script.
#[derive(Clone, Copy)]
pub enum Fact {
    /// There is none if the engine is to evaluate snippets.
    Source = 0,
    /// Its path.
    Name = 1,
    /// A JSON array of the names of the host functions.
    HostFunctions = 2,
    /// A JSON array of the names of its functions, in the order in which `wexec_call` numbers them.
    Functions = 3,
    /// There is one only if this job has been refused memory.
    Refusal = 4,
    /// There is one only if the instance may get further jobs.
    IsLasting = 5,
}

/// How an export ends.
#[derive(Clone, Copy)]
pub enum Ending {
    /// With JSON.
    Value = 0,
    /// With the text of an uncaught exception, and its traceback.
    Exception = 1,
    InvalidInput = 2,
    InvalidOutput = 3,
    SyntaxError = 4,
    OutOfMemory = 5,
    /// With a traceback.
    TooDeep = 6,
}

pub fn fact(which: Fact) -> Option<Vec<u8>> {
    fact_by_number(which as u32)
}

pub fn fact_by_number(which: u32) -> Option<Vec<u8>> {
    reply(raw::fact(which)).ok()
}

/// The worker copies both texts before this returns.
pub fn finish(ending: Ending, bytes: &[u8], trace: &[u8]) {
    finish_by_number(ending as u32, bytes, trace);
}

pub fn finish_by_number(ending: u32, bytes: &[u8], trace: &[u8]) {
    // SAFETY: the worker only reads the two slices.
    unsafe { raw::finish(ending, bytes.as_ptr(), bytes.len(), trace.as_ptr(), trace.len()) }
}

/// # Safety
///
/// `len` must be what the worker passed to `wexec_call`.
pub unsafe fn input(len: usize) -> Vec<u8> {
    // SAFETY: the worker writes exactly `len` bytes.
    unsafe { receive(len, raw::read_input) }
}

pub fn config(key: &[u8]) -> Option<Vec<u8>> {
    // SAFETY: the worker only reads the key.
    reply(unsafe { raw::config(key.as_ptr(), key.len()) }).ok()
}

/// Returns the reply as JSON, or the text of an error. `shape` says how the script passed its arguments: bit 0 is set if
/// `argument` is an array of them, and bit 1 if the last or only one is an object of keyword arguments.
pub fn call_host(name: &[u8], argument: &[u8], shape: u32) -> Result<Vec<u8>, Vec<u8>> {
    // SAFETY: the worker only reads the two slices.
    reply(unsafe { raw::call_host(name.as_ptr(), name.len(), argument.as_ptr(), argument.len(), shape) })
}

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
fn reply(answer: i64) -> Result<Vec<u8>, Vec<u8>> {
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
