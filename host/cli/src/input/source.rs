//! Where an input comes from: a file, or stdin.

use super::text::invalid;
use crate::terminal;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use wexec_front::spec::escape_path;
use wexec_sys::stdio::unbuffered;

/// A file, or stdin.
#[derive(Clone)]
pub(crate) struct Source {
    pub(super) path: Option<PathBuf>,
    pub(crate) metadata: Metadata,
}

impl Source {
    /// No path, or `-`, is stdin.
    pub(crate) fn find(path: Option<&Path>) -> Result<Self, String> {
        let path = path.filter(|path| *path != Path::new("-"));
        let metadata = path.map_or_else(|| stdin()?.metadata(), Path::metadata);
        let metadata = metadata.map_err(|error| unreadable(path, error))?;
        Ok(Self { path: path.map(Path::to_owned), metadata })
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        if self.metadata.is_dir() {
            return Err(invalid(
                "it is a folder; name a file, or give each of its files a job with `wexec map --files`",
            ));
        }
        self.path.as_ref().map_or_else(stdin, File::open)
    }

    pub(crate) fn unreadable(&self, why: impl std::fmt::Display) -> String {
        unreadable(self.path.as_deref(), why)
    }

    /// What messages call it.
    pub(super) fn name(&self) -> String {
        name(self.path.as_deref())
    }

    /// Whether it can be opened again, to be read from its start.
    pub(super) fn is_named_file(&self) -> bool {
        self.path.is_some() && self.metadata.is_file()
    }

    /// That of `orders.csv.gz` is `csv`.
    pub(crate) fn extension(&self) -> String {
        let path = self.path.as_deref().unwrap_or(Path::new(""));
        match &*extension(path) {
            "gz" | "zst" | "zstd" => extension(&path.with_extension("")),
            other => other.to_owned(),
        }
    }
}

/// In lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Without its buffer and its lock, which a blocked read would keep.
fn stdin() -> io::Result<File> {
    unbuffered(io::stdin())
}

pub(super) fn unreadable(path: Option<&Path>, why: impl std::fmt::Display) -> String {
    format!("cannot read {}: {why}", name(path))
}

fn name(path: Option<&Path>) -> String {
    path.map_or("stdin".to_owned(), |path| format!("`{}`", escape_path(path)))
}

pub(super) fn hint_at_terminal(file: &File, other_way: &str) {
    if io::IsTerminal::is_terminal(file) {
        terminal::note(format_args!("wexec: reading the input from the terminal; end it with Ctrl-D, or {other_way}"));
    }
}
