//! The image of an engine that has imported some modules. Scripts start from it in place of the engine's own.

use super::Loaded;
use super::init::with_printed;
use crate::spec::LoadError;
use crate::supervisor::{Artifact, Grant, GrantKey, Tenant};
use std::sync::Arc;
use wexec_wire::message::{PluginSetup, Script};

/// All that the modules could see while they are imported.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    tenant: Tenant,
    grants: Vec<GrantKey>,
    /// The ids of the engine's artifacts, the modules and the plugin's settings, encoded.
    rest: Vec<u8>,
}

/// Returns `engine` with `modules` imported. It must have no network, and none of the embedder's host functions.
pub(super) async fn preloaded(engine: &Loaded, modules: &[String]) -> Result<Arc<Loaded>, LoadError> {
    let spec = &engine.spec;
    let PluginSetup { config, env, mounts, scratch, repeat, .. } = &spec.setup;
    let artifacts = (spec.artifact.id, spec.image.as_ref().map(|image| image.id));
    let key = Key {
        tenant: spec.tenancy.tenant.clone(),
        grants: spec.tenancy.grants.iter().map(Grant::key).collect(),
        rest: postcard::to_stdvec(&(artifacts, modules, config, env, mounts, scratch, repeat)).unwrap_or_default(),
    };
    let mut has_preloaded = false;
    let make = async {
        has_preloaded = true;
        import(engine, modules).await
    };
    let image = engine.pool.loader.preloaded.get(key, make).await?;
    Ok(engine.variant(|spec| {
        spec.setup.holdings.clone_from(&image.description.holdings);
        spec.top_level_image = Some(image.clone());
        (spec.image, spec.has_preloaded) = (Some(image), has_preloaded);
    }))
}

async fn import(engine: &Loaded, modules: &[String]) -> Result<Arc<Artifact>, LoadError> {
    let importer = engine.variant(|spec| {
        // Other scripts will start from this, so it gets nothing of the one that came first.
        let packages = spec.setup.script.take().map(|script| script.packages).unwrap_or_default();
        spec.setup.script = Some(Script { packages, preload: modules.to_vec(), ..Script::default() });
        (spec.setup.name, spec.setup.runs_init) = (String::new(), true);
    });
    let mut init = None;
    match importer.run_init(&mut init).await.map_err(|error| with_printed(error, init.as_ref())) {
        Ok(state) => importer.compile_image(state).await,
        Err(LoadError::Init { error, .. }) => Err(LoadError::Preload { modules: modules.to_vec(), error }),
        Err(error) => Err(error),
    }
}
