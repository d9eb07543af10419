//! Passes a job's output on as it is printed, from a thread that may block.

use crate::spec::JobError;
use crate::supervisor::Supervisor;
use crate::supervisor::scheduler::JobId;
use crate::sync::{contain, lock};
use std::collections::VecDeque;
use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use wexec_wire::control::Stdio;

/// The guest waits while this much has not been written.
const MAX_BACKLOG: usize = 1 << 20;
/// What a chunk counts for beyond its bytes. A guest that alternates streams makes one for each write.
const CHUNK_COST: usize = 64;

pub(crate) type Writer = Box<dyn Write + Send>;

/// One thread writes both streams, so that they keep their order.
pub(crate) struct Sink {
    streams: [bool; 2],
    writers: Mutex<[Option<Writer>; 2]>,
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    chunks: VecDeque<(Stdio, Vec<u8>)>,
    bytes: usize,
    is_used: bool,
    is_being_written: bool,
    is_abandoned: bool,
}

impl Sink {
    pub(crate) fn new(writers: [Option<Writer>; 2]) -> Arc<Self> {
        let streams = writers.each_ref().map(Option::is_some);
        Arc::new(Self { streams, writers: Mutex::new(writers), backlog: Mutex::default() })
    }

    pub(crate) fn takes(&self, stream: Stdio) -> bool {
        self.streams[stream as usize]
    }

    pub(crate) fn is_full(&self) -> bool {
        let backlog = lock(&self.backlog);
        backlog.bytes + backlog.chunks.len() * CHUNK_COST > MAX_BACKLOG
    }

    pub(crate) fn is_drained(&self) -> bool {
        lock(&self.backlog).bytes == 0
    }

    /// Whether anything has been passed on.
    pub(crate) fn is_used(&self) -> bool {
        lock(&self.backlog).is_used
    }

    pub(crate) fn push(&self, stream: Stdio, bytes: &[u8]) {
        let mut backlog = lock(&self.backlog);
        backlog.is_used = true;
        backlog.bytes += bytes.len();
        match backlog.chunks.back_mut() {
            Some((last, chunk)) if *last == stream => chunk.extend_from_slice(bytes),
            _ => backlog.chunks.push_back((stream, bytes.to_vec())),
        }
    }

    /// Drops what has not been written, when the job's outcome can wait no longer.
    pub(crate) fn abandon(&self) {
        let mut backlog = lock(&self.backlog);
        backlog.chunks.clear();
        backlog.is_abandoned = true;
    }

    /// Returns whether the caller has to arrange for [`Sink::drain`].
    pub(crate) fn needs_thread(&self) -> bool {
        let mut backlog = lock(&self.backlog);
        backlog.bytes > 0 && !std::mem::replace(&mut backlog.is_being_written, true)
    }

    fn write_all(&self, writer: &mut Writer, mut bytes: &[u8]) -> io::Result<()> {
        let is_wanted = || !lock(&self.backlog).is_abandoned;
        while !bytes.is_empty() {
            match retry_while(is_wanted, || writer.write(bytes))? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
        }
        retry_while(is_wanted, || writer.flush())
    }

    /// Writes until the backlog is empty. If a writer fails, the job is stopped.
    pub(crate) fn drain(&self, supervisor: &Arc<Supervisor>, job: JobId) {
        loop {
            let mut backlog = lock(&self.backlog);
            let Some((stream, chunk)) = backlog.chunks.pop_front() else { return backlog.is_being_written = false };
            drop(backlog);
            let mut writers = lock(&self.writers);
            let writer = &mut writers[stream as usize];
            let mut written = Err(io::Error::other("the writer panicked"));
            contain(|| written = writer.as_mut().map_or(Ok(()), |writer| self.write_all(writer, &chunk)));
            if let Err(error) = written {
                contain(|| drop(writer.take()));
                let error = match error.kind() {
                    // If nobody reads it any more, that is as if the job was cancelled.
                    ErrorKind::BrokenPipe => JobError::Cancelled,
                    _ => JobError::Internal(format!("cannot write what the guest printed: {error}")),
                };
                supervisor.with(|state| state.abort(job, error));
            }
            lock(&self.backlog).bytes -= chunk.len();
            supervisor.with(|state| state.resume_output());
        }
    }
}

/// Repeats `attempt` on a stream of the embedder's that is interrupted or not ready, for as long as `is_wanted`.
pub(crate) fn retry_while<T>(
    is_wanted: impl Fn() -> bool,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // There is no descriptor here to wait on.
            Err(error) if error.kind() == ErrorKind::WouldBlock && is_wanted() => {
                std::thread::sleep(Duration::from_millis(1));
            }
            result => return result,
        }
    }
}
