//! The scratch folder: filling it, measuring it, collecting from it and emptying it.

use super::collect::{Collected, collect};
use crate::host::Host;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;
use wexec_sys::Folder;
use wexec_sys::clock::monotonic;
use wexec_sys::folder::{BLOCK, Usage};
use wexec_wire::message::{Failure, PluginId};

/// Emptying a folder that holds more than either of these takes longer than replacing the worker does.
const QUICK_TO_CLEAR: Usage = Usage { bytes: 64 << 20, entries: 256 };

/// The folder in which a worker makes one for each instance.
pub(crate) struct Scratch(Arc<Folder>);

impl Scratch {
    pub(crate) fn new(root: Folder) -> Self {
        Self(Arc::new(root))
    }

    /// A new folder, so that not even its times or size tell of an earlier job.
    pub(crate) fn folder(&self, plugin: PluginId) -> io::Result<ScratchFolder> {
        let name = plugin.0.to_string();
        let folder = self.0.make_directory(&name)?;
        folder.clear()?;
        Ok(ScratchFolder { name, parent: self.0.clone(), folder, limit: None, last: Measurement::default() })
    }
}

/// What an instance sees as its scratch folder. Dropping it removes it.
pub(crate) struct ScratchFolder {
    name: String,
    parent: Arc<Folder>,
    folder: Folder,
    limit: Option<u64>,
    last: Measurement,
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
        if self.limit.is_some_and(|limit| files.iter().map(|&(_, len)| len.max(BLOCK)).sum::<u64>() > limit) {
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

    /// Whether it was slow to empty when it was last measured. One that is over its limit was not measured in full.
    pub(crate) fn is_large(&self) -> bool {
        let Usage { bytes, entries } = self.last.usage;
        self.was_over_limit() || bytes > QUICK_TO_CLEAR.bytes || entries > QUICK_TO_CLEAR.entries
    }

    /// Checks the limit one last time, and reads at most `most` bytes of the files that are `wanted`.
    pub(crate) fn collect(&mut self, wanted: &[String], most: u64) -> Result<Collected, Failure> {
        if self.was_over_limit() || self.measure() {
            return Err(Failure::DiskLimit);
        }
        collect(&self.folder, wanted, most)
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
