//! The Python engine's driver: it starts CPython, and passes each export on to `_wexec_engine.py`.
//!
//! It only runs once `engine-linker` has joined it to CPython, which calls the libc that is linked here.

mod codecs;
mod cpython;
mod files;
mod heap;
mod keys;
mod libc;
mod local_time;
mod native;
mod outline;
mod overrides;
mod passwords;
mod print;
#[cfg(feature = "science")]
mod sorting;
mod sqlite;
mod sqlite_dates;

use cpython::*;
use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use wexec_engine_abi::guest::{self, stack};
use wexec_engine_abi::{Ending, Fact, Task, export_name};

thread_local! {
    /// The function `dispatch` of `_wexec_engine.py`.
    static DISPATCH: Cell<*mut Object> = const { Cell::new(null_mut()) };
}

/// The seed of hashes is fixed, so that sets have the same order in every build of the engine.
const NUMBERS: [(&CStr, i64); 6] = [
    (c"utf8_mode", 1),
    (c"site_import", 0),
    (c"write_bytecode", 0),
    (c"int_max_str_digits", 0),
    (c"use_hash_seed", 1),
    (c"hash_seed", 0),
];
/// Where the standard library's sources are granted while the engine is built.
const SOURCES: &CStr = c"/usr/lib/python3.14";

#[unsafe(export_name = export_name!(START_ENGINE))]
extern "C" fn start_engine() {
    // SAFETY: this export runs first, and once. Every string is a C string, each object is checked for null, and the
    // array of extensions is read only up to its end.
    unsafe {
        guest::run_constructors();
        start_libraries();
        let config = PyInitConfig_Create();
        let mut failures = PyInitConfig_AddModule(config, c"_wexec".as_ptr(), native::module);
        let mut extension = extensions();
        while let Some(make) = (*extension).make {
            failures |= PyInitConfig_AddModule(config, (*extension).name, make);
            extension = extension.add(1);
        }
        for (name, value) in NUMBERS {
            failures |= PyInitConfig_SetInt(config, name.as_ptr(), value);
        }
        failures |= PyInitConfig_SetStr(config, c"home".as_ptr(), c"/usr".as_ptr());
        failures |= PyInitConfig_SetInt(config, c"module_search_paths_set".as_ptr(), 1);
        failures |= PyInitConfig_SetStrList(config, c"module_search_paths".as_ptr(), 1, &SOURCES.as_ptr());
        assert!(failures == 0 && Py_InitializeFromInitConfig(config) == 0, "CPython does not start");

        let module = checked(PyImport_ImportModule(c"_wexec_start".as_ptr()));
        DISPATCH.set(checked(PyObject_CallMethod(module, c"start".as_ptr(), c"".as_ptr())));
        print::prepare();
    }
    guest::forget_grants();
    heap::close_gaps();
}

#[unsafe(export_name = export_name!(DESCRIBE))]
extern "C" fn describe_script() {
    perform(Task::Describe as c_int, &[]);
}

/// The program is called from here, so that it has no Python frame below it, as in CPython.
#[unsafe(export_name = export_name!(RUN_PROGRAM))]
extern "C" fn run_program() {
    // SAFETY: the interpreter has started, the arguments are as the format says, and no object is used if it is null.
    stack::run(|| unsafe {
        let program = dispatch(Task::BeginProgram as c_int, &[]);
        if program.is_null() || PyCallable_Check(program) == 0 {
            return conclude(program);
        }
        let has_failed = PyObject_CallNoArgs(program).is_null();
        let error = if has_failed { PyErr_GetRaisedException() } else { Py_BuildValue(c"".as_ptr()) };
        conclude(PyObject_CallFunction(DISPATCH.get(), c"iN".as_ptr(), Task::EndProgram as c_int, error));
    });
}

#[unsafe(export_name = export_name!(INIT))]
extern "C" fn init() {
    perform(Task::RunTopLevel as c_int, &[]);
    sqlite::before_snapshot();
    guest::forget_grants();
}

/// # Safety
///
/// `len` must be that of the job's input.
#[unsafe(export_name = export_name!(CALL))]
unsafe extern "C" fn call_function(len: usize, index: c_int) {
    if index == Task::Resume as c_int {
        guest::forget_grants();
    }
    // SAFETY: the caller promises the length.
    perform(index, &unsafe { guest::input(len) });
}

#[unsafe(export_name = export_name!(STACK_MOVED))]
extern "C" fn stack_moved() {
    // SAFETY: only a running interpreter moves its stack.
    unsafe { _Py_InitializeRecursionLimits(PyThreadState_Get()) }
}

/// `task` is a [`Task`], or the index of the function to call.
fn perform(task: c_int, input: &[u8]) {
    // SAFETY: this is what `dispatch` has returned.
    stack::run(|| unsafe { conclude(dispatch(task, input)) });
}

fn dispatch(task: c_int, input: &[u8]) -> *mut Object {
    // SAFETY: the interpreter has started, and the arguments are as the format says.
    unsafe { PyObject_CallFunction(DISPATCH.get(), c"iy#".as_ptr(), task, input.as_ptr(), input.len()) }
}

/// `_wexec_engine.py` catches whatever a script raises, so it only fails if it has no memory left to do that in, or if the
/// script has damaged what it needs. That is the job's failure too.
///
/// # Safety
///
/// `result` must be a new reference, or null with an exception set.
unsafe fn conclude(result: *mut Object) {
    // SAFETY: each object is checked for null, and the text lives as long as `shown`.
    unsafe {
        if !result.is_null() {
            return Py_DecRef(result);
        }
        let error = PyErr_GetRaisedException();
        let shown = PyObject_Repr(error);
        let text = if shown.is_null() { std::ptr::null() } else { PyUnicode_AsUTF8(shown) };
        let text = if text.is_null() { c"an exception that cannot be shown" } else { CStr::from_ptr(text) };
        let ending = if guest::fact(Fact::Refusal).is_some() { Ending::OutOfMemory } else { Ending::Exception };
        guest::finish(ending, text.to_bytes(), b"");
        PyErr_Clear();
        Py_DecRef(shown);
        Py_DecRef(error);
    }
}

/// Only for building the engine.
fn checked(object: *mut Object) -> *mut Object {
    if object.is_null() {
        // SAFETY: the interpreter has started, and an exception is set.
        unsafe { PyErr_Print() };
        std::process::abort();
    }
    object
}
