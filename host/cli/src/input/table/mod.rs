//! Makes each row of a table an object, keyed by the header.

pub(super) mod cells;
pub(super) mod header;
pub(super) mod quoting;
pub(super) mod rows;

use crate::input::text::decode::{NOT_UTF8, Text};
use crate::input::text::growing::Growing;
use crate::input::text::invalid;
use crate::input::text::record::Body;
use crate::terminal;
use cells::ColumnType;
use header::Header;
use quoting::QUOTES_AS_TEXT;
use rows::{Row, Rows};
use std::collections::HashMap;
use std::io::{self, Cursor};
use wexec_front::spec::{escape_line, json};

pub(crate) struct Table {
    rows: Rows,
    header_line: u64,
    /// The last has a name.
    columns: Vec<Option<Column>>,
    /// With the unnamed cells at its end.
    header_width: usize,
    on_doubt: OnDoubt,
    has_decimal_commas: bool,
    /// The length of the last object.
    usual_len: usize,
}

/// What to do if quotes join lines into one row, though the first and the last of them could each be a row.
enum OnDoubt {
    /// With tabs or bars, many writers quote nothing.
    Refuse,
    /// With commas or semicolons, quoting is the standard. It holds what the warning calls the input.
    Warn(String),
    Join,
}

struct Column {
    name: String,
    /// What comes before its value in an object.
    key: Vec<u8>,
    ty: ColumnType,
}

impl Table {
    /// The text starts on `first_line`, and messages call it `name`.
    pub(crate) fn new(
        header: &Header,
        first_line: u64,
        types: &[(String, ColumnType)],
        name: &str,
    ) -> io::Result<Self> {
        let types = types.iter().map(|(typed, ty)| Ok((find_column(header, typed)?, *ty)));
        let types = types.collect::<io::Result<HashMap<_, _>>>()?;
        let column = |(index, name): (usize, &Option<String>)| {
            let (name, mut key) = (name.clone()?, vec![if index == 0 { b'{' } else { b',' }]);
            json::push(&mut key, &name);
            key.push(b':');
            let ty = types.get(&*name).copied().unwrap_or(ColumnType::String);
            Some(Column { name, key, ty })
        };
        let mut columns: Vec<_> = header.names.iter().enumerate().map(column).collect();
        while columns.pop_if(|column| column.is_none()).is_some() {}
        let has_decimal_commas = header.dialect.separator == b';';
        let on_doubt = match header.dialect.separator {
            _ if header.dialect.quoting.is_some() => OnDoubt::Join,
            b',' | b';' => OnDoubt::Warn(name.to_owned()),
            _ => OnDoubt::Refuse,
        };
        Ok(Self {
            rows: Rows::new(header.dialect, first_line),
            header_line: header.line,
            header_width: header.names.len(),
            on_doubt,
            columns,
            has_decimal_commas,
            usual_len: 0,
        })
    }

    /// Refuses a table now that would be refused in `start`, its first lines, so that no job has run by then.
    pub(crate) fn check_start(mut self, start: &[u8], is_whole: bool) -> io::Result<()> {
        if !matches!(self.on_doubt, OnDoubt::Refuse) || !start.contains(&b'"') {
            return Ok(());
        }
        let mut text = Text::plain(Cursor::new(start.to_vec()));
        while let Some(row) = self.rows.next(&mut text, &mut Growing::new(u64::MAX, false), |_| {})? {
            // A quote may close after the start.
            if is_whole || !text.fill_buf()?.is_empty() {
                self.check_quotes(&row)?;
            }
        }
        Ok(())
    }

    fn check_quotes(&mut self, row: &Row) -> io::Result<()> {
        // All rows may end in more or fewer empty cells than the header does.
        let is_whole = |width| width == self.header_width || width == row.cells && width >= self.columns.len();
        if !(is_whole(row.widths.first) && is_whole(row.widths.last)) {
            return Ok(());
        }
        let doubt = || {
            format!(
                "a quote joins line {} and what follows into one row, though they look like rows of their own; \
                 {QUOTES_AS_TEXT}, and if they go around cells, `--quoting double`",
                row.line
            )
        };
        match &self.on_doubt {
            OnDoubt::Refuse => return Err(invalid(doubt())),
            OnDoubt::Warn(name) => terminal::warn(format_args!("in {name}, {}", doubt())),
            OnDoubt::Join => {}
        }
        self.on_doubt = OnDoubt::Join;
        Ok(())
    }

