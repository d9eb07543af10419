//! The one input of `run` and `team`.

use super::detect::{Decision, Extent, Refusal, Sample, Wanted};
use super::source::{Source, hint_at_terminal};
use super::text::decode::{self, NOT_UTF8, Text};
use super::text::record::Format;
use crate::exit::Failure;
use crate::{signals, terminal};
use encoding_rs::Encoding;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use wexec::{InputKind, JobError};
use wexec_front::spec::{Entry, JobInput, input_too_large, json};
use wexec_sys::stdio::Blocking;

const TABLE: &str = "the input looks like CSV, not JSON; to run a job for each row, use `wexec map`, and to pass it as a \
                     string, use `--text`";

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
    /// The encoding of text that is neither UTF-8 nor UTF-16, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = decode::encoding, conflicts_with = "input")]
    encoding: Option<&'static Encoding>,
}

impl InputFlags {
    /// Whether a command's stdin is this process's own.
    pub(crate) fn is_stdin(&self) -> bool {
        self.input.is_none() && self.input_file.is_none()
    }

    pub(crate) fn file(&self) -> Option<&Path> {
        self.input_file.as_deref()
    }

    pub(crate) fn open(&self) -> Result<(Source, File), Failure> {
        let source = Source::find(self.input_file.as_deref()).map_err(Failure::usage)?;
        let file = source.open().map_err(|error| Failure::usage(source.unreadable(error)))?;
        Ok((source, file))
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
                let (source, file) = self.open()?;
                hint_at_terminal(&file, "give it with `-i`");
                let is_text = takes_value || self.text || self.encoding.is_some();
                let read = signals::fatal_during(|| read_all(file, is_text, self.encoding, max_len));
                let bytes = read.map_err(|error| JobError::InvalidInput(source.unreadable(error)))?;
                (bytes.ok_or_else(|| input_too_large(max_len))?, source.extension())
            }
        };
        let input = if !takes_value {
            JobInput::Raw(bytes.into())
        } else if self.text {
            JobInput::Line(without_returns(bytes).into())
        } else {
            json::check(&bytes, 1).map_err(|why| JobError::InvalidInput(explain(&why, &bytes, &extension)))?;
            JobInput::Json(bytes.into())
        };
        Ok(input.encode(entry)?)
    }
}

/// Returns `None` if there is more than `max_len`. Text is unpacked and decoded.
pub(super) fn read_all(
    file: File,
    is_text: bool,
    encoding: Option<&'static Encoding>,
    max_len: u64,
) -> io::Result<Option<Vec<u8>>> {
    let (mut bytes, most) = (Vec::new(), max_len.saturating_add(1));
    if is_text {
        Text::decode(Blocking(file), encoding)?.into_reader().take(most).read_to_end(&mut bytes)?;
    } else {
        Blocking(file).take(most).read_to_end(&mut bytes)?;
    }
    Ok((bytes.len() as u64 <= max_len).then_some(bytes))
}

pub(super) fn without_returns(text: Vec<u8>) -> Vec<u8> {
    String::from_utf8(text).map_or_else(|error| error.into_bytes(), |text| text.replace("\r\n", "\n").into())
}

fn explain(why: &str, bytes: &[u8], extension: &str) -> String {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<serde::de::IgnoredAny>();
    match (Sample { bytes, extent: Extent::Whole, extension }).decide(Wanted::Any) {
        _ if bytes.trim_ascii().is_empty() => {
            "the input is empty; give it with `-i`, with `--input-file` or on stdin".to_owned()
        }
        _ if json::is_valid(bytes) => why.to_owned(),
        _ if str::from_utf8(bytes).is_err() => format!("the input {NOT_UTF8}"),
        Decision::Is(Format::Table) | Decision::Refused(Refusal::Table) => TABLE.to_owned(),
        _ if bytes.contains(&b'\n') && values.by_ref().take(2).flatten().count() == 2 => {
            "the input holds several JSON values; to run a job for each, use `wexec map`".to_owned()
        }
        _ => format!("the input is {why}; to pass it as a string, use `--text`"),
    }
}
