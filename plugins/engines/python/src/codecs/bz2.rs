//! The bzip2 format.

use super::{Decoder, Encoder, Problem, Progress, Result, bad_settings, ensure_room, invalid};
use bzip2::{Action, Compress, Compression, Decompress, Status};

/// The memory that either direction needs, apart from its blocks.
const STATE: u64 = 400_000;
/// The memory that the encoder needs for each level.
const PER_LEVEL: u64 = 800_000;
const OUTPUT_STEP: usize = 32 << 10;

pub fn encoder(numbers: &[i64]) -> Result<Box<dyn Encoder>> {
    let &[level @ 1..=9] = numbers else { return Err(bad_settings()) };
    ensure_room(STATE + PER_LEVEL * level as u64)?;
    Ok(Box::new(Compress::new(Compression::new(level as u32), 0)))
}

pub fn decoder() -> Result<Box<dyn Decoder>> {
    ensure_room(STATE)?;
    Ok(Box::new(Decompress::new(false)))
}

fn step(encoder: &mut Compress, input: &[u8], output: &mut Vec<u8>, action: Action) -> Result<Status> {
    output.try_reserve(OUTPUT_STEP).map_err(|_| Problem::NoMemory)?;
    encoder.compress_vec(input, output, action).map_err(invalid)
}

impl Encoder for Compress {
    fn write(&mut self, mut input: &[u8]) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        while !input.is_empty() {
            let before = self.total_in();
            step(self, input, &mut output, Action::Run)?;
            input = &input[(self.total_in() - before) as usize..];
        }
        Ok(output)
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        while step(&mut self, &[], &mut output, Action::Finish)? != Status::StreamEnd {}
        Ok(output)
    }
}

impl Decoder for Decompress {
    fn decode(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress> {
        let before = (self.total_in(), self.total_out());
        let status = self.decompress(input, output).map_err(|_| invalid("Invalid data stream"))?;
        if status == Status::MemNeeded {
            return Err(Problem::NoMemory);
        }
        let (read, written) = ((self.total_in() - before.0) as usize, (self.total_out() - before.1) as usize);
        Ok(Progress { read, written, has_ended: status == Status::StreamEnd, excess: Vec::new() })
    }
}
