//! How values cross between guest and host.

use crate::entry::ResultKind;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::ops::{Deref, DerefMut};

/// Bytes that pass between host and guest as they are, with no encoding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Deref for Bytes {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        &self.0
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        &mut self.0
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.to_vec())
    }
}

impl From<String> for Bytes {
    fn from(text: String) -> Self {
        Self(text.into_bytes())
    }
}

impl From<Bytes> for Vec<u8> {
    fn from(bytes: Bytes) -> Self {
        bytes.0
    }
}

/// The encoding that the caller chose.
#[derive(Clone, Copy)]
pub enum Codec {
    Json,
    Postcard,
}

/// The input of a function that takes no argument.
#[derive(Debug)]
pub struct NoInput;

/// What a plugin can receive: any [`DeserializeOwned`] type, or [`Bytes`].
#[diagnostic::on_unimplemented(
    message = "a plugin cannot receive `{Self}`",
    note = "derive `serde::Deserialize` for it, or take `wexec_guest::Bytes`"
)]
pub trait Input: Sized {
    #[doc(hidden)]
    const KIND: &'static str;
    #[doc(hidden)]
    fn decode(bytes: Vec<u8>, codec: Codec) -> Result<Self, String>;
}

/// What a plugin can send: any [`Serialize`] type, or [`Bytes`].
#[diagnostic::on_unimplemented(
    message = "a plugin cannot send `{Self}`",
    note = "derive `serde::Serialize` for it, or use `wexec_guest::Bytes`"
)]
pub trait Output {
    #[doc(hidden)]
    const KIND: ResultKind;
    #[doc(hidden)]
    fn encode(self, codec: Codec) -> Result<Vec<u8>, String>;
}

impl Input for NoInput {
    const KIND: &'static str = "none";

    fn decode(_: Vec<u8>, _: Codec) -> Result<Self, String> {
        Ok(Self)
    }
}

impl Input for Bytes {
    const KIND: &'static str = "bytes";

    fn decode(bytes: Vec<u8>, _: Codec) -> Result<Self, String> {
        Ok(Self(bytes))
    }
}

impl Output for Bytes {
    const KIND: ResultKind = ResultKind::Bytes;

    fn encode(self, _: Codec) -> Result<Vec<u8>, String> {
        Ok(self.0)
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Input for T {
    const KIND: &'static str = "value";

    fn decode(bytes: Vec<u8>, codec: Codec) -> Result<Self, String> {
        match codec {
            Codec::Json => serde_json::from_slice(&bytes).map_err(|error| name_the_field::<T>(&bytes, &error)),
            Codec::Postcard => from_postcard(&bytes),
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Output for T {
    const KIND: ResultKind = ResultKind::Value;

    fn encode(self, codec: Codec) -> Result<Vec<u8>, String> {
        match codec {
            Codec::Json => wexec_json::to_json(&self).map_err(|error| error.to_string()),
            Codec::Postcard => postcard::to_stdvec(&self).map_err(|error| error.to_string()),
        }
    }
}

/// Tracking the path slows decoding down, so only a failed input is read again with it.
#[cold]
fn name_the_field<T: DeserializeOwned>(json: &[u8], error: &serde_json::Error) -> String {
    let text = error.to_string();
    // The field says more than a position, which would not count from the start of the caller's file.
    let problem = text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem);
    match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(json)) {
        _ if !error.is_data() => text,
        Err(at) if at.path().iter().len() > 0 => format!("field `{}`: {problem}", at.path()),
        _ => problem.to_owned(),
    }
}

fn from_postcard<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let problem = match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => return Ok(value),
        Ok((_, rest)) => format!("{} bytes are left over", rest.len()),
        Err(postcard::Error::DeserializeUnexpectedEnd) => "the bytes end too early".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(format!("{problem}; postcard has no field names, so host and plugin must use exactly the same type"))
}
