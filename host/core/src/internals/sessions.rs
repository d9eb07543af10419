//! Sessions, for a front end whose host functions have types of another language.

use crate::api::{Plugin, PluginBuilder, Session};
use crate::services::{HostCall, HostError, HostFn};
use crate::spec::{Bytes, Language, Limits};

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

/// What a plugin that was loaded from a saved state starts.
pub struct SavedKind {
    /// Whether that is a session, and not an instance.
    pub is_session: bool,
    /// Set if it evaluates snippets.
    pub interpreter: Option<Language>,
    /// As for [`PluginBuilder::rich_values`](crate::PluginBuilder::rich_values).
    pub has_rich_values: bool,
    /// As for [`Instance::rollback`](crate::Instance::rollback).
    pub rolls_back: bool,
}

/// It is `None` unless [`Pool::restore`](crate::Pool::restore) has described `plugin`.
pub fn saved_kind(plugin: &Plugin) -> Option<SavedKind> {
    let (manifest, script) = (&plugin.0.saved.as_ref()?.manifest, plugin.0.spec.setup.script.as_ref());
    Some(SavedKind {
        is_session: manifest.session.is_some(),
        interpreter: script.filter(|_| plugin.is_interpreter()).and_then(|script| Language::of_id(&script.language)),
        has_rich_values: script.is_some_and(|script| script.has_rich_values),
        rolls_back: manifest.rolls_back,
    })
}

/// Lets a saved state be as large as the `memory` and `max_disk` of `limits` allow. Its jobs keep the plugin's own limits.
pub fn allow_state(builder: &mut PluginBuilder, limits: Limits) {
    builder.0.settings.state_limits = limits;
}
