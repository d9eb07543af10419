//! The text of a table of results: separators, quotes, and the guard against formulas.

use std::borrow::Cow;
use std::collections::HashSet;
use wexec_front::spec::escape_line;

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) separator: u8,
    pub(crate) has_quotes: bool,
    pub(crate) guards_formulas: bool,
}

impl Layout {
    /// Checks the names of `--columns`.
    pub(crate) fn check_columns(self, columns: &[String]) -> Result<(), String> {
        let mut seen = HashSet::new();
        columns.iter().try_for_each(|name| {
            let checked = if seen.insert(name) { self.check(name) } else { Err("is repeated") };
            checked.map_err(|why| format!("the name `{}` in `--columns` {why}", escape_line(name)))
        })
    }

    /// Checks that `cell` can be written. The error completes "the cell ...".
    pub(crate) fn check(self, cell: &str) -> Result<(), &'static str> {
        if self.has_quotes {
            return Ok(());
        }
        match memchr::memchr3(self.separator, b'\r', b'\n', cell.as_bytes()).map(|at| cell.as_bytes()[at]) {
            None => Ok(()),
            Some(b'\t') => Err("has a tab, which a cell cannot hold with `--quoting none`"),
            Some(b',') => Err("has a comma, which a cell cannot hold with `--quoting none`"),
            Some(_) => Err("has a line break, which a cell cannot hold with `--quoting none`"),
        }
    }

    /// Returns the cell for a JSON value. An array or an object stays JSON.
    pub(crate) fn cell(self, json: &str) -> Result<Cow<'_, str>, &'static str> {
        let cell = match json.as_bytes().first() {
            Some(b'"') => self.guard(serde_json::from_str(json).map_err(|_| "has a string that is not text")?).into(),
            Some(b'n') => "".into(),
            _ => Cow::from(json),
        };
        self.check(&cell).map(|()| cell)
    }

    pub(crate) fn push_header(self, out: &mut Vec<u8>, columns: &[String]) {
        let names: Vec<_> = columns.iter().map(|name| self.guard(name.clone())).collect();
        self.push_row(out, names.iter().map(String::as_str));
    }

    /// The cells have passed [`Layout::check`].
    pub(crate) fn push_row<'a>(self, out: &mut Vec<u8>, cells: impl Iterator<Item = &'a str>) {
        if self.has_quotes {
            let mut builder = csv::WriterBuilder::new();
            // A vector takes any write, and dropping the writer flushes it.
            let _ = builder.delimiter(self.separator).buffer_capacity(256).from_writer(out).write_record(cells);
        } else {
            // The csv crate would still quote a row of one empty cell.
            out.extend(Vec::from_iter(cells.map(str::as_bytes)).join(&self.separator));
            out.push(b'\n');
        }
    }

    /// Puts an apostrophe before what a spreadsheet would run as a formula. A negative number is none.
    fn guard(self, mut text: String) -> String {
        let is_negative_number = text.strip_prefix('-').is_some_and(|rest| {
            rest.starts_with(|c: char| c.is_ascii_digit())
                && rest.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
        });
        let is_formula = text.starts_with(['\t', '\r'])
            || text.trim_start().starts_with(['=', '+', '-', '@']) && !is_negative_number;
        if self.guards_formulas && is_formula {
            text.insert(0, '\'');
        }
        text
    }
}
