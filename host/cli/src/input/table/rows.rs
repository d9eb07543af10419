//! Splits text into rows and cells.

use super::quoting::{LineWidths, QUOTES_AS_TEXT, Quoting};
use crate::input::text::decode::Text;
use crate::input::text::growing::Growing;
use csv_core::ReadFieldResult;
use std::io;

/// How the cells of a table are set apart.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub(crate) separator: u8,
    /// Whether a space follows each separator, and is no part of the next cell.
    pub(crate) is_padded: bool,
    /// That of `--quoting`. Without it, quotes are read as [`Quoting::Double`] unless that is in doubt.
    pub(crate) quoting: Option<Quoting>,
}

pub(crate) struct Rows {
    parser: csv_core::Reader,
    dialect: Dialect,
    lines: LineCounter,
    cell: Vec<u8>,
    piece: Box<[u8]>,
}

/// CR, LF and CRLF each end a line, as each ends a row.
struct LineCounter {
    line: u64,
    previous: u8,
}

impl LineCounter {
    fn feed(&mut self, bytes: &[u8]) {
        for end in memchr::memchr2_iter(b'\r', b'\n', bytes) {
            let previous = end.checked_sub(1).map_or(self.previous, |index| bytes[index]);
            self.line += u64::from([previous, bytes[end]] != *b"\r\n");
        }
        self.previous = bytes.last().copied().unwrap_or(self.previous);
    }
}

pub(crate) struct Row {
    /// Where it starts.
    pub(crate) line: u64,
    /// Set if a stray quote has made it swallow other lines.
    pub(crate) flaw: Option<String>,
    pub(crate) cells: usize,
    pub(crate) widths: LineWidths,
}

impl Rows {
    /// The text starts on `line`.
    pub(crate) fn new(dialect: Dialect, line: u64) -> Self {
        let has_quotes = dialect.quoting != Some(Quoting::None);
        let parser = csv_core::ReaderBuilder::new().delimiter(dialect.separator).quoting(has_quotes).build();
        Self {
            parser,
            dialect,
            lines: LineCounter { line, previous: 0 },
            cell: Vec::new(),
            piece: vec![0; 8 << 10].into(),
        }
    }

    /// Reads the next row into `written`, and calls `take` with each cell for as long as that holds all of it.
    pub(crate) fn next(
        &mut self,
        text: &mut Text,
        written: &mut Growing,
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<Option<Row>> {
        loop {
            match text.fill_buf()?.first() {
                Some(&end @ (b'\r' | b'\n')) => self.lines.feed(&[end]),
                Some(_) => break,
                None => return Ok(None),
            }
            text.consume(1);
        }
        let mut row = Row { line: self.lines.line, flaw: None, cells: 0, widths: LineWidths::default() };
        loop {
            while self.dialect.is_padded && text.fill_buf()?.first() == Some(&b' ') {
                written.push(b" ")?;
                text.consume(1);
            }
            row.cells += 1;
            let (start, line) = (written.held().map_or(0, <[u8]>::len), self.lines.line);
            let Some(ends_row) = self.read_cell(text, written, &mut row.widths)? else {
                row.flaw = Some(format!("a quote that opens on line {line} is never closed; {QUOTES_AS_TEXT}"));
                return Ok(Some(row));
            };
            match written.held().map(|held| &held[start..]) {
                Some(typed) if !has_stray_quote(typed, &self.cell) => take(&self.cell),
                // Such as `"Hello," she said` in a file whose writer quotes nothing.
                Some(typed) if !typed.iter().any(|byte| b"\r\n".contains(byte)) => take(typed),
                Some(_) => {
                    let why = format!(
                        "a quote that opens on line {line} is not closed, and swallows the lines after it; {QUOTES_AS_TEXT}"
                    );
                    row.flaw.get_or_insert(why);
                }
                None => {}
            }
            if ends_row {
                return Ok(Some(row));
            }
            written.push(&[self.dialect.separator])?;
        }
    }

    /// Returns whether the row ends with this cell, or `None` if the text ends inside its quotes.
    fn read_cell(
        &mut self,
        text: &mut Text,
        written: &mut Growing,
        widths: &mut LineWidths,
    ) -> io::Result<Option<bool>> {
        self.cell.clear();
        loop {
            let buffer = text.fill_buf()?;
            if buffer.is_empty() {
                widths.end_line();
                let (result, ..) = self.parser.read_field(b"\n", &mut self.piece);
                return Ok(matches!(result, ReadFieldResult::Field { .. }).then_some(true));
            }
            let (result, count, piece_len) = self.parser.read_field(buffer, &mut self.piece);
            let ends_row = if let ReadFieldResult::Field { record_end } = result { Some(record_end) } else { None };
            // What ends a cell is no part of it.
            written.push(&buffer[..count.saturating_sub(usize::from(ends_row.is_some()))])?;
            if written.held().is_some() {
                self.cell.extend_from_slice(&self.piece[..piece_len]);
            }
            self.lines.feed(&buffer[..count]);
            widths.feed(&buffer[..count], self.dialect.separator);
            text.consume(count);
            if ends_row.is_some() {
                return Ok(ends_row);
            }
        }
    }
}

/// Whether a cell starts with a quote, but is not `cell` with quotes around it and its own quotes doubled.
fn has_stray_quote(typed: &[u8], cell: &[u8]) -> bool {
    let quotes = || cell.iter().filter(|&&byte| byte == b'"').count();
    typed.starts_with(b"\"") && (!typed.trim_ascii_end().ends_with(b"\"") || typed.len() != cell.len() + 2 + quotes())
}
