//! Splits text into lines, or into JSON values.

use super::boundary::{Boundary, Indent};
use super::text::decode::Text;
use super::text::growing::Growing;
use super::text::record::{Body, Format};
use std::io;

pub(super) struct Splitter {
    format: Format,
    line_end: u8,
    line: u64,
    /// Whether the brackets of an array are open.
    is_in_array: bool,
    indent: Indent,
}

impl Splitter {
    /// The text starts on `line`.
    pub(super) fn new(format: Format, line_end: u8, line: u64) -> Self {
        Self { format, line_end, line, is_in_array: false, indent: Indent(Some(0)) }
    }

    /// Returns the next record that is not blank, and its line.
    pub(super) fn next(&mut self, text: &mut Text, new: impl Fn() -> Growing) -> io::Result<Option<(u64, Body)>> {
        loop {
            let is_lines = matches!(self.format, Format::Text | Format::JsonLines);
            if !is_lines {
                self.skip_to_value(text)?;
            }
            let line = self.line;
            if text.fill_buf()?.is_empty() {
                let unclosed = || (line, Body::Missing("the input ends before its array is closed".to_owned()));
                return Ok(std::mem::take(&mut self.is_in_array).then(unclosed));
            }
            let mut record = new();
            if is_lines { self.read_line(text, &mut record) } else { self.read_value(text, &mut record) }?;
            if let Some(body) = record.finish()? {
                return Ok(Some((line, body)));
            }
        }
    }

    fn read_line(&mut self, text: &mut Text, record: &mut Growing) -> io::Result<()> {
        self.line += 1;
        loop {
            let buffer = text.fill_buf()?;
            let end = memchr::memchr(self.line_end, buffer);
            record.push(&buffer[..end.unwrap_or(buffer.len())])?;
            let count = end.map_or(buffer.len(), |end| end + 1);
            text.consume(count);
            if end.is_some() || count == 0 {
                return Ok(());
            }
        }
    }

    fn skip_to_value(&mut self, text: &mut Text) -> io::Result<()> {
        while let Some(&byte) = text.fill_buf()?.first() {
            match byte {
                b'[' if self.format == Format::Array && !self.is_in_array => self.is_in_array = true,
                b']' if self.is_in_array => self.is_in_array = false,
                _ if byte == self.line_end => self.line += 1,
                _ if byte == b',' || byte.is_ascii_whitespace() => {}
                _ => break,
            }
            self.indent.feed(byte);
            text.consume(1);
        }
        Ok(())
    }

    fn read_value(&mut self, text: &mut Text, record: &mut Growing) -> io::Result<()> {
        let mut boundary = Boundary::new(self.indent);
        loop {
            let buffer = text.fill_buf()?;
            let is_taken = |&&byte: &&u8| boundary.takes(byte, self.indent).then(|| self.indent.feed(byte)).is_some();
            let count = buffer.iter().take_while(is_taken).count();
            let (has_ended, is_at_end) = (count < buffer.len(), buffer.is_empty());
            record.push(&buffer[..count])?;
            self.line += memchr::memchr_iter(self.line_end, &buffer[..count]).count() as u64;
            text.consume(count);
            if has_ended || is_at_end || boundary.is_closed() {
                // An element that the end of the input has cut tells of that by itself.
                self.is_in_array &= !(is_at_end && boundary.is_cut());
                return Ok(());
            }
        }
    }
}
