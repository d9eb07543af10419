//! Loads a saved state as a plugin. [`save`] makes such states, and the instances that start from them.

mod save;

use super::loader::{Abandoned, Input, Loader, Request};
use super::read::Source;
use super::room::Room;
use super::state_format::{self, NAME, Saved, SavedScript};
use super::{Compiled, Image, Loaded, PluginSettings, Recipe, script};
use crate::spec::{Limits, LoadError, escape_line};
use bytes::Bytes;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use wexec_wire::info::ModuleKind;
use wexec_wire::message::Script;

impl Recipe {
    /// Returns a plugin whose instances start from `state`. None of the guest's code runs here.
    pub(super) async fn restore(&self, state: Bytes) -> Result<Arc<Loaded>, LoadError> {
        let room = Room::default();
        room.widen(&self.settings.state_limits);
        let (name, limits) = (self.settings.name.clone(), room.raise(self.limits().or(Limits::BUILT_IN)));
        let read = move |_: &Loader, _: &Abandoned| state_format::read(&state, &name, &limits);
        let saved = Arc::new(self.pool.loader.on_helper_thread(&self.settings.tenant, read).await?);
        let recipe =
            Self { pool: self.pool.clone(), source: Source::Read(saved.clone()), settings: self.settings_for(&saved)? };
        let (manifest, module) = (&saved.manifest, self.settings.name.clone());
        let names: Vec<_> = manifest.host_functions.iter().filter(|name| self.host_fn(name).is_none()).collect();
        if !names.is_empty() {
            return Err(LoadError::MissingHostFunctions {
                module,
                names: names.into_iter().map(|it| escape_line(it)).collect(),
            });
        }
        let mut plugin = recipe.open().await?;
        let description = &plugin.spec.artifact.description;
        if (description.info.kind == ModuleKind::Script) != manifest.script.is_some()
            || description.snapshot_obstacle.is_some()
        {
            return Err(LoadError::Invalid { module, reason: "it is damaged: it does not fit its module".to_owned() });
        }
        if plugin.spec.baseline.is_some() {
            // Others get the bytecode of these packages too, so only an installed engine may make it.
            plugin = recipe.with_imports(plugin).await?;
        }
        let (mut spec, info) = match &manifest.script {
            Some(script) => script::with_functions(&plugin, script.functions.clone(), plugin.info.initial_memory),
            None => (plugin.spec.as_ref().clone(), plugin.info.clone()),
        };
        (spec.setup.is_restored, spec.setup.runs_init) = (true, false);
        let plugin = Loaded::open_saved(&plugin, spec, info, saved);
        plugin.room.widen(&limits);
        Ok(plugin)
    }

    /// Grants and limits are the embedder's. What the guest's memory depends on is the state's.
    fn settings_for(&self, saved: &Saved) -> Result<PluginSettings, LoadError> {
        let (given, manifest) = (&self.settings, &saved.manifest);
        let script = manifest.script.as_ref();
        let language = script.and_then(SavedScript::language);
        let is_interpreter = script.is_some_and(|script| script.source.is_none());
        if script.is_some() && language.is_none() || manifest.session.is_some() && !is_interpreter {
            let reason = "it is of a kind that this release does not know; upgrade wexec".to_owned();
            return Err(LoadError::Invalid { module: given.name.clone(), reason });
        }
        let clock = manifest.clock.map(|nanos| SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos));
        Ok(PluginSettings {
            name: if given.name == NAME { escape_line(&manifest.name) } else { given.name.clone() },
            language,
            engine: script.and_then(|script| script.engine.clone()),
            preload: Vec::new(),
            has_rich_values: script.is_some_and(|script| script.has_rich_values),
            scratch: manifest.session.as_ref().map(|session| session.folder.clone()).or(given.scratch.clone()),
            reuse: false,
            seed: given.seed.or(manifest.seed),
            clock: given.clock.or(clock),
            ..given.clone()
        })
    }
}

/// Compiles the module or engine that `saved` carries, unless that engine is installed.
pub(super) fn compile(
    loader: &Loader,
    request: Request,
    (saved, packages): (&Saved, Vec<String>),
    abandoned: &Abandoned,
) -> Result<Compiled, LoadError> {
    // A copy, or the artifact would keep the whole state alive.
    let carried = || Input::Packed { bytes: Bytes::copy_from_slice(&saved.module), len: saved.manifest.module_len };
    let Some((stored, language)) = saved.manifest.script.as_ref().and_then(|it| Some((it, it.language()?))) else {
        let artifact = loader.artifact(request, &carried(), abandoned)?;
        return Ok(Compiled { artifact, image: None, baseline: None, script: None });
    };
    let module = request.name.clone();
    let refuse = |reason: String| Err(LoadError::Invalid { module, reason });
    let script = Some(Script {
        path: stored.path.clone(),
        location: stored.location.clone(),
        prepared: stored.prepared.as_deref().map(Arc::from),
        functions: serde_json::json!(stored.functions).to_string(),
        ..script::for_engine(&request, language, stored.source.as_deref().map(Arc::from), packages, &[])
    });
    let engine = stored.engine.as_deref().unwrap_or(language.default_engine());
    let wanted = (engine, language, Image::for_top_level(stored.source.as_ref()));
    let is_installed = loader.engine_hashes(wanted).is_some_and(|[code, image]| {
        stored.code_hash.as_deref() == Some(&code.to_hex())
            && stored.image_hash.as_deref().is_none_or(|hash| *hash == *image.to_hex())
    });
    if is_installed {
        let [artifact, image] = loader.engine(request, wanted, abandoned)?;
        return Ok(Compiled { artifact, image: saved.is_thin().then(|| image.clone()), baseline: Some(image), script });
    }
    if saved.is_thin() {
        return refuse(format!(
            "this thin state needs the same build of the engine `{:.64}` that saved it, and that is not the one that is \
             installed; restore it there, and save it without `thin`",
            escape_line(engine)
        ));
    }
    let is_served = |version: u32| (1..=wexec_engine_abi::VERSION).contains(&version);
    let too_new = format!("its engine is of a later release, with the engine ABI {}; upgrade wexec", stored.engine_abi);
    if !is_served(stored.engine_abi) {
        return refuse(too_new);
    }
    let artifact = loader.artifact(request, &carried(), abandoned)?;
    if !artifact.description.engine_abi.is_some_and(is_served) {
        return refuse("it is damaged: its module is no engine that this release can run".to_owned());
    }
    Ok(Compiled { artifact, image: None, baseline: None, script })
}
