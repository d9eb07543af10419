//! What most scripts never use: the bytecode of `lib`, locale data, time zones and the constants of large crates.
//!
//! It is in passive segments, which stay in the compiled code that all instances share, and so are in no image. The
//! linker adds them, and defines the two functions that read them. `packer/src/main.rs` has the layout.

use rquickjs::{Ctx, Error, Exception, Function, Result, Value, qjs};
use std::cell::Cell;
use std::cmp::Ordering;

#[link(wasm_import_module = "pack")]
unsafe extern "C" {
    fn read_pack(into: *mut u8, offset: usize, len: usize);
    fn write_tables();
}

thread_local! {
    static HAS_TABLES: Cell<bool> = const { Cell::new(false) };
}

/// Puts the constants of all crates but a few, which `linker/src/pack.rs` lists, in their places, which hold zeros until then.
///
/// Call it before any code of theirs.
#[inline(never)]
pub fn load_tables() {
    if !HAS_TABLES.replace(true) {
        // SAFETY: it writes only those constants, and nothing has read them yet.
        unsafe { write_tables() }
    }
}

fn read(offset: usize, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len);
    // SAFETY: there is room for `len` bytes, and it writes all of them or traps.
    unsafe {
        read_pack(bytes.as_mut_ptr(), offset, len);
        bytes.set_len(len);
    }
    bytes
}

/// The pack starts with an array of these.
fn number(index: usize) -> usize {
    let mut bytes = [0; size_of::<u32>()];
    // SAFETY: it writes only within the array.
    unsafe { read_pack(bytes.as_mut_ptr(), index * bytes.len(), bytes.len()) };
    u32::from_le_bytes(bytes) as usize
}

/// Returns the offset and the length of an entry's contents.
pub fn find(name: &str) -> Option<(usize, usize)> {
    let (mut low, mut high) = (0, number(0));
    while low < high {
        let middle = low.midpoint(high);
        let [name_start, start, end] = [1, 2, 3].map(|field| number(2 * middle + field));
        match read(name_start, start - name_start).as_slice().cmp(name.as_bytes()) {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => return Some((start, end - start)),
        }
    }
    None
}

pub fn get(name: &str) -> Option<Vec<u8>> {
    find(name).map(|(offset, len)| read(offset, len))
}

/// Returns a file of `lib`, as a function of `module`, `require` and `native`.
pub fn load_library(ctx: Ctx<'_>, name: String) -> Result<Function<'_>> {
    let missing = || Exception::throw_internal(&ctx, &format!("the engine has no file `{name}`"));
    let bytecode = get(&format!("lib/{name}")).ok_or_else(missing)?;
    let raw = ctx.as_raw().as_ptr();
    // SAFETY: the same version of QuickJS has written the bytecode. `JS_EvalFunction` takes over the value that was read.
    let function = unsafe {
        let code = qjs::JS_ReadObject(raw, bytecode.as_ptr(), bytecode.len() as _, qjs::JS_READ_OBJ_BYTECODE as _);
        Value::from_raw(ctx.clone(), if qjs::JS_IsException(code) { code } else { qjs::JS_EvalFunction(raw, code) })
    };
    function.into_function().ok_or(Error::Exception)
}
