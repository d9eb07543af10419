//! Makes one write of a `print`. Stdout is not buffered, and CPython would write each value and each separator apart.
//!
//! This is only for calls in which no script could tell: plain values, to the engine's own stdout.

use crate::cpython::*;
use std::cell::Cell;
use std::ptr::null_mut;

/// A longer string gains nothing from being copied.
const MAX_JOINED: isize = 4096;

thread_local! {
    /// The engine's stdout, and the classes `str`, `int` and `float`. They are never freed.
    static KNOWN: Cell<(*mut Object, [*mut Object; 3])> = const { Cell::new((null_mut(), [null_mut(); 3])) };
}

/// # Safety
///
/// The interpreter must have started, and have its own stdout.
pub unsafe fn prepare() {
    // SAFETY: as the caller promises. `O` takes a reference, which is never given up.
    unsafe {
        let samples = [
            Py_BuildValue(c"s".as_ptr(), c"".as_ptr()),
            Py_BuildValue(c"i".as_ptr(), 0),
            Py_BuildValue(c"d".as_ptr(), 0.0),
        ];
        let stdout = Py_BuildValue(c"O".as_ptr(), PySys_GetObject(c"stdout".as_ptr()));
        KNOWN.set((stdout, samples.map(|sample| Py_TYPE(sample))));
    }
}

/// # Safety
///
/// `arguments` must have `count` values, and then one for each name in the tuple `keywords`, which may be null.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_builtin_print(
    module: *mut Object,
    arguments: *const *mut Object,
    count: usize,
    keywords: *mut Object,
) -> *mut Object {
    // SAFETY: as the caller promises. No object is used if it is null.
    unsafe {
        let Some((values, separator, end)) = plain_call(arguments, count, keywords) else {
            return builtin_print(module, arguments, count, keywords);
        };
        let text = join(values, separator, end);
        if text.is_null() || PyFile_WriteObject(text, KNOWN.get().0, PRINT_RAW) != 0 {
            Py_DecRef(text);
            return null_mut();
        }
        Py_DecRef(text);
        Py_BuildValue(c"".as_ptr())
    }
}

/// Returns the values, `sep` and `end`, which are null if they are not given.
///
/// # Safety
///
/// As for [`override_builtin_print`].
unsafe fn plain_call<'a>(
    arguments: *const *mut Object,
    count: usize,
    keywords: *mut Object,
) -> Option<(&'a [*mut Object], *mut Object, *mut Object)> {
    let (stdout, [string, numbers @ ..]) = KNOWN.get();
    // SAFETY: as the caller promises.
    unsafe {
        if count == 0 || PySys_GetObject(c"stdout".as_ptr()) != stdout {
            return None;
        }
        let is_short_string = |value| Py_TYPE(value) == string && PyUnicode_GetLength(value) <= MAX_JOINED;
        let (mut separator, mut end) = (null_mut(), null_mut());
        for index in 0..if keywords.is_null() { 0 } else { PyTuple_Size(keywords) } {
            let (name, value) = (PyTuple_GetItem(keywords, index), *arguments.add(count + index as usize));
            match is_short_string(value) {
                true if PyUnicode_EqualToUTF8(name, c"sep".as_ptr()) != 0 => separator = value,
                true if PyUnicode_EqualToUTF8(name, c"end".as_ptr()) != 0 => end = value,
                _ => return None,
            }
        }
        let values = std::slice::from_raw_parts(arguments, count);
        let is_plain = |&value| numbers.contains(&Py_TYPE(value)) || is_short_string(value);
        values.iter().all(is_plain).then_some((values, separator, end))
    }
}

/// Returns null if an exception is set.
///
/// # Safety
///
/// The objects must be alive, but `separator` and `end` may be null.
unsafe fn join(values: &[*mut Object], separator: *mut Object, end: *mut Object) -> *mut Object {
    // SAFETY: as the caller promises. The writer is finished or discarded, once.
    unsafe {
        let writer = PyUnicodeWriter_Create(0);
        if writer.is_null() {
            return null_mut();
        }
        let write = |text: *mut Object, default: char| match text.is_null() {
            true => PyUnicodeWriter_WriteChar(writer, default.into()) == 0,
            false => PyUnicodeWriter_WriteStr(writer, text) == 0,
        };
        let write_value = |(index, &value)| (index == 0 || write(separator, ' ')) && write(value, ' ');
        if values.iter().enumerate().all(write_value) && write(end, '\n') {
            return PyUnicodeWriter_Finish(writer);
        }
        PyUnicodeWriter_Discard(writer);
        null_mut()
    }
}
