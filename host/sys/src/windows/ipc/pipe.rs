//! One end of an overlapped named pipe, which blocks or does not.
//!
//! An end that does not block has at most one operation in the background. A writer's is a write from a buffer of its own. A
//! reader's is a read of no bytes, which ends when there are some. They end on the system's completion port, since they
//! would otherwise be cancelled with the thread that began them.

use super::poll::Flag;
use crate::lock;
use crate::os::security::Descriptor;
use crate::os::win32::{check, has_code, own, random, wide};
use std::fs::File;
use std::io::{self, ErrorKind, IoSlice};
use std::mem::MaybeUninit;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use windows_sys::Win32::Foundation::{ERROR_BROKEN_PIPE, ERROR_IO_PENDING, HANDLE};
use windows_sys::Win32::Storage::FileSystem::*;
use windows_sys::Win32::System::IO::{BindIoCompletionCallback, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::*;
use windows_sys::Win32::System::WindowsProgramming::FILE_SKIP_COMPLETION_PORT_ON_SUCCESS;
use windows_sys::core::BOOL;

/// How much the system keeps for the reader.
const CAPACITY: u32 = 64 << 10;
/// The most that one operation moves.
const MAX_PIECE: usize = 1 << 20;

/// Returns the end to read, and the end to write. Nobody else can open the pipe: it has one instance, which is connected.
pub(super) fn create() -> io::Result<(OwnedHandle, OwnedHandle)> {
    let (name, private) = (format!(r"\\.\pipe\wexec-{:x}", random()), Descriptor::private("")?);
    let mode = PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
    let (wide, kind, attributes) = (wide(&name)?, PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, private.attributes());
    // SAFETY: the name ends in a NUL, the descriptor outlives the call, and the handle is new.
    let reader = unsafe { own(CreateNamedPipeW(wide.as_ptr(), mode, kind, 1, 0, CAPACITY, 0, &attributes)) }?;
    // A child that reads must not be able to act as its host.
    let mut options = File::options();
    options.write(true).custom_flags(FILE_FLAG_OVERLAPPED).security_qos_flags(SECURITY_ANONYMOUS);
    Ok((reader, options.open(name)?.into()))
}

pub(super) struct Pipe {
    handle: OwnedHandle,
    /// For the operations that are waited for.
    done: Mutex<Flag>,
    /// Unless it blocks.
    background: Option<Arc<Background>>,
}

struct Background {
    is_busy: Mutex<bool>,
    /// It is raised unless it is busy. Closing the pipe ends any operation, and so raises it too.
    idle: Flag,
}

/// The system has it until it ends.
#[repr(C)]
struct Operation {
    overlapped: OVERLAPPED,
    bytes: Vec<u8>,
    background: Arc<Background>,
}

impl Pipe {
    pub(super) fn blocking(handle: OwnedHandle) -> io::Result<Self> {
        Ok(Self { handle, done: Mutex::new(Flag::new()?), background: None })
    }

    pub(super) fn nonblocking(handle: OwnedHandle) -> io::Result<Self> {
        // SAFETY: the only operations that reach the port are those of `Pipe::begin`.
        unsafe {
            check(BindIoCompletionCallback(handle.as_raw_handle(), Some(finish), 0))?;
            check(SetFileCompletionNotificationModes(
                handle.as_raw_handle(),
                FILE_SKIP_COMPLETION_PORT_ON_SUCCESS as u8,
            ))?;
        }
        let background = Background { is_busy: Mutex::new(false), idle: Flag::new()? };
        background.idle.raise();
        Ok(Self { background: Some(Arc::new(background)), ..Self::blocking(handle)? })
    }

    /// Returns how much of `room` it has filled. Zero is the end.
    pub(super) fn read(&self, room: &mut [MaybeUninit<u8>]) -> io::Result<usize> {
        let len = room.len().min(MAX_PIECE) as u32;
        if len == 0 {
            return Ok(0);
        }
        let read = self.require_bytes().and_then(|()| {
            // SAFETY: there is room for `len` bytes, which stays borrowed until the read has ended.
            self.run(|pipe, overlapped| unsafe {
                ReadFile(pipe, room.as_mut_ptr().cast(), len, null_mut(), overlapped)
            })
        });
        read.or_else(|error| if has_code(&error, ERROR_BROKEN_PIPE) { Ok(0) } else { Err(error) })
    }

    fn require_bytes(&self) -> io::Result<()> {
        let mut count = 1;
        if self.background.is_some() {
            // SAFETY: the call is given no buffer, and `count` is valid to write.
            check(unsafe {
                PeekNamedPipe(self.handle.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut())
            })?;
        }
        if count == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(()) }
    }

    pub(super) fn write(&self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let write = |pipe, bytes: &[u8], overlapped| {
            // SAFETY: `run` and `begin` keep the bytes until the write has ended.
            unsafe { WriteFile(pipe, bytes.as_ptr(), bytes.len().min(MAX_PIECE) as u32, null_mut(), overlapped) }
        };
        // A write of no bytes would look like the end to the reader.
        let Some(first) = parts.iter().find(|part| !part.is_empty()) else { return Ok(0) };
        let Some(background) = &self.background else {
            return self.run(|pipe, overlapped| write(pipe, first, overlapped));
        };
        let gather = || {
            let mut bytes = Vec::new();
            parts.iter().for_each(|part| bytes.extend_from_slice(&part[..part.len().min(MAX_PIECE - bytes.len())]));
            bytes
        };
        self.begin(background, gather, write)
    }

    /// Returns a flag that is raised when [`Pipe::write`] would not block.
    pub(super) fn idle(&self) -> Option<&Flag> {
        self.background.as_ref().map(|background| &background.idle)
    }

    /// Returns a flag that is raised when [`Pipe::read`] would not block, unless that always blocks.
    pub(super) fn watch(&self) -> Option<&Flag> {
        let background = self.background.as_ref()?;
        // SAFETY: the read has no room to write to.
        let read = |pipe, _: &[u8], overlapped| unsafe { ReadFile(pipe, null_mut(), 0, null_mut(), overlapped) };
        // If it fails the flag is raised, and a real read tells why.
        let _ = self.begin(background, Vec::new, read);
        Some(&background.idle)
    }

    /// Starts an operation, and waits for it. Returns how many bytes it has moved.
    fn run(&self, start: impl FnOnce(HANDLE, *mut OVERLAPPED) -> BOOL) -> io::Result<usize> {
        let (pipe, done, mut count) = (self.handle.as_raw_handle(), lock(&self.done), 0);
        // The lowest bit keeps it from the completion port.
        let mut overlapped = OVERLAPPED { hEvent: done.0.as_raw_handle().map_addr(|it| it | 1), ..Default::default() };
        match check(start(pipe, &mut overlapped)) {
            Err(error) if !has_code(&error, ERROR_IO_PENDING) => Err(error),
            // SAFETY: `overlapped` is that of the operation, and the call returns only when that has ended.
            _ => check(unsafe { GetOverlappedResult(pipe, &overlapped, &mut count, 1) }).map(|()| count as usize),
        }
    }

    /// Starts an operation on what `bytes` gives, and leaves it in the background. Returns how many bytes it has.
    fn begin(
        &self,
        background: &Arc<Background>,
        bytes: impl FnOnce() -> Vec<u8>,
        start: impl FnOnce(HANDLE, &[u8], *mut OVERLAPPED) -> BOOL,
    ) -> io::Result<usize> {
        let mut is_busy = lock(&background.is_busy);
        if *is_busy {
            return Err(ErrorKind::WouldBlock.into());
        }
        let operation = Operation { overlapped: OVERLAPPED::default(), bytes: bytes(), background: background.clone() };
        let (len, operation) = (operation.bytes.len(), Box::into_raw(Box::new(operation)));
        // SAFETY: `finish` frees the operation only once it has the lock.
        match check(start(self.handle.as_raw_handle(), unsafe { &(*operation).bytes }, operation.cast())) {
            Err(error) if has_code(&error, ERROR_IO_PENDING) => {
                *is_busy = true;
                background.idle.lower();
                Ok(len)
            }
            ended => {
                // SAFETY: one that has ended at once does not reach the port, so this is its only owner.
                drop(unsafe { Box::from_raw(operation) });
                ended.map(|()| len)
            }
        }
    }
}

/// A write that has failed needs no report, since its reader is gone.
///
/// # Safety
///
/// `overlapped` must be that of an [`Operation`] which has ended in the background.
unsafe extern "system" fn finish(_: u32, _: u32, overlapped: *mut OVERLAPPED) {
    let operation = overlapped.cast::<Operation>();
    // SAFETY: the caller promises it.
    let background = unsafe { (*operation).background.clone() };
    let mut is_busy = lock(&background.is_busy);
    // SAFETY: `Pipe::begin` has let go of the lock, and so of the operation.
    drop(unsafe { Box::from_raw(operation) });
    *is_busy = false;
    background.idle.raise();
}
