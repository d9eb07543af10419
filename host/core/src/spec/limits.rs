//! Limits, and how they are inherited.

use crate::http::Allowance;
use std::time::Duration;
use wexec_wire::frame::MAX_BULK;
use wexec_wire::message::JobLimits;

/// Each worker reserves address space for many stacks.
pub(crate) const MAX_STACK: u64 = 1 << 30;

/// One limit. A plain value converts into it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Limit<T> {
    /// Inherited: a job's from its plugin, a plugin's from its pool, and a pool's from the default.
    #[default]
    Unset,
    /// At most this.
    Value(T),
    /// Lifted, whatever would be inherited.
    Unlimited,
}

impl<T> From<T> for Limit<T> {
    fn from(value: T) -> Self {
        Self::Value(value)
    }
}

impl<T> Limit<T> {
    /// Returns `inherited` if this is unset.
    pub fn or(self, inherited: Self) -> Self {
        if matches!(self, Self::Unset) { inherited } else { self }
    }

    /// Returns the value, if there is one.
    pub fn value(self) -> Option<T> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }
}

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

/// The type of a limit's value.
trait Amount: Sized {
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

macro_rules! limits {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr, $unit:ident, $help:literal;)*) => {
        /// Limits for a pool, a plugin or a job. All start unset.
        ///
        /// ```
        /// use std::time::Duration;
        /// use wexec::{Limit, Limits};
        ///
        /// let limits = Limits::default().timeout(Duration::from_secs(2)).memory(64 << 20).max_output(Limit::Unlimited);
        /// assert_eq!(limits.or(Limits::BUILT_IN).stack, Limit::Value(1 << 20));
        /// ```
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub struct Limits {
            $($(#[$doc])* pub $name: Limit<$type>,)*
        }

        impl Limits {
            /// What holds where nothing is set.
            pub const BUILT_IN: Self = Self { $($name: $default,)* };

            $($(#[$doc])*
            #[must_use]
            pub fn $name(self, limit: impl Into<Limit<$type>>) -> Self {
                Self { $name: limit.into(), ..self }
            })*

            /// Takes from `inherited` each limit that is unset.
            #[must_use]
            pub fn or(self, inherited: Self) -> Self {
                Self { $($name: self.$name.or(inherited.$name),)* }
            }
        }

        /// Every limit, for front ends that take them by name.
        pub const LIMITS: &[LimitInfo] = &[$(LimitInfo {
            name: stringify!($name),
            unit: Unit::$unit,
            help: $help,
            get: |limits| Amount::to_numbers(limits.$name),
            set: |limits, limit| limits.$name = Amount::from_numbers(limit),
        }),*];
    };
}

limits! {
    /// Wall time, from when a worker starts the job. The default is 30 seconds.
    timeout: Duration = Limit::Value(Duration::from_secs(30)), Time,
        "Wall time of a job; a bare number is seconds [default: 30s]";
    /// How long a job may wait for a worker. If it has not started by then, it ends as a `timeout`. The default is no
    /// limit, and the calls of a team have none.
    queue_timeout: Duration = Limit::Unlimited, Time,
        "How long a job may wait for a worker";
    /// Time on a processor. The default is no limit.
    cpu_time: Duration = Limit::Unlimited, Time,
        "CPU time of a job";
    /// Roughly, wasm instructions. Metering slows code down, so it is only on for a plugin that is loaded with a
    /// value here; its jobs may then set their own.
    fuel: u64 = Limit::Unlimited, Count,
        "Instructions of a job, roughly; the count is the same on every run";
    /// Bytes of linear memories, tables and GC heap together. The default is 512 MiB.
    memory: u64 = Limit::Value(512 << 20), Size,
        "Linear memories, tables and GC heap together [default: 512MiB]";
    /// Bytes of native call stack, at most 1 GiB. Fixed at load; the default is 1 MiB, or 32 MiB for a script.
    stack: u64 = Limit::Value(1 << 20), Size,
        "Native call stack [default: 1MiB; 32MiB for a script]";
    /// Bytes of result, stdout, stderr and collected files together, and of one argument to a host function or
    /// one HTTP request. The default is 64 MiB, or no limit for a job that streams both stdout and stderr.
    max_output: u64 = Limit::Value(64 << 20), Size,
        "Result plus captured output [default: 64MiB; none when `run` streams]";
    /// Bytes in the scratch folder, where each entry counts for at least 4 KiB. The default is 256 MiB.
    max_disk: u64 = Limit::Value(256 << 20), Size,
        "Scratch folder [default: 256MiB]";
    /// Bytes of input, with the job's files. The default is 256 MiB.
    max_input: u64 = Limit::Value(256 << 20), Size,
        "One input [default: 256MiB]";
    /// HTTP requests, of which each redirect is one more. The default is 1,000.
    max_requests: u64 = Limit::Value(1000), Count,
        "HTTP requests of a job [default: 1000]";
    /// Bytes in the body of one HTTP response, once that is decompressed. The default is 32 MiB.
    max_response: u64 = Limit::Value(32 << 20), Size,
        "One HTTP response, decompressed [default: 32MiB]";
    /// Bytes of a module. Fixed at load; the default is 256 MiB.
    max_module: u64 = Limit::Value(256 << 20), Size,
        "One module [default: 256MiB]";
    /// Wall time of a plugin's `init`, or of the top level of a script. Fixed at load; where it is unset, that is the
    /// plugin's `timeout`.
    init_timeout: Duration = Limit::Unset, Time,
        "Wall time of a plugin's `init` or a script's top level [default: that of a job]";
    /// Wall time of the compiler. Fixed at load; the default is 5 minutes.
    compile_timeout: Duration = Limit::Value(Duration::from_secs(300)), Time,
        "Wall time of compiling a module [default: 5m]";
    /// Bytes of memory for the compiler. Fixed at load; the default is 4 GiB.
    compile_memory: u64 = Limit::Value(4 << 30), Size,
        "Memory for compiling a module [default: 4GiB]";
}

impl Limits {
    /// What a worker enforces.
    pub(crate) fn for_worker(&self) -> JobLimits {
        JobLimits {
            timeout: self.timeout.value(),
            cpu_time: self.cpu_time.value(),
            fuel: self.fuel.value(),
            memory: self.memory.value(),
            output: self.max_output.value(),
            disk: self.max_disk.value(),
        }
    }

    /// What the host's HTTP client enforces.
    pub(crate) fn for_requests(&self) -> Allowance {
        let [requests, memory] = [self.max_requests, self.memory].map(|limit| limit.value().unwrap_or(u64::MAX));
        Allowance { requests, response: framed(self.max_response.value()), memory }
    }

    pub(crate) fn stack_size(&self) -> u64 {
        self.stack.value().unwrap_or(u64::MAX).clamp(1, MAX_STACK)
    }
}

/// A limit on something that has to fit in a frame.
pub(crate) fn framed(limit: Option<u64>) -> u64 {
    limit.map_or(MAX_BULK, |limit| limit.min(MAX_BULK))
}

/// The most that the memories and files of an instance with these limits can take in a saved state.
pub(crate) fn max_saved_body(memory: Option<u64>, disk: Option<u64>) -> u64 {
    const LIST_OF_CONTENTS: u64 = 48 << 20;
    let contents = memory.zip(disk).map(|(memory, disk)| memory.saturating_add(disk));
    // Bytes that do not compress grow a little.
    framed(contents.map(|contents| contents.saturating_add(contents / 64 + LIST_OF_CONTENTS)))
}
