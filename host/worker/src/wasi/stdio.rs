//! The calls of WASI 0.1 on a guest's three streams. wasmtime's cannot seek in stdin, and cost far more than a short
//! write does.

use super::calls::Call;
use super::files::code;
use super::memory::range;
use std::ops::Range;
use wasmtime::Result;
use wasmtime_wasi::p1::types::{Errno, Filetype, Rights};
use wexec_wire::control::Stdio;

/// The size of an `iovec`: an address and a length.
const PART: usize = 8;

/// The bytes that one of the `count` entries at `parts` stands for.
pub(super) fn part(call: &mut Call<'_>, parts: i32, count: i32, index: usize) -> Result<Range<usize>> {
    let (words, _) = call.bytes(parts, PART * count as u32 as usize)?[PART * index..].as_chunks();
    let [address, len] = [words[0], words[1]].map(u32::from_le_bytes);
    // An empty part may point anywhere.
    if len == 0 { Ok(0..0) } else { range(call.memory, address, len as usize) }
}

/// Whether all the parts are empty.
pub(super) fn has_no_room(call: &mut Call<'_>, parts: i32, count: i32) -> Result<bool> {
    let (entries, _) = call.bytes(parts, PART * count as u32 as usize)?.as_chunks::<PART>();
    Ok(entries.iter().all(|entry| entry[size_of::<u32>()..] == [0; 4]))
}

pub(super) fn write(call: &mut Call<'_>, stream: Stdio, parts: i32, count: i32, result: i32) -> Result<i32> {
    let mut written = 0_u32;
    for index in 0..count as u32 as usize {
        let part = part(call, parts, count, index)?;
        let Some(total) = written.checked_add(part.len() as u32) else { break };
        if !part.is_empty() {
            call.wasi.host.print(stream, &call.memory[part])?;
        }
        written = total;
    }
    call.answer(result, &written.to_le_bytes())
}

/// A file fills every part that it can. A stream gives what it has, and only waits if that is nothing.
pub(super) fn read(call: &mut Call<'_>, parts: i32, count: i32, result: i32) -> Result<i32> {
    let (Some(stdin), mut total) = (call.wasi.stdin.clone(), 0_u32) else { return call.answer(result, &[0; 4]) };
    'parts: for index in 0..count as u32 as usize {
        let mut part = part(call, parts, count, index)?;
        while !part.is_empty() {
            let bytes = stdin.take(part.len().min((u32::MAX - total) as usize))?;
            call.memory[part.start..][..bytes.len()].copy_from_slice(&bytes);
            (part.start, total) = (part.start + bytes.len(), total + bytes.len() as u32);
            if bytes.is_empty() || stdin.len().is_none() {
                break 'parts;
            }
        }
    }
    call.answer(result, &total.to_le_bytes())
}

pub(super) fn read_at(call: &mut Call<'_>, parts: i32, count: i32, position: u64, result: i32) -> Result<i32> {
    let before = position_of(call);
    move_to(call, position);
    let answer = read(call, parts, count, result);
    move_to(call, before);
    answer
}

pub(super) fn seek(call: &mut Call<'_>, offset: i64, whence: i32, result: i32) -> Result<i32> {
    let (start, here, end) = (0, position_of(call), len_of(call));
    let origins = if call.is_old { [here, end, start] } else { [start, here, end] };
    let position = origins.get(whence as usize).and_then(|origin| origin.checked_add_signed(offset));
    let Some(position) = position.filter(|&position| i64::try_from(position).is_ok()) else {
        return Ok(code(Err(Errno::Inval)));
    };
    move_to(call, position);
    call.answer(result, &position.to_le_bytes())
}

pub(super) fn tell(call: &mut Call<'_>, result: i32) -> Result<i32> {
    let position = position_of(call);
    call.answer(result, &position.to_le_bytes())
}

/// Writes an `fdstat`: the type, and at 8 the rights.
pub(super) fn describe_descriptor(call: &mut Call<'_>, result: i32) -> Result<i32> {
    let rights = Rights::FD_READ | Rights::FD_SEEK | Rights::FD_TELL | Rights::FD_FILESTAT_GET;
    let words = [Filetype::RegularFile as u64, (rights | Rights::POLL_FD_READWRITE).bits(), 0];
    call.answer(result, words.map(u64::to_le_bytes).as_flattened())
}

/// Writes a `filestat`: device, inode, type, links, size and three times. The old one has type and links in one word.
pub(super) fn describe_file(call: &mut Call<'_>, result: i32) -> Result<i32> {
    let (kind, len) = (Filetype::RegularFile as u64, len_of(call));
    if call.is_old {
        call.answer(result, [0, 0, kind | 1 << 32, len, 0, 0, 0].map(u64::to_le_bytes).as_flattened())
    } else {
        call.answer(result, [0, 0, kind, 1, len, 0, 0, 0].map(u64::to_le_bytes).as_flattened())
    }
}

fn position_of(call: &Call<'_>) -> u64 {
    call.wasi.stdin.as_ref().map_or(0, |stdin| stdin.position())
}

fn len_of(call: &Call<'_>) -> u64 {
    call.wasi.stdin.as_ref().and_then(|stdin| stdin.len()).unwrap_or(0)
}

fn move_to(call: &Call<'_>, position: u64) {
    if let Some(stdin) = &call.wasi.stdin {
        stdin.seek(position);
    }
}
