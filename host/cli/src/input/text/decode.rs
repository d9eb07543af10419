//! Turns a file into UTF-8, or says why it is not text.

use super::error::invalid;
use super::unpack::Compression;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) const BOM: &[u8] = b"\xef\xbb\xbf";
/// What to tell someone whose text is not UTF-8.
pub(crate) const NOT_UTF8: &str = "is not UTF-8; name its encoding, as in `--encoding windows-1252`";
const BUFFER: usize = 64 << 10;

type Reader = Box<dyn Read + Send>;

const FOREIGN: &[(&[u8], &str)] = &[
    (b"\xfd7zXZ\0", "it is compressed with xz; pipe it through `xzcat`"),
    (b"BZh91AY&SY", "it is compressed with bzip2; pipe it through `bzcat`"),
    (b"\x04\x22\x4d\x18", "it is compressed with lz4; pipe it through `lz4cat`"),
    (b"PK\x03\x04", "it is a compressed zip archive or a spreadsheet; unpack it, or export it as CSV or JSON Lines"),
    (b"\xd0\xcf\x11\xe0", "it is an Office document; export it as CSV"),
    (b"PAR1\x15", "it is a Parquet file; export it as CSV or JSON Lines"),
    (b"\0asm", "it is a wasm module; name the module first and the input second"),
    (b"\xff\xfe\0\0", "it is UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "it is UTF-32; save it as UTF-8"),
];

/// Reads the value of `--encoding`.
pub(crate) fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("write the name of an encoding as browsers know it, such as `windows-1252`, `latin1` or `shift_jis`")
}

/// The text of an input.
pub(crate) struct Text {
    reader: BufReader<Reader>,
    pub(crate) is_compressed: bool,
    /// How much has been read of the source, and how much text that gave.
    read: [Arc<AtomicU64>; 2],
    pub(crate) consumed: u64,
    /// It seems to end here.
    pub(crate) horizon: u64,
}

impl Text {
    /// It reads no more than it needs to, since whoever writes the input may be waiting for an answer to its first line.
    pub(crate) fn decode(source: impl Read + Send + 'static, encoding: Option<&'static Encoding>) -> io::Result<Self> {
        let read = [Arc::default(), Arc::default()];
        let mut source: Reader = Box::new(Counted(Some(source), Arc::clone(&read[0])));
        let mut start = read_start(&mut source)?;
        let compression = Compression::of(&start);
        if let Some(compression) = compression {
            source = compression.unpack(Cursor::new(start).chain(source))?;
            start = read_start(&mut source)?;
        }
        if let Some(inner) = Compression::of(&start) {
            return Err(invalid(inner.explain_nesting()));
        }
        if let Some((_, why)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(invalid(*why));
        }
        let encoding = match start[..] {
            [0xef, 0xbb, 0xbf, ..] => None,
            [0xff, 0xfe, ..] => Some(encoding_rs::UTF_16LE),
            [0xfe, 0xff, ..] => Some(encoding_rs::UTF_16BE),
            _ if encoding.is_some() => encoding.filter(|&encoding| encoding != encoding_rs::UTF_8),
            [1..0x80, 0, _, 0, ..] => Some(encoding_rs::UTF_16LE),
            [0, 1..0x80, 0, _, ..] => Some(encoding_rs::UTF_16BE),
            _ => None,
        };
        let bytes = Cursor::new(start.strip_prefix(BOM).unwrap_or(&start).to_vec()).chain(source);
        let text: Reader = match encoding {
            Some(_) => Box::new(DecodeReaderBytesBuilder::new().encoding(encoding).build(bytes)),
            None => Box::new(bytes),
        };
        let counted = Counted(Some(text), Arc::clone(&read[1]));
        Ok(Self { is_compressed: compression.is_some(), read, ..Self::plain(counted) })
    }

    /// For what is UTF-8 already.
    pub(crate) fn plain(text: impl Read + Send + 'static) -> Self {
        let reader = BufReader::with_capacity(BUFFER, Box::new(text) as Reader);
        Self { reader, is_compressed: false, read: Default::default(), consumed: 0, horizon: u64::MAX }
    }

    /// Puts back all that has been consumed.
    pub(crate) fn unread(self, consumed: Vec<u8>) -> Self {
        let text = Self::plain(Cursor::new(consumed).chain(self.reader));
        Self { is_compressed: self.is_compressed, read: self.read, ..text }
    }

    /// Roughly, how many bytes of the source the consumed text took.
    pub(crate) fn position(&self) -> u64 {
        let [source, text] = [0, 1].map(|index| self.read[index].load(Relaxed) as f64);
        (self.consumed as f64 * source / text.max(1.0)) as u64
    }

    pub(crate) fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed >= self.horizon { Ok(&[]) } else { self.reader.fill_buf() }
    }

    /// Whether a whole line that is not blank has been read ahead.
    pub(crate) fn has_line(&self) -> bool {
        let buffer = self.reader.buffer();
        buffer.first().is_some_and(u8::is_ascii_graphic) && memchr::memchr(b'\n', buffer).is_some()
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.reader.consume(count);
        self.consumed += count as u64;
    }

    /// Steps over `count` lines, each of which CR, LF or CRLF ends. Returns how many there were.
    pub(crate) fn skip_lines(&mut self, count: u64) -> io::Result<u64> {
        for skipped in 0..count {
            if self.fill_buf()?.is_empty() {
                return Ok(skipped);
            }
            let end = loop {
                let buffer = self.fill_buf()?;
                let at = memchr::memchr2(b'\r', b'\n', buffer);
                let (end, len) = at.map_or((None, buffer.len()), |at| (Some(buffer[at]), at + 1));
                self.consume(len);
                if end.is_some() || len == 0 {
                    break end;
                }
            };
            if end == Some(b'\r') && self.fill_buf()?.first() == Some(&b'\n') {
                self.consume(1);
            }
        }
        Ok(count)
    }

    pub(crate) fn into_reader(self) -> impl Read {
        self.reader
    }
}

/// Reads enough to tell what kind of file it is, or its first line.
fn read_start(source: &mut Reader) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    while start.len() < 10 && !start.contains(&b'\n') {
        let mut more = [0; 10];
        match source.read(&mut more) {
            Ok(0) => break,
            Ok(count) => start.extend_from_slice(&more[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(start)
}

/// It drops its reader at the end, since a terminal would wait for another Ctrl-D.
struct Counted<R>(Option<R>, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.as_mut().map_or(Ok(0), |reader| reader.read(buffer))?;
        if count == 0 && !buffer.is_empty() {
            self.0 = None;
        }
        self.1.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
