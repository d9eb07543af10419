//! How the bytecode of packages is made, and found again.
//!
//! The input of [`Task::MakeBytecode`](crate::Task::MakeBytecode) is source files, each after its length as a little-endian
//! `u32`. Its result has the same form. Each part of that is a key, which the engine works out from a source, and the code.

/// The host function that takes a key, and answers with its code or with no bytes.
pub const LOOK_UP: &str = "wexec:bytecode";

/// The length of a key.
pub const KEY_LEN: usize = 8;
