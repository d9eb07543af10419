//! HTTP requests, which the host makes for a plugin that has been given `--allow-host`.
//!
//! ```no_run
//! use wexec_guest::{config, export, http};
//!
//! #[export]
//! fn price(item: String) -> anyhow::Result<f64> {
//!     // With `--secret TOKEN=api.example.com`, this is a placeholder for which the host puts in the value.
//!     let token = config("TOKEN").unwrap_or_default();
//!     let response = http::post("https://api.example.com/prices")
//!         .header("Authorization", format!("Bearer {token}"))
//!         .json(&[item])?
//!         .send()?;
//!     Ok(response.error_for_status()?.json()?)
//! }
//! ```

#[cfg(target_family = "wasm")]
pub(crate) mod messages;

use crate::abi;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::time::Duration;

/// Starts to describe a `GET` request.
pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

/// Starts to describe a `POST` request.
pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

/// A request that has not been sent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// Its scheme is `http` or `https`.
    pub url: String,
    /// The host sets `Host` and `Content-Length`.
    pub headers: Vec<(String, String)>,
    /// It may be empty.
    pub body: Vec<u8>,
    follows_redirects: bool,
    timeout: Option<Duration>,
}

impl Request {
    /// Starts to describe a request with any method.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        let (method, url) = (method.into(), url.into());
        Self { method, url, headers: Vec::new(), body: Vec::new(), follows_redirects: true, timeout: None }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets the body to `value` as JSON, and `Content-Type` unless there is one.
    ///
    /// # Errors
    ///
    /// Fails if `value` cannot be written as JSON.
    pub fn json(self, value: &(impl Serialize + ?Sized)) -> Result<Self, Error> {
        let request = self.body(serde_json::to_vec(value).map_err(|why| Error::new(ErrorKind::Invalid, why))?);
        let has_type = find(&request.headers, "content-type").is_some();
        Ok(if has_type { request } else { request.header("Content-Type", "application/json") })
    }

    /// With `false`, a redirect is a response like any other. By default the host follows up to 20.
    pub fn follow_redirects(self, follows_redirects: bool) -> Self {
        Self { follows_redirects, ..self }
    }

    /// How long the server may take to accept the connection, and how long it may then be silent. By default only the
    /// job's deadline holds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sends it, and waits for the whole response. That is decompressed, and may have any status.
    ///
    /// # Errors
    ///
    /// Fails if the request is not allowed, if it reaches a limit, or if there is no response.
    pub fn send(self) -> Result<Response, Error> {
        abi::http_request(self)
    }
}

/// A response, with all of its body.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// That of the last request, if there were redirects.
    pub url: String,
    /// As the server has sent them.
    pub headers: Vec<(String, String)>,
    /// It is decompressed.
    pub body: Vec<u8>,
}

impl Response {
    /// Makes one, as a stand-in for the host might.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, url: String::new(), headers: Vec::new(), body: body.into() }
    }

    /// Returns the first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    /// Returns the body as text.
    ///
    /// # Errors
    ///
    /// Fails if it is not UTF-8.
    pub fn text(&self) -> Result<&str, Error> {
        str::from_utf8(&self.body).map_err(|why| Error::new(ErrorKind::Body, format!("the response is no text: {why}")))
    }

    /// Reads the body as JSON.
    ///
    /// # Errors
    ///
    /// Fails if it is not JSON, or does not fit `T`.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let misfit = |why| Error::new(ErrorKind::Body, format!("the response does not fit: {why}"));
        serde_json::from_slice(&self.body).map_err(misfit)
    }

    /// Returns it, unless its status is 400 or more.
    ///
    /// # Errors
    ///
    /// Fails with [`ErrorKind::Status`] if it is.
    pub fn error_for_status(self) -> Result<Self, Error> {
        let Self { status, url, .. } = &self;
        if *status < 400 { Ok(self) } else { Err(Error::new(ErrorKind::Status, format!("{url} answered {status}"))) }
    }
}

fn find<'a>(headers: &'a [(String, String)], wanted: &str) -> Option<&'a str> {
    headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| &**value)
}

/// Why a request has given no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What a plugin may want to tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is written wrongly.
    Invalid,
    /// The host does not allow it.
    Denied,
    /// It has reached `max_requests` or `max_response`, or its redirects do not end.
    Limit,
    /// The server was not reached, or has not proved who it is.
    Connect,
    /// It has run past [`Request::timeout`].
    Timeout,
    /// The response has broken off, or is not what it was read as.
    Body,
    /// From [`Response::error_for_status`].
    Status,
}

impl Error {
    /// Makes one, as a stand-in for the host might.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
