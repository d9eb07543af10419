//! The methods of `_wexec` that stand in for C libraries: compression, keys from passwords, and time zones.
//!
//! A method that takes `error` raises that class if the data or a setting is wrong.

use super::{Bytes, to_object};
use crate::codecs::{Problem, Result, Stream};
use crate::cpython::*;
use crate::{local_time, passwords};
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;

const STREAM: &CStr = c"_wexec.Stream";

#[link(wasm_import_module = "python")]
unsafe extern "C" {
    fn PyCapsule_New(pointer: *mut c_void, name: *const c_char, free: unsafe extern "C" fn(*mut Object))
    -> *mut Object;
    fn PyCapsule_GetPointer(capsule: *mut Object, name: *const c_char) -> *mut c_void;
    fn PyBuffer_Release(buffer: *mut Buffer);
    fn PyErr_SetString(class: *mut Object, message: *const c_char);
    fn PyErr_NoMemory() -> *mut Object;
}

/// `Py_buffer`, for an argument in the format `y*`.
#[repr(C)]
#[derive(Default)]
struct Buffer {
    start: *const u8,
    owner: *mut Object,
    len: usize,
    unused: [usize; 8],
}

impl Buffer {
    fn get(&self) -> &[u8] {
        // SAFETY: only `PyArg_ParseTuple` sets a length, and the bytes then stay until the buffer is released.
        if self.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.start, self.len) } }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this does nothing to a buffer that is empty or was released before.
        unsafe { PyBuffer_Release(self) }
    }
}

/// Returns null, with an exception set.
///
/// # Safety
///
/// `error` must be alive.
unsafe fn raise(error: *mut Object, problem: Problem) -> *mut Object {
    // SAFETY: as the caller promises. The message is a C string, and is copied.
    unsafe {
        let Problem::Invalid(message) = problem else { return PyErr_NoMemory() };
        PyErr_SetString(error, CString::new(message).unwrap_or_default().as_ptr());
    }
    null_mut()
}

/// # Safety
///
/// `error` must be alive.
unsafe fn bytes_or_raise(error: *mut Object, result: Result<Vec<u8>>) -> *mut Object {
    match result {
        Ok(bytes) => to_object(Some(bytes)),
        // SAFETY: as the caller promises.
        Err(problem) => unsafe { raise(error, problem) },
    }
}

/// Returns `None` with an exception set, if the object is not a stream.
///
/// # Safety
///
/// `capsule` must outlive the result, and no Python code may run while that is in use.
unsafe fn stream_in<'a>(capsule: *mut Object) -> Option<&'a mut Stream> {
    // SAFETY: only `open_stream` makes capsules with this name.
    unsafe { PyCapsule_GetPointer(capsule, STREAM.as_ptr()).cast::<Stream>().as_mut() }
}

/// # Safety
///
/// Only for CPython to call, when it frees a capsule that `open_stream` has made.
unsafe extern "C" fn free_stream(capsule: *mut Object) {
    // SAFETY: the capsule owns the box.
    drop(unsafe { Box::from_raw(PyCapsule_GetPointer(capsule, STREAM.as_ptr()).cast::<Stream>()) });
}

method!(
    open_stream(error: *mut Object, settings: Bytes, dictionary: Buffer),
    c"Os#y*",
    [error, settings.start, settings.len, dictionary],
    {
        match Stream::open(&String::from_utf8_lossy(settings.get()), dictionary.get()) {
            Ok(stream) => PyCapsule_New(Box::into_raw(Box::new(stream)).cast(), STREAM.as_ptr(), free_stream),
            Err(problem) => raise(error, problem),
        }
    }
);

method!(
    encode(error: *mut Object, capsule: *mut Object, input: Buffer, mode: u32),
    c"OOy*I",
    [error, capsule, input, mode],
    {
        let Some(stream) = stream_in(capsule) else { return null_mut() };
        bytes_or_raise(error, stream.encode(input.get(), mode))
    }
);

method!(
    decode(error: *mut Object, capsule: *mut Object, input: Buffer, room: u32),
    c"OOy*I",
    [error, capsule, input, room],
    {
        let Some(stream) = stream_in(capsule) else { return null_mut() };
        match stream.decode(input.get(), room as usize) {
            Ok((output, progress)) => {
                let (output, excess) = (to_object(Some(output)), to_object(Some(progress.excess)));
                Py_BuildValue(c"NniN".as_ptr(), output, progress.read, c_int::from(progress.has_ended), excess)
            }
            Err(problem) => raise(error, problem),
        }
    }
);

method!(
    pbkdf2(error: *mut Object, hash: Bytes, password: Buffer, salt: Buffer, rounds: u32, len: u32),
    c"Os#y*y*II",
    [error, hash.start, hash.len, password, salt, rounds, len],
    {
        bytes_or_raise(error, passwords::pbkdf2(hash.get(), password.get(), salt.get(), rounds, len as usize))
    }
);

method!(
    scrypt(error: *mut Object, password: Buffer, salt: Buffer, log_n: u32, r: u32, p: u32, len: u32),
    c"Oy*y*IIII",
    [error, password, salt, log_n, r, p, len],
    {
        bytes_or_raise(error, passwords::scrypt(password.get(), salt.get(), [log_n, r, p], len as usize))
    }
);

method!(set_zone(file: Bytes), c"y#", [file.start, file.len], {
    Py_BuildValue(c"i".as_ptr(), c_int::from(local_time::set_zone(file.get())))
});
