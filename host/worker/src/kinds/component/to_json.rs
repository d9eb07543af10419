//! A component's values as JSON. `docs/components.md` has the table.

use serde::ser::{Error, Serialize, Serializer};
use std::io::{self, Write};
use wasmtime::component::Val;
use wexec_wire::message::{Failure, MAX_TEXT};
use wexec_wire::text::clip;

pub(super) struct Json<'a>(pub(super) &'a Val);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let not_finite = |number: f64| S::Error::custom(format_args!("JSON cannot hold the number `{number}`"));
        match self.0 {
            Val::Bool(value) => value.serialize(to),
            Val::S8(number) => number.serialize(to),
            Val::U8(number) => number.serialize(to),
            Val::S16(number) => number.serialize(to),
            Val::U16(number) => number.serialize(to),
            Val::S32(number) => number.serialize(to),
            Val::U32(number) => number.serialize(to),
            Val::S64(number) => number.serialize(to),
            Val::U64(number) => number.serialize(to),
            Val::Float32(number) if !number.is_finite() => Err(not_finite((*number).into())),
            Val::Float64(number) if !number.is_finite() => Err(not_finite(*number)),
            Val::Float32(number) => number.serialize(to),
            Val::Float64(number) => number.serialize(to),
            Val::Char(character) => character.serialize(to),
            Val::String(text) | Val::Enum(text) | Val::Variant(text, None) => text.serialize(to),
            Val::List(items) | Val::Tuple(items) => to.collect_seq(items.iter().map(Json)),
            Val::Record(fields) => to.collect_map(fields.iter().map(|(name, value)| (name, Json(value)))),
            Val::Variant(case, Some(value)) => to.collect_map([(case, Json(value))]),
            Val::Option(value) => value.as_deref().map(Json).serialize(to),
            Val::Result(Ok(value)) => to.collect_map([("Ok", value.as_deref().map(Json))]),
            Val::Result(Err(value)) => to.collect_map([("Err", value.as_deref().map(Json))]),
            Val::Flags(names) => names.serialize(to),
            _ => Err(S::Error::custom("JSON cannot hold a resource or a stream")),
        }
    }
}

/// Fails once it has been given more than `limit` bytes, of which it keeps one.
struct Bounded {
    bytes: Vec<u8>,
    limit: u64,
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = (self.limit + 1).saturating_sub(self.bytes.len() as u64);
        self.bytes.write(&bytes[..bytes.len().min(room as usize)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn write(value: &impl Serialize, limit: u64) -> Result<Vec<u8>, Failure> {
    let mut out = Bounded { bytes: Vec::new(), limit };
    match serde_json::to_writer(&mut out, value) {
        _ if out.bytes.len() as u64 > limit => Err(Failure::OutputLimit),
        Ok(()) => Ok(out.bytes),
        Err(error) => Err(Failure::InvalidOutput(error.to_string())),
    }
}

/// As much of it as fits in a message, and as JSON can hold.
pub(super) fn clipped(value: &Val) -> String {
    let mut out = Bounded { bytes: Vec::new(), limit: MAX_TEXT as u64 };
    let _ = serde_json::to_writer(&mut out, &Json(value));
    clip(&out.bytes)
}
