//! What clients and serving machines say to each other. The headers are here, and the bodies in [`format1`].

pub(crate) mod format1;

use async_nats::HeaderMap;

pub(crate) const FORMAT: &str = "1";
/// That of a chunk which names tenants. A machine that does not know of them must not run it in one process.
pub(crate) const FORMAT_WITH_TENANTS: &str = "1+tenants";

/// Headers keep their meaning in every format, so that any two releases can tell that they differ.
pub(crate) const FORMAT_HEADER: &str = "Wexec-Format";
/// The number of a chunk within its run.
pub(crate) const CHUNK_HEADER: &str = "Wexec-Chunk";
/// Names the object that holds the body, if that is too large for a message.
pub(crate) const OBJECT_HEADER: &str = "Wexec-Object";
/// Set instead of a body if a chunk will not be run. It has a [`Refusal`], a space, and the reason.
pub(crate) const REFUSAL_HEADER: &str = "Wexec-Refusal";

pub(crate) fn header<'a>(headers: Option<&'a HeaderMap>, name: &str) -> Option<&'a str> {
    headers?.get(name).map(|value| value.as_str())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It was delivered too often.
    Lost,
    Unreadable,
}

impl Refusal {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Unreadable => "unreadable",
        }
    }
}

pub(crate) fn above_ceiling(flag: &str) -> String {
    format!("its limit is above the `{flag}` of the serving machine, which a client cannot raise")
}
