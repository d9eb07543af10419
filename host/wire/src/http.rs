//! A guest's HTTP request and its response. Each is a head, as one line of JSON, and then the body.
//!
//! Unlike the rest of this crate, these are part of guest ABI 1, and `docs/abi.md` specifies them.

use crate::text::size;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The longest head of a request.
pub const MAX_HEAD: usize = 128 << 10;

/// Each character of a value stands for one byte, as in Latin-1.
pub type Headers = Vec<(String, String)>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RequestHead {
    pub method: String,
    pub url: String,
    pub headers: Headers,
    /// Whether the host follows redirects.
    pub follow: bool,
    /// Whether the host asks for a compressed body, and decodes it.
    pub decode: bool,
    /// How long the server may take to accept a connection, and how long it may then be silent. Both are in seconds.
    pub connect_timeout: Option<f64>,
    pub read_timeout: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ResponseHead {
    pub status: u16,
    pub reason: String,
    /// That of the last request.
    pub url: String,
    pub redirected: bool,
    pub headers: Headers,
}

/// Returns what goes before the body.
pub fn write_head(head: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(head).unwrap_or_default();
    line.push(b'\n');
    line
}

/// Returns the head of `message`, and where its body starts.
pub fn read_head<T: DeserializeOwned>(message: &[u8], longest: usize) -> Result<(T, usize), Error> {
    let too_long = || format!("its URL and headers do not end within {}", size(longest as u64));
    let end = message.iter().take(longest).position(|&byte| byte == b'\n').ok_or_else(too_long);
    let read = |end| Ok((serde_json::from_slice(&message[..end]).map_err(|error| error.to_string())?, end + 1));
    end.and_then(read).map_err(|why| Kind::Invalid.because(format!("invalid HTTP message: {why}")))
}

pub fn to_latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// Returns `None` if `text` has a character that stands for no byte.
pub fn from_latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|it| u8::try_from(it).ok()).collect()
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident = $name:literal,)*) => {
        /// Why a request has no response.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($(#[$doc])* $kind,)*
        }

        const NAMES: &[(Kind, &str)] = &[$((Kind::$kind, $name)),*];
    };
}

kinds! {
    /// The guest has written it wrongly.
    Invalid = "invalid",
    /// The grants do not allow it.
    Denied = "denied",
    /// The job has reached a limit, or the redirects do not end.
    Limit = "limit",
    Resolve = "resolve",
    Connect = "connect",
    ConnectTimeout = "connect_timeout",
    Tls = "tls",
    ReadTimeout = "read_timeout",
    /// The response has broken off, or is no HTTP.
    Broken = "broken",
}

impl Kind {
    pub fn because(self, message: impl ToString) -> Error {
        Error { kind: self, message: message.to_string() }
    }
}

/// A guest gets it as the name of its kind, a colon, a space and its message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
}

impl Error {
    /// Reads the error of a call, which has no kind if the host has dropped that call.
    pub fn read(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        let of_kind = |&(kind, name): &(Kind, &str)| Some(kind.because(text.strip_prefix(name)?.strip_prefix(": ")?));
        NAMES.iter().find_map(of_kind).unwrap_or_else(|| Kind::Broken.because(&text))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", NAMES[self.kind as usize].1, self.message)
    }
}

impl std::error::Error for Error {}
