//! A compiled module, as the host keeps it for its workers.

use super::origin::Origin;
use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use wexec_sys::process::max_handles;
use wexec_sys::{Child, Handle, HeldFile, seal};
use wexec_wire::message::{ArtifactId, CodeSettings, Description};

/// How many small artifacts in a process hold a descriptor. Workers share the pages of those that do.
static MAX_OPEN: LazyLock<usize> = LazyLock::new(|| (max_handles() / 32).clamp(32, 1024) as usize);
/// From this size on, an artifact is too large to copy whenever a worker needs it.
const LARGE: usize = 8 << 20;

static OPEN: AtomicUsize = AtomicUsize::new(0);
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

/// Workers only ever map a sealed copy or a held file, so what was checked is what runs, whatever happens to the disk cache.
pub(crate) struct Artifact {
    pub(crate) id: ArtifactId,
    pub(crate) description: Description,
    pub(crate) settings: CodeSettings,
    /// The size of its code and memory images.
    pub(crate) len: usize,
    pub(crate) origin: Origin,
    code: Code,
}

enum Code {
    Open(Handle),
    InMemory(Vec<u8>),
    Held(HeldFile),
}

impl Artifact {
    /// `fill` writes its `len` bytes, straight to where they stay. It starts again if that was a file, and failed.
    pub(crate) fn new(
        description: Description,
        settings: CodeSettings,
        len: usize,
        mut fill: impl FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let may_open = len >= LARGE || len > 0 && OPEN.load(Ordering::Relaxed) < *MAX_OPEN;
        let code = match may_open.then(|| seal(&mut fill)) {
            Some(Ok(file)) => {
                OPEN.fetch_add(1, Ordering::Relaxed);
                Code::Open(file)
            }
            None | Some(Err(_)) => {
                let mut code = Vec::with_capacity(len);
                fill(&mut code)?;
                Code::InMemory(code)
            }
        };
        Ok(Self::of(description, settings, len, code))
    }

    /// The first `len` bytes of `file` must have been checked since it was held.
    pub(crate) fn held(description: Description, settings: CodeSettings, len: usize, file: HeldFile) -> Self {
        Self::of(description, settings, len, Code::Held(file))
    }

    fn of(description: Description, settings: CodeSettings, len: usize, code: Code) -> Self {
        let id = ArtifactId(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        Self { id, description, settings, len, origin: Origin::default(), code }
    }

    /// The handle is only for `worker`.
    pub(crate) fn with_handle<T>(&self, worker: &Child, with: impl FnOnce(&Handle) -> io::Result<T>) -> io::Result<T> {
        match &self.code {
            Code::Open(file) => with(file),
            Code::InMemory(code) => with(&seal(|file| file.write_all(code))?),
            Code::Held(file) => with(&file.lend(worker)?),
        }
    }
}

impl Drop for Artifact {
    fn drop(&mut self) {
        OPEN.fetch_sub(usize::from(matches!(self.code, Code::Open(_))), Ordering::Relaxed);
    }
}
