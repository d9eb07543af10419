//! One frame of the Zstandard format.

use super::{Decoder, Encoder, Progress, Result, bad_settings, invalid};
use structured_zstd::decoding::{ContentChecksum, DictionaryHandle, FrameDecoder};
use structured_zstd::encoding::{CompressionContext, CompressionLevel, CompressionParameters, Strategy};

const STRATEGIES: [Strategy; 9] = {
    use Strategy::*;
    [Fast, Dfast, Greedy, Lazy, Lazy2, Btlazy2, Btopt, Btultra, Btultra2]
};

/// Takes the level, the size of the content or -1, and pairs of a `CompressionParameter` and its value.
pub fn encoder(numbers: &[i64], dictionary: &[u8]) -> Result<Box<dyn Encoder>> {
    let &[level, size, ref options @ ..] = numbers else { return Err(bad_settings()) };
    let level = CompressionLevel::from_level(level as i32);
    let (mut context, mut tuning) = (CompressionContext::new(level), CompressionParameters::builder(level));
    context.set_content_checksum(false).map_err(invalid)?;
    for &[parameter, value] in options.as_chunks().0 {
        let value = value as u32;
        match parameter {
            101 => tuning = tuning.window_log(value),
            102 => tuning = tuning.hash_log(value),
            103 => tuning = tuning.chain_log(value),
            104 => tuning = tuning.search_log(value),
            105 => tuning = tuning.min_match(value),
            106 => tuning = tuning.target_length(value),
            107 => tuning = tuning.strategy(*STRATEGIES.get(value.wrapping_sub(1) as usize).ok_or_else(bad_settings)?),
            160 => tuning = tuning.enable_long_distance_matching(value == 1),
            161 => tuning = tuning.ldm_hash_log(value),
            162 => tuning = tuning.ldm_min_match(value),
            163 => tuning = tuning.ldm_bucket_size_log(value),
            164 => tuning = tuning.ldm_hash_rate_log(value),
            200 => context.set_content_size_flag(value != 0).map_err(invalid)?,
            201 => context.set_content_checksum(value != 0).map_err(invalid)?,
            202 => context.set_dictionary_id_flag(value != 0).map_err(invalid)?,
            _ => return Err(bad_settings()),
        }
    }
    context.set_parameters(&tuning.build().map_err(invalid)?).map_err(invalid)?;
    if let Ok(size) = size.try_into() {
        context.set_pledged_content_size(size).map_err(invalid)?;
    }
    if !dictionary.is_empty() {
        context.set_dictionary_from_bytes(dictionary).map_err(invalid)?;
    }
    Ok(Box::new(context))
}

impl Encoder for CompressionContext {
    fn write(&mut self, mut input: &[u8]) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        while !input.is_empty() {
            match CompressionContext::write(self, &mut output, input).map_err(invalid)? {
                0 => return Err(invalid("Src size is incorrect")),
                read => input = &input[read..],
            }
        }
        Ok(output)
    }

    fn flush(&mut self) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        CompressionContext::flush(self, &mut output).map_err(invalid)?;
        Ok(output)
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        self.finish_frame(&mut output).map_err(invalid)?;
        Ok(output)
    }
}

/// Its first input must hold the whole header of the frame.
struct Frame {
    decoder: FrameDecoder,
    /// It is given to the decoder with the header.
    dictionary: Option<DictionaryHandle>,
}

/// Takes the logarithm of the largest window to accept.
pub fn decoder(numbers: &[i64], dictionary: &[u8]) -> Result<Box<dyn Decoder>> {
    let &[window_log @ 10..=31] = numbers else { return Err(bad_settings()) };
    let mut decoder = FrameDecoder::new();
    decoder.set_content_checksum(ContentChecksum::Verify);
    decoder.set_max_window_size(1 << window_log.min(30)).map_err(invalid)?;
    let dictionary = (!dictionary.is_empty()).then(|| DictionaryHandle::from_serialized_or_raw_content(dictionary));
    Ok(Box::new(Frame { decoder, dictionary: dictionary.transpose().map_err(invalid)? }))
}

impl Decoder for Frame {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress> {
        let failed = |error| invalid(format_args!("Unable to decompress Zstandard data: {error}"));
        let mut rest = input;
        if let Some(dictionary) = self.dictionary.take() {
            self.decoder.reset_with_dict_handle(&mut rest, &dictionary).map_err(failed)?;
        }
        let (read, written) = self.decoder.decode_from_to(rest, output).map_err(failed)?;
        let has_ended = self.decoder.is_finished() && self.decoder.can_collect() == 0;
        Ok(Progress { read: input.len() - rest.len() + read, written, has_ended, excess: Vec::new() })
    }
}
