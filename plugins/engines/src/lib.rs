//! The sources of the engines, which `wexec engine add` writes out and builds.
//!
//! Each file is a relative path and its contents. Only a program that uses [`SOURCES`] has them in its binary.

/// A workspace for cargo, once `.in` has been taken off the names of its manifests and locks.
pub const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// The hash of [`SOURCES`]. A built engine keeps it, and is refused by a release whose own differs.
pub const HASH: &str = env!("WEXEC_ENGINES_HASH");

/// The licences of what the engines contain.
pub const LICENSES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/licenses.rs"));
