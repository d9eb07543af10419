//! Compiled code on its way from the host to a worker, in a file that nobody can change.

use crate::file::read_exact_at;
use crate::os::{self, ends::Handle};
use std::fs::File;
use std::io;
use std::path::PathBuf;

/// Exactly what wasmtime serialized in a compiler process. It cannot change, and so it is safe to run.
pub struct SealedArtifact {
    id: u64,
    file: File,
}

impl SealedArtifact {
    /// # Safety
    ///
    /// `handle` must come from [`seal`](crate::seal) or [`HeldFile::lend`](crate::HeldFile::lend), and hold an unchanged artifact
    /// from a compiler process of this build.
    pub unsafe fn new(id: u64, Handle(file): Handle) -> Self {
        Self { id, file }
    }

    /// The host gives it to no other artifact.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn open(&self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// A path that opens it, where the system has one.
    pub fn path(&self) -> Option<PathBuf> {
        os::artifact::path(&self.file)
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.file.metadata()?.len() as usize];
        read_exact_at(&self.file, &mut bytes, 0).map(|()| bytes)
    }
}
