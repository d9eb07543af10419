//! The files of a folder, for `--files`.

use super::source::{Source, unreadable};
use crate::terminal;
use std::path::PathBuf;
use wexec_front::spec::escape_path;
use wexec_sys::FileInfo;

/// Lists the files in each of `sources`, at any depth and sorted by their paths. One that is a file stands for itself.
/// `own` are the files that the run writes.
pub(super) fn list(sources: &[Source], own: &[FileInfo]) -> Result<Vec<PathBuf>, String> {
    let (mut files, mut left_out) = (Vec::new(), Vec::new());
    for source in sources {
        let root = source.path.clone().ok_or("`--files` reads a folder, and not stdin; name one after the module")?;
        if !source.info.is_dir {
            files.push(root);
            continue;
        }
        let (first, mut folders) = (files.len(), vec![root]);
        while let Some(folder) = folders.pop() {
            let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
            for entry in entries.map_err(|error| unreadable(Some(&folder), error))? {
                let path = entry.path();
                match FileInfo::at(&path) {
                    Ok(it) if own.iter().any(|own| own.id == it.id) => {}
                    _ if entry.file_name().as_encoded_bytes().starts_with(b".") => left_out.push(path),
                    Ok(_) if entry.file_type().is_ok_and(|ty| ty.is_dir()) => folders.push(path),
                    Ok(it) if !it.is_file => left_out.push(path),
                    // One that cannot be read gets a failure of its own.
                    _ => files.push(path),
                }
            }
        }
        files[first..].sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    }
    if let Some(example) = left_out.iter().min() {
        terminal::warn(format_args!(
            "`--files` leaves out hidden entries, links to folders and special files: here {}, such as `{}`",
            left_out.len(),
            escape_path(example)
        ));
    }
    Ok(files)
}
