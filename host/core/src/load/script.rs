//! A script is a plugin whose module is an engine. Loading it checks its syntax and finds its functions, but runs none
//! of it: it may be a program.

use super::Loaded;
use super::loader::Request;
use crate::spec::{JobError, Limits, LoadError, Output};
use crate::supervisor::Spec;
use bytes::Bytes;
use std::sync::Arc;
use wexec_wire::info::FunctionInfo;
use wexec_wire::message::{Description, Entry, Script};

/// What the descriptions of a script's functions may add up to.
const MAX_DESCRIPTION: u64 = 32 << 20;

pub(super) fn for_engine(request: &Request, source: Option<Arc<str>>, packages: Vec<String>) -> Script {
    let host_functions = serde_json::json!(request.host_functions).to_string();
    Script { path: request.name.clone(), source, host_functions, packages, ..Script::default() }
}

/// Has the engine parse the script, under the limits of a compiler, and returns the plugin with what it found.
pub(super) async fn describe(engine: &Loaded) -> Result<Arc<Loaded>, LoadError> {
    let (own, module) = (engine.spec.limits.or(Limits::BUILT_IN), engine.spec.name.clone());
    let limits = Limits::default().timeout(own.compile_timeout).memory(own.compile_memory).max_output(MAX_DESCRIPTION);
    let described = engine.run(Entry::Describe, Bytes::new(), limits).await.result;
    let functions = described.and_then(|payload| Vec::<FunctionInfo>::decode(payload).map_err(JobError::InvalidOutput));
    let functions = functions.map_err(|error| match error {
        JobError::Load(error) => error,
        JobError::Pool(error) => error.into(),
        JobError::Timeout { limit } => LoadError::CompileTimeout { module, limit },
        JobError::MemoryLimit { limit: Some(limit) } => LoadError::CompileMemory { module, limit },
        JobError::StackOverflow { .. } => LoadError::Invalid { module, reason: "it is nested too deeply".to_owned() },
        JobError::Crashed(how) => LoadError::compiler_failed(module, how),
        error => LoadError::Invalid { module, reason: error.to_string() },
    })?;

    let mut description = Description::empty(engine.info.kind);
    description.info.functions = functions;
    description.info.initial_memory =
        engine.spec.image.as_ref().map_or(0, |image| image.description.info.initial_memory);
    description.sanitize();
    let mut spec = Spec::clone(&engine.spec);
    spec.setup.functions = description.info.functions.iter().map(|function| function.name.clone()).collect();
    if let Some(script) = &mut spec.setup.script {
        script.functions = serde_json::json!(description.info.functions).to_string();
    }
    Ok(Loaded::open_script(engine, spec, Arc::new(description.info)))
}
