//! The files and lines of a module's code.
//!
//! What it takes to read DWARF is up to whoever wrote it, so only the compiler process does that, under its limits. It
//! makes a plain table, in which a worker looks frames up.

use addr2line::gimli::{self, EndianSlice, LittleEndian};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::hash::Hash;
use wasmparser::{Parser, Payload};

/// How many times the size of a module its table may be.
const MAX_GROWTH: usize = 2;
/// The table travels in the module's description, which the host bounds.
const MAX_SIZE: usize = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Lines {
    /// The start and end of a range of offsets in the module, and its place. They are sorted.
    rows: Vec<(usize, usize, usize)>,
    places: Vec<Place>,
    texts: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Place {
    function: Option<usize>,
    file: usize,
    line: u32,
    /// Where this function was inlined.
    caller: Option<usize>,
}

/// A line in a function's source.
pub(crate) struct Location<'a> {
    pub(crate) function: Option<&'a str>,
    pub(crate) file: &'a str,
    pub(crate) line: u32,
}

/// Returns the encoded table of `wasm`, which is empty without debug information. A part that does not parse is left out.
pub(crate) fn table(wasm: &[u8]) -> Bytes {
    let mut builder = Builder { room: MAX_SIZE.min(MAX_GROWTH * wasm.len()), ..Builder::default() };
    let (mut sections, mut code) = (HashMap::new(), 0..0);
    for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
        match payload {
            Payload::CodeSectionStart { range, .. } => code = range,
            Payload::CustomSection(section) => _ = sections.insert(section.name(), section.data()),
            // A component has one of these for each of its modules.
            Payload::End(_) => _ = builder.add_module(&std::mem::take(&mut sections), std::mem::take(&mut code)),
            _ => {}
        }
    }
    builder.lines.rows.sort_unstable();
    let table = postcard::to_stdvec(&builder.lines).ok().filter(|_| !builder.lines.rows.is_empty());
    table.unwrap_or_default().into()
}

#[derive(Default)]
struct Builder {
    lines: Lines,
    places: HashMap<Place, usize>,
    texts: HashMap<String, usize>,
    /// Roughly, how many more bytes the table may take.
    room: usize,
}

impl Builder {
    /// Returns `None` if it has left something out.
    fn add_module(&mut self, sections: &HashMap<&str, &[u8]>, code: std::ops::Range<usize>) -> Option<()> {
        sections.get(".debug_line")?;
        let section = |id: gimli::SectionId| {
            gimli::Result::Ok(EndianSlice::new(sections.get(id.name()).copied().unwrap_or_default(), LittleEndian))
        };
        let context = addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()?;
        // Addresses count from the start of the code section. A linker gives code that it has dropped the address 0.
        for (address, len, _) in context.find_location_range(1, code.len() as u64).ok()?.take(code.len()) {
            let mut frames = context.find_frames(address).skip_all_loads().ok()?;
            let frames: Vec<_> = std::iter::from_fn(|| frames.next().ok().flatten()).collect();
            let mut caller = None;
            for frame in frames.iter().rev() {
                let Some((file, line)) = frame.location.as_ref().and_then(|it| it.file.zip(it.line)) else { continue };
                let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
                let place = Place { function: name.map(|name| self.text(&name)), file: self.text(file), line, caller };
                caller = Some(intern(&mut self.places, &mut self.lines.places, place, &mut self.room, 12));
            }
            let start = code.start + address as usize;
            self.lines.rows.extend(caller.map(|place| (start, start.saturating_add(len as usize), place)));
            self.room = self.room.checked_sub(10)?;
        }
        Some(())
    }

    fn text(&mut self, text: &str) -> usize {
        let text = &text[..text.floor_char_boundary(1024)];
        match self.texts.get(text) {
            Some(&index) => index,
            None => intern(&mut self.texts, &mut self.lines.texts, text.to_owned(), &mut self.room, text.len()),
        }
    }
}

/// Returns the index of `item` in `list`. If it has to be added, that takes `size` of the `room`.
fn intern<T: Clone + Eq + Hash>(
    indices: &mut HashMap<T, usize>,
    list: &mut Vec<T>,
    item: T,
    room: &mut usize,
    size: usize,
) -> usize {
    *indices.entry(item).or_insert_with_key(|item| {
        *room = room.saturating_sub(size);
        list.push(item.clone());
        list.len() - 1
    })
}

impl Lines {
    /// Reads what [`table`] gave.
    pub(crate) fn decode(table: &[u8]) -> Self {
        postcard::from_bytes(table).unwrap_or_default()
    }

    /// The source of the instruction at `offset`: its own line, and then those at which it was inlined.
    pub(crate) fn locate(&self, offset: usize) -> impl Iterator<Item = Location<'_>> {
        let row = self.rows[..self.rows.partition_point(|&(start, ..)| start <= offset)].last();
        let innermost = row.filter(|&&(_, end, _)| offset < end).and_then(|&(.., place)| self.places.get(place));
        let text = |index: usize| self.texts.get(index).map(String::as_str);
        std::iter::successors(innermost, |place| self.places.get(place.caller?)).filter_map(move |place| {
            Some(Location { function: place.function.and_then(text), file: text(place.file)?, line: place.line })
        })
    }
}
