//! The two ends of the connection between a host and one of its children.
//!
//! Frames go through a pipe in each direction. A worker also has three sockets. One carries the replies to a running job's
//! calls, which must not wait behind the jobs that follow it. One carries handles. The last can take the place of either pipe.
//! Short frames cost more there, but its two ends can copy bulk at the same time, and those of a pipe cannot.

use super::restart;
use super::spawn::FIRST_INHERITED;
use crate::os::child::Child;
use crate::os::poll::{Event, size_socket, widen_pipe};
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::libc;
use nix::sys::socket::{self, ControlMessage, ControlMessageOwned, MsgFlags};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

/// Where a child finds its ends.
const INPUT: RawFd = FIRST_INHERITED;
const OUTPUT: RawFd = FIRST_INHERITED + 1;
const REPLIES: RawFd = FIRST_INHERITED + 2;
const HANDLES: RawFd = FIRST_INHERITED + 3;
const BULK: RawFd = FIRST_INHERITED + 4;
/// Descriptors from this one on are none of wexec's.
pub(crate) const FIRST_FOREIGN: RawFd = BULK + 1;

/// Linux allows 253.
const HANDLES_IN_A_MESSAGE: usize = 128;

/// A child, and the host's end of its frames. Neither direction blocks.
pub struct HostEnd {
    pub child: Child,
    pub input: FrameWriter,
    pub output: FrameReader,
}

impl HostEnd {
    /// Starts `program` with `argv`, followed by the two numbers that [`ChildEnd::open`] takes.
    pub fn launch(program: &Path, argv: &[String]) -> io::Result<Self> {
        Self::launch_with(program, argv, &[])
    }

    /// As [`HostEnd::launch`], for a child that also takes replies and handles. Writing those fails once it has died.
    pub fn launch_worker(program: &Path, argv: &[String]) -> io::Result<(Self, FrameWriter, HandleSender)> {
        let (replies, handles, bulk) = (sockets()?, sockets()?, sockets()?);
        let mut end = Self::launch_with(program, argv, &[replies.1.as_fd(), handles.1.as_fd(), bulk.1.as_fd()])?;
        let socket = Some(bulk.0);
        (end.input.stream.socket, end.output.0.socket) = (socket.clone(), socket);
        let stream = Stream { pipe: replies.0.clone(), socket: Some(replies.0), has_moved: true };
        Ok((end, FrameWriter { stream, is_hosts: true, reading_end: None }, HandleSender(handles.0)))
    }

    fn launch_with(program: &Path, argv: &[String], sockets: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let ((their_input, input), (output, their_output)) = (pipe()?, pipe()?);
        set_nonblocking(&input)?;
        set_nonblocking(&output)?;
        let argv = [argv, &[INPUT.to_string(), OUTPUT.to_string()]].concat();
        let child = Child::spawn(program, &argv, &[&[their_input.as_fd(), their_output.as_fd()], sockets].concat())?;
        let input = FrameWriter { stream: input.into(), is_hosts: true, reading_end: Some(their_input) };
        Ok(Self { child, input, output: FrameReader(output.into()) })
    }
}

/// A child's end of its frames. Both directions block.
pub struct ChildEnd {
    pub input: FrameReader,
    pub output: FrameWriter,
}

impl ChildEnd {
    /// Takes the numbers with which the child's arguments end.
    pub fn open([input, output]: [u32; 2]) -> io::Result<Self> {
        let (input, output) = (inherited(input as RawFd)?, inherited(output as RawFd)?);
        Ok(Self { input: FrameReader(input.into()), output: FrameWriter::of_child(output.into()) })
    }

    /// Returns the same ends, with the socket that they can move to. Only a worker has that.
    pub fn with_socket(&self) -> io::Result<Self> {
        let socket = Some(Arc::new(inherited(BULK)?));
        let copy = |it: &Stream| Stream { pipe: it.pipe.clone(), socket: socket.clone(), has_moved: false };
        let output = FrameWriter::of_child(copy(&self.output.stream));
        Ok(Self { input: FrameReader(copy(&self.input.0)), output })
    }

