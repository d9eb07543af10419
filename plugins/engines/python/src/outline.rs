//! Compiles a script, and gives as much of its syntax tree as it takes to list its functions.
//!
//! Turning a whole tree into objects costs as much as compiling it. So this shortens the parser's own tree first, whose
//! layout is that of CPython 3.14's `pycore_ast.h`.

use crate::cpython::{Object, Py_BuildValue, Py_DecRef};
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;

/// `Py_file_input`.
const FILE_INPUT: c_int = 257;
/// `PyCompilerFlags`, as `compile` has them for a `str`: it is UTF-8, whatever a comment in it says, and is Python 3.14.
const FLAGS: [c_int; 2] = [0x100 | 0x800, 14];
const DEFAULT_OPTIMIZATION: c_int = -1;

const FUNCTION: c_int = 1;
const ASYNC_FUNCTION: c_int = 2;
/// `if`, `with` and `try`, under which a function is still at the top level.
const MAY_HOLD_FUNCTIONS: [c_int; 3] = [13, 14, 18];

/// `struct _mod`, for a module.
#[repr(C)]
struct Module {
    kind: c_int,
    body: *mut Statements,
}

/// `asdl_stmt_seq`. The array that `items` points to follows it.
#[repr(C)]
struct Statements {
    len: usize,
    items: *mut *mut Statement,
}

/// The start of `struct _stmt`. All but `kind` is only that of a function.
#[repr(C)]
struct Statement {
    kind: c_int,
    name: *mut Object,
    arguments: *mut c_void,
    body: *mut Statements,
}

#[link(wasm_import_module = "python")]
unsafe extern "C" {
    fn _PyArena_New() -> *mut c_void;
    fn _PyArena_Free(arena: *mut c_void);
    fn _PyParser_ASTFromString(
        source: *const c_char,
        path: *mut Object,
        mode: c_int,
        flags: &mut [c_int; 2],
        arena: *mut c_void,
    ) -> *mut Module;
    fn _PyAST_Compile(
        tree: *mut Module,
        path: *mut Object,
        flags: &mut [c_int; 2],
        optimization: c_int,
        arena: *mut c_void,
    ) -> *mut Object;
    fn PyAST_mod2obj(tree: *mut Module) -> *mut Object;
}

/// Returns a tuple of the code and the shortened `ast.Module`, or null with an exception set.
///
/// # Safety
///
/// `source` must be a C string in UTF-8, and `path` a `str`.
pub unsafe fn compile(source: *const c_char, path: *mut Object) -> *mut Object {
    // SAFETY: each pointer is checked for null, and the tree is used only while its arena lives. `N` takes an object over.
    unsafe {
        let (arena, mut flags) = (_PyArena_New(), FLAGS);
        if arena.is_null() {
            return null_mut();
        }
        let tree = _PyParser_ASTFromString(source, path, FILE_INPUT, &mut flags, arena);
        let code = if tree.is_null() {
            null_mut()
        } else {
            _PyAST_Compile(tree, path, &mut flags, DEFAULT_OPTIMIZATION, arena)
        };
        let outline = if code.is_null() { null_mut() } else { PyAST_mod2obj(shorten(tree)) };
        _PyArena_Free(arena);
        if outline.is_null() {
            Py_DecRef(code);
            return null_mut();
        }
        Py_BuildValue(c"NN".as_ptr(), code, outline)
    }
}

/// Drops the statements that define no function, and all of a function's body but the place of its docstring.
///
/// # Safety
///
/// `tree` must be what the parser has made of a file, and nothing else may use it.
unsafe fn shorten(tree: *mut Module) -> *mut Module {
    // SAFETY: the layouts are CPython's. An empty module has no statements, and a function has at least one.
    unsafe {
        let Some(body) = (*tree).body.as_mut() else { return tree };
        let (items, mut kept) = (std::slice::from_raw_parts_mut(body.items, body.len), 0);
        for index in 0..items.len() {
            match (*items[index]).kind {
                FUNCTION | ASYNC_FUNCTION => (*(*items[index]).body).len = 1,
                kind if MAY_HOLD_FUNCTIONS.contains(&kind) => {}
                _ => continue,
            }
            items[kept] = items[index];
            kept += 1;
        }
        body.len = kept;
    }
    tree
}
