//! Sessions, for a front end whose host functions have types of another language.

use crate::api::Session;
use crate::services::{HostCall, HostError, HostFn};
use crate::spec::Bytes;

/// Like [`Session::add_host_fn`]. If `is_async`, steps await the function, though it blocks a thread of the host.
pub fn add_host_fn(
    session: &Session,
    name: &str,
    is_async: bool,
    function: impl Fn(&HostCall, Bytes) -> Result<Bytes, HostError> + Send + Sync + 'static,
) {
    session.add(name, HostFn::blocking(function), is_async);
}

/// Like [`HostError::with_class`]. `details` are the other fields of [`wexec_engine_abi::session::STRUCTURED_ERROR`].
pub fn host_exception(text: String, details: serde_json::Map<String, serde_json::Value>) -> HostError {
    HostError::exception(text, details.into())
}
