//! Opens the files that a run writes, without changing any until all are known to be safe to write.

use super::flags::Flags;
use crate::exit::Failure;
use crate::terminal;
use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use wexec_front::spec::escape_path;
use wexec_sys::file::{self, is_open_stream, read_exact_at};
use wexec_sys::stdio::Blocking;
use wexec_sys::{FileId, FileInfo};

/// How much is gathered before it is written, if more outcomes are ready.
pub(super) const BATCH: usize = 256 << 10;
const JOURNAL_START: &[u8] = b"{\"wexec_resume\":";

/// A file that is only ever appended to or cut short.
pub(super) struct Target {
    pub(super) file: File,
    /// What messages call it.
    pub(super) name: String,
    /// Whether this run opened it, and it is a regular file.
    pub(super) is_own: bool,
    pub(super) len: u64,
    path: PathBuf,
}

pub(super) struct Files {
    pub(super) output: Target,
    pub(super) failed: Option<Target>,
    pub(super) journal: Option<Target>,
}

impl Files {
    /// Those that are regular files of the run's own. The journal comes first.
    pub(super) fn own(&self) -> impl Iterator<Item = &Target> {
        self.journal.iter().chain([&self.output]).chain(&self.failed).filter(|target| target.is_own)
    }
}

impl Target {
    pub(super) fn require_empty(&self) -> Result<(), Failure> {
        match self.len {
            0 => Ok(()),
            _ => Err(Failure::usage(format_args!(
                "{} is not empty; replace it with `--overwrite`, or name another file",
                self.name
            ))),
        }
    }

    /// Whether what it has at `offset` is `expected`, or as much of that as there is room for.
    pub(super) fn continues_like(&self, offset: u64, expected: &[u8]) -> bool {
        let mut found = vec![0; expected.len().min(self.len.saturating_sub(offset) as usize)];
        read_exact_at(&self.file, &mut found, offset).is_ok() && expected.starts_with(&found)
    }

    /// Its path, without symlinks.
    pub(super) fn real_path(&self) -> PathBuf {
        self.path.canonicalize().unwrap_or_else(|_| self.path.clone())
    }

    /// Opens a file that is to take its place.
    pub(super) fn open_twin(&self, path: &Path) -> Result<Self, Failure> {
        let twin = Claimed(HashMap::new()).open(path, "a draft")?;
        let copied = self.file.metadata().and_then(|metadata| fs::set_permissions(path, metadata.permissions()));
        copied.map_err(|error| Failure::writing(&twin.name, &error))?;
        Ok(Self { name: self.name.clone(), ..twin })
    }

    /// Puts a new, empty file in its place, so that whoever has the old one open can still read all of it.
    pub(super) fn replace(&mut self) -> io::Result<()> {
        let path = self.real_path();
        let create = |path: &Path| File::options().read(true).append(true).create_new(true).open(path);
        let (new, draft) = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?.into_parts();
        fs::set_permissions(&draft, self.file.metadata()?.permissions())?;
        file::try_lock(&new)?;
        file::replace(&draft, &path)?;
        (self.file, self.len) = (new, 0);
        Ok(())
    }

    /// If the write fails, what was written of it is taken back, so that only whole lines are left.
    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        if let Err(error) = Blocking(&self.file).write_all(bytes) {
            let _ = self.truncate(self.len);
            return Err(Failure::writing(&self.name, &error));
        }
        self.len += bytes.len() as u64;
        Ok(())
    }

    pub(super) fn truncate(&mut self, len: u64) -> Result<(), Failure> {
        if self.is_own {
            file::cut(&self.file, len).map_err(|error| Failure::writing(&self.name, &error))?;
            self.len = len;
        }
        Ok(())
    }
}

/// The regular files that are in use, and as what.
struct Claimed(HashMap<FileId, &'static str>);

impl Claimed {
    fn claim(&mut self, info: &FileInfo, role: &'static str) -> Result<(), &'static str> {
        self.0.insert(info.id, role).filter(|_| info.is_file).map_or(Ok(()), Err)
    }

    fn open(&mut self, path: &Path, role: &'static str) -> Result<Target, Failure> {
        let name = format!("`{}`", escape_path(path));
        let refuse = |why: &dyn std::fmt::Display| Failure::usage(format_args!("cannot write to {name}: {why}"));
        // A pipe that is also open for reading would never break.
        let is_regular = FileInfo::at(path).map_or(true, |info| info.is_file);
        let file =
            File::options().read(is_regular).append(true).create(true).open(path).map_err(|error| refuse(&error))?;
        let info = FileInfo::of(&file).map_err(|error| refuse(&error))?;
        self.claim(&info, role).map_err(|other| refuse(&format_args!("it is {other}; name another file")))?;
        if is_regular && matches!(file::try_lock(&file), Err(TryLockError::WouldBlock)) {
            return Err(refuse(&"another run is writing to it; wait for that one, or name another file"));
        }
        let len = if is_regular { file.metadata().map_err(|error| refuse(&error))?.len() } else { 0 };
        let target = Target { file, name: name.clone(), is_own: is_regular, len, path: path.to_owned() };
        if len >= 4 && target.continues_like(0, b"\0asm") {
            return Err(refuse(&"it is a wasm module, and may be the module of a job; name another file"));
        }
        Ok(target)
    }
}

pub(super) fn open(flags: &Flags, inputs: &[FileInfo], module: Option<&Path>) -> Result<Files, Failure> {
    let mut claimed = Claimed(HashMap::new());
    for input in inputs {
        let _ = claimed.claim(input, "the input");
    }
    let _ = module.and_then(|path| FileInfo::at(path).ok()).map(|info| claimed.claim(&info, "the module"));
    let output = match flags.output.as_deref().filter(|path| *path != Path::new("-")) {
        Some(path) => claimed.open(path, "the output")?,
        None => {
            let file = terminal::unbuffered(io::stdout())?;
            if let Ok(Err(other)) = FileInfo::of(&file).map(|info| claimed.claim(&info, "the output")) {
                return Err(Failure::usage(format_args!("stdout is {other}; send it to another file")));
            }
            Target { file, name: "stdout".to_owned(), is_own: false, len: 0, path: PathBuf::new() }
        }
    };
    if flags.continues() && !output.is_own {
        return Err(Failure::usage(format_args!("cannot resume {}: it is not a regular file", output.name)));
    }
    if output.len > 0 && !flags.overwrite && !flags.continues() {
        let advice = "continue it with `--resume`, or replace it with `--overwrite`";
        return Err(Failure::usage(format_args!("{} is not empty; {advice}", output.name)));
    }
    let failed = flags.failed.as_deref().map(|path| claimed.open(path, "the file of --failed")).transpose()?;
    // With `--resume`, the journal tells whose it is.
    if let Some(failed) = &failed
        && !flags.overwrite
        && !flags.continues()
    {
        failed.require_empty()?;
    }
    let journal_path = flags.output.as_ref().filter(|path| output.is_own && !is_open_stream(path));
    let journal =
        journal_path.map(|path| claimed.open(&path.with_added_extension("resume"), "the resume state")).transpose()?;
    if let Some(journal) = &journal
        && !flags.overwrite
        && !journal.continues_like(0, JOURNAL_START)
    {
        journal.require_empty()?;
    }
    Ok(Files { output, failed, journal })
}
