//! What CPython expects of files and WASI does not have: the paths in `/dev`. A write that fails for want of a grant
//! says so.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;
use wexec_engine_abi::{Device, guest};

const EBADF: c_int = 8;
const EEXIST: c_int = 20;
const ENOENT: c_int = 44;
const ENOTDIR: c_int = 54;
const EPERM: c_int = 63;
const O_CREAT: c_int = 1 << 12;
const O_DIRECTORY: c_int = 2 << 12;
const O_EXCL: c_int = 4 << 12;
const O_WRONLY: c_int = 1 << 28;

const NO_GRANT: &CStr =
    c"No such file or directory (no folder is granted there; `--scratch /` gives a job a working folder to write in)";
const READ_ONLY: &CStr =
    c"Operation not permitted (the path is not granted for writing; `--scratch` gives a job a folder to write in)";

unsafe extern "C" {
    safe fn __errno_location() -> *mut c_int;
    safe fn strerror(errno: c_int) -> *const c_char;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn close(fd: c_int) -> c_int;
    fn mkdir(path: *const c_char, mode: u32) -> c_int;
    fn chdir(path: *const c_char) -> c_int;
    fn strdup(text: *const c_char) -> *mut c_char;
    static mut __wasilibc_cwd: *mut c_char;
    fn access(path: *const c_char, mode: c_int) -> c_int;
    fn stat(path: *const c_char, status: *mut c_void) -> c_int;
    fn lstat(path: *const c_char, status: *mut c_void) -> c_int;
    fn fstat(fd: c_int, status: *mut c_void) -> c_int;
}

thread_local! {
    /// The `errno` of a write that has just been refused, and the text that `strerror` is to give for it, once.
    static REFUSAL: Cell<Option<(c_int, &'static CStr)>> = const { Cell::new(None) };
}

/// What a path in `/dev` stands for.
#[derive(Clone, Copy)]
enum Special {
    Device(Device),
    Descriptor(c_int),
}

impl Special {
    /// # Safety
    ///
    /// `path` must be a C string.
    unsafe fn at(path: *const c_char) -> Option<Self> {
        // SAFETY: as the caller promises.
        Some(match unsafe { CStr::from_ptr(path) }.to_bytes().strip_prefix(b"/dev/")? {
            b"null" => Self::Device(Device::Null),
            b"zero" => Self::Device(Device::Zero),
            b"random" | b"urandom" => Self::Device(Device::Random),
            b"stdin" => Self::Descriptor(0),
            b"stdout" => Self::Descriptor(1),
            b"stderr" => Self::Descriptor(2),
            name => Self::Descriptor(str::from_utf8(name.strip_prefix(b"fd/")?).ok()?.parse().ok()?),
        })
    }

    /// Returns a new descriptor, or -1 with `errno` set.
    fn open(self) -> c_int {
        match self {
            Self::Device(device) => guest::open_device(device).unwrap_or_else(fail),
            Self::Descriptor(fd) => {
                guest::duplicate(fd).unwrap_or_else(|it| fail(if it == EBADF { ENOENT } else { it }))
            }
        }
    }

    /// Does what `stat` does. If `status` is null, it only says whether there is such a file.
    ///
    /// # Safety
    ///
    /// Unless it is null, there must be room for the status.
    unsafe fn stat(self, status: *mut c_void) -> c_int {
        let fd = self.open();
        if fd < 0 {
            return -1;
        }
        // SAFETY: the descriptor is this function's own. A status starts with its device and inode, of 64 bits each.
        unsafe {
            let result = if status.is_null() { 0 } else { fstat(fd, status) };
            // No stream has an inode, so `shutil` would take all three for the same file.
            if let (Self::Descriptor(original), Some([0, inode @ 0])) = (self, status.cast::<[u64; 2]>().as_mut()) {
                *inode = 1 + original as u64;
            }
            close(fd);
            result
        }
    }
}

fn errno() -> c_int {
    // SAFETY: this is the address of `errno`.
    unsafe { *__errno_location() }
}

fn fail(errno: c_int) -> c_int {
    // SAFETY: this is the address of `errno`.
    unsafe { *__errno_location() = errno };
    -1
}

/// Whether `path` is in a granted folder, be there such a file or not.
pub fn is_granted(path: &str) -> bool {
    Path::new(path).ancestors().any(|folder| if folder == "" { Path::new(".").exists() } else { folder.exists() })
}

/// Passes on the `result` of a call that writes at `path`, and notes why it has failed if the grants are the reason.
fn explain(result: c_int, path: &CStr) -> c_int {
    if result >= 0 {
        return result;
    }
    let errno = errno();
    REFUSAL.set(match errno {
        ENOENT if !path.is_empty() && !is_granted(&path.to_string_lossy()) => Some((errno, NO_GRANT)),
        EPERM => Some((errno, READ_ONLY)),
        _ => None,
    });
    fail(errno)
}

/// CPython asks for the text of an error as soon as a call has failed.
#[unsafe(no_mangle)]
extern "C" fn override_strerror(errno: c_int) -> *const c_char {
    REFUSAL.take().filter(|&(refused, _)| refused == errno).map_or_else(|| strerror(errno), |(_, text)| text.as_ptr())
}

/// The last parameter points to the mode, which WASI has no use for.
///
/// # Safety
///
/// As for `open`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_open(path: *const c_char, flags: c_int, _: *const c_void) -> c_int {
    // SQLite tries again to read what it may not write, and asks for no text in between.
    REFUSAL.set(None);
    // SAFETY: the caller promises a C string.
    unsafe {
        match Special::at(path) {
            Some(_) if flags & O_DIRECTORY != 0 => fail(ENOTDIR),
            Some(_) if flags & (O_CREAT | O_EXCL) == O_CREAT | O_EXCL => fail(EEXIST),
            Some(special) => special.open(),
            None if flags & (O_CREAT | O_WRONLY) != 0 => explain(open(path, flags, 0), CStr::from_ptr(path)),
            None => open(path, flags, 0),
        }
    }
}

/// # Safety
///
/// As for `mkdir`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_mkdir(path: *const c_char, mode: u32) -> c_int {
    // SAFETY: the caller promises a C string.
    unsafe { explain(mkdir(path, mode), CStr::from_ptr(path)) }
}

/// A job starts in `/`, so it can go back there even if no folder is granted at that path.
///
/// # Safety
///
/// As for `chdir`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_chdir(path: *const c_char) -> c_int {
    // SAFETY: the caller promises a C string. There is one thread, and libc may free the copy when it next moves.
    unsafe {
        let result = chdir(path);
        if result == 0 || CStr::from_ptr(path) != c"/" {
            return result;
        }
        let root = strdup(path);
        if root.is_null() {
            return result;
        }
        __wasilibc_cwd = root;
    }
    0
}

/// # Safety
///
/// As for `stat`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_stat(path: *const c_char, status: *mut c_void) -> c_int {
    // SAFETY: the caller promises a C string, and room for the status.
    unsafe { Special::at(path).map_or_else(|| stat(path, status), |special| special.stat(status)) }
}

/// # Safety
///
/// As for `lstat`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_lstat(path: *const c_char, status: *mut c_void) -> c_int {
    // SAFETY: the caller promises a C string, and room for the status.
    unsafe { Special::at(path).map_or_else(|| lstat(path, status), |special| special.stat(status)) }
}

/// # Safety
///
/// As for `access`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_access(path: *const c_char, mode: c_int) -> c_int {
    // SAFETY: the caller promises a C string.
    unsafe { Special::at(path).map_or_else(|| access(path, mode), |special| special.stat(std::ptr::null_mut())) }
}
