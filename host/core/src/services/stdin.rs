//! The stdin of a command, where the host reads it as the guest asks.

use crate::supervisor::{Caller, retry_while};
use crate::sync::lock;
use bytes::Bytes;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Mutex;
use wexec_wire::message::{Call, MAX_STDIN_READ, StdinKind};

pub(crate) trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

pub(crate) enum Stdin {
    Stream(Mutex<Box<dyn Read + Send>>),
    /// With its position and length when the job was described.
    File(Mutex<Box<dyn Seekable>>, StdinKind),
}

impl Stdin {
    pub(crate) fn stream(reader: impl Read + Send + 'static) -> Self {
        Self::Stream(Mutex::new(Box::new(reader)))
    }

    pub(crate) fn seekable(reader: impl Seekable + 'static, position: u64, len: u64) -> Self {
        Self::File(Mutex::new(Box::new(reader)), StdinKind::File { position, len })
    }

    /// Anything but a regular file is a stream.
    pub(crate) fn file(mut file: File) -> Self {
        let len = wexec_sys::FileInfo::of(&file).ok().filter(|info| info.is_file).map(|info| info.len);
        match len.zip(file.stream_position().ok()) {
            Some((len, position)) => Self::seekable(file, position, len),
            None => Self::stream(file),
        }
    }

    pub(crate) fn kind(&self) -> StdinKind {
        match self {
            Self::Stream(_) => StdinKind::Stream,
            Self::File(_, kind) => *kind,
        }
    }

    /// Answers `call`. No bytes are the end.
    pub(super) fn read(&self, call: &Call, caller: &Caller) -> io::Result<Bytes> {
        let mut buffer = Vec::new();
        match (self, call) {
            (Self::Stream(reader), Call::ReadStdin) => {
                buffer.resize(64 << 10, 0);
                let count = retry_while(|| !caller.has_ended(), || lock(reader).read(&mut buffer))?;
                buffer.truncate(count);
            }
            (Self::File(file, StdinKind::File { len: end, .. }), &Call::ReadStdinAt { position, len }) => {
                let (mut file, len) = (lock(file), len.min(MAX_STDIN_READ));
                // The system refuses a position that no file can reach. One may have grown, or not know its length.
                if position <= *end || position == file.stream_position()? {
                    file.seek(SeekFrom::Start(position))?;
                    buffer.reserve(len as usize);
                    file.by_ref().take(len.into()).read_to_end(&mut buffer)?;
                }
            }
            _ => return Err(io::Error::other("it is of another kind")),
        }
        Ok(buffer.into())
    }
}
