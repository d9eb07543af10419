//! A quick look at a value, which spares most values the slow way to JSON.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyString, PyTuple};

/// What is nested more deeply, or contains itself, is left to Python, which knows how much stack there is.
const MAX_DEPTH: usize = 100;

/// Whether Python's `json` can be trusted with `value`: no two keys of a dict can read the same, and no integer is long.
#[pyfunction]
pub(crate) fn is_plain(value: &Bound<'_, PyAny>) -> bool {
    is_plain_at(value, 0)
}

fn is_plain_at(value: &Bound<'_, PyAny>, depth: usize) -> bool {
    let is_item_plain = |item: Bound<'_, PyAny>| depth < MAX_DEPTH && is_plain_at(&item, depth + 1);
    if value.is_exact_instance_of::<PyString>() {
        true
    } else if value.is_instance_of::<PyInt>() {
        is_short(value)
    } else if let Ok(dict) = value.cast::<PyDict>() {
        let (mut are_strings, mut are_integers) = (true, true);
        dict.iter().all(|(key, item)| {
            are_strings = are_strings && key.is_exact_instance_of::<PyString>();
            are_integers = are_integers && key.is_exact_instance_of::<PyInt>() && is_short(&key);
            (are_strings || are_integers) && is_item_plain(item)
        })
    } else if let Ok(list) = value.cast::<PyList>() {
        list.iter().all(is_item_plain)
    } else if let Ok(tuple) = value.cast::<PyTuple>() {
        tuple.iter().all(is_item_plain)
    } else {
        true
    }
}

/// Whether an `int` fits a double, and so has at most 309 digits.
fn is_short(integer: &Bound<'_, PyAny>) -> bool {
    // SAFETY: the object is alive, and the GIL is held. Unlike `extract`, this runs no `__float__` of a subclass.
    let double = unsafe { pyo3::ffi::PyLong_AsDouble(integer.as_ptr()) };
    double != -1.0 || PyErr::take(integer.py()).is_none()
}
