//! Source files that the binary carries, so that it needs no checkout.

use crate::exit::Failure;
use std::path::Path;
use wexec_sources::File;

/// Writes `files` under `folder`, as [`wexec_sources::write_out`] does.
pub(crate) fn write(folder: &Path, files: &[File], fill_in: impl Fn(&str) -> String) -> Result<(), Failure> {
    wexec_sources::write_out(folder, files, fill_in)
        .map_err(|failed| Failure::writing(format_args!("`{}`", failed.path.display()), &failed.error))
}

/// The files whose paths start with `prefix`, without it.
pub(crate) fn under(prefix: &str, files: &[File]) -> Vec<File> {
    files.iter().filter_map(|&(path, contents)| Some((path.strip_prefix(prefix)?, contents))).collect()
}
