//! Requests and responses as ABI 1 has them: a line of JSON, and then the body.

use super::{Error, ErrorKind, Request, Response};
use serde_json::{Value, json};

pub(crate) fn write(Request { method, url, headers, body, follows_redirects, timeout }: Request) -> Vec<u8> {
    // Each character of a value stands for one byte.
    let as_bytes = |(name, value): (String, String)| (name, value.bytes().map(char::from).collect::<String>());
    let seconds = timeout.map(|timeout| timeout.as_secs_f64());
    let head = json!({
        "method": method,
        "url": url,
        "headers": headers.into_iter().map(as_bytes).collect::<Vec<_>>(),
        "follow": follows_redirects,
        "decode": true,
        "connect_timeout": seconds,
        "read_timeout": seconds,
    });
    [head.to_string().as_bytes(), b"\n", &body].concat()
}

pub(crate) fn read(reply: Result<Vec<u8>, String>) -> Result<Response, Error> {
    let mut body = reply.map_err(|text| read_error(&text))?;
    let start = body.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let read_head = |line: &[u8]| {
        let mut head: Value = serde_json::from_slice(line)?;
        serde_json::from_value(["status", "url", "headers"].map(|key| head[key].take()).into())
    };
    let (status, url, headers): (_, _, Vec<(String, String)>) =
        read_head(body.drain(..start).as_slice()).map_err(|why| Error::new(ErrorKind::Body, why))?;
    // A value that is not UTF-8 stays Latin-1.
    let as_text = |value: String| String::from_utf8(value.chars().map(|it| it as u8).collect()).unwrap_or(value);
    Ok(Response { status, url, headers: headers.into_iter().map(|(name, it)| (name, as_text(it))).collect(), body })
}

fn read_error(text: &str) -> Error {
    let (kind, message) = text.split_once(": ").unwrap_or(("", text));
    let kind = match kind {
        "invalid" => ErrorKind::Invalid,
        "denied" => ErrorKind::Denied,
        "limit" => ErrorKind::Limit,
        "resolve" | "connect" | "tls" => ErrorKind::Connect,
        "connect_timeout" | "read_timeout" => ErrorKind::Timeout,
        _ => ErrorKind::Body,
    };
    Error::new(kind, message)
}
