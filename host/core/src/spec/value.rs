//! How values cross between host and guest.

use super::error::JobError;
use super::shallow;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use std::fmt;
use std::ops::Deref;
use wexec_wire::message::{Codec, ResultKind};
use wexec_wire::text::{clip, escape_controls};

/// Bytes that pass between host and guest as they are, with no encoding. Cloning does not copy them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes(pub(crate) bytes::Bytes);

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

macro_rules! bytes_from {
    ($($type:ty => $convert:expr,)*) => {$(
        impl From<$type> for Bytes {
            fn from(value: $type) -> Self {
                Self($convert(value))
            }
        }
    )*};
}

bytes_from! {
    bytes::Bytes => std::convert::identity,
    Vec<u8> => bytes::Bytes::from,
    String => bytes::Bytes::from,
    &[u8] => bytes::Bytes::copy_from_slice,
    &str => |text: &str| bytes::Bytes::copy_from_slice(text.as_bytes()),
}

impl<const N: usize> From<&[u8; N]> for Bytes {
    fn from(bytes: &[u8; N]) -> Self {
        bytes[..].into()
    }
}

impl From<Bytes> for Vec<u8> {
    fn from(bytes: Bytes) -> Self {
        bytes.0.into()
    }
}

/// One JSON value as text, with its key order and digits intact. It has been checked to be exactly one value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RawJson(String);

impl RawJson {
    /// Checks `json`.
    ///
    /// # Errors
    ///
    /// Says where it does not parse.
    pub fn new(json: impl Into<String>) -> Result<Self, serde_json::Error> {
        let json = json.into();
        serde_json::from_str::<&RawValue>(&json)?;
        Ok(Self(json))
    }

    /// The text, which may have white space and line breaks around and between its tokens.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<RawJson> for String {
    fn from(json: RawJson) -> Self {
        json.0
    }
}

impl fmt::Display for RawJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The result of a command: it exited with 0. What it printed is in its [`Outcome`](crate::Outcome).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exited;

/// A result that has not been given a type, nor been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload {
    pub(crate) kind: ResultKind,
    pub(crate) codec: Codec,
    pub(crate) bytes: Vec<u8>,
}

impl Payload {
    /// Whether the function returned raw bytes, and not an encoded value.
    #[inline]
    pub fn is_bytes(&self) -> bool {
        self.kind == ResultKind::Bytes
    }

    /// Whether it is from a command, which returns nothing at all.
    #[inline]
    pub fn is_from_command(&self) -> bool {
        self.kind == ResultKind::Nothing
    }

    /// The bytes as the guest gave them.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Gives it a type.
    ///
    /// # Errors
    ///
    /// [`JobError::InvalidOutput`], naming the field, if it does not parse or fit.
    pub fn decode<O: Output>(self) -> Result<O, JobError> {
        O::decode(self).map_err(|why| JobError::InvalidOutput(escape_controls(&clip(why.as_bytes()))))
    }
}

/// What can be sent to a guest: any [`Serialize`] type, [`Bytes`] or [`RawJson`].
pub trait Input {
    #[doc(hidden)]
    fn encode(&self, codec: Codec) -> Result<Bytes, String>;
}

/// What can be received from a guest: any [`DeserializeOwned`] type, [`Bytes`], [`RawJson`] or [`Payload`].
pub trait Output: Sized {
    #[doc(hidden)]
    fn decode(payload: Payload) -> Result<Self, String>;
}

impl<T: Serialize + ?Sized> Input for T {
    fn encode(&self, codec: Codec) -> Result<Bytes, String> {
        match codec {
            Codec::Json => wexec_json::to_json(self).map(Bytes::from).map_err(|error| error.to_string()),
            Codec::Postcard => postcard::to_stdvec(self).map(Bytes::from).map_err(|error| error.to_string()),
        }
    }
}

impl Input for Bytes {
    fn encode(&self, _: Codec) -> Result<Bytes, String> {
        Ok(self.clone())
    }
}

impl Input for RawJson {
    fn encode(&self, _: Codec) -> Result<Bytes, String> {
        Ok(self.as_str().into())
    }
}

impl<T: DeserializeOwned> Output for T {
    fn decode(payload: Payload) -> Result<Self, String> {
        if payload.codec == Codec::Postcard {
            return shallow::from_postcard(&payload.bytes);
        }
        let json = payload.bytes;
        serde_json::from_slice(&json).map_err(|error| {
            // Tracking the path slows decoding down, so only a failure is read again with it.
            let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(&json));
            let path =
                tracked.err().map(|at| at.path().clone()).filter(|path| error.is_data() && path.iter().len() > 0);
            path.map_or_else(|| error.to_string(), |path| format!("field `{path}`: {error}"))
        })
    }
}

impl Output for Bytes {
    fn decode(payload: Payload) -> Result<Self, String> {
        Ok(payload.bytes.into())
    }
}

impl Output for RawJson {
    fn decode(payload: Payload) -> Result<Self, String> {
        let text = String::from_utf8(payload.bytes).map_err(|error| format!("it is not JSON: {error}"))?;
        Self::new(text).map_err(|error| format!("it is not JSON: {error}"))
    }
}

impl Output for Payload {
    fn decode(payload: Payload) -> Result<Self, String> {
        Ok(payload)
    }
}

impl Output for Exited {
    fn decode(_: Payload) -> Result<Self, String> {
        Ok(Self)
    }
}
