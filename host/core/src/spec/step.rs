//! How a step of a session has ended, and what a model should read of that.

use super::{JobError, Outcome, Output, Payload, Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use wexec_wire::text::{clip, clip_middle};

const UNDONE: &str = "The step was undone: variables are as they were before it.";

/// The end of a step of a [`Session`](crate::Session).
#[derive(Clone, Debug)]
pub struct Step {
    /// Its result is the value alone.
    outcome: Outcome<Payload>,
    display: Option<String>,
    is_stopped: bool,
}

/// The result as [`wexec_engine_abi::session`] has it.
#[derive(Default, Deserialize)]
struct Reported<'a> {
    #[serde(borrow)]
    value: Option<&'a RawValue>,
    display: Option<String>,
}

impl From<Outcome<Payload>> for Step {
    fn from(mut outcome: Outcome<Payload>) -> Self {
        let stop = outcome.captured.as_mut().and_then(|captured| captured.stop.take());
        let (mut display, is_stopped) = (None, stop.is_some() && outcome.result.is_ok());
        let outcome = outcome.and_then(|payload| {
            if let Some(value) = stop {
                return Ok(Payload { bytes: value.into(), ..payload });
            }
            let reported = serde_json::from_slice::<Option<Reported<'_>>>(&payload.bytes);
            let reported = reported.map_err(|_| JobError::InvalidOutput("it is not that of a step".to_owned()))?;
            let Reported { value, display: shown } = reported.unwrap_or_default();
            display = shown.map(|text| clip(text.as_bytes()));
            Ok(Payload { bytes: value.map_or("null", RawValue::get).into(), ..payload })
        });
        Self { outcome, display, is_stopped }
    }
}

impl Step {
    /// Its status, what it has printed and what it has used. The result is the JSON of its [output](Step::output).
    pub fn outcome(&self) -> &Outcome<Payload> {
        &self.outcome
    }

    /// The value of its last expression. That is `null` if there is none, or if it cannot cross to the host.
    ///
    /// # Errors
    ///
    /// Says how the step ended, if not with a value that fits `O`.
    pub fn output<O: Output>(&self) -> Result<O, JobError> {
        self.outcome.result.clone()?.decode()
    }

    /// The last value as its language shows it, cut short if that is long. There is none if there is no value.
    pub fn display(&self) -> Option<&str> {
        self.display.as_deref()
    }

    /// Whether a host function has ended it with [`HostError::stop`](crate::HostError::stop). The output is then that value.
    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// What a model should read: stdout and stderr, and then the display or what went wrong.
    ///
    /// Output beyond 16 KiB is cut in the middle.
    pub fn text(&self) -> String {
        let mut text = clip_middle(&[self.outcome.stdout(), self.outcome.stderr()].concat());
        if let Some(ending) = self.failure().or_else(|| self.display.clone()) {
            if !(text.is_empty() || text.ends_with('\n')) {
                text.push('\n');
            }
            text += &ending;
        }
        text
    }

    fn failure(&self) -> Option<String> {
        let (message, frames) = (self.outcome.error_message()?, self.outcome.backtrace().unwrap_or_default());
        let text = match self.outcome.status() {
            // JavaScript's frames follow the message, while Python's traceback ends with it.
            Status::Error if frames.is_empty() || frames.starts_with("    at ") => format!("{message}\n{frames}"),
            Status::Error => frames.to_owned(),
            status @ (Status::InvalidInput
            | Status::InvalidOutput
            | Status::Crashed
            | Status::StateLost
            | Status::LoadError
            | Status::InternalError) => format!("{status}: {message}"),
            status => format!("{frames}\n{status}: {message}\n{UNDONE}"),
        };
        Some(clip_middle(text.trim_matches('\n').as_bytes()))
    }
}
