//! Limits as flags, and as the keys of a batch line.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::Duration;
use wexec::{Limit, Limits};

/// A limit that was given: a number of its unit, or `None` for `none`. Durations are in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Given(pub(crate) Option<u64>);

impl Given {
    pub(crate) fn time(self) -> Option<Duration> {
        self.0.map(Duration::from_nanos)
    }
}

fn parse(text: &str, number: impl FnOnce(&str) -> Option<u64>, examples: &str) -> Result<Given, String> {
    match text.trim() {
        "none" => Ok(Given(None)),
        text => number(text).map(|number| Given(Some(number))).ok_or_else(|| format!("write {examples}, or `none`")),
    }
}

pub(crate) fn duration(text: &str) -> Result<Given, String> {
    let nanos = |text: &str| {
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let duration = seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|it| !it.is_zero())?;
        Some(u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX))
    };
    parse(text, nanos, "a time above zero such as `500ms`, `2s` or `1m30s`")
}

fn size(text: &str) -> Result<Given, String> {
    parse(
        text,
        |text| text.parse::<bytesize::ByteSize>().ok().map(|size| size.0),
        "a size such as `64MiB`, `1GB` or `4096`",
    )
}

fn count(text: &str) -> Result<Given, String> {
    parse(text, |text| text.replace('_', "").parse().ok(), "a whole number such as `1000000`")
}

fn limit<T>(given: Option<Given>, unit: fn(u64) -> T) -> Limit<T> {
    given.map_or(Limit::Unset, |Given(number)| number.map_or(Limit::Unlimited, |number| Limit::Value(unit(number))))
}

macro_rules! limit_flags {
    ($($(#[$doc:meta])* $name:ident: $value:literal, $parse:ident, $unit:expr;)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, clap::Args, Serialize, Deserialize)]
        #[command(next_help_heading = "Limits (`none` lifts one)")]
        pub(crate) struct LimitFlags {
            $($(#[$doc])*
            #[arg(long, value_name = $value, value_parser = $parse, allow_negative_numbers = true)]
            pub(crate) $name: Option<Given>,)*
        }

        impl LimitFlags {
            pub(crate) fn limits(&self) -> Limits {
                Limits::default()$(.$name(limit(self.$name, $unit)))*
            }

            /// Reads the `limits` of a batch line.
            pub(crate) fn from_json(object: &serde_json::Map<String, Value>) -> Result<Self, String> {
                let mut flags = Self::default();
                for (key, value) in object {
                    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                    let explain = |why| format!("invalid value {value} for the limit `{key}`: {why}");
                    match key.as_str() {
                        $(stringify!($name) => flags.$name = Some($parse(&text).map_err(explain)?),)*
                        _ => {
                            let known = [$(stringify!($name)),*].join(", ");
                            return Err(format!("unknown limit `{}`; there are {known}", key.escape_debug()));
                        }
                    }
                }
                Ok(flags)
            }

            /// Names a limit that is higher here than in `ceilings`, by its flag.
            pub(crate) fn first_above(&self, ceilings: &Self) -> Option<String> {
                $(if let (Some(Given(own)), Some(Given(Some(most)))) = (self.$name, ceilings.$name)
                    && own.is_none_or(|own| own > most)
                {
                    return Some(format!("--{}", stringify!($name).replace('_', "-")));
                })*
                None
            }

            /// Takes from `inherited` each limit that was not given.
            pub(crate) fn or(&self, inherited: &Self) -> Self {
                Self { $($name: self.$name.or(inherited.$name),)* }
            }
        }
    };
}

limit_flags! {
    /// Wall time of a job; a bare number is seconds [default: 30s]
    timeout: "TIME", duration, Duration::from_nanos;
    /// CPU time of a job
    cpu_time: "TIME", duration, Duration::from_nanos;
    /// Instructions of a job, roughly; the count is the same on every run
    fuel: "COUNT", count, u64::from;
    /// Linear memories, tables and GC heap together [default: 512MiB]
    memory: "SIZE", size, u64::from;
    /// Native call stack [default: 1MiB]
    stack: "SIZE", size, u64::from;
    /// Result plus captured output [default: 64MiB; none when `run` streams]
    max_output: "SIZE", size, u64::from;
    /// Scratch folder [default: 256MiB]
    max_disk: "SIZE", size, u64::from;
    /// One input [default: 256MiB]
    max_input: "SIZE", size, u64::from;
    /// One module [default: 256MiB]
    max_module: "SIZE", size, u64::from;
    /// Wall time of compiling a module [default: 5m]
    compile_timeout: "TIME", duration, Duration::from_nanos;
    /// Memory for compiling a module [default: 4GiB]
    compile_memory: "SIZE", size, u64::from;
}

impl LimitFlags {
    /// The most bytes that one input may have.
    pub(crate) fn input_bytes(&self) -> u64 {
        self.limits().or(Limits::BUILT_IN).max_input.value().unwrap_or(u64::MAX)
    }

    pub(crate) fn module_bytes(&self) -> u64 {
        self.limits().or(Limits::BUILT_IN).max_module.value().unwrap_or(u64::MAX)
    }

    /// Only what is fixed when a module is loaded. Of fuel, that is whether it is metered.
    pub(crate) fn fixed_at_load(&self) -> Self {
        let Self { stack, max_module, compile_timeout, compile_memory, .. } = *self;
        let fuel = self.fuel.and_then(|Given(fuel)| fuel).map(|_| Given(Some(u64::MAX)));
        Self { fuel, stack, max_module, compile_timeout, compile_memory, ..Self::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them() {
        assert_eq!(duration("1.5"), Ok(Given(Some(1_500_000_000))));
        assert_eq!(duration("1m 30s"), Ok(Given(Some(90_000_000_000))));
        assert_eq!(size("64MiB"), Ok(Given(Some(64 << 20))));
        assert_eq!(count("none"), Ok(Given(None)));
        for nonsense in ["banana", "-1", "nan", "inf", ""] {
            assert!(duration(nonsense).is_err() && size(nonsense).is_err() && count(nonsense).is_err(), "{nonsense}");
        }
    }
}
