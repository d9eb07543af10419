//! Source files that the binary carries, so that it needs no checkout.

use crate::exit::Failure;
use std::fs;
use std::path::Path;

/// A relative path and its contents. Cargo would not package a nested `Cargo.toml`, so such a file ends in `.in`.
pub(crate) type File = (&'static str, &'static str);

/// Includes files from a folder of this crate, and gives them paths in another.
macro_rules! files {
    ($from:literal => $to:literal: $($path:literal)*) => {
        &[$((concat!($to, $path), include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $from, $path)))),*]
    };
}
pub(crate) use files;

/// Writes `files` under `folder`. One that ends in `.in` loses that, and goes through `fill_in`.
///
/// A file that is already as it should be is left alone, so that cargo need not build it again.
pub(crate) fn write(folder: &Path, files: &[File], fill_in: impl Fn(&str) -> String) -> Result<(), Failure> {
    for &(path, contents) in files {
        let (path, contents) = match path.strip_suffix(".in") {
            Some(path) => (folder.join(path), fill_in(contents)),
            None => (folder.join(path), contents.to_owned()),
        };
        if !fs::read(&path).is_ok_and(|found| found == contents.as_bytes()) {
            let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, contents));
            written.map_err(|error| Failure::writing(format_args!("`{}`", path.display()), &error))?;
        }
    }
    Ok(())
}
