//! Frames: a little-endian `u32` length, a postcard message, and bulk bytes that fill the rest.
//!
//! Both halves keep their place across short counts and `WouldBlock`, so they serve blocking and non-blocking
//! descriptors alike. Both move from the pipe to the socket where the first bulk of more than [`LONG_BULK`] starts.

use bytes::{Buf, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Write};
use wexec_sys::memory::prefer_huge_pages;
use wexec_sys::{FrameReader, FrameWriter};

pub const PREFIX: usize = size_of::<u32>();
/// How much is read at once when the size of what comes is not known.
const READ_AHEAD: usize = 64 << 10;
/// Bulk up to this size is copied next to its message, which is cheaper than another slice to write.
const COPY_LIMIT: usize = 8 << 10;
const MAX_TAIL: usize = 256 << 10;
pub const LONG_BULK: usize = 256 << 10;

/// The most bulk that fits in a frame beside any message.
pub const MAX_BULK: u64 = u32::MAX as u64 - (64 << 20);

/// Where frames come from.
pub trait Source {
    /// Appends up to `most` bytes to `buffer`, and returns how many. Zero is the end.
    fn append_to(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize>;

    /// As [`FrameReader::move_to_socket`]. It may be called again.
    fn move_to_socket(&mut self);
}

impl Source for FrameReader {
    fn append_to(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        self.read_appending(buffer, most)
    }

    fn move_to_socket(&mut self) {
        Self::move_to_socket(self);
    }
}

/// Where frames go.
pub trait Sink: Write {
    /// As [`Source::move_to_socket`].
    fn move_to_socket(&mut self);
}

impl Sink for FrameWriter {
    fn move_to_socket(&mut self) {
        Self::move_to_socket(self);
    }
}

/// How much a reader accepts. Lengths are checked against these before anything is allocated for them.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub message: usize,
    pub bulk: u64,
}

impl Bounds {
    /// For reading from the host, which is trusted.
    pub const NONE: Self = Self { message: u32::MAX as usize, bulk: u32::MAX as u64 };
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a frame of {0} bytes is too long")]
    TooLong(usize),
    #[error("a frame is malformed")]
    Malformed,
    #[error("the connection is closed")]
    Closed,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Takes frames out of a stream of bytes.
#[derive(Default)]
pub struct Decoder {
    buffer: Vec<u8>,
    /// How much of `buffer` has been taken.
    taken: usize,
    /// How much of the current frame's bulk has not been taken.
    bulk_left: usize,
    /// What [`Decoder::bulk`] has gathered so far.
    gathered: Vec<u8>,
    /// How many bytes have been read, except by [`Decoder::bulk_into`].
    received: u64,
    has_met_long_bulk: bool,
}

impl Decoder {
    /// Returns the next message, or `None` if `source` would block first. Bulk that was not taken is skipped.
    pub fn message<M: DeserializeOwned>(
        &mut self,
        source: &mut impl Source,
        bounds: Bounds,
    ) -> Result<Option<M>, FrameError> {
        loop {
            if let Some(message) = self.buffered_message(bounds)? {
                return Ok(Some(message));
            }
            if !self.read_more(source)? {
                return Ok(None);
            }
        }
    }

    /// Returns the next message if all of it has been read.
    pub fn buffered_message<M: DeserializeOwned>(&mut self, bounds: Bounds) -> Result<Option<M>, FrameError> {
        self.buffered_bulk(usize::MAX);
        if self.bulk_left == 0 { self.parse(bounds) } else { Ok(None) }
    }

    /// Reads once, towards the next message. Returns `false` if `source` would block.
    pub fn read_more(&mut self, source: &mut impl Source) -> Result<bool, FrameError> {
        self.buffer.drain(..std::mem::take(&mut self.taken));
        // Doubling keeps the repeated parsing of a long message linear.
        let most = READ_AHEAD.max(self.buffer.len());
        self.follow(source);
        read(source, &mut self.buffer, most, &mut self.received)
    }

    fn follow(&self, source: &mut impl Source) {
        if self.has_met_long_bulk {
            source.move_to_socket();
        }
    }

    /// Whether some of a later frame has been read already.
    pub fn has_read_ahead(&self) -> bool {
        self.buffer.len() - self.taken > self.bulk_left
    }

