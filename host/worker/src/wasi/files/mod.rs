//! The files that a guest has opened, as wasmtime holds them.

mod removable;

pub(super) use removable::NextFile;

use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::{Errno, Fdflags, Filestat, Filetype, Lookupflags, Oflags, Rights, Whence};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wexec_wire::lock;
use wexec_wire::message::MAX_PATH;
use wiggle::{GuestMemory, GuestPtr};

/// The files of one WASI context that nothing names any more, and that have yet to be closed.
#[derive(Clone, Default)]
pub(super) struct Unused(Arc<Mutex<Vec<u32>>>);

impl Unused {
    pub(super) fn close_all(&self, wasi: &mut WasiP1Ctx) {
        for number in lock(&self.0).drain(..) {
            at_once(wasi.fd_close(&mut no_memory(), number.into()));
        }
    }
}

/// A file or folder that stays open for as long as a descriptor or a `State` names it.
pub(super) struct OpenFile {
    /// wasmtime's number for it.
    pub(super) number: u32,
    /// `None` in the scratch folder, which no other instance has.
    pub(super) origin: Option<Origin>,
    unused: Unused,
}

impl Drop for OpenFile {
    fn drop(&mut self) {
        lock(&self.unused.0).push(self.number);
    }
}

/// Where a file was opened.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Origin {
    /// An index into the plugin's mounts.
    pub(super) mount: usize,
    pub(super) path: String,
}

impl Origin {
    pub(super) fn of_mount(mount: usize) -> Self {
        Self { mount, path: ".".to_owned() }
    }

    pub(super) fn join(&self, path: &[u8]) -> Option<Self> {
        let path = str::from_utf8(path).ok().filter(|path| self.path.len() + path.len() < MAX_PATH)?;
        Some(Self { mount: self.mount, path: format!("{}/{path}", self.path) })
    }
}

/// What a guest can change about an open file.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Cursor {
    position: u64,
    flags: u16,
}

/// All that it takes to open a file again in another instance.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    pub(super) origin: Origin,
    pub(super) inode: u64,
    pub(super) opened: Opened,
}

/// How a file is open. It is a part of a saved state, and has the bits of WASI 0.1.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Opened {
    rights: u64,
    cursor: Cursor,
}

impl OpenFile {
    pub(super) fn new(number: u32, origin: Option<Origin>, unused: &Unused) -> Self {
        Self { number, origin, unused: unused.clone() }
    }

    /// Whether it is open in the context that `unused` goes with.
    pub(super) fn belongs_with(&self, unused: &Unused) -> bool {
        Arc::ptr_eq(&self.unused.0, &unused.0)
    }

    /// A folder has no position.
    pub(super) fn cursor(&self, wasi: &mut WasiP1Ctx) -> Cursor {
        let Ok(position) = wasi.fd_tell(&mut no_memory(), self.number.into()) else { return Cursor::default() };
        let status = at_once(wasi.fd_fdstat_get(&mut no_memory(), self.number.into()));
        Cursor { position, flags: status.map_or(0, |status| status.fs_flags.bits()) }
    }

    /// Both calls fail for a folder, and only for that.
    pub(super) fn set_cursor(&self, wasi: &mut WasiP1Ctx, Cursor { position, flags }: Cursor) {
        at_once(wasi.fd_seek(&mut no_memory(), self.number.into(), position.cast_signed(), Whence::Set));
        let flags = Fdflags::from_bits_truncate(flags) & (Fdflags::APPEND | Fdflags::NONBLOCK);
        let _ = wasi.fd_fdstat_set_flags(&mut no_memory(), self.number.into(), flags);
    }

    pub(super) fn opened(&self, wasi: &mut WasiP1Ctx) -> Option<Opened> {
        let status = at_once(wasi.fd_fdstat_get(&mut no_memory(), self.number.into()))?;
        let rights = status.fs_rights_base & (Rights::FD_READ | Rights::FD_WRITE);
        Some(Opened { rights: rights.bits(), cursor: self.cursor(wasi) })
    }

    /// There is none for a file that is written at a position, since instances would write over each other.
    pub(super) fn bookmark(&self, wasi: &mut WasiP1Ctx) -> Option<Bookmark> {
        let (status, opened) = (self.status(wasi)?, self.opened(wasi)?);
        let can_be_shared = matches!(status.filetype, Filetype::RegularFile | Filetype::Directory)
            && (!opened.rights().contains(Rights::FD_WRITE) || opened.flags().contains(Fdflags::APPEND));
        Some(Bookmark { origin: self.origin.clone().filter(|_| can_be_shared)?, inode: status.ino, opened })
    }

    pub(super) fn status(&self, wasi: &mut WasiP1Ctx) -> Option<Filestat> {
        at_once(wasi.fd_filestat_get(&mut no_memory(), self.number.into()))
    }
}

impl Opened {
    fn rights(self) -> Rights {
        Rights::from_bits_truncate(self.rights)
    }

    fn flags(self) -> Fdflags {
        Fdflags::from_bits_truncate(self.cursor.flags)
    }

    pub(super) fn can_read(self) -> bool {
        self.rights().contains(Rights::FD_READ)
    }

    /// Opens `path` in this way. `folder` is wasmtime's number for a granted one.
    pub(super) fn open(
        self,
        wasi: &mut WasiP1Ctx,
        folder: u32,
        path: &str,
        origin: Option<Origin>,
        unused: &Unused,
    ) -> Option<OpenFile> {
        wasi.set_hostcall_fuel(path.len());
        let next = NextFile::of(wasi);
        let number = at_once(wasi.path_open(
            &mut GuestMemory::Unshared(&mut path.as_bytes().to_owned()),
            folder.into(),
            Lookupflags::SYMLINK_FOLLOW,
            GuestPtr::new((0, path.len() as u32)),
            Oflags::empty(),
            self.rights(),
            self.rights(),
            self.flags(),
        ))?;
        next.make_removable(wasi);
        let file = OpenFile::new(number.into(), origin, unused);
        file.set_cursor(wasi, self.cursor);
        Some(file)
    }
}

impl Bookmark {
    /// Fails if the path no longer leads to the same file. `folder` is wasmtime's number for the mount.
    pub(super) fn open(&self, wasi: &mut WasiP1Ctx, folder: u32, unused: &Unused) -> Option<OpenFile> {
        let file = self.opened.open(wasi, folder, &self.origin.path, Some(self.origin.clone()), unused)?;
        (file.status(wasi)?.ino == self.inode).then_some(file)
    }
}

pub(super) fn no_memory() -> GuestMemory<'static> {
    GuestMemory::Unshared(&mut [])
}

/// The context may block its thread, so its calls on files never wait.
pub(super) fn poll_once<T>(call: impl Future<Output = T>) -> Option<T> {
    match std::pin::pin!(call).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => Some(result),
        Poll::Pending => None,
    }
}

fn at_once<T, E>(call: impl Future<Output = Result<T, E>>) -> Option<T> {
    poll_once(call)?.ok()
}

/// The result of a call, as its guest gets it.
pub(super) fn code(result: Result<(), Errno>) -> i32 {
    result.err().unwrap_or(Errno::Success) as i32
}
