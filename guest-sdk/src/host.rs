//! What a plugin asks of its host: settings and host functions.

use crate::abi;
use crate::value::{Codec, Input, Output};
use std::fmt;

/// Returns the setting `key`, as given by `--config key=value` or the embedder's `config(key, value)`.
///
/// ```
/// let language = wexec_guest::config("lang").unwrap_or_else(|| "en".to_owned());
/// # assert_eq!(language, "en");
/// ```
pub fn config(key: &str) -> Option<String> {
    abi::config(key)
}

/// Why a host function gave no value: it failed or panicked, or a value did not fit the other side's type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostError(String);

impl HostError {
    /// Makes an error with this text, as a stand-in for a host function might.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for HostError {}

/// One function of a `#[host_fn]` block.
#[derive(Clone, Copy, Debug)]
pub struct HostImport {
    /// The name under which the embedder registers it.
    pub name: &'static str,
    /// The wasm import.
    #[cfg(target_family = "wasm")]
    pub function: unsafe extern "C" fn(*const u8, usize) -> i64,
}

/// Calls a host function.
pub fn call_host<R: Input>(import: HostImport, argument: impl Output) -> Result<R, HostError> {
    let name = import.name;
    let argument = argument.encode(Codec::Json).map_err(|why| HostError(format!("cannot call `{name}`: {why}")))?;
    let reply = abi::call_host(import, argument).map_err(HostError)?;
    R::decode(reply, Codec::Json).map_err(|why| HostError(format!("the reply of `{name}` does not fit: {why}")))
}
