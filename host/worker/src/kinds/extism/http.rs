//! Extism's forms of a request and a response.

use crate::host::Host;
use std::collections::BTreeMap;
use wasmtime::{Result, format_err};
use wexec_wire::http::{self, RequestHead, ResponseHead, from_latin1, to_latin1};
use wexec_wire::message::Call;

#[derive(serde::Deserialize)]
struct Request {
    url: String,
    /// Older kits use the second name.
    #[serde(default, alias = "header")]
    headers: Option<BTreeMap<String, String>>,
    method: Option<String>,
}

/// What a plugin can ask of the last response.
#[derive(Default)]
pub(super) struct Response {
    pub(super) status: u32,
    /// A JSON object, or nothing before the first response.
    pub(super) headers: Vec<u8>,
}

/// Also returns the body. As in Extism, a request that gets no response ends the job.
pub(super) fn request(host: &Host, json: &[u8], body: &[u8]) -> Result<(Response, Vec<u8>)> {
    let Request { url, headers, method } = serde_json::from_slice(json)?;
    let head = RequestHead {
        method: method.as_deref().unwrap_or("GET").to_uppercase(),
        url,
        headers: headers.into_iter().flatten().map(|(name, value)| (name, to_latin1(value.as_bytes()))).collect(),
        follow: true,
        decode: true,
        ..RequestHead::default()
    };
    let reply = host.call(Call::Http { overlaps: false }, &[&http::write_head(&head), body].concat())?;
    let mut reply = reply.map_err(|text| format_err!("{}", http::Error::read(&text).message))?;
    let (head, start) = http::read_head::<ResponseHead>(&reply, usize::MAX)?;
    reply.drain(..start);

    let as_text =
        |(name, value): (String, String)| Some((name.to_lowercase(), String::from_utf8(from_latin1(&value)?).ok()?));
    let mut headers: BTreeMap<_, _> = head.headers.into_iter().filter_map(as_text).collect();
    // Extism leaves out the two that no longer describe the body.
    if headers.remove("content-encoding").is_some() {
        headers.remove("content-length");
    }
    Ok((Response { status: head.status.into(), headers: serde_json::to_vec(&headers)? }, reply))
}
