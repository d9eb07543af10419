//! SQLite's locks and temporary files.
//!
//! WASI cannot lock a file, so SQLite makes a folder beside the database, and one connection shuts out all others. Here
//! the connections of an instance share that folder, and follow SQLite's usual rules among themselves. The folder still
//! shuts out other instances, for as long as any of these connections has a lock.

use crate::files::is_granted;
use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs;
use std::io::ErrorKind;
use wexec_engine_abi::{Fact, guest};

const OK: c_int = 0;
const PERM: c_int = 3;
const BUSY: c_int = 5;
const IOERR_UNLOCK: c_int = 10 | 8 << 8;
const IOERR_LOCK: c_int = 10 | 15 << 8;

/// The levels of a lock.
const NONE: c_int = 0;
const SHARED: c_int = 1;
const RESERVED: c_int = 2;
const PENDING: c_int = 3;
const EXCLUSIVE: c_int = 4;

const CANNOT_OPEN: &CStr =
    c"unable to open database file (a job can only write in a granted folder; `--scratch /` gives it one)";
const CANNOT_LOCK: &CStr =
    c"access permission denied (no lock can be made in a read-only folder; open `file:PATH?immutable=1` as a URI)";

/// The start of SQLite's `unixFile`.
#[repr(C)]
struct File {
    unused: [usize; 6],
    /// `lockingContext`: the path of the folder that stands for the lock.
    folder: *const c_char,
}

#[link(wasm_import_module = "python")]
unsafe extern "C" {
    fn dotlockClose(file: *const File) -> c_int;
    fn unixGetTempname(room: usize, path: *mut u8) -> c_int;
    fn sqlite3_errmsg(connection: *mut c_void) -> *const c_char;
}

/// A connection's lock on one database.
struct Lock {
    file: *const File,
    folder: String,
    level: c_int,
    /// The top level took it. Every job has a copy of it, so no other connection may rely on its folder.
    is_inherited: bool,
}

thread_local! {
    static LOCKS: RefCell<Vec<Lock>> = const { RefCell::new(Vec::new()) };
}

pub fn before_snapshot() {
    LOCKS.with_borrow_mut(|locks| locks.iter_mut().for_each(|lock| lock.is_inherited = true));
}

impl Lock {
    /// The highest level among the `others` that share its folder.
    fn highest_of(&self, others: &[Self]) -> c_int {
        let sharing = others.iter().filter(|it| it.folder == self.folder && it.is_inherited == self.is_inherited);
        sharing.map(|it| it.level).max().unwrap_or(NONE)
    }

    /// `others` is the highest level that another connection has.
    fn raise(&mut self, level: c_int, others: c_int) -> c_int {
        if self.level >= level {
            return OK;
        }
        if others >= if level == SHARED { PENDING } else { RESERVED } {
            return BUSY;
        }
        if level == EXCLUSIVE && others == SHARED {
            // A writer that waits for readers keeps new ones out.
            if self.level == RESERVED {
                self.level = PENDING;
            }
            return BUSY;
        }
        if self.level == NONE && others == NONE {
            match fs::create_dir(&self.folder).map_err(|error| error.kind()) {
                Ok(()) => {}
                Err(ErrorKind::AlreadyExists) => return BUSY,
                Err(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem) => return PERM,
                Err(_) => return IOERR_LOCK,
            }
        }
        self.level = level;
        OK
    }

    fn lower(&mut self, level: c_int, others: c_int) -> c_int {
        let is_last = self.level > NONE && level == NONE && others == NONE;
        self.level = self.level.min(level);
        match is_last.then(|| fs::remove_dir(&self.folder)) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => IOERR_UNLOCK,
            _ => OK,
        }
    }
}

