//! Unpacks gzip and zstd, in all the forms that their tools write.

use super::error::invalid;
use super::zstd_messages::is_out_of_memory;
use flate2::bufread::GzDecoder;
use std::io::{self, BufRead, BufReader, Read};

/// `zstd --long=31` writes the largest window, of 2 GiB. Its pages are only touched as text is unpacked into them.
const MAX_WINDOW_LOG: u32 = 31;
const BUFFER: usize = 32 << 10;

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    /// That of a file that begins with `start`.
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The second is a skippable frame, which `pzstd` puts before each frame of data.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    pub(super) fn unpack(self, packed: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => {
                let first = GzDecoder::new(BufReader::with_capacity(BUFFER, packed));
                Box::new(Unpacked(Members(Some(first)), "gzip"))
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(packed)?;
                decoder.window_log_max(MAX_WINDOW_LOG)?;
                Box::new(Unpacked(decoder, "zstd"))
            }
        })
    }

    /// What to say if it is found in data that has been unpacked.
    pub(super) fn explain_nesting(self) -> &'static str {
        match self {
            Self::Gzip => "it is compressed twice, the second time with gzip; pipe it through `zcat`",
            Self::Zstd => "it is compressed twice, the second time with zstd; pipe it through `zstdcat`",
        }
    }
}

/// The members of a gzip file in turn. Unlike flate2's own reader of them, it allows the zeros with which `dd` and
/// `tar` fill a block.
struct Members<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let has_more = skip_zeros(member.get_mut())?;
            self.0 = self.0.take().filter(|_| has_more).map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Returns whether anything follows them.
fn skip_zeros(packed: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let buffer = packed.fill_buf()?;
        match buffer.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!buffer.is_empty()),
            zeros => packed.consume(zeros),
        }
    }
}

/// Names the compression in its errors.
struct Unpacked<R>(R, &'static str);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None if is_out_of_memory(&error) => invalid(format!(
                "its {} window is over 2 GiB, or more than this process can have; pack it with a smaller `--long`",
                self.1
            )),
            None => invalid(format!("its {} data is damaged or cut short: {error}", self.1)),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::{Cursor, Write};

    fn gzip(text: &str) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    fn gunzip(parts: &[&[u8]]) -> io::Result<String> {
        io::read_to_string(Compression::Gzip.unpack(Cursor::new(parts.concat()))?)
    }

    #[test]
    fn gzip_may_be_padded_with_zeros_but_with_nothing_else() {
        let (one, two) = (gzip("1\n"), gzip("2\n"));
        for zeros in [vec![0], vec![0; 100_000]] {
            assert_eq!(gunzip(&[&one, &zeros]).unwrap(), "1\n");
            assert_eq!(gunzip(&[&one, &zeros, &gzip(""), &two, &zeros]).unwrap(), "1\n2\n");
            for damaged in [gunzip(&[&one, &zeros, b"2\n"]), gunzip(&[&one[..one.len() - 8], &zeros])] {
                assert!(damaged.unwrap_err().to_string().contains("gzip data is damaged"));
            }
        }
    }
}
