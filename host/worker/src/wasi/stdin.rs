//! A command's stdin. The host reads a file or a stream only when the guest asks for more.

use crate::host::{Host, Stopped};
use bytes::Bytes;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::AsyncRead;
use wasmtime_wasi::async_trait;
use wasmtime_wasi::cli::{IsTerminal, StdinStream};
use wasmtime_wasi::p2::{InputStream, Pollable, StreamError, StreamResult};
use wexec_wire::lock;
use wexec_wire::message::{Call, Failure, MAX_STDIN_READ, StdinKind};
use wexec_wire::text::clip;

/// The least that is asked for of a file.
const READ_AHEAD: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct Input(&'static Host, Arc<Mutex<Reader>>);

struct Reader {
    source: Source,
    position: u64,
    /// What has been fetched from `position` on.
    unread: Bytes,
}

enum Source {
    Given(Bytes),
    File {
        len: u64,
    },
    /// With the number of the call that asks for more, while there is one.
    Stream(Option<u64>),
    EndedStream,
}

impl Input {
    /// Bytes that are given are the rest of the job's frame.
    pub(crate) fn new(host: &'static Host, kind: StdinKind) -> Self {
        let (source, position) = match kind {
            StdinKind::Given => (Source::Given(host.transport.take_bulk()), 0),
            StdinKind::File { position, len } => (Source::File { len }, position),
            StdinKind::Stream => (Source::Stream(None), 0),
        };
        Self(host, Arc::new(Mutex::new(Reader { source, position, unread: Bytes::new() })))
    }

    /// A stream has none.
    pub(super) fn len(&self) -> Option<u64> {
        match &lock(&self.1).source {
            Source::Given(bytes) => Some(bytes.len() as u64),
            Source::File { len } => Some(*len),
            Source::Stream(_) | Source::EndedStream => None,
        }
    }

    pub(super) fn position(&self) -> u64 {
        lock(&self.1).position
    }

    /// It must not be a stream.
    pub(super) fn seek(&self, position: u64) {
        let mut reader = lock(&self.1);
        let skipped = position.checked_sub(reader.position).filter(|&count| count <= reader.unread.len() as u64);
        reader.unread = skipped.map_or_else(Bytes::new, |count| reader.unread.slice(count as usize..));
        reader.position = position;
    }

    /// Waits for at most `most` bytes. There are none only at the end, or if none are wanted.
    pub(super) fn take(&self, most: usize) -> Result<Bytes, Stopped> {
        let mut reader = lock(&self.1);
        if reader.unread.is_empty() && most > 0 {
            reader.fetch(self.0, most)?;
        }
        let count = most.min(reader.unread.len());
        reader.position += count as u64;
        Ok(reader.unread.split_to(count))
    }

    /// Whether [`Input::take`] would not have to wait for a stream.
    fn is_ready(&self) -> bool {
        let reader = &mut *lock(&self.1);
        let (Source::Stream(call), true) = (&mut reader.source, reader.unread.is_empty()) else { return true };
        let call = *call.get_or_insert_with(|| self.0.ask(Call::ReadStdin, &[]));
        // After a failure, the next read finds the job stopped.
        self.0.try_reply(call).map(|reply| reader.accept(self.0, reply)).is_some()
    }
}

impl Reader {
    fn fetch(&mut self, host: &Host, wanted: usize) -> Result<(), Stopped> {
        let reply = match self.source {
            Source::Given(ref bytes) => {
                self.unread = bytes.slice(self.position.min(bytes.len() as u64) as usize..);
                return Ok(());
            }
            Source::EndedStream => return host.check(),
            Source::File { .. } => {
                let len = wanted.clamp(READ_AHEAD, MAX_STDIN_READ as usize) as u32;
                host.call(Call::ReadStdinAt { position: self.position, len }, &[])?
            }
            Source::Stream(call) => host.await_reply(call.unwrap_or_else(|| host.ask(Call::ReadStdin, &[])))?,
        };
        self.accept(host, reply)
    }

    /// A failure stops the job, since the guest could take it for the end of its input.
    fn accept(&mut self, host: &Host, reply: Result<Vec<u8>, Vec<u8>>) -> Result<(), Stopped> {
        if let Source::Stream(_) = self.source {
            let has_more = reply.as_ref().is_ok_and(|bytes| !bytes.is_empty());
            self.source = if has_more { Source::Stream(None) } else { Source::EndedStream };
        }
        let stop =
            |why: Vec<u8>| host.meter.stop(Failure::Internal(format!("cannot read the guest's stdin: {}", clip(&why))));
        self.unread = reply.map_err(stop)?.into();
        Ok(())
    }
}

impl IsTerminal for Input {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdinStream for Input {
    /// Only WASI 0.3, which is not linked, asks for this.
    fn async_stream(&self) -> Box<dyn AsyncRead + Send + Sync> {
        Box::new(tokio::io::empty())
    }

    fn p2_stream(&self) -> Box<dyn InputStream> {
        Box::new(self.clone())
    }
}

#[async_trait]
impl Pollable for Input {
    /// The guest may be waiting for a clock too, so this must not block the thread.
    async fn ready(&mut self) {
        while !self.is_ready() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

#[async_trait]
impl InputStream for Input {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if self.is_ready() { read_or_end(self, size) } else { Ok(Bytes::new()) }
    }

    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        read_or_end(self, size)
    }
}

fn read_or_end(input: &Input, size: usize) -> StreamResult<Bytes> {
    let bytes = input.take(size)?;
    let has_ended = bytes.is_empty() && (size > 0 || matches!(lock(&input.1).source, Source::EndedStream));
    if has_ended { Err(StreamError::Closed) } else { Ok(bytes) }
}
