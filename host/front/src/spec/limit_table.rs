//! Limits by name and as text: for flags, the keys of a batch line and keyword arguments alike.

use super::limits::{Limit, Limits};
use serde_json::{Map, Value};
use std::time::Duration;

pub use super::limits::LIMITS;

/// One field of [`Limits`].
#[derive(Clone, Copy, Debug)]
pub struct LimitInfo {
    /// The name of the field, such as `cpu_time`.
    pub name: &'static str,
    /// What it counts.
    pub unit: Unit,
    /// One line about it, with its default.
    pub help: &'static str,
    /// Reads it as a number of its unit.
    pub get: fn(&Limits) -> Limit<u64>,
    /// Sets it to a number of its unit.
    pub set: fn(&mut Limits, Limit<u64>),
}

impl LimitInfo {
    /// Its flag without the leading dashes, such as `cpu-time`.
    pub fn flag(&self) -> String {
        self.name.replace('_', "-")
    }
}

/// What a limit counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Nanoseconds.
    Time,
    /// Bytes.
    Size,
    /// Anything else.
    Count,
}

impl Unit {
    /// Reads a limit as people write it. The error says how to.
    pub fn parse(self, text: &str) -> Result<Limit<u64>, String> {
        let text = text.trim();
        if text == "none" {
            return Ok(Limit::Unlimited);
        }
        let (number, examples) = match self {
            Self::Time => (nanoseconds(text), "a time above zero such as `500ms`, `2s` or `1m30s`"),
            Self::Size => {
                (text.parse().ok().map(|bytesize::ByteSize(bytes)| bytes), "a size such as `64MiB`, `1GB` or `4096`")
            }
            Self::Count => (text.replace('_', "").parse().ok(), "a whole number such as `1000000`"),
        };
        number.map(Limit::Value).ok_or_else(|| format!("write {examples}, or `none`"))
    }

    fn spell(self, limit: Limit<u64>) -> String {
        match (self, limit.value()) {
            (_, None) => "none".to_owned(),
            (Self::Time, Some(nanos)) => humantime::format_duration(Duration::from_nanos(nanos)).to_string(),
            (Self::Size, Some(bytes)) => wexec_wire::text::size(bytes),
            (Self::Count, Some(count)) => count.to_string(),
        }
    }
}

fn nanoseconds(text: &str) -> Option<u64> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|time| !time.is_zero()).map(Amount::to_number)
}

/// The type of a limit's value.
pub(super) trait Amount: Sized {
    fn to_number(self) -> u64;
    fn from_number(number: u64) -> Self;

    fn to_numbers(limit: Limit<Self>) -> Limit<u64> {
        convert(limit, Self::to_number)
    }

    fn from_numbers(limit: Limit<u64>) -> Limit<Self> {
        convert(limit, Self::from_number)
    }
}

fn convert<T, U>(limit: Limit<T>, convert: fn(T) -> U) -> Limit<U> {
    match limit {
        Limit::Unset => Limit::Unset,
        Limit::Value(value) => Limit::Value(convert(value)),
        Limit::Unlimited => Limit::Unlimited,
    }
}

impl Amount for u64 {
    fn to_number(self) -> u64 {
        self
    }

    fn from_number(number: u64) -> Self {
        number
    }
}

impl Amount for Duration {
    fn to_number(self) -> u64 {
        self.as_nanos().try_into().unwrap_or(u64::MAX)
    }

    fn from_number(number: u64) -> Self {
        Self::from_nanos(number)
    }
}

/// Finds a limit by its name. The error lists those that there are.
pub fn named(name: &str) -> Result<&'static LimitInfo, String> {
    LIMITS.iter().find(|limit| limit.name == name).ok_or_else(|| {
        let known: Vec<_> = LIMITS.iter().map(|limit| limit.name).collect();
        format!("unknown limit `{}`; there are {}", super::escape_line(name), known.join(", "))
    })
}

/// Reads limits whose values are numbers, or strings as for a flag.
pub fn from_json(object: &Map<String, Value>) -> Result<Limits, String> {
    let mut limits = Limits::default();
    for (key, value) in object {
        let (limit, text) = (named(key)?, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let parsed =
            limit.unit.parse(&text).map_err(|why| format!("invalid value {value} for the limit `{key}`: {why}"));
        (limit.set)(&mut limits, parsed?);
    }
    Ok(limits)
}

/// A limit that is higher than its ceiling.
pub struct Excess {
    limit: &'static LimitInfo,
    own: Limit<u64>,
    most: Limit<u64>,
}

impl Excess {
    /// Names both numbers. `owner` is who set the ceiling.
    pub fn explain(&self, owner: &str) -> String {
        let [own, most] = [self.own, self.most].map(|it| self.limit.unit.spell(it));
        format!("its limit, {own}, is above the `--{}` of {owner}, {most}", self.limit.flag())
    }
}

/// Finds a limit that is higher in `limits` than in `ceilings`.
pub fn first_above(limits: &Limits, ceilings: &Limits) -> Option<Excess> {
    // An `init` that has no limit of its own has that of a job.
    let ceilings = &ceilings.init_timeout(ceilings.init_timeout.or(ceilings.timeout));
    let is_above = |limit: &&LimitInfo| match ((limit.get)(limits), (limit.get)(ceilings)) {
        (Limit::Value(own), Limit::Value(most)) => own > most,
        (Limit::Unlimited, Limit::Value(_)) => true,
        _ => false,
    };
    LIMITS.iter().find(is_above).map(|limit| Excess { limit, own: (limit.get)(limits), most: (limit.get)(ceilings) })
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
        assert_eq!(Unit::Time.parse("1.5"), Ok(Limit::Value(1_500_000_000)));
        assert_eq!(Unit::Time.parse("1m 30s"), Ok(Limit::Value(90_000_000_000)));
        assert_eq!(Unit::Size.parse("64MiB"), Ok(Limit::Value(64 << 20)));
        assert_eq!(Unit::Count.parse("none"), Ok(Limit::Unlimited));
        for nonsense in ["banana", "-1", "nan", "inf", ""] {
            assert!(
                [Unit::Time, Unit::Size, Unit::Count].iter().all(|unit| unit.parse(nonsense).is_err()),
                "{nonsense}"
            );
        }
    }
}
