//! Results as `--values` prints them: as they are, flattened, or as the rows of a table.

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use wexec::Outcome;
use wexec_core::spec::{Value, escape_line, json, push_value};

pub(super) struct Values {
    flattens: bool,
    /// Set if they are written as a table.
    separator: Option<u8>,
    /// Those of the table, once a result has named them, and the place of each.
    columns: Vec<String>,
    places: HashMap<String, usize>,
}

impl Values {
    /// `columns` are those of the header that an earlier run has written.
    pub(super) fn new(flattens: bool, separator: Option<u8>, columns: Vec<String>) -> Self {
        Self { flattens, separator, places: columns.iter().cloned().zip(0..).collect(), columns }
    }

    pub(super) fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The length of the header, if there is one.
    pub(super) fn header_len(&self) -> u64 {
        let mut header = Vec::new();
        if !self.columns.is_empty() {
            self.push_header(&mut header);
        }
        header.len() as u64
    }

    /// Appends the lines of a job that succeeded. If one does not fit, none is appended, and the error says why.
    pub(super) fn push(&mut self, out: &mut Vec<u8>, outcome: &Outcome<Value>) -> Result<(), String> {
        let json = match outcome.result() {
            Ok(Value::Json(json)) if self.flattens || self.separator.is_some() => json.as_str().trim_ascii(),
            _ if self.separator.is_some() => {
                return Err("a row of a table is made of an object, and this job gives none".to_owned());
            }
            _ => {
                push_value(out, outcome);
                return Ok(());
            }
        };
        let elements = match json.as_bytes().first() {
            Some(b'[') if self.flattens => serde_json::from_str::<Vec<&RawValue>>(json)
                .map_err(|error| error.to_string())?
                .into_iter()
                .map(RawValue::get)
                .collect(),
            Some(b'n') if self.flattens => Vec::new(),
            _ => vec![json],
        };
        let (len, had_header) = (out.len(), !self.columns.is_empty());
        elements.into_iter().try_for_each(|element| self.push_element(out, element)).inspect_err(|_| {
            out.truncate(len);
            if !had_header {
                *self = Self::new(self.flattens, self.separator, Vec::new());
            }
        })
    }

    fn push_element(&mut self, out: &mut Vec<u8>, json: &str) -> Result<(), String> {
        if self.separator.is_none() {
            json::push_on_one_line(out, json.as_bytes());
            out.push(b'\n');
            return Ok(());
        }
        let Fields(fields) = serde_json::from_str(json).map_err(|_| not_an_object(json, self.flattens))?;
        if self.columns.is_empty() {
            if fields.is_empty() {
                return Err("the header is made of the keys of the first result, and this one has none".to_owned());
            }
            *self = Self::new(self.flattens, self.separator, fields.iter().map(|(key, _)| key.clone()).collect());
            self.push_header(out);
        }
        let mut cells = vec![None; self.columns.len()];
        for (key, value) in &fields {
            let misfit = |why| format!("its key `{}` {why}", escape_line(&key[..key.floor_char_boundary(100)]));
            let &place =
                self.places.get(key).ok_or_else(|| misfit("is not in the header, which the first result set"))?;
            let text = cell(value.get()).map_err(|_| misfit("has a string that is not text"))?;
            if cells[place].replace(text).is_some() {
                return Err(misfit("is repeated"));
            }
        }
        self.push_row(out, cells.iter().map(|cell| cell.as_deref().unwrap_or_default()));
        Ok(())
    }

    fn push_header(&self, out: &mut Vec<u8>) {
        let names: Vec<_> = self.columns.iter().map(|name| as_text(name.clone())).collect();
        self.push_row(out, names.iter().map(String::as_str));
    }

    fn push_row<'a>(&self, out: &mut Vec<u8>, cells: impl Iterator<Item = &'a str>) {
        let mut builder = csv::WriterBuilder::new();
        // A vector takes any write, and dropping the writer flushes it.
        let _ =
            builder.delimiter(self.separator.unwrap_or(b',')).buffer_capacity(256).from_writer(out).write_record(cells);
    }
}

fn not_an_object(json: &str, flattens: bool) -> String {
    let (kind, advice) = match json.as_bytes().first() {
        Some(b'[') if !flattens => ("an array", "; `--flatten` makes a row of each element"),
        Some(b'n') if !flattens => ("`null`", "; `--flatten` leaves that out"),
        Some(b'[') => ("an array", ""),
        Some(b'n') => ("`null`", ""),
        Some(b'"') => ("a string", ""),
        Some(b't' | b'f') => ("a bool", ""),
        Some(b'{') => ("one with a key that is not text", ""),
        _ => ("a number", ""),
    };
    format!("a row of a table is made of an object, but this is {kind}{advice}")
}

/// An array or an object stays JSON.
fn cell(json: &str) -> serde_json::Result<Cow<'_, str>> {
    Ok(match json.as_bytes().first() {
        Some(b'"') => as_text(serde_json::from_str(json)?).into(),
        Some(b'n') => "".into(),
        _ => json.into(),
    })
}

/// Puts an apostrophe before what a spreadsheet would run as a formula. A negative number is none.
fn as_text(mut text: String) -> String {
    let is_negative_number = text.strip_prefix('-').is_some_and(|rest| {
        rest.starts_with(|c: char| c.is_ascii_digit())
            && rest.bytes().all(|byte| byte.is_ascii_digit() || b".,".contains(&byte))
    });
    if text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']) && !is_negative_number {
        text.insert(0, '\'');
    }
    text
}

/// The keys and values of an object, in their order.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
