//! The formats `xz` and `alone`, and the raw streams `lzma1` and `lzma2`.

use super::{Decoder, Encoder, Problem, Progress, Result, bad_settings, ensure_room, invalid};
use lzma_rust2::{
    Action, CheckType, EncodeMode, FilterConfig, FilterType, Lzma2Options, Lzma2Stream, Lzma2Writer, LzmaOptions,
    LzmaStream, LzmaWriter, MfType, Status, StreamResult, XzOptions, XzStream, XzWriter,
};
use std::io::{self, ErrorKind, Write};

/// The size of a stream that ends with a marker.
const UNKNOWN_SIZE: u64 = u64::MAX;

/// Gives liblzma's words for an error. The crate tells two of them apart only by their text.
fn problem(error: io::Error) -> Problem {
    match error.kind() {
        ErrorKind::OutOfMemory if error.to_string().contains("limit") => invalid("Memory usage limit exceeded"),
        ErrorKind::OutOfMemory => Problem::NoMemory,
        _ if error.to_string().contains("multiple non-LZMA2 filters") => {
            invalid("wexec cannot decompress data that has more than one delta or BCJ filter")
        }
        ErrorKind::Unsupported => invalid(format_args!("Invalid or unsupported options: {error}")),
        _ => invalid("Corrupt input data"),
    }
}

/// Takes the id and the one option of each filter that comes before LZMA.
fn filters(numbers: &[i64]) -> Result<Vec<FilterConfig>> {
    let filter = |&[id, property]: &[i64; 2]| {
        let filter_type = match id {
            3 => FilterType::Delta,
            4 => FilterType::BcjX86,
            5 => FilterType::BcjPpc,
            6 => FilterType::BcjIa64,
            7 => FilterType::BcjArm,
            8 => FilterType::BcjArmThumb,
            9 => FilterType::BcjSparc,
            _ => return Err(bad_settings()),
        };
        Ok(FilterConfig { filter_type, property: property as u32 })
    };
    numbers.as_chunks().0.iter().map(filter).collect()
}

pub fn encoder(format: &str, numbers: &[i64]) -> Result<Box<dyn Encoder>> {
    let &[check, dict_size, lc, lp, pb, is_fast, nice_len, uses_tree, depth, ref before @ ..] = numbers else {
        return Err(bad_settings());
    };
    let mode = if is_fast == 1 { EncodeMode::Fast } else { EncodeMode::Normal };
    let finder = if uses_tree == 1 { MfType::Bt4 } else { MfType::Hc4 };
    let [dict_size, lc, lp, pb, nice_len] = [dict_size, lc, lp, pb, nice_len].map(|number| number as u32);
    let lzma_options = LzmaOptions::new(dict_size, lc, lp, pb, mode, nice_len, finder, depth as i32);
    // The window, the hash table and the tree or chain, and then the tables that have a fixed size.
    ensure_room(u64::from(dict_size) * if uses_tree == 1 { 12 } else { 8 } + (2 << 20))?;
    Ok(match format {
        "xz" => {
            let check_type = match check {
                0 => CheckType::None,
                1 => CheckType::Crc32,
                4 => CheckType::Crc64,
                _ => CheckType::Sha256,
            };
            let options = XzOptions { lzma_options, check_type, block_size: None, filters: filters(before)? };
            Box::new(XzWriter::new(Vec::new(), options).map_err(invalid)?)
        }
        "lzma2" => Box::new(Lzma2Writer::new(Vec::new(), Lzma2Options { lzma_options, chunk_size: None })),
        _ => Box::new(LzmaWriter::new(Vec::new(), &lzma_options, format == "alone", true, None).map_err(invalid)?),
    })
}

macro_rules! encoders {
    ($($writer:ident)*) => {$(
        impl Encoder for $writer<Vec<u8>> {
            fn write(&mut self, input: &[u8]) -> Result<Vec<u8>> {
                self.write_all(input).map_err(invalid)?;
                Ok(std::mem::take(self.inner_mut()))
            }

            fn finish(self: Box<Self>) -> Result<Vec<u8>> {
                $writer::finish(*self).map_err(invalid)
            }
        }
    )*};
}

encoders!(XzWriter LzmaWriter Lzma2Writer);

pub fn decoder(format: &str, numbers: &[i64]) -> Result<Box<dyn Decoder>> {
    Ok(match (format, numbers) {
        ("xz", &[kibibytes]) => Box::new(XzStream::new_mem_limit(false, kibibytes as u32)),
        ("alone", &[kibibytes]) => Box::new(LzmaStream::new_mem_limit(kibibytes as u32, None)),
        ("lzma1", &[dict_size, lc, lp, pb, ref before @ ..]) => {
            let stream = LzmaStream::new(UNKNOWN_SIZE, lc as u32, lp as u32, pb as u32, dict_size as u32, None);
            let mut stream = stream.map_err(invalid)?;
            stream.set_filters(&filters(before)?).map_err(problem)?;
            Box::new(stream)
        }
        ("lzma2", &[dict_size, _, _, _, ref before @ ..]) => {
            let mut stream = Lzma2Stream::new(dict_size as u32);
            stream.set_filters(&filters(before)?).map_err(problem)?;
            Box::new(stream)
        }
        _ => return Err(bad_settings()),
    })
}

fn progress(result: io::Result<StreamResult>) -> Result<Progress> {
    let StreamResult { bytes_consumed: read, bytes_produced: written, status } = result.map_err(problem)?;
    Ok(Progress { read, written, has_ended: status == Status::StreamEnd, excess: Vec::new() })
}

impl Decoder for XzStream {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress> {
        progress(self.process(input, output, Action::Run))
    }
}

impl Decoder for Lzma2Stream {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress> {
        progress(self.process(input, output, Action::Run))
    }
}

impl Decoder for LzmaStream {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress> {
        let progress = progress(self.process(input, output, Action::Run))?;
        Ok(Progress { excess: self.unused_input().to_vec(), ..progress })
    }
}
