//! Pipes, sockets, and passing descriptors over them.

use super::restart;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::{self, ControlMessage, ControlMessageOwned, MsgFlags};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

/// Linux allows 253.
const DESCRIPTORS_IN_A_MESSAGE: usize = 128;

/// Makes a pipe: the end to read, and the end to write.
pub fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = nix::unistd::pipe2(OFlag::O_CLOEXEC)?;
    Ok((reader.into(), writer.into()))
}

/// How many descriptors this process may have open.
pub fn limit() -> u64 {
    nix::sys::resource::getrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft)
}

/// What the path of a descriptor starts with. Even a child without grants can open such a path, for a copy of it.
pub(super) const PATH_PREFIX: &str = "/proc/self/fd/";

pub fn path_of(fd: impl AsFd) -> String {
    format!("{PATH_PREFIX}{}", fd.as_fd().as_raw_fd())
}

pub fn set_nonblocking(fd: impl AsFd) -> io::Result<()> {
    fcntl(fd, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(())
}

/// Lets a pipe hold 1 MiB, if the user's allowance permits. The allowance is shared by all of the user's processes,
/// so only pipes that carry bulk are widened.
pub fn widen(pipe: impl AsFd) {
    let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(1 << 20));
}

/// Appends what one `read` gives to `buffer`, up to `most` bytes and without first zeroing the room for them.
pub fn read_appending(fd: BorrowedFd<'_>, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
    buffer.try_reserve(most)?;
    let room = buffer.spare_capacity_mut().as_mut_ptr();
    // SAFETY: `room` is valid for `most` bytes.
    let count = restart(|| nix::Error::result(unsafe { nix::libc::read(fd.as_raw_fd(), room.cast(), most) }))?;
    // SAFETY: the kernel has written the first `count` bytes of the room, and `count <= most`.
    unsafe { buffer.set_len(buffer.len() + count as usize) };
    Ok(count as usize)
}

/// A socket whose writes neither block nor raise `SIGPIPE`.
pub struct QuietSocket(pub UnixStream);

impl QuietSocket {
    fn send(&self, bytes: &[IoSlice<'_>], extra: &[ControlMessage<'_>]) -> io::Result<usize> {
        let flags = MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT;
        restart(|| socket::sendmsg::<()>(self.0.as_raw_fd(), bytes, extra, flags, None))
    }

    /// Sends copies of `fds`, for [`receive_descriptors`].
    pub fn send_descriptors(&self, fds: &[BorrowedFd<'_>]) -> io::Result<()> {
        for fds in fds.chunks(DESCRIPTORS_IN_A_MESSAGE) {
            let fds: Vec<_> = fds.iter().map(AsRawFd::as_raw_fd).collect();
            self.send(&[IoSlice::new(&[0])], &[ControlMessage::ScmRights(&fds)])?;
        }
        Ok(())
    }
}

impl Write for &QuietSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(&[IoSlice::new(bytes)], &[])
    }

    fn write_vectored(&mut self, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        self.send(bytes, &[])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Waits for the `count` descriptors of one [`QuietSocket::send_descriptors`].
pub fn receive_descriptors(socket: BorrowedFd<'_>, count: usize) -> io::Result<Vec<File>> {
    let mut space = nix::cmsg_space!([RawFd; DESCRIPTORS_IN_A_MESSAGE]);
    let mut files = Vec::new();
    while files.len() < count {
        let received = restart(|| {
            let mut byte = [0];
            let mut bytes = [IoSliceMut::new(&mut byte)];
            let message = socket::recvmsg::<()>(socket.as_raw_fd(), &mut bytes, Some(&mut space), MsgFlags::empty())?;
            Ok(message.cmsgs()?.find_map(|extra| match extra {
                ControlMessageOwned::ScmRights(fds) => Some(fds),
                _ => None,
            }))
        })?;
        for fd in received.ok_or(io::ErrorKind::UnexpectedEof)? {
            // SAFETY: the kernel has just made this descriptor for us, so nothing else owns it.
            files.push(unsafe { File::from_raw_fd(fd) });
        }
    }
    Ok(files)
}

/// Takes a copy of a descriptor that the parent left open at `fd`.
pub fn inherited(fd: RawFd) -> io::Result<File> {
    // SAFETY: duplicating touches no memory, and fails cleanly if `fd` is not open.
    let copy = nix::Error::result(unsafe { nix::libc::fcntl(fd, nix::libc::F_DUPFD_CLOEXEC, 0) })?;
    // SAFETY: the copy is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(copy) }.into())
}
