//! The Python engine's driver: it starts CPython, and passes each export on to `_wexec_engine.py`.
//!
//! It only runs once `python-linker` has joined it to CPython, which calls the libc that is linked here.

mod cpython;
mod libc;
mod native;

use cpython::*;
use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

thread_local! {
    /// The function `dispatch` of `_wexec_engine.py`.
    static DISPATCH: Cell<*mut Object> = const { Cell::new(null_mut()) };
}

/// The first argument of `dispatch`, for all but a call, which passes the index of its function.
const DESCRIBE: c_int = -1;
const RUN_PROGRAM: c_int = -2;
const RUN_TOP_LEVEL: c_int = -3;

const NUMBERS: [(&CStr, i64); 4] =
    [(c"utf8_mode", 1), (c"site_import", 0), (c"write_bytecode", 0), (c"int_max_str_digits", 0)];
/// Where the standard library's sources are granted while the engine is built.
const SOURCES: &CStr = c"/usr/lib/python3.14";

#[unsafe(no_mangle)]
extern "C" fn wexec_engine_start() {
    // SAFETY: this export runs first, and once. Every string is a C string, and each object is checked for null.
    unsafe {
        engine_abi::run_constructors();
        start_library();
        let config = PyInitConfig_Create();
        let mut failures = PyInitConfig_AddModule(config, c"_wexec".as_ptr(), native::module);
        for (name, value) in NUMBERS {
            failures |= PyInitConfig_SetInt(config, name.as_ptr(), value);
        }
        failures |= PyInitConfig_SetStr(config, c"home".as_ptr(), c"/usr".as_ptr());
        failures |= PyInitConfig_SetInt(config, c"module_search_paths_set".as_ptr(), 1);
        failures |= PyInitConfig_SetStrList(config, c"module_search_paths".as_ptr(), 1, &SOURCES.as_ptr());
        assert!(failures == 0 && Py_InitializeFromInitConfig(config) == 0, "CPython does not start");

        let module = checked(PyImport_ImportModule(c"_wexec_start".as_ptr()));
        DISPATCH.set(checked(PyObject_CallMethod(module, c"start".as_ptr(), c"".as_ptr())));
    }
    engine_abi::forget_grants();
}

#[unsafe(no_mangle)]
extern "C" fn wexec_describe() {
    dispatch(DESCRIBE, &[]);
}

#[unsafe(no_mangle)]
extern "C" fn _start() {
    dispatch(RUN_PROGRAM, &[]);
}

#[unsafe(no_mangle)]
extern "C" fn wexec_init() {
    dispatch(RUN_TOP_LEVEL, &[]);
    engine_abi::forget_grants();
}

/// # Safety
///
/// `len` must be that of the job's input.
#[unsafe(no_mangle)]
unsafe extern "C" fn wexec_call(len: usize, index: c_int) {
    // SAFETY: the caller promises the length.
    dispatch(index, &unsafe { engine_abi::input(len) });
}

fn dispatch(task: c_int, input: &[u8]) {
    // SAFETY: the interpreter has started, and the arguments are as the format says.
    unsafe {
        Py_DecRef(checked(PyObject_CallFunction(DISPATCH.get(), c"iy#".as_ptr(), task, input.as_ptr(), input.len())))
    }
}

/// `_wexec_engine.py` catches whatever a script raises, so it only fails if it has no memory left to do that in, or if the
/// script has damaged it. A trap after a refusal of memory counts as the job's memory limit.
fn checked(object: *mut Object) -> *mut Object {
    if object.is_null() {
        // SAFETY: the interpreter has started, and an exception is set.
        unsafe { PyErr_Print() };
        std::process::abort();
    }
    object
}
