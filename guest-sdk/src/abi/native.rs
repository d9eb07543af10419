//! The host as a native build sees it: whatever [`crate::testing`] has set up.
//!
//! Entry points are compiled here too, so that a wrong signature fails `cargo test` as well, but nothing calls them.

use crate::entry::ResultKind;
pub(crate) use crate::testing::{call_host, config};

pub(crate) fn enter() {
    unreachable!("a native build exports no entry point")
}

pub(crate) fn input(_len: usize) -> Vec<u8> {
    unreachable!("a native build exports no entry point")
}

pub(crate) fn set_result(_kind: ResultKind, _bytes: Vec<u8>) {
    unreachable!("a native build exports no entry point")
}
