//! An outcome as one line of JSON. `docs/cli.md` gives the fields.

use super::json;
use super::outcome::{Value, without_cut_character};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use std::io::Write;
use wexec_core::internals::has_captured;
use wexec_core::{JobError, Outcome, Status};

/// What is reported of an outcome besides its result and usage.
#[derive(Default, PartialEq, Eq)]
pub struct Details<'a> {
    /// The text of its error.
    pub error: Option<String>,
    /// If it exited with an error.
    pub exit_code: Option<u8>,
    /// Never empty.
    pub backtrace: Option<&'a str>,
    /// Stdout, and stderr.
    pub printed: [&'a [u8]; 2],
    /// The path and contents of each file that was collected.
    pub files: Vec<(&'a str, &'a [u8])>,
    /// What was to be collected, and gave no file.
    pub unmatched: Vec<&'a str>,
}

impl<'a> Details<'a> {
    /// Returns `None` for a job that succeeded and left nothing else.
    pub fn of<T>(outcome: &'a Outcome<T>) -> Option<Self> {
        let error = outcome.result().err();
        if error.is_none() && !has_captured(outcome) {
            return None;
        }
        let has_finished = matches!(
            outcome.status(),
            Status::Ok | Status::Error | Status::InvalidInput | Status::InvalidOutput | Status::Exit
        );
        let keep = |bytes| if has_finished { bytes } else { without_cut_character(bytes) };
        let details = Self {
            error: outcome.error_message(),
            exit_code: match error {
                Some(JobError::Exit { code }) => Some(*code),
                Some(JobError::Remote { exit_code, .. }) => *exit_code,
                _ => None,
            },
            backtrace: outcome.backtrace(),
            printed: [outcome.stdout(), outcome.stderr()].map(keep),
            files: outcome.files().map(|(path, contents)| (path, keep(contents))).collect(),
            unmatched: outcome.unmatched().collect(),
        };
        (details != Self::default()).then_some(details)
    }

    fn push_fields(&self, object: &mut Object<'_>) {
        object
            .field("error", self.error.as_ref())
            .field("exit_code", self.exit_code)
            .field("backtrace", self.backtrace);
        for (key, bytes) in ["stdout", "stderr"].into_iter().zip(self.printed) {
            if !bytes.is_empty() {
                object.bytes(key, bytes);
            }
        }
        let (text, binary): (Vec<_>, Vec<_>) = self.files.iter().partition(|(_, bytes)| str::from_utf8(bytes).is_ok());
        let as_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let as_base64 = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
        for (key, files, encode) in
            [("files", text, as_text as fn(&[u8]) -> String), ("files_base64", binary, as_base64)]
        {
            let files: serde_json::Map<_, _> =
                files.iter().map(|(path, bytes)| ((*path).to_owned(), encode(bytes).into())).collect();
            object.field(key, Some(files).filter(|files| !files.is_empty()));
        }
        object.field("unmatched", Some(&self.unmatched).filter(|paths| !paths.is_empty()));
    }
}

/// The fields that say which job a line is about.
#[derive(Clone, Copy, Default)]
pub struct Heading<'a> {
    /// Its place in the input, from 0.
    pub index: Option<u64>,
    /// Its place in its team.
    pub worker_id: Option<u32>,
    /// As JSON.
    pub id: Option<&'a str>,
    /// The file that its record is from. It is only written for a failure.
    pub file: Option<&'a str>,
    /// Where its record starts. It is only written for a failure.
    pub line: Option<u64>,
}

/// The fields that only appear on request.
#[derive(Clone, Copy)]
pub struct LineOptions {
    /// Whether to write `usage`.
    pub usage: bool,
    /// Whether to write `attempts`.
    pub attempts: bool,
}

/// Appends the line of `outcome`.
pub fn push_line(out: &mut Vec<u8>, outcome: &Outcome<Value>, heading: Heading<'_>, options: LineOptions) {
    let (mut object, status) = (Object::new(out), outcome.status());
    object.field("index", heading.index).field("worker_id", heading.worker_id);
    if let Some(id) = heading.id {
        json::push_on_one_line(object.key("id"), id.as_bytes());
    }
    if status != Status::Ok {
        object.field("file", heading.file).field("line", heading.line);
    }
    object.field("status", Some(status.as_str()));
    match outcome.result() {
        Ok(Value::Json(value)) => json::push_on_one_line(object.key("output"), value.as_str().trim_ascii().as_bytes()),
        Ok(Value::Bytes(bytes)) => object.bytes("output", bytes),
        Ok(Value::None) | Err(_) => {}
    }
    if let Some(details) = Details::of(outcome) {
        details.push_fields(&mut object);
    }
    object.field("attempts", options.attempts.then_some(outcome.attempts()));
    if options.usage {
        let (mut fields, usage) = (Object::new(object.key("usage")), outcome.usage());
        for (key, time) in [("wall_ms", usage.wall), ("cpu_ms", usage.cpu), ("queued_ms", usage.queued)] {
            let _ = write!(fields.key(key), "{}.{:03}", time.as_millis(), time.subsec_micros() % 1000);
        }
        fields.field("memory_bytes", Some(usage.memory)).field("memory_refused", usage.memory_refused.then_some(true));
        fields.field("fuel", usage.fuel);
        if usage.requests > 0 {
            fields.field("requests", Some(usage.requests)).field("sent_bytes", Some(usage.bytes_sent));
            fields.field("received_bytes", Some(usage.bytes_received));
        }
    }
    drop(object);
    out.push(b'\n');
}

/// Appends only the output of a job that succeeded: one line of JSON, or what a command printed.
pub fn push_value(out: &mut Vec<u8>, outcome: &Outcome<Value>) {
    match outcome.result() {
        Ok(Value::Json(value)) => json::push_on_one_line(out, value.as_str().trim_ascii().as_bytes()),
        Ok(Value::Bytes(bytes)) => match str::from_utf8(bytes) {
            Ok(text) => json::push(out, text),
            Err(_) => Object::new(out).bytes("output", bytes),
        },
        Ok(Value::None) | Err(_) => {
            out.extend_from_slice(outcome.stdout().strip_suffix(b"\n").unwrap_or(outcome.stdout()))
        }
    }
    out.push(b'\n');
}

/// A JSON object that is being written. Dropping it closes it.
struct Object<'a> {
    out: &'a mut Vec<u8>,
    separator: &'static str,
}

impl<'a> Object<'a> {
    fn new(out: &'a mut Vec<u8>) -> Self {
        out.push(b'{');
        Self { out, separator: "\"" }
    }

    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        for part in [std::mem::replace(&mut self.separator, ",\""), key, "\":"] {
            self.out.extend_from_slice(part.as_bytes());
        }
        self.out
    }

    fn field(&mut self, key: &str, value: Option<impl Serialize>) -> &mut Self {
        if let Some(value) = value {
            json::push(self.key(key), &value);
        }
        self
    }

    fn bytes(&mut self, key: &str, bytes: &[u8]) {
        match str::from_utf8(bytes) {
            Ok(text) => self.field(key, Some(text)),
            Err(_) => self.field(&format!("{key}_base64"), Some(BASE64_STANDARD.encode(bytes))),
        };
    }
}

impl Drop for Object<'_> {
    fn drop(&mut self) {
        self.out.push(b'}');
    }
}
