//! Puts the values of secrets into a request, in place of their placeholders.

use super::{HostPattern, Origin, Request, patterns};
use crate::settings::placeholder;
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use http::HeaderValue;
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use wexec_wire::http::{Error, Kind};
use wexec_wire::text::escape_line;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
/// All but what RFC 3986 leaves unreserved.
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Servers take no longer line of a request, and this bounds what a guest can make of many placeholders.
const MAX_FILLED: usize = 64 << 10;

pub(super) struct Secret {
    name: String,
    pub(super) placeholder: String,
    pub(super) value: String,
    pub(super) hosts: Vec<HostPattern>,
}

impl Secret {
    /// No error has the value.
    pub(super) fn new(name: &str, value: &str, hosts: &[String]) -> Result<Self, String> {
        let why = if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_') {
            "must have a name of letters, digits and `_`, as a variable has"
        } else if value.is_empty() {
            "is empty"
        } else if value.chars().any(char::is_control) {
            "has a line break or another control character, which HTTP cannot carry"
        } else if hosts.is_empty() {
            "has no host"
        } else if hosts.join(",") == value {
            "has its own value in place of its hosts; name the hosts that may get it"
        } else {
            let (placeholder, hosts) = (placeholder(name), patterns(hosts)?);
            return Ok(Self { name: name.to_owned(), placeholder, value: value.to_owned(), hosts });
        };
        Err(format!("the secret `{}` {why}", escape_line(name)))
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn in_query(&self) -> String {
        utf8_percent_encode(&self.value, IN_QUERY).to_string()
    }

    fn is_in(&self, bytes: &[u8]) -> bool {
        memmem::find(bytes, self.placeholder.as_bytes()).is_some()
    }

    pub(super) fn is_in_header(&self, value: &HeaderValue) -> bool {
        self.is_in(value.as_bytes()) || self.is_in_credentials(value.as_bytes())
    }

    /// Whether `header` has Basic credentials, and the placeholder is in those.
    pub(super) fn is_in_credentials(&self, header: &[u8]) -> bool {
        basic_credentials(header).is_some_and(|credentials| self.is_in(&credentials))
    }

    pub(super) fn is_for(&self, origin: &Origin) -> bool {
        self.hosts.iter().any(|host| host.covers(origin))
    }

    /// Fails if `request` has the placeholder, and goes where the value may not.
    pub(super) fn check(&self, request: &Request) -> Result<(), Error> {
        let (name, origin) = (&self.name, &request.origin);
        let why = if !self.is_for(origin) {
            let hosts = self.hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
            format!("is only for {hosts}; `--secret {name}={}` would allow it", origin.grant())
        } else if !origin.is_secure && !origin.is_loopback() {
            "is only sent over HTTPS".to_owned()
        } else {
            return Ok(());
        };
        let is_used = self.is_in(request.url.as_str().as_bytes())
            || request.headers.iter().any(|(_, value)| self.is_in_header(value))
            || self.is_in(&request.body);
        let message = || format!("HTTP request to {origin} is not allowed: it has the secret `{name}`, which {why}");
        if is_used { Err(Kind::Denied.because(message())) } else { Ok(()) }
    }

    /// Replaces each placeholder in `text` by `value`.
    pub(super) fn fill(&self, text: &[u8], value: &str) -> Result<Vec<u8>, Error> {
        let (mut filled, mut start) = (Vec::new(), 0);
        for at in memmem::find_iter(text, &self.placeholder) {
            filled.extend_from_slice(&text[start..at]);
            filled.extend_from_slice(value.as_bytes());
            start = at + self.placeholder.len();
            if filled.len() > MAX_FILLED {
                return Err(Kind::Invalid.because(format!("the request is too long with the secret `{}`", self.name)));
            }
        }
        filled.extend_from_slice(&text[start..]);
        Ok(filled)
    }

    pub(super) fn fill_header(&self, header: &[u8]) -> Result<Vec<u8>, Error> {
        match basic_credentials(header).filter(|credentials| self.is_in(credentials)) {
            Some(credentials) => Ok(format!("Basic {}", BASE64.encode(self.fill(&credentials, &self.value)?)).into()),
            None => self.fill(header, &self.value),
        }
    }
}

/// Returns the Base64 of a header that has Basic credentials.
pub(super) fn basic_token(header: &[u8]) -> Option<&[u8]> {
    let (scheme, token) = header.split_at_checked("Basic ".len())?;
    scheme.eq_ignore_ascii_case(b"Basic ").then_some(token.trim_ascii())
}

fn basic_credentials(header: &[u8]) -> Option<Vec<u8>> {
    BASE64.decode(basic_token(header)?).ok()
}
