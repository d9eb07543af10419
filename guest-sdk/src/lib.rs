//! Write plugins for wexec.
//!
//! A plugin is a `cdylib` crate built for `wasm32-wasip1`, with all of `std`. Mark the functions that the host may
//! call with [`export`]; their argument and result are any serde types.
//!
//! ```
//! use wexec_guest::{Bytes, export};
//!
//! /// Counts the words of a text.
//! #[export]
//! fn count(text: String) -> anyhow::Result<usize> {
//!     anyhow::ensure!(!text.is_empty(), "there is no text");
//!     Ok(text.split_whitespace().count())
//! }
//!
//! /// Returns its input as it is.
//! #[export]
//! fn echo(data: Bytes) -> Bytes {
//!     data
//! }
//! # assert_eq!(count("one two".into()).unwrap(), 2);
//! ```
//!
//! A plugin reads its settings with [`config`], pays for start-up once with [`init`], and calls back into the
//! embedder through [`host_fn`]. It can be granted [`http`]. Records of the `log` crate reach the host. In a [`team`],
//! it works with copies of itself.
//!
//! The same crate also builds natively, so `cargo test` works on it; [`testing`] then stands in for the host.

mod entry;
mod host;
pub mod http;
mod shape;
pub mod team;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod value;

#[cfg_attr(target_family = "wasm", path = "abi/wasm.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "abi/native.rs")]
mod abi;

pub use host::{HostError, config};
pub use value::{Bytes, Input, Output};
pub use wexec_guest_macros::{export, host_fn, init};

/// What the macros expand to. Not an API.
#[doc(hidden)]
pub mod __private {
    pub use crate::entry::{describe, serve, serve_init};
    pub use crate::host::{HostImport, call_host};
    pub use crate::shape::{IsError, IsMessage, IsResult, IsValue};
    pub use crate::value::NoInput;
}
