//! Where an input comes from: a file, or stdin.

use super::text::invalid;
use crate::terminal;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use wexec_front::spec::escape_path;
use wexec_sys::FileInfo;
use wexec_sys::stdio::{END_OF_INPUT, unbuffered};

/// A file, or stdin.
#[derive(Clone)]
pub(crate) struct Source {
    pub(super) path: Option<PathBuf>,
    pub(crate) info: FileInfo,
}

impl Source {
    /// No path, or `-`, is stdin.
    pub(crate) fn find(path: Option<&Path>) -> Result<Self, String> {
        let path = path.filter(|path| *path != Path::new("-"));
        let info =
            path.map_or_else(|| FileInfo::of(&stdin()?), FileInfo::at).map_err(|error| unreadable(path, error))?;
        Ok(Self { path: path.map(Path::to_owned), info })
    }

    pub(crate) fn open(&self) -> io::Result<File> {
        if self.info.is_dir {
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
        self.path.is_some() && self.info.is_file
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
        terminal::note(format_args!(
            "wexec: reading the input from the terminal; end it with {END_OF_INPUT}, or {other_way}"
        ));
    }
}
