//! The module `_wexec`, through which `_wexec_engine.py` reaches the worker. `_wexec.pyi` has the signatures.

use crate::cpython::*;
use crate::{keys, outline, overrides};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use wexec_engine_abi::guest;

/// An argument in the format `y#`.
#[derive(Default)]
struct Bytes {
    start: *const u8,
    len: usize,
}

impl Bytes {
    /// # Safety
    ///
    /// `PyArg_ParseTuple` must have filled it, from arguments that are still alive.
    unsafe fn get(&self) -> &[u8] {
        // SAFETY: as the caller promises.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// Makes `bytes` or `None`.
fn to_object(bytes: Option<Vec<u8>>) -> *mut Object {
    let (start, len) = bytes.as_ref().map_or((null(), 0), |bytes| (bytes.as_ptr(), bytes.len()));
    // SAFETY: the arguments are as the format says, and it copies the bytes.
    unsafe { Py_BuildValue(c"y#".as_ptr(), start, len) }
}

/// Makes a tuple of whether a call has succeeded, and its bytes.
fn to_pair(reply: guest::Reply) -> *mut Object {
    let (has_succeeded, bytes) = (c_int::from(reply.is_ok()), to_object(Some(reply.unwrap_or_else(|text| text))));
    // SAFETY: the arguments are as the format says, and it takes over the object.
    unsafe { Py_BuildValue(c"iN".as_ptr(), has_succeeded, bytes) }
}

/// Defines a method. `$format` must match `$places`, and `$body` runs if the arguments fit.
macro_rules! method {
    ($name:ident($($argument:ident: $type:ty),*), $format:literal, [$($place:expr),*], $body:expr) => {
        pub(crate) unsafe extern "C" fn $name(_: *mut Object, arguments: *mut Object) -> *mut Object {
            $(let mut $argument = <$type>::default();)*
            // SAFETY: CPython passes a tuple that outlives the call, and each place has the type that the format says.
            unsafe {
                if PyArg_ParseTuple(arguments, $format.as_ptr(), $(&raw mut $place),*) == 0 {
                    return null_mut();
                }
                $body
            }
        }
    };
}

// It comes after the macro, which it uses.
mod libraries;

method!(fact(which: u32), c"I", [which], to_object(guest::fact_by_number(which)));

method!(config(key: Bytes), c"y#", [key.start, key.len], to_object(guest::config(key.get())));

method!(finish(ending: u32, text: Bytes, trace: Bytes), c"Iy#y#", [ending, text.start, text.len, trace.start, trace.len], {
    guest::finish_by_number(ending, text.get(), trace.get());
    to_object(None)
});

method!(call_host(name: Bytes, json: Bytes, shape: u32), c"y#y#I", [name.start, name.len, json.start, json.len, shape], {
    to_pair(guest::call_host(name.get(), json.get(), shape))
});

method!(http_request(request: Bytes), c"y#", [request.start, request.len], to_pair(guest::http_request(request.get())));

method!(start_request(request: Bytes), c"y#", [request.start, request.len], {
    Py_BuildValue(c"L".as_ptr(), guest::start_request(request.get()).map_or(-1, u64::cast_signed))
});

method!(abandon(number: u64), c"K", [number], {
    guest::abandon(number);
    to_object(None)
});

method!(start_call(name: Bytes, json: Bytes, shape: u32), c"y#y#I", [name.start, name.len, json.start, json.len, shape], {
    Py_BuildValue(c"L".as_ptr(), guest::start_call(name.get(), json.get(), shape).map_or(-1, u64::cast_signed))
});

method!(next_reply(seconds: f64), c"d", [seconds], {
    let (number, reply) = guest::next_reply(seconds).map_or((-1, Ok(Vec::new())), |(it, reply)| (it.cast_signed(), reply));
    Py_BuildValue(c"LiN".as_ptr(), number, c_int::from(reply.is_ok()), to_object(Some(reply.unwrap_or_else(|text| text))))
});

method!(bytecode(offset: u32, len: u32), c"II", [offset, len], {
    let mut bytes = vec![0; len as usize];
    read_bytecode(bytes.as_mut_ptr(), offset as usize, bytes.len());
    to_object(Some(bytes))
});

method!(invocation(), c"", [], {
    let join =
        |all: Vec<std::ffi::OsString>| all.iter().flat_map(|it| [it.as_encoded_bytes(), b"\0"].concat()).collect();
    let variables = std::env::vars_os().flat_map(|(key, value)| [key, value]).collect();
    let [arguments, variables] = [std::env::args_os().collect(), variables].map(|all| to_object(Some(join(all))));
    Py_BuildValue(c"NN".as_ptr(), arguments, variables)
});

method!(compile_with_outline(source: *const c_char, path: *mut Object), c"sU", [source, path], {
    outline::compile(source, path)
});

method!(repeated_key(json: Bytes), c"y#", [json.start, json.len], {
    to_object(keys::find_repeated(json.get()).map(<[u8]>::to_vec))
});

method!(duplicate(fd: c_int), c"i", [fd], Py_BuildValue(c"i".as_ptr(), guest::duplicate(fd).unwrap_or_else(|it| -it)));

method!(duplicate_to(fd: c_int, to: c_int), c"ii", [fd, to], {
    Py_BuildValue(c"i".as_ptr(), guest::duplicate_to(fd, to).unwrap_or_else(|it| -it))
});

method!(may_have_new_file(), c"", [], Py_BuildValue(c"i".as_ptr(), c_int::from(overrides::may_have_new_file())));

method!(finalize(object: *mut Object), c"O", [object], {
    PyObject_CallFinalizer(object);
    to_object(None)
});

method!(make_immortal(object: *mut Object), c"O", [object], {
    _Py_SetImmortalUntracked(object);
    to_object(None)
});

// Unlike `gc.get_objects`, this needs no room for the millions of objects that have no finalizer.
method!(having_finalizers(last: *mut Object), c"O", [last], {
    let mut search = Search { found: Py_BuildValue(c"[]".as_ptr()), last };
    if !search.found.is_null() {
        PyUnstable_GC_VisitObjects(visit, (&raw mut search).cast());
    }
    search.found
});

struct Search {
    /// A list, or null once an exception is set.
    found: *mut Object,
    /// The object at which the search ends.
    last: *mut Object,
}

/// Returns whether to go on.
///
/// # Safety
///
/// `object` must be alive, and `search` must be a [`Search`] with a list.
unsafe extern "C" fn visit(object: *mut Object, search: *mut c_void) -> c_int {
    // SAFETY: as the caller promises.
    unsafe {
        let search = &mut *search.cast::<Search>();
        if !PyType_GetSlot(Py_TYPE(object), FINALIZER_SLOT).is_null() && PyList_Append(search.found, object) != 0 {
            Py_DecRef(std::mem::take(&mut search.found));
        }
        c_int::from(object != search.last && !search.found.is_null())
    }
}

pub extern "C" fn module() -> *mut Object {
    let method = |name: &'static CStr, function| Method {
        name: name.as_ptr(),
        function: Some(function),
        flags: METH_VARARGS,
        doc: null(),
    };
    let methods = Box::leak(Box::new([
        method(c"fact", fact as _),
        method(c"config", config as _),
        method(c"finish", finish as _),
        method(c"call_host", call_host as _),
        method(c"start_call", start_call as _),
        method(c"http_request", http_request as _),
        method(c"start_request", start_request as _),
        method(c"abandon", abandon as _),
        method(c"next_reply", next_reply as _),
        method(c"bytecode", bytecode as _),
        method(c"invocation", invocation as _),
        method(c"compile_with_outline", compile_with_outline as _),
        method(c"repeated_key", repeated_key as _),
        method(c"may_have_new_file", may_have_new_file as _),
        method(c"duplicate", duplicate as _),
        method(c"duplicate_to", duplicate_to as _),
        method(c"finalize", finalize as _),
        method(c"make_immortal", make_immortal as _),
        method(c"having_finalizers", having_finalizers as _),
        method(c"open_stream", libraries::open_stream as _),
        method(c"encode", libraries::encode as _),
        method(c"decode", libraries::decode as _),
        method(c"pbkdf2", libraries::pbkdf2 as _),
        method(c"scrypt", libraries::scrypt as _),
        method(c"set_zone", libraries::set_zone as _),
        Method { name: null(), function: None, flags: 0, doc: null() },
    ]));
    let (name, methods) = (c"_wexec".as_ptr(), methods.as_ptr());
    let definition = ModuleDefinition { base: [1, 0, 0, 0, 0], name, doc: null(), size: 0, methods, unused: [0; 4] };
    // SAFETY: the definition is complete, its methods end with an empty one, and neither is ever freed.
    unsafe { PyModuleDef_Init(Box::leak(Box::new(definition))) }
}
