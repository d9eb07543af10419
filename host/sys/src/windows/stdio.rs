//! The standard streams of this process.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::windows::io::AsHandle;

/// What a user types to end the input from a terminal.
pub const END_OF_INPUT: &str = "Ctrl-Z and Enter";

/// A file or a standard stream.
pub trait Stream: AsHandle {}

impl<S: AsHandle> Stream for S {}

/// A standard stream without its buffer and its lock, which a blocked read or write would keep.
pub fn unbuffered(stream: impl Stream) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

/// Streams always block here. But a console's bytes are in its code page, so for one this goes through `std`, which converts
/// UTF-8.
pub struct Blocking<S>(pub S);

impl<S: Stream + Read> Read for Blocking<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.0.as_handle().is_terminal() && io::stdin().is_terminal() {
            return io::stdin().read(buffer);
        }
        self.0.read(buffer)
    }
}

impl<S: Stream + Write> Write for Blocking<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A process has only one console.
        let written = match self.0.as_handle().is_terminal() {
            true if io::stderr().is_terminal() => io::stderr().write(bytes),
            true if io::stdout().is_terminal() => {
                io::stdout().write(bytes).and_then(|len| io::stdout().flush().map(|()| len))
            }
            _ => return self.0.write(bytes),
        };
        // That is how `std` refuses what is not UTF-8.
        written.or_else(|error| if error.kind() == ErrorKind::InvalidData { self.0.write(bytes) } else { Err(error) })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
