//! Turns a file into UTF-8, or says why it is not text.

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{self, Cursor, Read};

pub(super) const BOM: &[u8] = b"\xef\xbb\xbf";

pub(super) type Text = Box<dyn Read + Send>;

const FOREIGN: &[(&[u8], &str)] = &[
    (b"\x1f\x8b", "it is compressed with gzip; pipe it through `zcat`"),
    (b"\x28\xb5\x2f\xfd", "it is compressed with zstd; pipe it through `zstdcat`"),
    (b"\xfd7zXZ\0", "it is compressed with xz; pipe it through `xzcat`"),
    (b"BZh91AY&SY", "it is compressed with bzip2; pipe it through `bzcat`"),
    (b"\x04\x22\x4d\x18", "it is compressed with lz4; pipe it through `lz4cat`"),
    (b"PK\x03\x04", "it is a compressed zip archive or a spreadsheet; unpack it, or export it as JSON Lines"),
    (b"PAR1\x15", "it is a Parquet file; export it as JSON Lines"),
    (b"\0asm", "it is a wasm module; name the module first and the input second"),
    (b"\xff\xfe\0\0", "it is UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "it is UTF-32; save it as UTF-8"),
];

/// Also returns the width of a code unit in the source.
///
/// It reads no more than it needs to, since whoever writes the input may be waiting for an answer to its first line.
pub(super) fn text(mut source: impl Read + Send + 'static) -> io::Result<(Text, u64)> {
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
    if let Some((_, why)) = FOREIGN.iter().find(|(magic, _)| start.starts_with(magic)) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, *why));
    }
    let missing_bom: Option<&[u8]> = match start[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some(&[]),
        [1..0x80, 0, _, 0, ..] => Some(&[0xff, 0xfe]),
        [0, 1..0x80, 0, _, ..] => Some(&[0xfe, 0xff]),
        _ => None,
    };
    Ok(match missing_bom {
        Some(bom) => (Box::new(DecodeReaderBytesBuilder::new().build(bom.chain(Cursor::new(start)).chain(source))), 2),
        None => (Box::new(Cursor::new(start.strip_prefix(BOM).unwrap_or(&start).to_vec()).chain(source)), 1),
    })
}
