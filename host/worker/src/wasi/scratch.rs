//! The scratch folder: filling it, measuring it, collecting from it, and emptying or keeping it.

use super::collect::{Collected, collect};
use crate::host::Host;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;
use wexec_sys::Folder;
use wexec_sys::clock::monotonic;
use wexec_sys::folder::{BLOCK, Inventory, Usage};
use wexec_wire::message::{Extras, Failure, PluginId};

/// Emptying a folder that holds more than either of these takes longer than replacing the worker does.
const QUICK_TO_CLEAR: Usage = Usage { bytes: 64 << 20, entries: 256 };

/// The folder in which a worker makes one for each instance.
pub(crate) struct Scratch(Arc<Folder>);

impl Scratch {
    pub(crate) fn new(root: Folder) -> Self {
        Self(Arc::new(root))
    }

    /// A new folder, so that not even its times or size tell of an earlier job. If it `lasts`, jobs leave their
    /// files in it.
    pub(crate) fn folder(&self, plugin: PluginId, lasts: bool) -> io::Result<ScratchFolder> {
        let name = plugin.0.to_string();
        let folder = self.0.make_directory(&name)?;
        folder.clear()?;
        let (parent, kept) = (self.0.clone(), lasts.then(Inventory::default));
        Ok(ScratchFolder { name, parent, folder, limit: None, last: Measurement::default(), kept })
    }
}

/// What an instance sees as its scratch folder. Dropping it removes it.
pub(crate) struct ScratchFolder {
    name: String,
    parent: Arc<Folder>,
    folder: Folder,
    limit: Option<u64>,
    last: Measurement,
    /// If it lasts: what it held before the running job.
    kept: Option<Inventory>,
}

#[derive(Default)]
struct Measurement {
    usage: Usage,
    file_system_usage: u64,
    next_due: Duration,
}

impl ScratchFolder {
    pub(super) fn folder(&self) -> &Folder {
        &self.folder
    }

    pub(crate) fn begin_job(&mut self, limit: Option<u64>) {
        (self.limit, self.last) = (limit, Measurement::default());
    }

    /// Writes `files`, whose contents are next in the job's frame.
    pub(crate) fn fill(&mut self, host: &Host, files: &[(String, u64)]) -> Result<(), Failure> {
        if !self.has_room_for(files) {
            return Err(Failure::DiskLimit);
        }
        let mut buffer = Vec::new();
        for (path, len) in files {
            // The failure that stopped the job takes the place of this one.
            host.check().map_err(|_| Failure::Cancelled)?;
            // The folders on the way to a file count too.
            if path.contains('/') && self.seems_over_limit(monotonic()) {
                return Err(Failure::DiskLimit);
            }
            let refuse = |error| cannot_put(path, &error);
            let (mut file, mut left) = (self.folder.create_file(path).map_err(refuse)?, *len as usize);
            while left > 0 {
                buffer.resize(left.min(1 << 20), 0);
                host.transport.read_bulk(&mut buffer);
                file.write_all(&buffer).map_err(refuse)?;
                left -= buffer.len();
            }
        }
        Ok(())
    }

    fn has_room_for(&self, files: &[(String, u64)]) -> bool {
        let Some(limit) = self.limit.filter(|_| !files.is_empty()) else { return true };
        let charge = |len: u64| len.max(1).next_multiple_of(BLOCK);
        let wanted: u64 = files.iter().map(|&(_, len)| charge(len)).sum();
        if self.kept.is_none() {
            return wanted <= limit;
        }
        let replaced = files.iter().filter_map(|(path, _)| self.folder.open_regular_file(path)?.metadata().ok());
        let freed: u64 = replaced.map(|file| charge(file.len())).sum();
        self.folder.usage(u64::MAX).is_ok_and(|usage| usage.bytes.saturating_sub(freed).saturating_add(wanted) <= limit)
    }

    /// Walks the folder only if its file system has grown enough to matter, or for sparse files, now and then.
    pub(crate) fn seems_over_limit(&mut self, now: Duration) -> bool {
        let Some(limit) = self.limit else { return false };
        let growth = self.folder.file_system_usage().saturating_sub(self.last.file_system_usage);
        let is_due = now >= self.last.next_due || self.last.usage.bytes.saturating_add(growth) > limit;
        self.was_over_limit() || is_due && self.measure()
    }

    /// Returns whether the folder is over its limit.
    fn measure(&mut self) -> bool {
        let (start, file_system_usage) = (monotonic(), self.folder.file_system_usage());
        let usage = self.folder.usage(self.limit.unwrap_or(QUICK_TO_CLEAR.bytes)).unwrap_or(self.last.usage);
        let end = monotonic();
        // Measuring gets at most a tenth of the job's time.
        let next_due = end + Duration::from_millis(10).max((end - start) * 10);
        self.last = Measurement { usage, file_system_usage, next_due };
        self.was_over_limit()
    }

    fn was_over_limit(&self) -> bool {
        self.limit.is_some_and(|limit| self.last.usage.bytes > limit)
    }

    /// Whether it was slow to empty when it was last measured. One that is over its limit was not measured in full, and one
    /// that lasts is not emptied.
    pub(crate) fn is_large(&self) -> bool {
        let Usage { bytes, entries } = self.last.usage;
        self.kept.is_none()
            && (self.was_over_limit() || bytes > QUICK_TO_CLEAR.bytes || entries > QUICK_TO_CLEAR.entries)
    }

    /// Checks the limit one last time, and reads at most `most` bytes of the files that the job wants.
    pub(crate) fn collect(&mut self, job: &Extras, most: u64) -> Result<Collected, Failure> {
        if self.was_over_limit() || self.measure() {
            return Err(Failure::DiskLimit);
        }
        collect(&self.folder, &job.collect, job.collecting, most)
    }

    /// Empties it, unless it lasts. One that lasts and is over its limit loses what the job has added, so that the next job
    /// can run.
    pub(crate) fn end_job(&mut self) -> io::Result<()> {
        let Some(before) = self.kept.take() else { return self.clear() };
        if self.was_over_limit() {
            let allowed = before.bytes().max(self.limit.unwrap_or_default());
            self.folder.shrink_to(before)?;
            if self.folder.usage(allowed)?.bytes > allowed {
                return Err(io::Error::other("the scratch folder cannot be brought back under its limit"));
            }
        }
        self.kept = Some(self.folder.inventory()?);
        Ok(())
    }

    pub(crate) fn clear(&self) -> io::Result<()> {
        self.folder.clear()
    }
}

impl Drop for ScratchFolder {
    fn drop(&mut self) {
        // What is left makes the next `Scratch::folder` of this name try again, and fail its job if it cannot.
        let _ = self.clear().and_then(|()| self.parent.remove_directory(&self.name));
    }
}

/// Blames the job only for its paths, and not for a disk that is full or broken.
fn cannot_put(path: &str, error: &io::Error) -> Failure {
    let text = format!("cannot put `{path}` in the scratch folder: {error}");
    match error.kind() {
        ErrorKind::NotADirectory | ErrorKind::IsADirectory | ErrorKind::InvalidFilename | ErrorKind::InvalidInput => {
            Failure::InvalidInput(text)
        }
        _ => Failure::Internal(text),
    }
}
