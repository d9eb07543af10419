//! Limits by name and as text: for flags, the keys of a batch line and keyword arguments alike.

use serde_json::{Map, Value};
use std::time::Duration;
use wexec_core::{Limit, Limits};
use wexec_wire::text::escape_line;

pub use wexec_core::internals::{LIMITS, LimitInfo, Unit};

/// Reads a limit as people write it. The error says how to.
pub fn parse(unit: Unit, text: &str) -> Result<Limit<u64>, String> {
    let text = text.trim();
    if text == "none" {
        return Ok(Limit::Unlimited);
    }
    let (number, examples) = match unit {
        Unit::Time => (nanoseconds(text), "a time above zero such as `500ms`, `2s` or `1m30s`"),
        Unit::Size => {
            (text.parse().ok().map(|bytesize::ByteSize(bytes)| bytes), "a size such as `64MiB`, `1GB` or `4096`")
        }
        Unit::Count => (text.replace('_', "").parse().ok(), "a whole number such as `1000000`"),
    };
    number.map(Limit::Value).ok_or_else(|| format!("write {examples}, or `none`"))
}

/// Writes a limit as [`parse`] reads it.
pub(crate) fn spell(unit: Unit, limit: Limit<u64>) -> String {
    match (unit, limit.value()) {
        (_, None) => "none".to_owned(),
        (Unit::Time, Some(nanos)) => humantime::format_duration(Duration::from_nanos(nanos)).to_string(),
        (Unit::Size, Some(bytes)) => wexec_wire::text::size(bytes),
        (Unit::Count, Some(count)) => count.to_string(),
    }
}

fn nanoseconds(text: &str) -> Option<u64> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|time| !time.is_zero())?;
    Some(time.as_nanos().try_into().unwrap_or(u64::MAX))
}

/// Finds a limit by its name. The error lists those that there are.
pub fn named(name: &str) -> Result<&'static LimitInfo, String> {
    LIMITS.iter().find(|limit| limit.name == name).ok_or_else(|| {
        let known: Vec<_> = LIMITS.iter().map(|limit| limit.name).collect();
        format!("unknown limit `{}`; there are {}", escape_line(name), known.join(", "))
    })
}

/// Reads limits whose values are numbers, or strings as for a flag.
pub fn from_json(object: &Map<String, Value>) -> Result<Limits, String> {
    let mut limits = Limits::default();
    for (key, value) in object {
        let (limit, text) = (named(key)?, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let parsed =
            parse(limit.unit, &text).map_err(|why| format!("invalid value {value} for the limit `{key}`: {why}"));
        (limit.set)(&mut limits, parsed?);
    }
    Ok(limits)
}

/// The most bytes that one input may have.
pub fn input_bytes(limits: Limits) -> u64 {
    limits.or(Limits::BUILT_IN).max_input.value().unwrap_or(u64::MAX)
}

/// The most bytes that one module may have.
pub fn module_bytes(limits: Limits) -> u64 {
    limits.or(Limits::BUILT_IN).max_module.value().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them() {
        assert_eq!(parse(Unit::Time, "1.5"), Ok(Limit::Value(1_500_000_000)));
        assert_eq!(parse(Unit::Time, "1m 30s"), Ok(Limit::Value(90_000_000_000)));
        assert_eq!(parse(Unit::Size, "64MiB"), Ok(Limit::Value(64 << 20)));
        assert_eq!(parse(Unit::Count, "none"), Ok(Limit::Unlimited));
        for nonsense in ["banana", "-1", "nan", "inf", ""] {
            assert!(
                [Unit::Time, Unit::Size, Unit::Count].iter().all(|&unit| parse(unit, nonsense).is_err()),
                "{nonsense}"
            );
        }
    }
}
