//! One connection of HTTP/1.1.

use super::{Place, Route};
use crate::policy::Origin;
use bytes::Bytes;
use http::HeaderName;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio_util::io::InspectReader;
use tokio_util::task::AbortOnDropHandle;
use wexec_wire::http::{Error, Kind};
use wexec_wire::lock;

/// The longest head of a response, and the most headers in it.
const MAX_HEAD: usize = 128 << 10;
const MAX_HEADERS: usize = 100;
/// How much of the start of a response is kept, to see how it spells its headers.
const SPELLING_ROOM: usize = 8 << 10;

/// Dropping it closes it.
pub(crate) struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// The start of the last response. hyper gives names in lower case, and Python's programs see how they were sent.
    start: Arc<Mutex<Vec<u8>>>,
    _task: AbortOnDropHandle<hyper::Result<()>>,
}

/// Why a request has got no response.
pub(crate) struct Failed {
    pub(crate) error: hyper::Error,
    /// Whether any of it may have reached the server.
    pub(crate) was_sent: bool,
    /// Whether the server had begun to answer.
    pub(crate) was_answered: bool,
}

impl Connection {
    pub(crate) async fn open(route: &Route, origin: &Origin, place: &Place) -> Result<Self, Error> {
        let start = Arc::<Mutex<Vec<u8>>>::default();
        let kept = start.clone();
        let stream = InspectReader::new(route.open(origin, place).await?, move |bytes: &[u8]| {
            let mut start = lock(&kept);
            let room = SPELLING_ROOM - start.len();
            start.extend_from_slice(&bytes[..bytes.len().min(room)]);
        });
        let mut builder = Builder::new();
        builder.title_case_headers(true).max_buf_size(MAX_HEAD).max_headers(MAX_HEADERS);
        // Browsers and CPython accept these.
        builder.allow_spaces_after_header_name_in_responses(true).allow_obsolete_multiline_headers_in_responses(true);
        let (sender, task) = builder.handshake(TokioIo::new(stream)).await.map_err(|it| Kind::Connect.because(it))?;
        Ok(Self { sender, start, _task: AbortOnDropHandle::new(tokio::spawn(task)) })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.sender.is_closed()
    }

    pub(crate) async fn send(&mut self, message: http::Request<Bytes>) -> Result<http::Response<Incoming>, Failed> {
        self.sender.ready().await.map_err(|error| Failed { error, was_sent: false, was_answered: false })?;
        lock(&self.start).clear();
        self.sender.try_send_request(message.map(Full::new)).await.map_err(|mut error| Failed {
            was_sent: error.take_message().is_none(),
            was_answered: !lock(&self.start).is_empty(),
            error: error.into_error(),
        })
    }

    /// Returns how the last response has spelt the names of its headers.
    pub(crate) fn spellings(&self) -> HashMap<HeaderName, Vec<u8>> {
        let (start, mut spellings) = (lock(&self.start), HashMap::new());
        let lines = start.split(|&byte| byte == b'\n').skip(1).take_while(|line| !line.trim_ascii().is_empty());
        for name in lines.filter_map(|line| line.split(|&byte| byte == b':').next()) {
            if let Ok(lower) = HeaderName::from_bytes(name) {
                spellings.entry(lower).or_insert_with(|| name.to_vec());
            }
        }
        spellings
    }
}