    fn parse<M: DeserializeOwned>(&mut self, bounds: Bounds) -> Result<Option<M>, FrameError> {
        let Some((prefix, body)) = self.buffer[self.taken..].split_first_chunk() else { return Ok(None) };
        let len = u32::from_le_bytes(*prefix) as usize;
        if len as u64 > bounds.bulk.saturating_add(bounds.message as u64) {
            return Err(FrameError::TooLong(len));
        }
        let longest = len.min(bounds.message);
        let body = &body[..body.len().min(longest)];
        match postcard::take_from_bytes(body) {
            Ok((message, rest)) => {
                let message_len = body.len() - rest.len();
                if (len - message_len) as u64 > bounds.bulk {
                    return Err(FrameError::TooLong(len));
                }
                self.taken += PREFIX + message_len;
                self.bulk_left = len - message_len;
                self.has_met_long_bulk |= self.bulk_left > LONG_BULK;
                Ok(Some(message))
            }
            Err(postcard::Error::DeserializeUnexpectedEnd) if body.len() < longest => Ok(None),
            Err(_) => Err(FrameError::Malformed),
        }
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    /// How much of the last message's bulk has not been taken.
    pub fn bulk_left(&self) -> usize {
        self.bulk_left
    }

    /// Takes up to `most` bytes of bulk that were read along with the message.
    fn buffered_bulk(&mut self, most: usize) -> &[u8] {
        let count = most.min(self.bulk_left).min(self.buffer.len() - self.taken);
        self.taken += count;
        self.bulk_left -= count;
        &self.buffer[self.taken - count..self.taken]
    }

    /// Returns the rest of the last message's bulk, or `None` if `source` would block first.
    pub fn bulk(&mut self, source: &mut impl Source) -> Result<Option<Vec<u8>>, FrameError> {
        let mut gathered = std::mem::take(&mut self.gathered);
        if gathered.capacity() == 0 {
            gathered.try_reserve_exact(self.bulk_left).map_err(|_| FrameError::TooLong(self.bulk_left))?;
            prefer_huge_pages(gathered.spare_capacity_mut());
        }
        gathered.extend_from_slice(self.buffered_bulk(usize::MAX));
        self.follow(source);
        while self.bulk_left > 0 {
            let before = gathered.len();
            if !read(source, &mut gathered, self.bulk_left, &mut self.received)? {
                self.gathered = gathered;
                return Ok(None);
            }
            self.bulk_left -= gathered.len() - before;
        }
        Ok(Some(gathered))
    }

    /// Fills `into` from the last message's bulk, straight from a blocking `source` for what is not buffered.
    pub fn bulk_into(&mut self, source: &mut (impl Source + io::Read), into: &mut [u8]) -> io::Result<()> {
        if into.len() > self.bulk_left {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let buffered = self.buffered_bulk(into.len());
        let (head, tail) = into.split_at_mut(buffered.len());
        head.copy_from_slice(buffered);
        self.bulk_left -= tail.len();
        self.follow(source);
        source.read_exact(tail)
    }
}

/// Splits a frame without its prefix into its message and its bulk.
pub fn split<M: DeserializeOwned>(body: &[u8]) -> Result<(M, Vec<u8>), FrameError> {
    let (message, bulk) = postcard::take_from_bytes(body).map_err(|_| FrameError::Malformed)?;
    Ok((message, bulk.to_vec()))
}

/// Reads once. Returns `false` if that would block.
fn read(source: &mut impl Source, buffer: &mut Vec<u8>, most: usize, total: &mut u64) -> Result<bool, FrameError> {
    loop {
        return match source.append_to(buffer, most) {
            Ok(0) => Err(FrameError::Closed),
            Ok(count) => {
                *total += count as u64;
                Ok(true)
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(error.into()),
        };
    }
}

/// Appends to `buffer` the start of a frame that `bulk_len` more bytes will end.
pub fn start_frame(buffer: &mut Vec<u8>, message: &impl Serialize, bulk_len: usize) {
    let start = buffer.len();
    buffer.extend_from_slice(&[0; PREFIX]);
    postcard::to_io(message, &mut *buffer).expect("messages are plain data, and a vector takes any write");
    // Senders keep bulk under `MAX_BULK`. If one did not, the reader would refuse this length.
    let len = u32::try_from(buffer.len() - start - PREFIX + bulk_len).unwrap_or(0);
    buffer[start..start + PREFIX].copy_from_slice(&len.to_le_bytes());
}

/// Writes a frame to a blocking `sink`. `start` is what [`start_frame`] gave.
pub fn write(sink: &mut impl Sink, start: &[u8], bulk: [&[u8]; 2]) -> io::Result<()> {
    let mut parts = [start, bulk[0], bulk[1]].map(IoSlice::new);
    if bulk[0].len() + bulk[1].len() <= LONG_BULK {
        return write_all(sink, &mut parts);
    }
    sink.write_all(start)?;
    sink.move_to_socket();
    write_all(sink, &mut parts[1..])
}

/// Writes all of `parts`, in one call if it can.
fn write_all(sink: &mut impl Write, mut parts: &mut [IoSlice<'_>]) -> io::Result<()> {
    IoSlice::advance_slices(&mut parts, 0);
    while !parts.is_empty() {
        match sink.write_vectored(parts) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(count) => IoSlice::advance_slices(&mut parts, count),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Frames that wait for room in a non-blocking descriptor. Small ones leave together in one write.
#[derive(Default)]
pub struct Outbox {
    /// What goes out before `tail`. Large bulk sits here uncopied.
    chunks: VecDeque<Bytes>,
    tail: Vec<u8>,
    /// How many bytes have ever been pushed, and how many of them written.
    pushed: u64,
    written: u64,
    /// Where the first long bulk starts. A chunk ends there.
    moves_at: Option<u64>,
}

impl Outbox {
    pub fn push<'a>(&mut self, message: &impl Serialize, bulk: impl IntoIterator<Item = &'a Bytes> + Clone) {
        let (start, bulk_len) = (self.tail.len(), bulk.clone().into_iter().map(Bytes::len).sum());
        start_frame(&mut self.tail, message, bulk_len);
        self.pushed += (self.tail.len() - start) as u64;
        if bulk_len > LONG_BULK && self.moves_at.is_none() {
            self.moves_at = Some(self.pushed);
            self.chunks.push_back(std::mem::take(&mut self.tail).into());
        }
        self.pushed += bulk_len as u64;
        for part in bulk {
            if part.len() <= COPY_LIMIT {
                self.tail.extend_from_slice(part);
            } else {
                self.chunks.extend([std::mem::take(&mut self.tail).into(), part.clone()]);
            }
        }
        // Each partial write of the tail moves the rest of it, which for a long one would take quadratic time.
        if self.tail.len() > MAX_TAIL {
            self.chunks.push_back(std::mem::take(&mut self.tail).into());
        }
    }

    /// Where in the stream the next frame will start.
    pub fn pushed(&self) -> u64 {
        self.pushed
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    /// How many bytes are waiting.
    pub fn len(&self) -> usize {
        (self.pushed - self.written) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.tail.is_empty() && self.chunks.is_empty()
    }

    /// Writes until all is out or `sink` would block, and returns how much was written.
    pub fn flush(&mut self, sink: &mut impl Sink) -> io::Result<usize> {
        let mut total = 0;
        while !self.is_empty() {
            if self.moves_at == Some(self.written) {
                sink.move_to_socket();
            }
            let mut room = self.moves_at.filter(|&at| at > self.written).map_or(u64::MAX, |at| at - self.written);
            let fits = |bytes: &&[u8]| room.checked_sub(bytes.len() as u64).inspect(|&left| room = left).is_some();
            let mut parts = [IoSlice::new(&[]); 4];
            let waiting = self.chunks.iter().map(|chunk| &chunk[..]).chain([&self.tail[..]]).take_while(fits);
            let used = parts.iter_mut().zip(waiting).map(|(part, bytes)| *part = IoSlice::new(bytes)).count();
            match sink.write_vectored(&parts[..used]) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => {
                    self.advance(count);
                    total += count;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(total)
    }

    fn advance(&mut self, mut count: usize) {
        self.written += count as u64;
        while let Some(chunk) = self.chunks.front_mut() {
            if count < chunk.len() {
                return chunk.advance(count);
            }
            count -= chunk.len();
            self.chunks.pop_front();
        }
        self.tail.drain(..count);
    }
}

#[cfg(test)]
mod tests;
