//! Splits an input into records, holding no more of it than one record.

use super::Source;
use super::boundary::{Boundary, Indent};
use super::decode::{self, BOM, Text};
use super::detect::{Decision, Extent, Sample, Wanted};
use crate::blocking::Blocking;
use bytes::Bytes;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// How much of an input is looked at to decide its format.
const SAMPLE: usize = 1 << 20;
const BUFFER: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    JsonLines,
    /// Values one after the other, each on any number of lines.
    Sequence,
    /// The elements of one array.
    Array,
}

pub(crate) struct Record {
    pub(crate) index: u64,
    /// Where it starts, from 1.
    pub(crate) line: u64,
    pub(crate) body: Body,
}

pub(crate) enum Body {
    /// Not yet checked.
    Held(Bytes),
    /// Its bytes are in the file, if they are to be kept.
    TooLong { digest: blake3::Hash, spool: Option<File> },
    /// Stands for the end of an array that is missing.
    Unclosed,
}

pub(crate) struct Records {
    reader: BufReader<Text>,
    pub(crate) format: Format,
    pub(crate) is_from_file: bool,
    line_end: u8,
    max_len: u64,
    spools: bool,
    index: u64,
    line: u64,
    /// Whether the brackets of an array are open.
    is_in_array: bool,
    indent: Indent,
    consumed: u64,
    /// How many bytes of the source make one of UTF-8, if it is ASCII.
    width: u64,
    reading: Arc<Reading>,
}

/// How far an input has been read, for another thread to watch.
#[derive(Default)]
pub(crate) struct Reading {
    bytes: AtomicU64,
    records: AtomicU64,
}

impl Reading {
    /// How many records a file of `size` bytes holds, going by those so far.
    pub(crate) fn estimate_records(&self, size: u64) -> u64 {
        let [bytes, records] = [&self.bytes, &self.records].map(|count| count.load(Ordering::Relaxed) as f64);
        (size as f64 / bytes.max(1.0) * records).round() as u64
    }
}

/// A record that is being read.
struct Growing {
    bytes: Vec<u8>,
    overflow: Option<Box<(blake3::Hasher, Option<File>)>>,
    max_len: u64,
    spools: bool,
}

impl Growing {
    fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes.extend_from_slice(bytes);
        // Its line ending does not count.
        if self.overflow.is_some() || self.bytes.len() as u64 > self.max_len.saturating_add(1) {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        if self.overflow.is_none() {
            self.overflow = Some(Box::new((blake3::Hasher::new(), self.spools.then(tempfile::tempfile).transpose()?)));
        }
        let Some((hasher, spool)) = self.overflow.as_deref_mut() else { return Ok(()) };
        let bytes = std::mem::take(&mut self.bytes);
        hasher.update(&bytes);
        spool.as_mut().map_or(Ok(()), |spool| spool.write_all(&bytes))
    }

    /// Returns `None` if it is blank.
    fn finish(mut self) -> io::Result<Option<Body>> {
        self.bytes.pop_if(|byte| *byte == b'\r');
        if self.bytes.len() as u64 > self.max_len {
            self.spill()?;
        }
        if let Some((hasher, spool)) = self.overflow.map(|overflow| *overflow) {
            return Ok(Some(Body::TooLong { digest: hasher.finalize(), spool }));
        }
        // Joining files with `cat` leaves their marks in the middle.
        if self.bytes.starts_with(BOM) {
            self.bytes.drain(..BOM.len());
        }
        Ok((!self.bytes.trim_ascii().is_empty()).then(|| Body::Held(self.bytes.into())))
    }
}