    /// Returns the next row that is not empty, and its line.
    pub(crate) fn next(&mut self, text: &mut Text, new: impl Fn() -> Growing) -> io::Result<Option<(u64, Body)>> {
        loop {
            let (mut written, mut object) = (new(), Vec::with_capacity(self.usual_len.min(4096) + 16));
            let (mut count, mut is_empty, mut unnamed, mut misfit) = (0, true, None, None);
            let take = |cell: &[u8]| {
                let is_filled = !cell.trim_ascii().is_empty();
                match self.columns.get(count) {
                    Some(Some(column)) => {
                        if let Err(why) = column.push(&mut object, cell, self.has_decimal_commas) {
                            misfit.get_or_insert(why);
                        }
                    }
                    None | Some(None) if is_filled => _ = unnamed.get_or_insert(count + 1),
                    _ => {}
                }
                (count, is_empty) = (count + 1, is_empty && !is_filled);
            };
            let Some(row) = self.rows.next(text, &mut written, take)? else { return Ok(None) };
            self.check_quotes(&row)?;
            let (line, width) = (row.line, self.columns.len());
            let text = match written.finish()? {
                _ if line <= self.header_line => continue,
                Some(Body::Held(text)) if !is_empty || row.flaw.is_some() => text,
                Some(body @ Body::TooLong { .. }) => return Ok(Some((line, body))),
                _ => continue,
            };
            let ragged = match unnamed {
                Some(column) if column <= width => {
                    Some(format!("the row on line {line} fills column {column}, which has no name in the header"))
                }
                _ if unnamed.is_some() || count < width => {
                    let cells = if count == 1 { "cell" } else { "cells" };
                    let why = format!("the row on line {line} has {count} {cells}, but the header has {width} columns");
                    let fits_without_quotes = row.widths.first == self.header_width;
                    Some(if fits_without_quotes { format!("{why}; {QUOTES_AS_TEXT}") } else { why })
                }
                _ => None,
            };
            object.push(b'}');
            self.usual_len = object.len();
            let broken = row.flaw.or(ragged);
            let object =
                (broken.is_none() && (misfit.is_none() || str::from_utf8(&text).is_ok())).then(|| object.into());
            return Ok(Some((line, Body::Row { text, object, flaw: broken.or(misfit) })));
        }
    }
}

/// Returns the name in `header` that `typed` stands for: itself, or the only one that differs from it just by case.
fn find_column<'a>(header: &'a Header, typed: &str) -> io::Result<&'a str> {
    let names: Vec<_> = header.names.iter().flatten().map(String::as_str).collect();
    if let Some(name) = names.iter().find(|&&name| name == typed) {
        return Ok(name);
    }
    let list =
        |names: &[&str]| Vec::from_iter(names.iter().take(20).map(|it| format!("`{}`", escape_line(it)))).join(", ");
    let lower = typed.to_lowercase();
    let alike: Vec<_> = names.iter().copied().filter(|name| name.to_lowercase() == lower).collect();
    let why = match alike[..] {
        [name] => return Ok(name),
        [] => format!("but its header has {}", list(&names)),
        _ => format!("which could be any of {}; write it as the header does", list(&alike)),
    };
    Err(invalid(format!("`--types` names the column `{typed}`, {why}")))
}

impl Column {
    fn push(&self, object: &mut Vec<u8>, cell: &[u8], has_decimal_commas: bool) -> Result<(), String> {
        let name = || escape_line(&self.name);
        let cell = str::from_utf8(cell).map_err(|_| format!("the text in the column `{}` {NOT_UTF8}", name()))?;
        object.extend_from_slice(&self.key);
        let start = object.len();
        self.ty.push(object, cell, has_decimal_commas).map_err(|why| {
            object.truncate(start);
            json::push(object, cell);
            format!("`{}` in the column `{}` {why}", escape_line(&cell[..cell.floor_char_boundary(60)]), name())
        })
    }
}
