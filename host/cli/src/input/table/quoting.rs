//! What quotes in a table mean, and when that cannot be told.

/// What to tell someone whose quotes may be text.
pub(crate) const QUOTES_AS_TEXT: &str = "if quotes are just text in this file, use `--quoting none`";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Quoting {
    /// Quotes go around a cell that holds a separator, a line break or a quote, as in Excel
    Double,
    /// Quotes are text like any other, as for cut and awk
    None,
}

/// How many cells the first and the last line of a row would have if quotes were text. Blank lines do not count.
#[derive(Default)]
pub(crate) struct LineWidths {
    pub(crate) first: usize,
    /// It is 0 for a row on one line.
    pub(crate) last: usize,
    current: usize,
}

impl LineWidths {
    pub(crate) fn feed(&mut self, bytes: &[u8], separator: u8) {
        for &byte in bytes {
            match byte {
                b'\r' | b'\n' => self.end_line(),
                _ => self.current = self.current.max(1) + usize::from(byte == separator),
            }
        }
    }

    pub(crate) fn end_line(&mut self) {
        match std::mem::take(&mut self.current) {
            0 => {}
            width if self.first == 0 => self.first = width,
            width => self.last = width,
        }
    }
}
