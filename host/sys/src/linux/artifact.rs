//! Compiled code on its way from the host to a worker, in memory that nobody can change.

use super::confine::path_of;
use super::ends::Handle;
use super::shared::{FIXED_SIZE, memory_file};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Makes a file in memory that holds what `fill` writes, and that nobody can change afterwards.
pub fn seal(fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Handle> {
    let mut file = memory_file("wexec-artifact")?;
    fill(&mut file)?;
    fcntl(&file, FcntlArg::F_ADD_SEALS(FIXED_SIZE | SealFlag::F_SEAL_WRITE))?;
    Ok(Handle(file))
}

/// Exactly what wasmtime serialized in a compiler process. It cannot change, and so it is safe to run.
pub struct SealedArtifact {
    id: u64,
    file: File,
}

impl SealedArtifact {
    /// # Safety
    ///
    /// `handle` must come from [`seal`], and hold an unchanged artifact from a compiler process of this build.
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

    /// A path that opens it. Where `/proc` is not mounted there may be none.
    pub fn path(&self) -> Option<PathBuf> {
        Some(PathBuf::from(path_of(&self.file))).filter(|path| File::open(path).is_ok())
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.file.metadata()?.len() as usize];
        self.file.read_exact_at(&mut bytes, 0).map(|()| bytes)
    }
}
