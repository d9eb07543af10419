//! Input as people really save it.

mod boundary;
mod decode;
mod detect;
mod records;
mod single;
#[cfg(test)]
mod tests;

pub(crate) use detect::Wanted;
pub(crate) use records::{Body, Format, Reading, Record, Records};
pub(crate) use single::InputFlags;

use crate::exit::Failure;
use crate::terminal;
use std::fs::{File, Metadata};
use std::path::Path;
use wexec_core::spec::escape_path;

/// A file, or stdin.
pub(crate) struct Source {
    pub(crate) file: File,
    pub(crate) metadata: Metadata,
    /// What messages call it.
    pub(crate) name: String,
    extension: String,
}

impl Source {
    /// No path, or `-`, is stdin.
    pub(crate) fn open(path: Option<&Path>) -> Result<Self, Failure> {
        let path = path.filter(|path| *path != Path::new("-"));
        let name = path.map_or("stdin".to_owned(), |path| format!("`{}`", escape_path(path)));
        let refuse = |why: &dyn std::fmt::Display| Failure::usage(format_args!("cannot read {name}: {why}"));
        let file = match path {
            Some(path) => File::open(path).map_err(|error| refuse(&error))?,
            None => terminal::unbuffered(std::io::stdin())?,
        };
        let metadata = file.metadata().map_err(|error| refuse(&error))?;
        if metadata.is_dir() {
            return Err(refuse(&"it is a folder; name a file"));
        }
        let extension = path.and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(Self { file, metadata, name, extension })
    }

    pub(crate) fn is_named_json(&self) -> bool {
        self.extension == "json"
    }
}
