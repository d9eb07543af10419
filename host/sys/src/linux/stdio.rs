//! The standard streams of this process.

use super::poll::Event;
use nix::poll::{PollTimeout, poll};
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;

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

impl<S> Blocking<S> {
    fn retry<T>(
        &mut self,
        ready: fn(&S) -> Event<'_>,
        mut attempt: impl FnMut(&mut S) -> io::Result<T>,
    ) -> io::Result<T> {
        loop {
            match attempt(&mut self.0) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            match poll(&mut [ready(&self.0).to_poll()], PollTimeout::NONE) {
                Ok(_) | Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}

impl<S: Stream + Read> Read for Blocking<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|stream| Event::readable(stream), |stream| stream.read(buffer))
    }
}

impl<S: Stream + Write> Write for Blocking<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|stream| Event::writable(stream), |stream| stream.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.retry(|stream| Event::writable(stream), S::flush)
    }
}
