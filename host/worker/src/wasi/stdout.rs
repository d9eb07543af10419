//! A component's stdout and stderr.
//!
//! Output goes to the control page's ring before the write returns, so that it survives a kill.

use crate::host::{Host, Stopped};
use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::async_trait;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wexec_wire::control::Stdio;

impl From<Stopped> for StreamError {
    fn from(stopped: Stopped) -> Self {
        Self::Trap(stopped.into())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Output(pub(super) &'static Host, pub(super) Stdio);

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
