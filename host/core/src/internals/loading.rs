//! Settings and steps of loading that the API does not offer.

use crate::api::{Plugin, PluginBuilder, PoolBuilder};
use crate::load::{ExpectedUse, read_file};
use crate::spec::{Bytes, JobError, Language, LoadError, Outcome, escape_path};
use std::path::Path;
use std::sync::Arc;
use tokio::sync::Semaphore;

/// Reads the file of a module, if that has at most `limit` bytes.
pub fn read_module(path: &Path, limit: u64) -> Result<bytes::Bytes, LoadError> {
    read_file(path, &escape_path(path), limit)
}

/// What messages call a script that has no file.
pub fn script_name(language: Language) -> &'static str {
    language.script_name()
}

/// Whether `engine` is the name of one for `language`.
pub fn runs_in(language: Language, engine: &str) -> bool {
    language.runs_in(engine)
}

/// Says whether the module is a script.
pub fn set_language(builder: &mut PluginBuilder, language: Option<Language>) {
    builder.0.settings.language = language;
}

/// That of the module, if it is a script and so can have packages and preloaded modules.
pub fn language(builder: &PluginBuilder) -> Option<Language> {
    builder.0.settings.language
}

/// Makes a pool that starts sooner. Its job crashes if another program overwrites its module in the cache meanwhile.
pub fn for_one_job(builder: PoolBuilder) -> PoolBuilder {
    let mut builder = builder.max_processes(1);
    builder.stores.is_for_one_job = true;
    builder
}

/// Says how a script will be used.
pub fn expect_use(builder: &mut PluginBuilder, expected: ExpectedUse) {
    builder.0.settings.expected = expected;
}

/// Says whether jobs will have files. If so, the plugin has a scratch folder from the start.
pub fn expect_files(builder: &mut PluginBuilder, expects_files: bool) {
    builder.0.settings.expects_files = expects_files;
}

/// Has the plugin's `init` wait for one of `places`.
pub fn share_init_places(builder: &mut PluginBuilder, places: Arc<Semaphore>) {
    builder.0.settings.init_places = Some(places);
}

/// Like [`PluginBuilder::load_outcome`], without blocking, and with an error that [`is_lasting`] can judge.
pub fn load_outcome(builder: PluginBuilder) -> impl Future<Output = Outcome<Plugin>> + Send {
    builder.load_outcome_async()
}

/// Whether another [`load_outcome`] of the same bytes and settings would fail in the same way.
pub fn is_lasting(error: &LoadError) -> bool {
    error.is_lasting()
}

/// Whether a [`load_outcome`] has failed because its compiler or its worker died.
pub fn has_lost_its_process(error: &LoadError) -> bool {
    match error {
        LoadError::Init { error, .. } | LoadError::Preload { error, .. } => matches!(**error, JobError::Crashed(_)),
        other => matches!(other, LoadError::CompilerFailed { .. }),
    }
}

/// Roughly, the memory that the host holds for `plugin`.
pub fn plugin_size(plugin: &Plugin) -> usize {
    plugin.0.size()
}

/// Starts the interpreter of an engine, and returns the state that this leaves.
pub fn start_engine(engine: PluginBuilder) -> Result<Bytes, JobError> {
    Ok(engine.0.pool.supervisor.block_on(engine.0.start_engine())??.into())
}