impl Records {
    /// Reads enough to decide the format. `spools` says whether records over `max_len` are kept on disk.
    pub(crate) fn open(source: Source, wanted: Wanted, max_len: u64, spools: bool) -> io::Result<Self> {
        let (text, width) = decode::text(Blocking(source.file))?;
        let mut text = BufReader::with_capacity(BUFFER, text);
        let (mut start, mut extent) = (Vec::new(), Extent::Partial);
        let format = loop {
            // A file can be read ahead freely, but a pipe only as far as is needed.
            if extent != Extent::Partial || !source.metadata.is_file() && !start.is_empty() {
                match (Sample { bytes: &start, extent, extension: &source.extension }).decide(wanted) {
                    Decision::Is(format) => break format,
                    Decision::Refused(why) => return Err(io::Error::new(io::ErrorKind::InvalidData, why)),
                    Decision::NeedsMore => {}
                }
            }
            let count = text.fill_buf()?.len();
            start.extend_from_slice(text.buffer());
            text.consume(count);
            extent = if count == 0 {
                Extent::Whole
            } else if start.len() >= SAMPLE {
                Extent::Full
            } else {
                Extent::Partial
            };
        };
        let has_only_returns = !start.contains(&b'\n') && start.trim_ascii_end().contains(&b'\r');
        let reader = BufReader::with_capacity(BUFFER, Box::new(Cursor::new(start).chain(text.into_inner())) as Text);
        let line_end = if has_only_returns { b'\r' } else { b'\n' };
        Ok(Self {
            reader,
            format,
            is_from_file: source.metadata.is_file(),
            line_end,
            max_len,
            spools,
            index: 0,
            line: 1,
            is_in_array: false,
            indent: Indent(Some(0)),
            consumed: 0,
            width,
            reading: Arc::default(),
        })
    }

    pub(crate) fn reading(&self) -> Arc<Reading> {
        self.reading.clone()
    }

    fn consume(&mut self, count: usize) {
        self.reader.consume(count);
        self.consumed += count as u64;
    }

    pub(crate) fn next(&mut self) -> io::Result<Option<Record>> {
        loop {
            let is_lines = matches!(self.format, Format::Text | Format::JsonLines);
            if !is_lines {
                self.skip_to_value()?;
            }
            let line = self.line;
            let body = if self.reader.fill_buf()?.is_empty() {
                match std::mem::take(&mut self.is_in_array) {
                    true => Some(Body::Unclosed),
                    false => return Ok(None),
                }
            } else {
                let mut record =
                    Growing { bytes: Vec::new(), overflow: None, max_len: self.max_len, spools: self.spools };
                if is_lines { self.read_line(&mut record) } else { self.read_value(&mut record) }?;
                record.finish()?
            };
            if let Some(body) = body {
                self.index += 1;
                self.reading.bytes.store(self.consumed * self.width, Ordering::Relaxed);
                self.reading.records.store(self.index, Ordering::Relaxed);
                return Ok(Some(Record { index: self.index - 1, line, body }));
            }
        }
    }

    fn read_line(&mut self, record: &mut Growing) -> io::Result<()> {
        self.line += 1;
        loop {
            let buffer = self.reader.fill_buf()?;
            let end = memchr::memchr(self.line_end, buffer);
            record.push(&buffer[..end.unwrap_or(buffer.len())])?;
            let count = end.map_or(buffer.len(), |end| end + 1);
            self.consume(count);
            if end.is_some() || count == 0 {
                return Ok(());
            }
        }
    }

    fn skip_to_value(&mut self) -> io::Result<()> {
        while let Some(&byte) = self.reader.fill_buf()?.first() {
            match byte {
                b'[' if self.format == Format::Array && !self.is_in_array => self.is_in_array = true,
                b']' if self.is_in_array => self.is_in_array = false,
                _ if byte == self.line_end => self.line += 1,
                _ if byte == b',' || byte.is_ascii_whitespace() => {}
                _ => break,
            }
            self.indent.feed(byte);
            self.consume(1);
        }
        Ok(())
    }

    fn read_value(&mut self, record: &mut Growing) -> io::Result<()> {
        let mut boundary = Boundary::new(self.indent);
        loop {
            let buffer = self.reader.fill_buf()?;
            let is_taken = |&&byte: &&u8| boundary.takes(byte, self.indent).then(|| self.indent.feed(byte)).is_some();
            let count = buffer.iter().take_while(is_taken).count();
            let (has_ended, is_at_end) = (count < buffer.len(), buffer.is_empty());
            record.push(&buffer[..count])?;
            self.line += memchr::memchr_iter(self.line_end, &buffer[..count]).count() as u64;
            self.consume(count);
            if has_ended || is_at_end || boundary.is_closed() {
                // An element that the end of the input has cut tells of that by itself.
                self.is_in_array &= !(is_at_end && boundary.is_cut());
                return Ok(());
            }
        }
    }
}
