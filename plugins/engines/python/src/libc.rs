//! What CPython needs of libc and Rust's does not have. Whatever WASI 0.1 cannot do fails as C says it may.

use std::ffi::{c_char, c_int};
use std::ptr::null;

const ENOTSUP: c_int = 58;
const EAI_FAIL: c_int = -4;
const MONOTONIC_CLOCK: u32 = 1;
const CPU_CLOCK: u32 = 2;
/// What `sysconf` says a tick of `times` is.
const NANOS_PER_TICK: u64 = 10_000_000;

unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
}

#[link(wasm_import_module = "wasi_snapshot_preview1")]
unsafe extern "C" {
    fn clock_time_get(clock: u32, precision: u64, time: *mut u64) -> u32;
}

#[unsafe(no_mangle)]
static mut h_errno: c_int = 0;

/// Defines functions that take some words and return one.
macro_rules! returning {
    ($type:ty = $value:expr; $($name:ident($($word:tt)*))*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($word: usize),*) -> $type {
            $value
        }
    )*};
}

fn unsupported() -> c_int {
    // SAFETY: this is the address of `errno`.
    unsafe { *__errno_location() = ENOTSUP };
    -1
}

returning! { c_int = unsupported();
    socket(_ _ _) bind(_ _ _) listen(_ _) connect(_ _ _) getsockname(_ _ _) getpeername(_ _ _) setsockopt(_ _ _ _ _)
    recvfrom(_ _ _ _ _ _) sendto(_ _ _ _ _ _) raise(_)
}
returning! { c_int = EAI_FAIL; getaddrinfo(_ _ _ _) getnameinfo(_ _ _ _ _ _ _) }
returning! { *const c_char = null();
    gethostbyname(_) gethostbyaddr(_ _ _) getservbyname(_ _) getservbyport(_ _) getprotobyname(_) dlopen(_ _) dlsym(_ _)
}
returning! { *const c_char = c"there is no network, but for the HTTP requests that `--allow-host` grants".as_ptr(); gai_strerror(_) hstrerror(_) }
returning! { *const c_char = c"native extension modules cannot be loaded".as_ptr(); dlerror() }
returning! { *const c_char = c"Unknown signal".as_ptr(); strsignal(_) }
returning! { () = (); freeaddrinfo(_) }
returning! { c_int = 1; getpid() }
// No signal ever arrives, so a handler may be set. The one before it was always the default.
returning! { usize = 0; signal(_ _) }

/// Only the addresses of these two matter, so their bodies must differ from any other.
#[unsafe(no_mangle)]
extern "C" fn __SIG_IGN(_: c_int) {
    unreachable!("`SIG_IGN` is not a function")
}

#[unsafe(no_mangle)]
extern "C" fn __SIG_ERR(_: c_int) {
    unreachable!("`SIG_ERR` is not a function")
}

fn nanos(clock: u32) -> u64 {
    let mut time = 0;
    // SAFETY: WASI writes one `u64`.
    unsafe { clock_time_get(clock, 1, &mut time) };
    time
}

/// The job's CPU time, in nanoseconds.
#[unsafe(no_mangle)]
extern "C" fn clock() -> u64 {
    nanos(CPU_CLOCK)
}

#[unsafe(no_mangle)]
extern "C" fn times(times: &mut [u64; 4]) -> u64 {
    *times = [nanos(CPU_CLOCK) / NANOS_PER_TICK, 0, 0, 0];
    nanos(MONOTONIC_CLOCK) / NANOS_PER_TICK
}
