//! Names for runs, messages and objects.

use std::hash::{BuildHasher, RandomState};

/// A name that no other process will choose.
pub(crate) fn unique_name() -> String {
    format!("{:016x}{:016x}", RandomState::new().hash_one(0), RandomState::new().hash_one(1))
}
