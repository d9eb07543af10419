//! The host's side of a child process. Nothing that comes from one is trusted.

pub(super) mod channel;
pub(super) mod child;
pub(super) mod delay;
pub(super) mod protocol;
pub(super) mod scratch;
pub(super) mod suspension;
