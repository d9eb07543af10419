//! How much work a serving machine holds.

use tokio::sync::watch;

#[derive(Clone, Copy, Default)]
pub(crate) struct Load {
    pub(crate) chunks: usize,
    pub(crate) bytes: usize,
    /// The jobs that keep workers busy or soon will, and how many chunks they are from. A chunk counts as one job until
    /// it has been read.
    jobs: usize,
    active_chunks: usize,
    pub(crate) served: u64,
}

impl Load {
    pub(crate) fn has_room(&self, workers: usize) -> bool {
        // A chunk has more jobs than there are workers only if they are short, and then the next should be here.
        self.jobs < workers || self.active_chunks == 1 && self.jobs > workers
    }
}

/// One chunk's share of the load.
pub(crate) struct Share {
    load: watch::Sender<Load>,
    jobs: usize,
    bytes: usize,
}

impl Share {
    pub(crate) fn new(load: &watch::Sender<Load>) -> Self {
        load.send_modify(|load| load.chunks += 1);
        let mut share = Self { load: load.clone(), jobs: 0, bytes: 0 };
        share.set_jobs(1);
        share
    }

    pub(crate) fn set_jobs(&mut self, jobs: usize) {
        let before = std::mem::replace(&mut self.jobs, jobs);
        self.load.send_modify(|load| {
            load.jobs = load.jobs + jobs - before;
            load.active_chunks = load.active_chunks + usize::from(jobs > 0) - usize::from(before > 0);
        });
    }

    pub(crate) fn add_bytes(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.load.send_modify(|load| load.bytes += bytes);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set_jobs(0);
        self.load.send_modify(|load| (load.chunks, load.bytes) = (load.chunks - 1, load.bytes - self.bytes));
    }
}
