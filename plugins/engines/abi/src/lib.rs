//! What an engine and its worker agree on: every name and number that passes between them.
//!
//! An engine is a plugin that has the [`exports`] in place of functions, and may use the [`imports`]. It asks its
//! worker for a [`Fact`] about the script, and reports how each export ends as an [`Ending`].
//!
//! The module `guest` is the engine's side of this. It exists only for wasm, and is the only part that needs `std`.

#![no_std]

#[cfg(target_family = "wasm")]
extern crate std;

pub mod bytecode;
pub mod exports;
#[cfg(target_family = "wasm")]
pub mod guest;
pub mod imports;
mod numbers;
pub mod session;

pub use numbers::{Device, Ending, Fact, Task, UnknownNumber, shape};

/// The version of this ABI, which an engine has in the name of its export [`exports::VERSION`].
///
/// Raise both whenever a name, a number or the meaning of one changes. A saved state carries its engine, so workers have
/// to go on serving every version that a release has had.
pub const VERSION: u32 = 1;

const _: () = assert!(matches!(exports::version_in(exports::VERSION), Some(VERSION)));
