//! The host as a native build sees it: whatever [`crate::testing`] has set up.
//!
//! Entry points are compiled here too, so that a wrong signature fails `cargo test` as well, but nothing calls them.

use crate::entry::ResultKind;
use crate::team::{Element, Operation};
pub(crate) use crate::testing::{call_host, config, http_request};

pub(crate) fn enter() {
    unreachable!("a native build exports no entry point")
}

pub(crate) fn input(_len: usize) -> Vec<u8> {
    unreachable!("a native build exports no entry point")
}

pub(crate) fn set_result(_kind: ResultKind, _bytes: Vec<u8>) {
    unreachable!("a native build exports no entry point")
}

/// Worker 0 of 1, in 1 group.
pub(crate) fn team_info(which: u32) -> usize {
    usize::from(which != 0)
}

/// In a team of one, every collective gives back what it is given.
pub(crate) fn team_call<T: Element>(
    operation: Operation,
    _scope: u32,
    _detail: u32,
    data: &[T],
) -> Result<Vec<T>, String> {
    match operation {
        Operation::Send | Operation::Receive => Err("a team of one has no other worker".to_owned()),
        _ => Ok(data.to_vec()),
    }
}
