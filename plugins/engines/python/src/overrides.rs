//! Functions that `engine-linker` has CPython call in place of its own or libc's.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wexec_engine_abi::guest;

unsafe extern "C" {
    fn fstat(fd: c_int, status: *mut c_void) -> c_int;
}

static MAY_HAVE_NEW_FILE: AtomicBool = AtomicBool::new(false);

/// Whether a file object may have been made since this was last asked.
pub fn may_have_new_file() -> bool {
    MAY_HAVE_NEW_FILE.load(Relaxed) && MAY_HAVE_NEW_FILE.swap(false, Relaxed)
}

/// Making a file object always comes here, whether from a path or from a descriptor.
///
/// # Safety
///
/// As for `fstat`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_fstat(fd: c_int, status: *mut c_void) -> c_int {
    MAY_HAVE_NEW_FILE.store(true, Relaxed);
    // SAFETY: the caller promises room for the status.
    unsafe { fstat(fd, status) }
}

/// CPython asks this where its stack ends.
#[unsafe(no_mangle)]
extern "C" fn override_pthread_attr_getstack(_: *const c_void, start: &mut usize, len: &mut usize) -> c_int {
    let segment = guest::stack::current();
    (*start, *len) = (segment.start, segment.len());
    0
}

/// SQLite's own generator has no seed on WASI, so every job would draw the same numbers.
///
/// # Safety
///
/// Unless `len` is at most 0 or `bytes` is null, there must be room for `len` bytes there.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_sqlite3_randomness(len: c_int, bytes: *mut u8) {
    if len > 0 && !bytes.is_null() {
        // SAFETY: as the caller promises.
        guest::fill_random(unsafe { std::slice::from_raw_parts_mut(bytes, len as usize) });
    }
}
