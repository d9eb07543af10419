//! The part of CPython's C API that the driver uses.

use std::ffi::{c_char, c_int, c_void};

pub type Object = c_void;
pub type Config = c_void;

/// `PyMethodDef`.
#[repr(C)]
pub struct Method {
    pub name: *const c_char,
    pub function: Option<unsafe extern "C" fn(*mut Object, *mut Object) -> *mut Object>,
    pub flags: c_int,
    pub doc: *const c_char,
}

pub const METH_VARARGS: c_int = 1;
/// Has `PyFile_WriteObject` write `str`, and not `repr`.
pub const PRINT_RAW: c_int = 1;
/// `Py_tp_finalize`.
pub const FINALIZER_SLOT: c_int = 80;

/// `PyModuleDef`.
#[repr(C)]
pub struct ModuleDefinition {
    /// `PyModuleDef_Base`, which is zero but for its count of references.
    pub base: [usize; 5],
    pub name: *const c_char,
    pub doc: *const c_char,
    pub size: isize,
    pub methods: *const Method,
    /// The slots, and three functions for the garbage collector.
    pub unused: [usize; 4],
}

/// `struct _inittab`. An array of these ends with one that has neither.
#[repr(C)]
pub struct Extension {
    pub name: *const c_char,
    pub make: Option<extern "C" fn() -> *mut Object>,
}

#[link(wasm_import_module = "python")]
unsafe extern "C" {
    /// `engine-linker` makes these three.
    pub fn start_libraries();
    pub fn extensions() -> *const Extension;
    pub fn read_bytecode(into: *mut u8, offset: usize, len: usize);

    pub fn PyInitConfig_Create() -> *mut Config;
    pub fn PyInitConfig_SetInt(config: *mut Config, name: *const c_char, value: i64) -> c_int;
    pub fn PyInitConfig_SetStr(config: *mut Config, name: *const c_char, value: *const c_char) -> c_int;
    pub fn PyInitConfig_SetStrList(
        config: *mut Config,
        name: *const c_char,
        len: usize,
        items: *const *const c_char,
    ) -> c_int;
    pub fn PyInitConfig_AddModule(
        config: *mut Config,
        name: *const c_char,
        make: extern "C" fn() -> *mut Object,
    ) -> c_int;
    pub fn Py_InitializeFromInitConfig(config: *mut Config) -> c_int;
    pub fn PyModuleDef_Init(definition: *mut ModuleDefinition) -> *mut Object;
    pub fn PyImport_ImportModule(name: *const c_char) -> *mut Object;
    pub fn PyObject_CallFunction(callable: *mut Object, format: *const c_char, ...) -> *mut Object;
    pub fn PyObject_CallMethod(object: *mut Object, name: *const c_char, format: *const c_char, ...) -> *mut Object;
    pub fn PyArg_ParseTuple(arguments: *mut Object, format: *const c_char, ...) -> c_int;
    pub fn Py_BuildValue(format: *const c_char, ...) -> *mut Object;
    pub fn Py_DecRef(object: *mut Object);
    pub fn PyErr_Print();
    pub fn PyErr_GetRaisedException() -> *mut Object;
    pub fn PyErr_Clear();
    pub fn PyObject_CallNoArgs(callable: *mut Object) -> *mut Object;
    pub fn PyObject_CallFinalizer(object: *mut Object);
    pub fn PyObject_Repr(object: *mut Object) -> *mut Object;
    pub fn PyUnicode_AsUTF8(text: *mut Object) -> *const c_char;
    pub fn Py_TYPE(object: *mut Object) -> *mut Object;
    pub fn PyType_GetSlot(class: *mut Object, slot: c_int) -> *mut c_void;
    pub fn PyList_Append(list: *mut Object, item: *mut Object) -> c_int;
    pub fn PyCallable_Check(object: *mut Object) -> c_int;
    pub fn PyUnstable_GC_VisitObjects(
        visit: unsafe extern "C" fn(*mut Object, *mut c_void) -> c_int,
        with: *mut c_void,
    );
    pub fn PySys_GetObject(name: *const c_char) -> *mut Object;
    pub fn PyFile_WriteObject(value: *mut Object, file: *mut Object, flags: c_int) -> c_int;
    pub fn PyTuple_Size(tuple: *mut Object) -> isize;
    pub fn PyTuple_GetItem(tuple: *mut Object, index: isize) -> *mut Object;
    pub fn PyUnicode_GetLength(text: *mut Object) -> isize;
    pub fn PyUnicode_EqualToUTF8(text: *mut Object, other: *const c_char) -> c_int;
    pub fn PyUnicodeWriter_Create(len: isize) -> *mut c_void;
    pub fn PyUnicodeWriter_WriteChar(writer: *mut c_void, character: u32) -> c_int;
    pub fn PyUnicodeWriter_WriteStr(writer: *mut c_void, value: *mut Object) -> c_int;
    pub fn PyUnicodeWriter_Finish(writer: *mut c_void) -> *mut Object;
    pub fn PyUnicodeWriter_Discard(writer: *mut c_void);
    /// The linker finds this one by its name, since it is not exported.
    pub fn builtin_print(
        module: *mut Object,
        values: *const *mut Object,
        count: usize,
        keywords: *mut Object,
    ) -> *mut Object;
    pub fn _Py_SetImmortalUntracked(object: *mut Object);
    pub fn PyThreadState_Get() -> *mut c_void;
    pub fn _Py_InitializeRecursionLimits(thread: *mut c_void);
}
