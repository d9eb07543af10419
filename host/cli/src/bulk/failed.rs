//! The file of `--failed`: records as they were, in a form that can be read again.

use super::files::{BATCH, Target};
use super::flags::Flags;
use crate::exit::Failure;
use crate::input::{self, BOM, Body, Format, Origin, Record};
use std::io::{Read, Seek};
use std::sync::Arc;
use wexec_front::spec::json;

pub(super) struct Failed {
    /// What has not been written yet.
    pub(super) bytes: Vec<u8>,
    /// The file starts with these three, so that it reads the same with `--encoding` and `--skip-lines` as without.
    mark: &'static [u8],
    blank_lines: u64,
    header: Vec<u8>,
    /// Whether rows stay rows. If not, they become JSON.
    is_table: bool,
}

impl Failed {
    /// `origins` are the inputs, as far as they are known.
    pub(super) fn new(flags: &Flags, origins: &[Option<Arc<Origin>>]) -> Self {
        let header = |origin: &Option<Arc<Origin>>| {
            Some(origin.as_ref().filter(|it| it.format == Format::Table)?.header.clone())
        };
        let is_named_json =
            flags.failed.as_ref().is_some_and(|path| ["json", "jsonl", "ndjson"].contains(&&*input::extension(path)));
        let origins: Vec<_> = origins.iter().filter(|it| it.as_ref().is_none_or(|it| !it.is_empty)).cloned().collect();
        let shared = origins
            .first()
            .and_then(header)
            .filter(|first| !is_named_json && origins.iter().all(|origin| header(origin).as_ref() == Some(first)));
        // It is UTF-8, and the mark says so even to a run with the same `--encoding`.
        let mark = if flags.encoding.is_some() && !origins.is_empty() { BOM } else { b"" };
        let header = shared.iter().flat_map(|header| header.iter().chain(b"\n")).copied().collect();
        Self { bytes: Vec::new(), mark, blank_lines: flags.skip_lines, header, is_table: shared.is_some() }
    }

    /// A record that is too long to hold goes straight to `file`.
    pub(super) fn push(&mut self, record: &mut Record, file: &mut Target) -> Result<(), Failure> {
        let origin = &record.place.origin;
        if origin.format != Format::File && matches!(record.body, Body::Missing(_)) {
            return Ok(());
        }
        if file.len == 0 && self.bytes.is_empty() {
            self.bytes = [self.mark, &b"\n".repeat(self.blank_lines as usize), &self.header].concat();
        }
        let out = &mut self.bytes;
        match &mut record.body {
            _ if origin.format == Format::File => out.extend(origin.file.iter().flat_map(|path| path.bytes())),
            Body::Held(bytes) if matches!(origin.format, Format::Sequence | Format::Array) => {
                json::push_on_one_line(out, bytes)
            }
            Body::Row { text, .. } if self.is_table => out.extend_from_slice(text),
            Body::Held(bytes) | Body::Row { object: Some(bytes), .. } => out.extend_from_slice(bytes),
            // It has no form in JSON, and so fails again.
            Body::Row { text, .. } => {
                out.extend(text.iter().map(|&byte| if b"\r\n".contains(&byte) { b' ' } else { byte }))
            }
            Body::TooLong { spool: Some(spool), .. } => {
                spool.rewind().map_err(Failure::internal)?;
                while spool.take(BATCH as u64).read_to_end(out).map_err(Failure::internal)? > 0 {
                    file.append(&std::mem::take(out))?;
                }
            }
            Body::TooLong { .. } | Body::Missing(_) => {}
        }
        out.push(b'\n');
        Ok(())
    }
}
