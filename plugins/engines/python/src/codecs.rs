//! The compression formats behind `_bz2.py`, `_lzma.py` and `_zstd.py`, which check every setting before it comes here.

mod bz2;
mod lzma;
mod zstd;

use std::fmt::Display;

pub enum Problem {
    NoMemory,
    /// The data or a setting is wrong, as the text says.
    Invalid(String),
}

pub type Result<T> = std::result::Result<T, Problem>;

pub fn invalid(reason: impl Display) -> Problem {
    Problem::Invalid(reason.to_string())
}

/// The crates abort if they get no memory. Asking for as much first turns that into an error.
pub fn ensure_room(bytes: u64) -> Result<()> {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(bytes.try_into().map_err(|_| Problem::NoMemory)?).map_err(|_| Problem::NoMemory)?;
    // Otherwise the compiler may leave the allocation out.
    std::hint::black_box(&mut room);
    Ok(())
}

pub fn zeroes(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| Problem::NoMemory)?;
    bytes.resize(len, 0);
    Ok(bytes)
}

/// What one call of a decoder has done.
pub struct Progress {
    pub read: usize,
    pub written: usize,
    pub has_ended: bool,
    /// Bytes that it has read, now or earlier, and that lie past the end of the stream.
    pub excess: Vec<u8>,
}

pub trait Decoder {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress>;
}

/// Each method returns the compressed bytes that are ready.
pub trait Encoder {
    fn write(&mut self, input: &[u8]) -> Result<Vec<u8>>;

    /// Makes all input so far decodable, and leaves the stream open.
    fn flush(&mut self) -> Result<Vec<u8>> {
        Err(invalid("this format cannot be flushed"))
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>>;
}

pub enum Stream {
    Decoding(Box<dyn Decoder>),
    Encoding(Box<dyn Encoder>),
    /// It has ended or failed.
    Closed,
}

impl Stream {
    /// `settings` are words: `encode` or `decode`, a format, and the numbers that the format takes.
    pub fn open(settings: &str, dictionary: &[u8]) -> Result<Self> {
        let mut words = settings.split(' ');
        let kind = (words.next(), words.next());
        let numbers = words.map(|word| word.parse().map_err(invalid)).collect::<Result<Vec<i64>>>()?;
        match kind {
            (Some("encode"), Some("bz2")) => bz2::encoder(&numbers).map(Self::Encoding),
            (Some("decode"), Some("bz2")) => bz2::decoder().map(Self::Decoding),
            (Some("encode"), Some("zstd")) => zstd::encoder(&numbers, dictionary).map(Self::Encoding),
            (Some("decode"), Some("zstd")) => zstd::decoder(&numbers, dictionary).map(Self::Decoding),
            (Some("encode"), Some(format)) => lzma::encoder(format, &numbers).map(Self::Encoding),
            (Some("decode"), Some(format)) => lzma::decoder(format, &numbers).map(Self::Decoding),
            _ => Err(bad_settings()),
        }
    }

    /// Returns at most `room` bytes.
    pub fn decode(&mut self, input: &[u8], room: usize) -> Result<(Vec<u8>, Progress)> {
        let mut output = zeroes(room)?;
        let Self::Decoding(mut decoder) = self.take() else { return Err(closed()) };
        let progress = decoder.decode(input, &mut output)?;
        output.truncate(progress.written);
        if !progress.has_ended {
            *self = Self::Decoding(decoder);
        }
        Ok((output, progress))
    }

    /// After the input, a `mode` of 1 flushes the stream, and 2 ends it.
    pub fn encode(&mut self, input: &[u8], mode: u32) -> Result<Vec<u8>> {
        let Self::Encoding(mut encoder) = self.take() else { return Err(closed()) };
        let mut output = encoder.write(input)?;
        if mode == 2 {
            output.extend(encoder.finish()?);
            return Ok(output);
        }
        if mode == 1 {
            output.extend(encoder.flush()?);
        }
        *self = Self::Encoding(encoder);
        Ok(output)
    }

    /// A codec is put back only if it succeeds, so that none is called again after an error.
    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Closed)
    }
}

fn closed() -> Problem {
    invalid("the stream cannot be used after an error")
}

fn bad_settings() -> Problem {
    invalid("Invalid or unsupported options")
}