/// Calls `change` with the lock of `file`, and the highest level that another connection has on its database.
///
/// # Safety
///
/// `file` must be open, and be one that SQLite locks with a folder.
unsafe fn with_lock(file: *const File, change: impl FnOnce(&mut Lock, c_int) -> c_int) -> c_int {
    LOCKS.with_borrow_mut(|locks| {
        let held = locks.iter().position(|lock| lock.file == file).map(|index| locks.swap_remove(index));
        let mut lock = held.unwrap_or_else(|| {
            // SAFETY: such a file has the path as a C string.
            let folder = unsafe { CStr::from_ptr((*file).folder) }.to_string_lossy().into_owned();
            Lock { file, folder, level: NONE, is_inherited: false }
        });
        let others = lock.highest_of(locks);
        let result = change(&mut lock, others);
        locks.extend((lock.level > NONE).then_some(lock));
        result
    })
}

/// # Safety
///
/// As for [`with_lock`].
#[unsafe(export_name = "override_dotlockLock")]
unsafe extern "C" fn lock(file: *const File, level: c_int) -> c_int {
    // SAFETY: as the caller promises.
    unsafe { with_lock(file, |lock, others| lock.raise(level, others)) }
}

/// # Safety
///
/// As for [`with_lock`].
#[unsafe(export_name = "override_dotlockUnlock")]
unsafe extern "C" fn unlock(file: *const File, level: c_int) -> c_int {
    // SAFETY: as the caller promises.
    unsafe { with_lock(file, |lock, others| lock.lower(level, others)) }
}

/// SQLite asks this while it has a shared lock, to tell the journal of a writer from one that a crash has left.
///
/// # Safety
///
/// As for [`with_lock`].
#[unsafe(export_name = "override_dotlockCheckReservedLock")]
unsafe extern "C" fn check_reserved(file: *const File, is_reserved: &mut c_int) -> c_int {
    // SAFETY: as the caller promises.
    *is_reserved = unsafe { with_lock(file, |lock, others| c_int::from(lock.level.max(others) >= RESERVED)) };
    OK
}

/// SQLite's own function knows of no lock, and so leaves the folder alone.
///
/// # Safety
///
/// As for [`with_lock`].
#[unsafe(export_name = "override_dotlockClose")]
unsafe extern "C" fn close(file: *const File) -> c_int {
    // SAFETY: as the caller promises.
    unsafe {
        unlock(file, NONE);
        dotlockClose(file)
    }
}

/// Names a temporary file in the scratch folder, if there is one.
///
/// # Safety
///
/// There must be `room` bytes at `path`.
#[unsafe(export_name = "override_unixGetTempname")]
unsafe extern "C" fn name_temporary_file(room: usize, path: *mut u8) -> c_int {
    let name = guest::fact(Fact::Scratch).map(|scratch| {
        let mut random = [0; 8];
        guest::fill_random(&mut random);
        let file = format!("/sqlite-{:x}\0\0", u64::from_le_bytes(random));
        [b"/", scratch.as_slice(), file.as_bytes()].concat()
    });
    // SAFETY: as the caller promises, and the name is only copied if it fits.
    unsafe {
        let Some(name) = name.filter(|name| name.len() <= room) else { return unixGetTempname(room, path) };
        path.copy_from_nonoverlapping(name.as_ptr(), name.len());
    }
    OK
}

/// Adds the way out to the errors that come of the job's grants.
///
/// # Safety
///
/// As for `sqlite3_errmsg`.
#[unsafe(no_mangle)]
unsafe extern "C" fn override_sqlite3_errmsg(connection: *mut c_void) -> *const c_char {
    // SAFETY: as the caller promises. SQLite always returns a C string.
    let message = unsafe { CStr::from_ptr(sqlite3_errmsg(connection)) };
    match message.to_bytes() {
        b"unable to open database file" if guest::fact(Fact::Scratch).is_none() || !is_granted(".") => CANNOT_OPEN,
        b"access permission denied" => CANNOT_LOCK,
        _ => message,
    }
    .as_ptr()
}
