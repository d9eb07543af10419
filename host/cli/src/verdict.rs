//! An outcome as the command line reports it: one JSON object on one line.

use crate::json;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;
use wexec::{JobError, LoadError, Outcome, Payload, PoolError, RawJson, Status};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) status: Status,
    pub(crate) output: Output,
    pub(crate) wall: Duration,
    cpu: Duration,
    memory: u64,
    memory_refused: bool,
    fuel: Option<u64>,
    pub(crate) attempts: u32,
    details: Option<Box<Details>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Output {
    None,
    /// One value, which has been checked.
    Json(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Details {
    error: Option<String>,
    exit_code: Option<u8>,
    backtrace: Option<String>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    files: Vec<(String, Vec<u8>)>,
}

/// What a plugin's `init` wrote to stdout and stderr.
#[derive(Clone, Default)]
pub(crate) struct Printed(Option<Arc<[Vec<u8>; 2]>>);

impl Printed {
    /// Keeps the last `most` bytes of each stream.
    pub(crate) fn by<T>(init: &Outcome<T>, most: usize) -> Self {
        let streams = [init.stdout(), init.stderr()].map(|bytes| {
            let mut kept = &bytes[bytes.len().saturating_sub(most)..];
            while kept.len() < bytes.len() && kept.first().is_some_and(|byte| byte & 0xc0 == 0x80) {
                kept = &kept[1..];
            }
            without_cut_character(kept).to_vec()
        });
        Self(streams.iter().any(|bytes| !bytes.is_empty()).then(|| Arc::new(streams)))
    }

    pub(crate) fn joined(&self) -> Vec<u8> {
        self.0.as_ref().map(|streams| streams.concat()).unwrap_or_default()
    }
}

/// Text that stops in the middle of a character is still text.
fn without_cut_character(bytes: &[u8]) -> &[u8] {
    match str::from_utf8(bytes) {
        Err(error) if error.error_len().is_none() => &bytes[..error.valid_up_to()],
        _ => bytes,
    }
}

/// The fields that say which job a line is about.
#[derive(Clone, Copy, Default)]
pub(crate) struct Heading<'a> {
    pub(crate) index: Option<u64>,
    pub(crate) worker_id: Option<u32>,
    /// As JSON.
    pub(crate) id: Option<&'a str>,
    pub(crate) line: Option<u64>,
}

/// The fields that only appear on request.
#[derive(Clone, Copy)]
pub(crate) struct Extras {
    pub(crate) usage: bool,
    pub(crate) attempts: bool,
}

impl Verdict {
    /// Also returns the error, which says more than the status does.
    pub(crate) fn new(outcome: Outcome<Payload>) -> (Self, Option<JobError>) {
        let (usage, attempts) = (outcome.usage(), outcome.attempts());
        let has_finished = matches!(
            outcome.status(),
            Status::Ok | Status::Error | Status::InvalidInput | Status::InvalidOutput | Status::Exit
        );
        let keep = |bytes: &[u8]| if has_finished { bytes.to_vec() } else { without_cut_character(bytes).to_vec() };
        let files: Vec<_> = outcome.files().map(|(path, contents)| (path.to_owned(), keep(contents))).collect();
        let message = outcome.error_message();
        let has_printed = !(outcome.stdout().is_empty() && outcome.stderr().is_empty() && files.is_empty());
        let printed =
            || Details { stdout: keep(outcome.stdout()), stderr: keep(outcome.stderr()), files, ..Details::default() };
        let mut details = has_printed.then(|| Box::new(printed()));
        let result = outcome.into_result().and_then(|payload| match payload {
            _ if payload.is_from_command() => Ok(Output::None),
            _ if payload.is_bytes() => payload.decode::<wexec::Bytes>().map(|bytes| Output::Bytes(bytes.into())),
            _ => payload.decode::<RawJson>().map(|json| Output::Json(json.into())),
        });
        let (output, error) = result.map_or_else(|error| (Output::None, Some(error)), |output| (output, None));
        if let Some(error) = &error {
            let details = details.get_or_insert_default();
            details.error = Some(message.unwrap_or_else(|| error.to_string()));
            details.backtrace = error.backtrace().filter(|frames| !frames.is_empty()).map(str::to_owned);
            details.exit_code = if let JobError::Exit { code } = error { Some(*code) } else { None };
        }
        let status = error.as_ref().map_or(Status::Ok, JobError::status);
        let wexec::Usage { wall, cpu, memory, memory_refused, fuel, .. } = usage;
        (Self { status, output, wall, cpu, memory, memory_refused, fuel, attempts, details }, error)
    }

    /// Puts what `init` printed before what the job did.
    pub(crate) fn after(mut self, init: &Printed) -> Self {
        if let Some([stdout, stderr]) = init.0.as_deref() {
            let details = self.details.get_or_insert_default();
            details.stdout.splice(..0, stdout.iter().copied());
            details.stderr.splice(..0, stderr.iter().copied());
        }
        self
    }

    /// Fails if the job could not start for a reason that has nothing to do with it, and so should be run again.
    pub(crate) fn of_record(outcome: Outcome<Payload>) -> Result<Self, PoolError> {
        match Self::new(outcome) {
            (_, Some(JobError::Pool(error) | JobError::Load(LoadError::Pool(error)))) => Err(error),
            (verdict, _) => Ok(verdict),
        }
    }

    /// Roughly, its size in memory and in a message.
    pub(crate) fn len(&self) -> usize {
        let output = match &self.output {
            Output::None => 0,
            Output::Json(value) => value.len(),
            Output::Bytes(bytes) => bytes.len(),
        };
        let texts = |it: &Details| it.error.iter().chain(&it.backtrace).map(String::len).sum::<usize>();
        let files = |it: &Details| it.files.iter().map(|(path, contents)| path.len() + contents.len()).sum::<usize>();
        64 + output + self.details.as_deref().map_or(0, |it| it.stdout.len() + it.stderr.len() + texts(it) + files(it))
    }

    /// Whether one that came over the network can be written without forging a line.
    pub(crate) fn is_well_formed(&self) -> bool {
        !matches!(&self.output, Output::Json(value) if !json::is_valid(value.as_bytes()))
    }

    fn stdout(&self) -> &[u8] {
        self.details.as_ref().map_or(&[], |details| &details.stdout)
    }

    /// Appends the line.
    pub(crate) fn push_line(&self, out: &mut Vec<u8>, heading: Heading<'_>, extras: Extras) {
        let mut object = Object::new(out);
        object.field("index", heading.index).field("worker_id", heading.worker_id);
        heading.id.inspect(|id| json::push_on_one_line(object.key("id"), id.as_bytes()));
        object
            .field("line", heading.line.filter(|_| self.status != Status::Ok))
            .field("status", Some(self.status.as_str()));
        match &self.output {
            Output::None => {}
            Output::Json(value) => json::push_on_one_line(object.key("output"), value.trim_ascii().as_bytes()),
            Output::Bytes(bytes) => object.bytes("output", bytes),
        }
        self.details.iter().for_each(|details| details.push_fields(&mut object));
        object.field("attempts", extras.attempts.then_some(self.attempts));
        if extras.usage {
            let mut usage = Object::new(object.key("usage"));
            for (key, time) in [("wall_ms", self.wall), ("cpu_ms", self.cpu)] {
                let _ = write!(usage.key(key), "{}.{:03}", time.as_millis(), time.subsec_micros() % 1000);
            }
            usage.field("memory_bytes", Some(self.memory)).field("memory_refused", self.memory_refused.then_some(true));
            usage.field("fuel", self.fuel);
        }
        drop(object);
        out.push(b'\n');
    }

    /// Appends only the output: one line of JSON, or what a command printed.
    pub(crate) fn push_value(&self, out: &mut Vec<u8>) {
        match &self.output {
            Output::None => out.extend_from_slice(self.stdout().strip_suffix(b"\n").unwrap_or(self.stdout())),
            Output::Json(value) => json::push_on_one_line(out, value.trim_ascii().as_bytes()),
            Output::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => json::push(out, text),
                Err(_) => Object::new(out).bytes("output", bytes),
            },
        }
        out.push(b'\n');
    }
}

impl Details {
    fn push_fields(&self, object: &mut Object<'_>) {
        object
            .field("error", self.error.as_ref())
            .field("exit_code", self.exit_code)
            .field("backtrace", self.backtrace.as_ref());
        for (key, bytes) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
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
                files.iter().map(|(path, bytes)| (path.clone(), encode(bytes).into())).collect();
            object.field(key, Some(files).filter(|files| !files.is_empty()));
        }
    }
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
        value.inspect(|value| json::push(self.key(key), value));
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
