//! The one input of `run` and `team`.

use super::detect::{Decision, Extent, Sample, Wanted};
use super::{Source, decode};
use crate::blocking::Blocking;
use crate::exit::Failure;

use crate::{signals, terminal};
use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use wexec::{InputKind, JobError};
use wexec_core::spec::{Entry, JobInput, input_too_large, json};

#[derive(clap::Args)]
pub(crate) struct InputFlags {
    /// The input; without this or --input-file, it is read from stdin
    #[arg(short, long, value_name = "JSON", allow_hyphen_values = true)]
    input: Option<String>,
    /// Read the input from a file
    #[arg(long, value_name = "PATH", conflicts_with = "input")]
    input_file: Option<PathBuf>,
    /// Pass the input as a string, not as JSON
    #[arg(long)]
    text: bool,
}

impl InputFlags {
    /// Whether a command's stdin is this process's own.
    pub(crate) fn is_stdin(&self) -> bool {
        self.input.is_none() && self.input_file.is_none()
    }

    pub(crate) fn source(&self) -> Result<Source, Failure> {
        Source::open(self.input_file.as_deref())
    }

    /// Returns the bytes for `entry`. It leaves stdin alone if that takes no input.
    pub(crate) fn read(&self, entry: Entry<'_>, max_len: u64) -> Result<wexec::Bytes, Failure> {
        let takes_value = matches!(entry, Entry::Function(_, InputKind::Value));
        let (bytes, extension) = match &self.input {
            _ if matches!(entry, Entry::Function(_, InputKind::None)) => {
                if !self.is_stdin() {
                    terminal::note("wexec: the function takes no input, so the one that was given is not used");
                }
                return Ok(wexec::Bytes::default());
            }
            Some(input) => (input.clone().into_bytes(), String::new()),
            None => {
                let source = self.source()?;
                let extension = source.extension.clone();
                (signals::fatal_during(|| slurp(source, takes_value || self.text, max_len))?, extension)
            }
        };
        let input = if !takes_value {
            JobInput::Raw(bytes.into())
        } else if self.text {
            JobInput::Line(
                String::from_utf8(bytes)
                    .map_or_else(|error| error.into_bytes(), |text| text.replace("\r\n", "\n").into())
                    .into(),
            )
        } else {
            json::check(&bytes, 1).map_err(|why| JobError::InvalidInput(explain(&why, &bytes, &extension)))?;
            JobInput::Json(bytes.into())
        };
        Ok(input.encode(entry)?)
    }
}

fn slurp(source: Source, is_text: bool, max_len: u64) -> Result<Vec<u8>, JobError> {
    if source.file.is_terminal() {
        terminal::note("wexec: reading the input from the terminal; end it with Ctrl-D, or give it with `-i`");
    }
    let mut bytes = Vec::new();
    let reader = if is_text {
        decode::text(Blocking(source.file)).map(|(text, _)| text)
    } else {
        Ok(Box::new(Blocking(source.file)) as decode::Text)
    };
    let read = reader.and_then(|reader| reader.take(max_len.saturating_add(1)).read_to_end(&mut bytes));
    match read.map_err(|error| JobError::InvalidInput(format!("cannot read {}: {error}", source.name)))? {
        len if len as u64 > max_len => Err(input_too_large(max_len)),
        _ => Ok(bytes),
    }
}

fn explain(why: &str, bytes: &[u8], extension: &str) -> String {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<serde::de::IgnoredAny>();
    match (Sample { bytes, extent: Extent::Whole, extension }).decide(Wanted::AnyJson) {
        _ if bytes.trim_ascii().is_empty() => {
            "the input is empty; give it with `-i`, with `--input-file` or on stdin".to_owned()
        }
        _ if !why.starts_with("not JSON") => why.to_owned(),
        Decision::Refused(why) if why.contains("CSV") => {
            "the input looks like CSV, not JSON; to pass it as a string, use `--text`".to_owned()
        }
        _ if bytes.contains(&b'\n') && values.by_ref().take(2).flatten().count() == 2 => {
            "the input holds several JSON values; to run a job for each, use `wexec map`".to_owned()
        }
        _ => format!("the input is {why}; to pass it as a string, use `--text`"),
    }
}
