//! Opens the files that a run writes, without changing any until all are known to be fair game.

use super::Flags;
use crate::exit::Failure;
use crate::{module, terminal};
use std::fs::{File, Metadata, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// A file that is only ever appended to or cut short.
pub(super) struct Target {
    pub(super) file: File,
    /// What messages call it.
    pub(super) name: String,
    /// Whether this run opened it, and it is a regular file.
    pub(super) is_own: bool,
    pub(super) len: u64,
}

pub(super) struct Files {
    pub(super) output: Target,
    pub(super) failed: Option<Target>,
    pub(super) journal: Option<Target>,
}

impl Target {
    /// If the write fails, what was written of it is taken back, so that only whole lines are left.
    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        if let Err(error) = self.file.write_all(bytes) {
            let _ = self.truncate(self.len);
            return Err(Failure::writing(&self.name, &error));
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub(super) fn truncate(&mut self, len: u64) -> Result<(), Failure> {
        if self.is_own {
            self.file.set_len(len).map_err(|error| Failure::writing(&self.name, &error))?;
            self.len = len;
        }
        Ok(())
    }
}

/// The regular files that are in use, and as what.
struct Claimed(Vec<((u64, u64), &'static str)>);

impl Claimed {
    fn claim(&mut self, metadata: &Metadata, role: &'static str) -> Result<(), &'static str> {
        let identity = (metadata.dev(), metadata.ino());
        match self.0.iter().find(|(other, _)| *other == identity && metadata.is_file()) {
            Some((_, other)) => Err(other),
            None => {
                self.0.push((identity, role));
                Ok(())
            }
        }
    }

    fn open(&mut self, path: &Path, role: &'static str) -> Result<Target, Failure> {
        let name = format!("`{}`", module::display(path));
        let refuse = |why: &dyn std::fmt::Display| Failure::usage(format_args!("cannot write to {name}: {why}"));
        // A pipe that is also open for reading would never break.
        let is_regular = path.metadata().map_or(true, |metadata| metadata.is_file());
        let file =
            File::options().read(is_regular).append(true).create(true).open(path).map_err(|error| refuse(&error))?;
        let metadata = file.metadata().map_err(|error| refuse(&error))?;
        self.claim(&metadata, role).map_err(|other| refuse(&format_args!("it is {other}; name another file")))?;
        if is_regular && matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(refuse(&"another run is writing to it; wait for that one, or name another file"));
        }
        let len = if is_regular { file.metadata().map_err(|error| refuse(&error))?.len() } else { 0 };
        Ok(Target { file, name, is_own: is_regular, len })
    }
}

pub(super) fn open(flags: &Flags, input: &Metadata, module: Option<&Path>) -> Result<Files, Failure> {
    let mut claimed = Claimed(Vec::new());
    let _ = claimed.claim(input, "the input");
    let _ = module.and_then(|path| path.metadata().ok()).map(|metadata| claimed.claim(&metadata, "the module"));
    let output = match flags.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => claimed.open(path, "the output")?,
        None => {
            let file = terminal::unbuffered(io::stdout())?;
            if let Ok(Err(other)) = file.metadata().map(|metadata| claimed.claim(&metadata, "the output")) {
                return Err(Failure::usage(format_args!("stdout is {other}; send it to another file")));
            }
            Target { file, name: "stdout".to_owned(), is_own: false, len: 0 }
        }
    };
    if flags.resume && !output.is_own {
        return Err(Failure::usage(format_args!("cannot resume {}: it is not a regular file", output.name)));
    }
    let refuse_to_lose = |target: &Target, advice| match target.len {
        1.. if !flags.overwrite && (!flags.resume || advice == OVERWRITE) => {
            Err(Failure::usage(format_args!("{} is not empty; {advice}", target.name)))
        }
        _ => Ok(()),
    };
    const OVERWRITE: &str = "replace it with `--overwrite`, or name another file";
    refuse_to_lose(&output, "continue it with `--resume`, or replace it with `--overwrite`")?;
    let failed = flags.failed.as_deref().map(|path| claimed.open(path, "the file of --failed")).transpose()?;
    // A link such as `/dev/stdout` has no place beside it for the journal.
    let journal_path = flags
        .output
        .as_ref()
        .filter(|path| output.is_own && !path.starts_with("/dev/stdout"))
        .map(|path| path.with_added_extension("resume"));
    let has_history =
        flags.resume && journal_path.as_ref().is_some_and(|path| path.metadata().is_ok_and(|it| it.len() > 0));
    failed.iter().filter(|_| !has_history).try_for_each(|failed| refuse_to_lose(failed, OVERWRITE))?;
    let journal = journal_path.map(|path| claimed.open(&path, "the resume state")).transpose()?;
    Ok(Files { output, failed, journal })
}