    /// Only a worker has these. Reading them does not block.
    pub fn replies(&self) -> io::Result<FrameReader> {
        let socket = inherited(REPLIES)?;
        set_nonblocking(&socket)?;
        Ok(FrameReader(socket.into()))
    }

    /// Only a worker has these.
    pub fn handles(&self) -> io::Result<HandleReceiver> {
        inherited(HANDLES).map(HandleReceiver)
    }
}

/// One direction of a connection.
struct Stream {
    pipe: Arc<File>,
    socket: Option<Arc<File>>,
    has_moved: bool,
}

impl From<File> for Stream {
    fn from(pipe: File) -> Self {
        Self { pipe: Arc::new(pipe), socket: None, has_moved: false }
    }
}

impl Stream {
    fn file(&self) -> &Arc<File> {
        self.socket.as_ref().filter(|_| self.has_moved).unwrap_or(&self.pipe)
    }

    fn move_to_socket(&mut self) {
        self.has_moved = self.socket.is_some();
    }

    fn widen(&self) {
        if !self.has_moved {
            widen_pipe(&self.pipe);
        }
    }
}

pub struct FrameReader(Stream);

impl FrameReader {
    /// Appends what one read gives to `buffer`, up to `most` bytes and without first zeroing the room for them.
    pub fn read_appending(&self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        buffer.try_reserve(most)?;
        let (fd, room) = (self.0.file().as_raw_fd(), buffer.spare_capacity_mut().as_mut_ptr());
        // SAFETY: `room` is valid for `most` bytes.
        let count = match restart(|| nix::Error::result(unsafe { libc::read(fd, room.cast(), most) })) {
            // That is how a socket ends if its other end has left something unread.
            Err(error) if error.kind() == io::ErrorKind::ConnectionReset => 0,
            count => count? as usize,
        };
        // SAFETY: the kernel has written the first `count` bytes of the room, and `count <= most`.
        unsafe { buffer.set_len(buffer.len() + count) };
        Ok(count)
    }

    /// The copy is only for [`FrameReader::closed`].
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(self.0.pipe.try_clone()?.into()))
    }

    /// Makes room for bulk, if the system permits.
    pub fn widen(&self) {
        self.0.widen();
    }

    /// Goes on in the connection's socket, if it has one. The writer must do so after the same byte.
    pub fn move_to_socket(&mut self) {
        self.0.move_to_socket();
    }

    /// Events from before it has moved never happen.
    pub fn has_moved(&self) -> bool {
        self.0.has_moved
    }

    pub fn readable(&self) -> Event<'_> {
        Event::readable(self.0.file())
    }

    /// A system on which a child ends with its host anyway may never report this.
    pub fn closed(&self) -> Event<'_> {
        Event::closed(&self.0.pipe)
    }
}

impl Read for FrameReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.file().as_ref().read(buffer)
    }
}

pub struct FrameWriter {
    stream: Stream,
    /// The host's writes must not raise `SIGPIPE`, and it polls for both directions at once.
    is_hosts: bool,
    /// While the host has this end of the pipe open too, writing to a dead child cannot raise `SIGPIPE`.
    reading_end: Option<File>,
}

impl FrameWriter {
    fn of_child(stream: Stream) -> Self {
        Self { stream, is_hosts: false, reading_end: None }
    }

    /// Makes room for bulk, if the system permits.
    pub fn widen(&self) {
        self.stream.widen();
    }

    /// As [`FrameReader::move_to_socket`].
    pub fn move_to_socket(&mut self) {
        // A poller tells two events on one socket apart only by their descriptors.
        let needs_copy = self.is_hosts && !self.stream.has_moved;
        if let Some(Ok(copy)) = self.stream.socket.as_ref().filter(|_| needs_copy).map(|socket| socket.try_clone()) {
            // The pipe is written no more, so a worker still costs as many descriptors.
            (self.stream.socket, self.reading_end) = (Some(Arc::new(copy)), None);
        }
        self.stream.move_to_socket();
    }

