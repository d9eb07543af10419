//! From the bytes of an input to its text, and the records that hold pieces of that text.

pub(super) mod decode;
mod error;
pub(super) mod growing;
pub(super) mod record;
mod unpack;
mod zstd_messages;

pub(super) use error::invalid;
