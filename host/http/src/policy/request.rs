//! A request as its guest has written it, and the one that a redirect makes of it.

use super::Origin;
use crate::account::Credentials;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use url::{Position, Url};
use wexec_wire::http::{Error, Kind, RequestHead, from_latin1};
use wexec_wire::text::escape_line;

/// The codings that the host can undo, and so search for secrets.
const CODINGS: [&str; 3] = ["gzip", "deflate", "identity"];

/// It has placeholders, and no secret.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) method: Method,
    /// It has no credentials and no fragment.
    pub(crate) url: Url,
    pub(crate) origin: Origin,
    /// None of them is about the connection or the framing.
    pub(crate) headers: Vec<(HeaderName, HeaderValue)>,
    pub(crate) body: Bytes,
    /// The credentials of earlier requests, which a redirect has left at their origin.
    pub(crate) left_behind: Credentials,
}

/// Who makes the request that a redirect asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Follower {
    Host,
    Guest,
}

fn invalid(what: &str, text: &str, why: impl std::fmt::Display) -> Error {
    Kind::Invalid.because(format!("invalid {what} `{:.200}`: {why}", escape_line(text)))
}

impl Request {
    pub(crate) fn new(head: &RequestHead, body: Bytes) -> Result<Self, Error> {
        let method = Method::from_bytes(head.method.as_bytes()).ok();
        let method = method.filter(|it| !["CONNECT", "TRACE"].contains(&&*it.as_str().to_ascii_uppercase()));
        let method = method.ok_or_else(|| invalid("method", &head.method, "a guest cannot use it"))?;
        let (url, origin, authorization) = locate(Url::parse(&head.url), &head.url)?;
        let mut request = Self { method, url, origin, headers: Vec::new(), body, left_behind: Vec::new() };
        for (name, value) in &head.headers {
            request.add_header(name, value)?;
        }
        request.add_default(header::AUTHORIZATION, authorization);
        request.add_default(header::ACCEPT_ENCODING, head.decode.then_some(HeaderValue::from_static("gzip, deflate")));
        Ok(request)
    }

    fn add_default(&mut self, name: HeaderName, value: Option<HeaderValue>) {
        if !self.headers.iter().any(|(other, _)| *other == name) {
            self.headers.extend(value.map(|value| (name, value)));
        }
    }

    /// Libraries write the headers of the connection as a matter of course. Those that change nothing are left out.
    fn add_header(&mut self, text: &str, value: &str) -> Result<(), Error> {
        let name = HeaderName::from_bytes(text.as_bytes()).map_err(|_| invalid("header", text, "it is no name"))?;
        let value = value.trim_matches([' ', '\t']);
        let is_harmless = match name.as_str() {
            "host" => self.is_own_host(value),
            "content-length" => value.parse() == Ok(self.body.len()),
            "connection" => ["close", "keep-alive"].iter().any(|it| it.eq_ignore_ascii_case(value)),
            "expect" | "keep-alive" => true,
            "transfer-encoding" | "te" | "trailer" | "upgrade" | "http2-settings" => false,
            "proxy-authorization" | "proxy-connection" => false,
            _ => {
                let value = if name == header::ACCEPT_ENCODING { &known_codings(value) } else { value };
                let value = from_latin1(value).and_then(|bytes| HeaderValue::from_bytes(&bytes).ok());
                let why = "its value has a line break, or another character that HTTP does not allow";
                self.headers.push((name, value.ok_or_else(|| invalid("header", text, why))?));
                return Ok(());
            }
        };
        if is_harmless { Ok(()) } else { Err(invalid("header", text, "a guest cannot set it")) }
    }

    fn is_own_host(&self, value: &str) -> bool {
        let url = Url::parse(&format!("{}://{value}", self.url.scheme())).ok();
        !value.contains(['/', '\\', '@', '?', '#', '\r', '\n'])
            && url.and_then(|url| Origin::of(&url)).as_ref() == Some(&self.origin)
    }

    /// The value of `Host`.
    pub(crate) fn authority(&self) -> &str {
        &self.url[Position::BeforeHost..Position::AfterPort]
    }

    /// Whether the guest has asked for a body in this coding.
    pub(crate) fn accepts(&self, coding: &str) -> bool {
        let mut lists = self.headers.iter().filter(|(name, _)| name == header::ACCEPT_ENCODING);
        lists.any(|(_, list)| list.to_str().is_ok_and(|list| list.split(',').any(|it| coding_of(it) == coding)))
    }

    pub(crate) fn leave_behind(&mut self, credentials: Credentials) {
        self.headers.retain(|header| !credentials.contains(header));
        self.left_behind.extend(credentials);
    }

    /// Returns the request that goes to `location`, as the Fetch standard has it.
    pub(super) fn redirected(
        &self,
        status: StatusCode,
        location: &str,
        follower: Follower,
        has_placeholder: impl Fn(&HeaderValue) -> bool,
    ) -> Result<Self, Error> {
        let (url, origin, authorization) = locate(self.url.join(location), location)?;
        let mut next = Self { url, origin, ..self.clone() };
        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            _ => false,
        };
        if becomes_get {
            (next.method, next.body) = (Method::GET, Bytes::new());
            next.headers.retain(|(name, _)| !name.as_str().starts_with("content-"));
        }
        let (from, to) = (&self.origin, &next.origin);
        // A guest's library has rules of its own for these two, on which real sites rely.
        let is_upgrade = follower == Follower::Guest && from.host == to.host && (from.port, to.port) == (80, 443);
        let shares_cookies = follower == Follower::Guest && are_of_one_site(from, to);
        if from != to && !(is_upgrade && to.is_secure) {
            let is_credential = |(name, value): &&(HeaderName, HeaderValue)| {
                name == header::AUTHORIZATION || (name == header::COOKIE && !shares_cookies) || has_placeholder(value)
            };
            next.leave_behind(self.headers.iter().filter(is_credential).cloned().collect());
        }
        next.add_default(header::AUTHORIZATION, authorization);
        Ok(next)
    }
}

/// Whether both are names that end in the same two labels.
fn are_of_one_site(one: &Origin, other: &Origin) -> bool {
    let site = |origin: &Origin| origin.host.to_string().rsplit('.').take(2).map(str::to_owned).collect::<Vec<_>>();
    one.address().is_none() && site(one).len() == 2 && site(one) == site(other)
}

/// Returns the bare URL, its origin, and the header that takes the place of its credentials.
fn locate(parsed: Result<Url, url::ParseError>, text: &str) -> Result<(Url, Origin, Option<HeaderValue>), Error> {
    let mut url = parsed.map_err(|why| invalid("URL", text, why))?;
    let origin = Origin::of(&url).ok_or_else(|| invalid("URL", text, "its scheme is neither http nor https"))?;
    let has_credentials = !url.username().is_empty() || url.password().is_some();
    let pair = has_credentials.then(|| format!("{}:{}", url.username(), url.password().unwrap_or_default()));
    let basic = pair.map(|pair| format!("Basic {}", BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)))));
    // These only fail for a URL that has no host.
    let _ = (url.set_password(None), url.set_username(""));
    url.set_fragment(None);
    Ok((url, origin, basic.and_then(|basic| basic.try_into().ok())))
}

/// Takes the name from an item such as `GZIP;q=0.5`.
fn coding_of(item: &str) -> String {
    item.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn known_codings(list: &str) -> String {
    let known: Vec<_> = list.split(',').filter(|item| CODINGS.contains(&&*coding_of(item))).map(str::trim).collect();
    if known.is_empty() { "identity".to_owned() } else { known.join(", ") }
}
