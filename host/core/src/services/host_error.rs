//! How a host function fails, or stops the step that has called it.

use crate::spec::Input;
use bytes::Bytes;
use serde_json::{Value, json};
use std::error::Error;
use std::fmt;
use std::sync::OnceLock;
use wexec_engine_abi::session::STRUCTURED_ERROR;
use wexec_wire::message::Codec;

/// Why a host function gave no value. `?` makes one from any error, and its text, with its causes, reaches the guest.
///
/// Like `anyhow::Error`, it is not itself an [`Error`], which is what allows that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostError {
    text: String,
    in_session: InSession,
}

/// What the error is to a session. To any other guest it is its text.
#[derive(Clone, Debug, PartialEq, Eq)]
enum InSession {
    Text,
    /// The JSON that [`STRUCTURED_ERROR`] describes.
    Exception(String),
    Stop(Bytes),
}

impl HostError {
    /// Makes an error with this text.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { text: message.to_string(), in_session: InSession::Text }
    }

    /// Makes an error that a [`Session`](crate::Session) also gets as one of Python's built-in classes, such as `KeyError`.
    /// JavaScript gets the nearest of its own.
    pub fn with_class(class: &str, message: impl fmt::Display) -> Self {
        Self::exception(format!("{class}: {message}"), json!({ "class": class, "message": message.to_string() }))
    }

    /// `details` are the other fields that [`STRUCTURED_ERROR`] describes.
    pub(crate) fn exception(text: String, mut details: Value) -> Self {
        details["text"] = text.clone().into();
        Self { text, in_session: InSession::Exception(details.to_string()) }
    }

    /// Ends the step of a [`Session`](crate::Session) at once, and keeps its state. `value` becomes the step's output.
    ///
    /// To any other job, this is an ordinary error.
    pub fn stop<I: Input + ?Sized>(value: &I) -> Self {
        let text = "the host function tried to stop a step, but the job is in no session".to_owned();
        value.encode(Codec::Json).map_or_else(Self::new, |json| Self { text, in_session: InSession::Stop(json.0) })
    }

    /// Returns what the guest gets. The value of a stop stays in the host, in `stop`, so that no guest can make one up.
    pub(super) fn for_step(self, stop: &OnceLock<Bytes>) -> String {
        let structured = |json: &str| format!("{}{json}", char::from(STRUCTURED_ERROR));
        match self.in_session {
            InSession::Text => self.text.trim_start_matches(char::from(STRUCTURED_ERROR)).to_owned(),
            InSession::Exception(json) => structured(&json),
            InSession::Stop(value) => {
                stop.get_or_init(|| value);
                structured(r#"{"stop":true}"#)
            }
        }
    }
}

impl<E: Into<Box<dyn Error>>> From<E> for HostError {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |&error| error.source());
        Self::new(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
