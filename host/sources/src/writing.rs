//! Puts carried files on disk.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// A relative path and its contents. Cargo would not package a nested `Cargo.toml`, so such a file ends in `.in`.
pub type File = (&'static str, &'static str);

/// A file could not be written.
#[derive(Debug)]
pub struct WriteError {
    /// The file.
    pub path: PathBuf,
    /// What the system said.
    pub error: io::Error,
}

/// Writes `files` under `folder`. One that ends in `.in` loses that, and goes through `fill_in`.
///
/// A file that is already as it should be is left alone, so that cargo need not build it again.
///
/// # Errors
///
/// Stops at the first file that cannot be written.
pub fn write_out(folder: &Path, files: &[File], fill_in: impl Fn(&str) -> String) -> Result<(), WriteError> {
    for &(path, contents) in files {
        let (path, contents) = match path.strip_suffix(".in") {
            Some(path) => (folder.join(path), fill_in(contents)),
            None => (folder.join(path), contents.to_owned()),
        };
        if !fs::read(&path).is_ok_and(|found| found == contents.as_bytes()) {
            let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, contents));
            written.map_err(|error| WriteError { path, error })?;
        }
    }
    Ok(())
}
