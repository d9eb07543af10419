//! Files that hold pages of a guest's memory.

use crate::os::{self, ends::Handle};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};

/// A file without a name. Where it can be mapped, all who do so share its pages until they write to one.
pub struct PageFile(File);

impl PageFile {
    pub fn new() -> io::Result<Self> {
        os::pages::create().map(Self)
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        // A worker without a folder may not call `pwrite`.
        (&self.0).seek(SeekFrom::Start(offset))?;
        (&self.0).write_all(bytes)
    }

    /// On Linux nobody can change it afterwards. Elsewhere that is left to its tenant's workers, which alone have it.
    pub fn seal(&self) -> io::Result<()> {
        os::pages::seal(&self.0)
    }

    /// Whether it is as sealed as the system allows.
    pub fn is_sealed(&self) -> bool {
        os::pages::is_sealed(&self.0)
    }

    /// Makes `memory` a private copy of the file from `offset` on, and frees the pages that it had.
    ///
    /// # Safety
    ///
    /// `memory` must be whole pages of a mapping whose owner only ever unmaps or replaces them. While they are mapped,
    /// that part of the file may only be written with what `memory` holds at that time. After an error, `memory` must not
    /// be used again.
    pub unsafe fn map_over(&self, memory: &mut [u8], offset: u64) -> io::Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { os::pages::map_over(&self.0, memory, offset) }
    }
}

impl From<PageFile> for Handle {
    fn from(file: PageFile) -> Self {
        Self(file.0)
    }
}

impl From<Handle> for PageFile {
    fn from(handle: Handle) -> Self {
        Self(handle.0)
    }
}