    /// As [`FrameReader::has_moved`].
    pub fn has_moved(&self) -> bool {
        self.stream.has_moved
    }

    pub fn writable(&self) -> Event<'_> {
        Event::writable(self.stream.file())
    }
}

impl Write for FrameWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        let mut file = self.stream.file().as_ref();
        if self.is_hosts && self.stream.has_moved { send(file, bytes, &[]) } else { file.write_vectored(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a worker can be given: shared memory, a folder, an artifact or a file of pages.
pub struct Handle(pub(crate) File);

pub struct HandleSender(Arc<File>);

impl HandleSender {
    /// Sends copies, without blocking.
    pub fn send<'a>(&self, handles: impl IntoIterator<Item = &'a Handle>) -> io::Result<()> {
        let fds: Vec<_> = handles.into_iter().map(|handle| handle.0.as_raw_fd()).collect();
        for fds in fds.chunks(HANDLES_IN_A_MESSAGE) {
            send(&self.0, &[IoSlice::new(&[0])], &[ControlMessage::ScmRights(fds)])?;
        }
        Ok(())
    }
}

pub struct HandleReceiver(File);

impl HandleReceiver {
    /// Waits for the `count` handles of one [`HandleSender::send`].
    pub fn receive(&self, count: usize) -> io::Result<Vec<Handle>> {
        let (socket, mut space) = (&self.0, nix::cmsg_space!([RawFd; HANDLES_IN_A_MESSAGE]));
        let mut handles = Vec::new();
        while handles.len() < count {
            let received = restart(|| {
                let mut byte = [0];
                let mut bytes = [IoSliceMut::new(&mut byte)];
                let message =
                    socket::recvmsg::<()>(socket.as_raw_fd(), &mut bytes, Some(&mut space), MsgFlags::empty())?;
                Ok(message.cmsgs()?.find_map(|extra| match extra {
                    ControlMessageOwned::ScmRights(fds) => Some(fds),
                    _ => None,
                }))
            })?;
            for fd in received.ok_or(io::ErrorKind::UnexpectedEof)? {
                // SAFETY: the kernel has just made this descriptor for us, so nothing else owns it.
                handles.push(Handle(unsafe { File::from_raw_fd(fd) }));
            }
        }
        Ok(handles)
    }
}

/// Returns the end to read, and the end to write.
pub(crate) fn pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

/// Returns the host's end, which does not block, and the child's.
fn sockets() -> io::Result<(Arc<File>, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    set_nonblocking(&ours)?;
    [&ours, &theirs].into_iter().for_each(size_socket);
    Ok((Arc::new(OwnedFd::from(ours).into()), theirs))
}

pub(crate) fn set_nonblocking(file: &impl AsFd) -> io::Result<()> {
    fcntl(file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(())
}

/// This does not raise `SIGPIPE`.
fn send(socket: &impl AsRawFd, bytes: &[IoSlice<'_>], extra: &[ControlMessage<'_>]) -> io::Result<usize> {
    // nix has no name for it on macOS.
    let flags = MsgFlags::from_bits_retain(libc::MSG_NOSIGNAL);
    restart(|| socket::sendmsg::<()>(socket.as_raw_fd(), bytes, extra, flags, None))
}

/// Takes a copy of a descriptor that the parent left open at `fd`.
pub(crate) fn inherited(fd: RawFd) -> io::Result<File> {
    // SAFETY: duplicating touches no memory, and fails cleanly if `fd` is not open.
    let copy = nix::Error::result(unsafe { libc::fcntl(fd, libc::F_DUPFD_CLOEXEC, 0) })?;
    // SAFETY: the copy is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(copy) })
}
