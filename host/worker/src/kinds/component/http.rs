//! Outgoing `wasi:http`. wasmtime has its resources, and the host makes its requests.

use crate::host::Host;
use crate::kinds::Guest;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use std::time::Duration;
use wasmtime_wasi::WasiView;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView};
use wexec_wire::control::Stdio;
use wexec_wire::http::{self as wire, Kind, RequestHead, ResponseHead, from_latin1, to_latin1};
use wexec_wire::message::{Call, Failure};

type Ending = Box<dyn Future<Output = Result<(), Error>> + Send>;

/// A component's part of the store's data.
pub(in crate::kinds) struct HttpData {
    context: WasiHttpCtx,
    sender: Sender,
}

struct Sender(&'static Host);

impl HttpData {
    pub(in crate::kinds) fn new(host: &'static Host) -> Self {
        Self { context: WasiHttpCtx::new(), sender: Sender(host) }
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let HttpData { context, sender } = &mut self.http;
        WasiHttpCtxView { ctx: context, hooks: sender, table: self.wasi.context().ctx().table }
    }
}

impl WasiHttpHooks for Sender {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Ending,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Ending), Error>> + Send> {
        let (host, job) = (self.0, self.0.job_count());
        Box::new(async move {
            let message = write_request(host, request, options.unwrap_or_default()).await?;
            let reply = host.call_overlapping(job, || Call::Http { overlaps: true }, message).await;
            let response = reply.map_err(|text| wire::Error::read(&text)).and_then(read_response);
            Ok((response.map_err(|error| to_code(host, error))?, Box::new(async { Ok(()) }) as Ending))
        })
    }
}

/// Waits until the guest has written all of the body.
async fn write_request(
    host: &Host,
    request: http::Request<WasiBody>,
    options: RequestOptions,
) -> Result<Vec<u8>, Error> {
    let (parts, mut body) = request.into_parts();
    let seconds = |limit: Option<Duration>| limit.map(|limit| limit.as_secs_f64());
    let mut message = wire::write_head(&RequestHead {
        method: parts.method.to_string(),
        url: parts.uri.to_string(),
        headers: parts.headers.iter().map(|(name, value)| (name.to_string(), to_latin1(value.as_bytes()))).collect(),
        connect_timeout: seconds(options.connect_timeout),
        read_timeout: seconds(options.first_byte_timeout.max(options.between_bytes_timeout)),
        ..RequestHead::default()
    });
    while message.len() as u64 <= host.meter.max_argument() {
        let Some(frame) = body.frame().await else { return Ok(message) };
        let no_trailers = |_| to_code(host, Kind::Invalid.because("a request cannot have trailers"));
        message.extend_from_slice(&frame?.into_data().map_err(no_trailers)?);
    }
    host.meter.stop(Failure::OutputLimit);
    Err(Error::HttpRequestBodySize(None))
}

fn read_response(reply: Vec<u8>) -> Result<http::Response<WasiBody>, wire::Error> {
    let (head, start) = wire::read_head::<ResponseHead>(&reply, usize::MAX)?;
    let mut response = http::Response::builder().status(head.status);
    for (name, value) in head.headers {
        response = response.header(name, from_latin1(&value).unwrap_or_default());
    }
    let body = Full::new(Bytes::from(reply).slice(start..)).map_err(Error::from).boxed_unsync();
    response.body(body).map_err(|error| Kind::Broken.because(error))
}

/// A code has no text, so what only the host's flags can mend is also said on the job's stderr.
fn to_code(host: &Host, wire::Error { kind, message }: wire::Error) -> Error {
    if matches!(kind, Kind::Denied | Kind::Tls) {
        // If that stops the job, its next tick ends it.
        let _ = host.print(Stdio::Err, format!("wexec: {message}\n").as_bytes());
    }
    match kind {
        Kind::Denied => Error::HttpRequestDenied,
        Kind::Resolve => Error::DnsError { rcode: Some(message), info_code: None },
        Kind::Connect => Error::ConnectionRefused,
        Kind::ConnectTimeout => Error::ConnectionTimeout,
        Kind::Tls => Error::TlsCertificateError,
        Kind::ReadTimeout => Error::ConnectionReadTimeout,
        Kind::Broken => Error::HttpResponseIncomplete,
        Kind::Invalid | Kind::Limit => Error::InternalError(Some(message)),
    }
}
