//! Files that have no name, and that nobody else can have open for writing.

use super::ends::Handle;
use crate::FileInfo;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use tempfile::NamedTempFile;

pub use crate::portable::HeldFile;
pub(crate) use crate::portable::path;

/// It is read-only for as long as it has a name, since a guest may have been granted the temporary directory.
fn create() -> io::Result<NamedTempFile> {
    let created = tempfile::Builder::new().prefix("wexec-").permissions(Permissions::from_mode(0o400)).tempfile();
    created.map_err(|error| io::Error::new(error.kind(), format!("cannot write to the temporary directory: {error}")))
}

pub(crate) fn unnamed_file() -> io::Result<File> {
    create().map(NamedTempFile::into_file)
}

/// Makes a file that holds what `fill` writes, and that nobody can change afterwards.
pub fn seal(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Handle> {
    let named = create()?;
    let (reader, mut writer) = (File::open(named.path())?, named.into_file());
    if FileInfo::of(&reader)?.id != FileInfo::of(&writer)?.id {
        return Err(io::Error::other("a file in the temporary directory has been replaced"));
    }
    fill(&mut writer).map(|()| Handle(reader))
}
