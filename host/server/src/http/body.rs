//! Reads bodies, within bounds on their size, on their time, and on what all of them hold together.

use super::Context;
use crate::service::{Cause, Held, Refusal, Tenant};
use axum::body::{Body, BodyDataStream, HttpBody};
use bytes::{Bytes, BytesMut};
use bytesize::ByteSize;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// Each of this many bytes that come gives a client a second more, up to its timeout.
const BYTES_PER_SECOND: f64 = 16_384.0;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// The parts of a body as they come.
pub(crate) struct Frames {
    stream: BodyDataStream,
    timeout: Duration,
    /// How much longer the client may keep the server waiting.
    patience: Duration,
}

impl Frames {
    pub(crate) fn new(body: Body, timeout: Duration) -> Self {
        Self { stream: body.into_data_stream(), timeout, patience: timeout }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Refusal> {
        let deadline = Instant::now() + self.patience;
        let frame = timeout_at(deadline, self.stream.next()).await;
        let frame = frame.map_err(|_| Cause::TooSlow.because("the body came too slowly for `--client-timeout`"))?;
        let frame =
            frame.transpose().map_err(|why| Cause::InvalidRequest.because(format!("the body broke off: {why}")))?;
        let earned = Duration::from_secs_f64(frame.as_ref().map_or(0, Bytes::len) as f64 / BYTES_PER_SECOND);
        self.patience = self.timeout.min(deadline.saturating_duration_since(Instant::now()) + earned);
        Ok(frame)
    }

    /// Gives the client its whole timeout again.
    pub(crate) fn renew(&mut self) {
        self.patience = self.timeout;
    }
}

/// A whole body, and its share of the tenant's bytes.
struct Whole {
    bytes: BytesMut,
    held: Vec<Held>,
}

impl AsRef<[u8]> for Whole {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Context {
    pub(crate) fn too_large(&self, what: &str) -> Refusal {
        Cause::TooLarge
            .because(format!("{what} is above the server's `--max-body`, {}", ByteSize(self.max_body as u64)))
    }

    /// The bytes count against `tenant` for as long as any of them is kept.
    pub(crate) async fn read(&self, tenant: &Tenant, body: Body) -> Result<Bytes, Refusal> {
        if body.size_hint().lower() > self.max_body as u64 {
            return Err(self.too_large("the body"));
        }
        let mut frames = Frames::new(body, self.client_timeout);
        let (mut whole, mut counted) = (Whole { bytes: BytesMut::new(), held: Vec::new() }, 0);
        while let Some(frame) = frames.next().await? {
            if whole.bytes.len() + frame.len() > self.max_body {
                return Err(self.too_large("the body"));
            }
            whole.bytes.extend_from_slice(&frame);
            if whole.bytes.capacity() > counted {
                whole.held.push(tenant.hold(whole.bytes.capacity() - counted)?);
                counted = whole.bytes.capacity();
            }
        }
        Ok(Bytes::from_owner(whole))
    }

    /// As [`Context::read`], without the mark that a file from Windows may start with.
    pub(crate) async fn read_text(&self, tenant: &Tenant, body: Body) -> Result<Bytes, Refusal> {
        self.read(tenant, body).await.map(|bytes| Self::without_bom(&bytes))
    }

    pub(crate) fn without_bom(bytes: &Bytes) -> Bytes {
        bytes.slice_ref(bytes.strip_prefix(BOM).unwrap_or(bytes))
    }
}

pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    let mut reader = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| error.to_string());
    let value = value.and_then(|value| reader.end().map(|()| value).map_err(|error| error.to_string()));
    value.map_err(|why| Cause::InvalidRequest.because(format!("the body is not what the route takes: {why:.1000}")))
}
