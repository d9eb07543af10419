//! A guest's standard streams.
//!
//! Output goes to the control page's ring before the write returns, so that it survives a kill.

use crate::link::{Link, Stopped};
use bytes::Bytes;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use wasmtime_wasi::async_trait;
use wasmtime_wasi::cli::{IsTerminal, StdinStream, StdoutStream};
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};
use wexec_wire::control::Stdio;
use wexec_wire::message::{Call, Failure};
use wexec_wire::text::clip;

impl From<Stopped> for StreamError {
    fn from(stopped: Stopped) -> Self {
        Self::Trap(stopped.into())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Output(pub(crate) &'static Link, pub(crate) Stdio);

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    /// Only WASI 0.3, which is not linked, asks for this.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(*self)
    }
}

#[async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        Ok(self.0.print(self.1, &bytes)?)
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(1 << 20)
    }
}

#[derive(Clone)]
pub(crate) struct Input(&'static Link, Arc<Mutex<Unread>>);

struct Unread {
    bytes: Bytes,
    more: More,
}

#[derive(Clone, Copy, PartialEq)]
enum More {
    Nothing,
    OnRequest,
    /// The number of the call.
    Requested(u64),
}

impl Input {
    pub(crate) fn fixed(link: &'static Link, bytes: Bytes) -> Self {
        Self(link, Arc::new(Mutex::new(Unread { bytes, more: More::Nothing })))
    }

    /// The host reads its own stdin only when the guest asks for more.
    pub(crate) fn streamed(link: &'static Link) -> Self {
        Self(link, Arc::new(Mutex::new(Unread { bytes: Bytes::new(), more: More::OnRequest })))
    }

    fn unread(&self) -> MutexGuard<'_, Unread> {
        wexec_wire::lock(&self.1)
    }

    /// Returns the call that has to be answered before a read can give anything, if there is one.
    fn awaited(&self) -> Option<u64> {
        let mut unread = self.unread();
        if unread.bytes.is_empty() && unread.more == More::OnRequest {
            unread.more = More::Requested(self.0.ask(Call::ReadStdin, &[]));
        }
        let More::Requested(call) = unread.more else { return None };
        let Some(reply) = self.0.try_reply(call) else { return Some(call) };
        unread.refill(self.0, reply);
        None
    }
}

impl Unread {
    /// A failure stops the job, since the guest could take it for the end of its input.
    fn refill(&mut self, link: &Link, reply: Result<Vec<u8>, Vec<u8>>) {
        let bytes = reply.unwrap_or_else(|why| {
            link.stop(Failure::Internal(format!("cannot read the guest's stdin: {}", clip(&why))));
            Vec::new()
        });
        self.more = if bytes.is_empty() { More::Nothing } else { More::OnRequest };
        self.bytes = bytes.into();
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
        while self.awaited().is_some() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

#[async_trait]
impl InputStream for Input {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.awaited();
        let mut unread = self.unread();
        if unread.bytes.is_empty() && unread.more == More::Nothing {
            self.0.check()?;
            return Err(StreamError::Closed);
        }
        let count = size.min(unread.bytes.len());
        Ok(unread.bytes.split_to(count))
    }

    async fn blocking_read(&mut self, size: usize) -> StreamResult<Bytes> {
        if let Some(call) = self.awaited() {
            let reply = self.0.await_reply(call)?;
            self.unread().refill(self.0, reply);
        }
        self.read(size)
    }
}
