//! A record, and where it is from.

use super::decode::NOT_UTF8;
use bytes::Bytes;
use std::fmt;
use std::fs::File;
use std::sync::Arc;
use wexec::JobError;
use wexec_front::spec::{escape_line, input_too_large, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Text,
    JsonLines,
    /// Values one after the other, each on any number of lines.
    Sequence,
    /// The elements of one array.
    Array,
    /// CSV or TSV.
    Table,
    /// The whole file is one record.
    File,
}

/// What the records of one input have in common.
pub(crate) struct Origin {
    /// Its path, unless it is the only input.
    pub(crate) file: Option<String>,
    pub(crate) format: Format,
    /// That of a table, as it was written.
    pub(crate) header: Vec<u8>,
    /// Whether it is known to have nothing but white space.
    pub(crate) is_empty: bool,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) origin: Arc<Origin>,
    /// Where it starts, from 1.
    pub(crate) line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin.file {
            Some(file) if self.origin.format == Format::File => write!(f, "`{}`", escape_line(file)),
            Some(file) => write!(f, "line {} of `{}`", self.line, escape_line(file)),
            None => write!(f, "line {}", self.line),
        }
    }
}

pub(crate) struct Record {
    pub(crate) index: u64,
    pub(crate) place: Place,
    pub(crate) body: Body,
    /// Whether the next record can be read without waiting for whoever writes the input.
    pub(crate) is_followed: bool,
}

pub(crate) enum Body {
    /// Not yet checked.
    Held(Bytes),
    /// A row of a table as it was written, its JSON, and what is wrong with it. A cell that does not fit its type is a
    /// string in the JSON.
    Row { text: Bytes, object: Option<Bytes>, flaw: Option<String> },
    /// Its bytes are in the file, if they are to be kept.
    TooLong { digest: blake3::Hash, spool: Option<File> },
    /// Stands for something that is not there, and says what.
    Missing(String),
}

impl Record {
    /// What a job is to be made of.
    pub(crate) fn contents(&self, max_len: u64) -> Result<&Bytes, JobError> {
        match &self.body {
            Body::Row { flaw: Some(why), .. } | Body::Missing(why) => Err(JobError::InvalidInput(why.clone())),
            Body::Held(bytes) | Body::Row { object: Some(bytes), .. } | Body::Row { text: bytes, .. } => Ok(bytes),
            Body::TooLong { .. } => Err(input_too_large(max_len)),
        }
    }

    /// Whether its bytes would be others under another `--max-input` or `--encoding`.
    pub(crate) fn depends_on_flags(&self) -> bool {
        match &self.body {
            Body::Held(bytes) | Body::Row { text: bytes, .. } => str::from_utf8(bytes).is_err(),
            Body::TooLong { .. } | Body::Missing(_) => true,
        }
    }

    /// Checks that `contents`, which are its own, are one JSON value.
    pub(crate) fn check_json(&self, contents: &[u8]) -> Result<(), JobError> {
        if self.place.origin.format == Format::Table {
            return Ok(());
        }
        json::check(contents, self.place.line).or_else(|why| {
            Self::check_text(contents)?;
            Err(JobError::InvalidInput(why))
        })
    }

    pub(crate) fn check_text(contents: &[u8]) -> Result<(), JobError> {
        str::from_utf8(contents).map(drop).map_err(|_| JobError::InvalidInput(format!("the text {NOT_UTF8}")))
    }
}
