//! Files that nobody else can open, and that go with their last handle.

use super::ends::Handle;
use super::win32::{duplicate, own, this_process};
use std::fs::File;
use std::io::{self, Write};
use std::os::windows::fs::OpenOptionsExt;
use windows_sys::Win32::Storage::FileSystem::*;

pub use crate::portable::HeldFile;
pub(crate) use crate::portable::path;

/// wasmtime maps only a real file, and only through a handle with these rights.
const RUNNING: u32 = FILE_GENERIC_READ | FILE_GENERIC_EXECUTE;

/// The system keeps it in memory for as long as it can.
pub(crate) fn unshared_file() -> io::Result<File> {
    let mut options = File::options();
    options.write(true).create_new(true).access_mode(RUNNING | FILE_GENERIC_WRITE | DELETE).share_mode(0);
    options.attributes(FILE_ATTRIBUTE_TEMPORARY).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    match tempfile::Builder::new().prefix("wexec-").disable_cleanup(true).make(|path| options.open(path)) {
        Ok(made) => Ok(made.into_file()),
        Err(error) => Err(io::Error::new(error.kind(), format!("cannot write to the temporary directory: {error}"))),
    }
}

/// Makes a file that holds what `fill` writes, and that nobody can change afterwards.
pub fn seal(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Handle> {
    let mut file = unshared_file()?;
    fill(&mut file)?;
    // SAFETY: the copy is new.
    Ok(Handle(unsafe { own(duplicate(&file, this_process(), Some(RUNNING))?) }?.into()))
}
