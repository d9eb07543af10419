//! The standard streams of this process.

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;

/// What a user types to end the input from a terminal.
pub const END_OF_INPUT: &str = "Ctrl-D";

/// A file or a standard stream.
pub trait Stream: AsFd {}

impl<S: AsFd> Stream for S {}

/// A standard stream without its buffer and its lock, which a blocked read or write would keep.
pub fn unbuffered(stream: impl Stream) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Waits where a stream would fail because a parent, such as Node, has left it non-blocking.
///
/// That flag belongs to the parent's end of the stream too, so it is left as it is.
pub struct Blocking<S>(pub S);

impl<S: Stream> Blocking<S> {
    fn retry<T>(&mut self, ready: PollFlags, mut attempt: impl FnMut(&mut S) -> io::Result<T>) -> io::Result<T> {
        loop {
            match attempt(&mut self.0) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            match poll(&mut [PollFd::new(self.0.as_fd(), ready)], PollTimeout::NONE) {
                Ok(_) | Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl<S: Stream + Read> Read for Blocking<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(PollFlags::POLLIN, |stream| stream.read(buffer))
    }
}

impl<S: Stream + Write> Write for Blocking<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(PollFlags::POLLOUT, |stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.retry(PollFlags::POLLOUT, S::flush)
    }
}
