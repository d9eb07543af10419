//! Makes each row of a table an object, keyed by the header.

use super::cells::ColumnType;
use super::decode::{NOT_UTF8, Text};
use super::growing::Growing;
use super::header::Header;
use super::invalid;
use super::record::Body;
use super::rows::Rows;
use std::io;
use wexec_core::spec::{escape_line, json};

pub(super) struct Table {
    rows: Rows,
    header_line: u64,
    /// The last has a name.
    columns: Vec<Option<Column>>,
    has_decimal_commas: bool,
    /// The length of the last object.
    usual_len: usize,
}

struct Column {
    name: String,
    /// What comes before its value in an object.
    key: Vec<u8>,
    ty: ColumnType,
}

impl Table {
    pub(super) fn new(header: &Header, types: &[(String, ColumnType)]) -> io::Result<Self> {
        if let Some((name, _)) = types.iter().find(|(name, _)| !header.names.iter().flatten().any(|it| it == name)) {
            let names: Vec<_> =
                header.names.iter().flatten().take(20).map(|it| format!("`{}`", escape_line(it))).collect();
            return Err(invalid(format!(
                "`--types` names the column `{name}`, but its header has {}",
                names.join(", ")
            )));
        }
        let column = |(index, name): (usize, &Option<String>)| {
            let (name, mut key) = (name.clone()?, vec![if index == 0 { b'{' } else { b',' }]);
            json::push(&mut key, &name);
            key.push(b':');
            let ty = types.iter().rfind(|(typed, _)| *typed == name).map_or(ColumnType::String, |&(_, ty)| ty);
            Some(Column { name, key, ty })
        };
        let mut columns: Vec<_> = header.names.iter().enumerate().map(column).collect();
        while columns.pop_if(|column| column.is_none()).is_some() {}
        let has_decimal_commas = header.dialect.separator == b';';
        Ok(Self {
            rows: Rows::new(header.dialect),
            header_line: header.line,
            columns,
            has_decimal_commas,
            usual_len: 0,
        })
    }

    /// Returns the next row that is not empty, and its line.
    pub(super) fn next(&mut self, text: &mut Text, new: impl Fn() -> Growing) -> io::Result<Option<(u64, Body)>> {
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
                    Some(format!("the row on line {line} has {count} {cells}, but the header has {width} columns"))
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
