//! Turns what was thrown into the ending of an export.

use crate::{UNCAUGHT_EXIT_CODE, hook, native};
use rquickjs::{Ctx, Error};
use std::fmt;
use wexec_engine_abi::{Ending, Fact, guest};

/// Why an export cannot give a value.
pub struct Failure {
    ending: Ending,
    message: String,
    trace: String,
}

impl Failure {
    /// Takes the pending exception, if `error` stands for one.
    pub fn new(ctx: &Ctx<'_>, error: Error) -> Self {
        match error {
            Error::Exception => Self::of_exception(ctx),
            Error::Allocation => Self::plain(Ending::OutOfMemory, ""),
            error => Self::plain(Ending::Exception, &error.to_string()),
        }
    }

    fn plain(ending: Ending, message: &str) -> Self {
        Self { ending, message: message.to_owned(), trace: String::new() }
    }

    fn of_exception(ctx: &Ctx<'_>) -> Self {
        let thrown = ctx.catch();
        let was_refused = guest::fact(Fact::Refusal).is_some();
        // QuickJS throws `null` if it has no room for an error.
        let has_no_room = thrown.is_null() && was_refused;
        let (message, trace) = match hook::<Vec<String>>(ctx, "explain", (thrown,)).as_deref() {
            Ok([message, trace]) if !has_no_room => (message.clone(), trace.clone()),
            _ if was_refused => return Self::plain(Ending::OutOfMemory, ""),
            _ => return Self::plain(Ending::Exception, "an exception that cannot be shown"),
        };
        let ending = match &*message {
            "RangeError: Maximum call stack size exceeded" => Ending::TooDeep,
            message if message.starts_with("InternalError: out of memory") => Ending::OutOfMemory,
            _ => Ending::Exception,
        };
        Self { ending, message, trace }
    }

    /// For what parsing the script has thrown. The place is that of its first frame.
    pub fn of_syntax(ctx: &Ctx<'_>, error: Error) -> Self {
        let Self { ending, mut message, trace } = Self::new(ctx, error);
        let mut place = trace.lines().next().unwrap_or_default().rsplit(':').map(str::parse::<u32>);
        if let (Some(Ok(column)), Some(Ok(line))) = (place.next(), place.next()) {
            message += &format!(" at line {line} column {column}");
        }
        Self::plain(if ending == Ending::Exception { Ending::SyntaxError } else { ending }, &message)
    }

    /// Gives it the status `ending`, unless the engine ran out of memory.
    pub fn blame(self, ending: Ending) -> Self {
        if self.ending == Ending::OutOfMemory { self } else { Self::plain(ending, &self.message) }
    }

    /// After a limit, the instance is thrown away.
    pub fn is_limit(&self) -> bool {
        matches!(self.ending, Ending::OutOfMemory | Ending::TooDeep)
    }

    /// A program prints its exception, and gets an exit code for it.
    pub fn print_if_uncaught(self) -> Result<i32, Self> {
        if self.is_limit() {
            return Err(self);
        }
        native::complain(&format!("Uncaught {self}"));
        Ok(UNCAUGHT_EXIT_CODE)
    }

    pub fn report(&self) {
        guest::finish(self.ending, self.message.as_bytes(), self.trace.as_bytes());
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.message, self.trace)
    }
}
