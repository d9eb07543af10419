//! Results as `--values` prints them: as they are, flattened, or as the rows of a table.

pub(super) mod layout;

use layout::Layout;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::fmt;
use wexec::Outcome;
use wexec_front::spec::{Value, escape_line, json, push_value};

pub(super) struct Values {
    flattens: bool,
    /// Set if they are written as a table.
    layout: Option<Layout>,
    /// Those of the table, once `--columns` or a result has named them, and the place of each.
    columns: Vec<String>,
    places: HashMap<String, usize>,
    /// With `--columns`, whether a result has had each of them. Other keys are then left out.
    found: Option<Vec<bool>>,
    has_rows: bool,
}

impl Values {
    /// `columns` are those of the header that an earlier run has written.
    pub(super) fn new(flattens: bool, layout: Option<Layout>, columns: Vec<String>) -> Self {
        Self {
            flattens,
            layout,
            places: columns.iter().cloned().zip(0..).collect(),
            columns,
            found: None,
            has_rows: false,
        }
    }

    /// Gives a table the columns of `--columns`, and appends its header unless an earlier run has written it.
    pub(super) fn choose_columns(&mut self, out: &mut Vec<u8>, columns: &[String]) {
        let Some(layout) = self.layout.filter(|_| !columns.is_empty()) else { return };
        if self.columns.is_empty() {
            layout.push_header(out, columns);
        }
        *self =
            Self { found: Some(vec![false; columns.len()]), ..Self::new(self.flattens, self.layout, columns.to_vec()) };
    }

    pub(super) fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Those of `--columns` that no result has had, if there has been a row.
    pub(super) fn missing_columns(&self) -> impl Iterator<Item = &String> {
        let found = self.found.iter().flatten().filter(|_| self.has_rows);
        self.columns.iter().zip(found).filter_map(|(name, is_found)| (!is_found).then_some(name))
    }

    /// The length of the header, if there is one.
    pub(super) fn header_len(&self) -> u64 {
        let mut header = Vec::new();
        if let Some(layout) = self.layout.filter(|_| !self.columns.is_empty()) {
            layout.push_header(&mut header, &self.columns);
        }
        header.len() as u64
    }

    /// Appends the lines of a job that succeeded. If one does not fit, none is appended, and the error says why.
    pub(super) fn push(&mut self, out: &mut Vec<u8>, outcome: &Outcome<Value>) -> Result<(), String> {
        let json = match outcome.result() {
            Ok(Value::Json(json)) if self.flattens || self.layout.is_some() => json.as_str().trim_ascii(),
            _ if self.layout.is_some() => {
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
                *self = Self::new(self.flattens, self.layout, Vec::new());
            }
        })
    }

    fn push_element(&mut self, out: &mut Vec<u8>, json: &str) -> Result<(), String> {
        let Some(layout) = self.layout else {
            json::push_on_one_line(out, json.as_bytes());
            out.push(b'\n');
            return Ok(());
        };
        let Fields(fields) = serde_json::from_str(json).map_err(|_| not_an_object(json, self.flattens))?;
        let misfit = |key: &str, why| format!("its key `{}` {why}", escape_line(&key[..key.floor_char_boundary(100)]));
        if self.columns.is_empty() {
            if fields.is_empty() {
                return Err("the header is made of the keys of the first result, and this one has none".to_owned());
            }
            fields.iter().try_for_each(|(key, _)| layout.check(key).map_err(|why| misfit(key, why)))?;
            *self = Self::new(self.flattens, self.layout, fields.iter().map(|(key, _)| key.clone()).collect());
            layout.push_header(out, &self.columns);
        }
        let mut cells = vec![None; self.columns.len()];
        for (key, value) in &fields {
            let place = match (self.places.get(key), &mut self.found) {
                (Some(&place), Some(found)) => {
                    found[place] = true;
                    place
                }
                (Some(&place), None) => place,
                (None, Some(_)) => continue,
                (None, None) => {
                    let why = "is not in the header, which the first result set; name all columns with `--columns`";
                    return Err(misfit(key, why));
                }
            };
            let text = layout.cell(value.get()).map_err(|why| misfit(key, why))?;
            if cells[place].replace(text).is_some() {
                return Err(misfit(key, "is repeated"));
            }
        }
        layout.push_row(out, cells.iter().map(|cell| cell.as_deref().unwrap_or_default()));
        self.has_rows = true;
        Ok(())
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
