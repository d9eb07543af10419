//! A script is a plugin whose module is an engine. Loading it checks its syntax and finds its functions, but runs none
//! of it: it may be a program.

use super::Loaded;
use super::loader::Request;
use crate::spec::{JobError, Language, Limits, LoadError, Output};
use crate::supervisor::Spec;
use bytes::Bytes;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use wexec_wire::info::{FunctionInfo, ModuleInfo};
use wexec_wire::message::{Description, Entry, Script};

/// What the description of a script may take.
const MAX_DESCRIPTION: u64 = 32 << 20;

/// What an engine says of a script. [`wexec_engine_abi::exports::DESCRIBE`] explains it.
#[derive(Deserialize)]
struct Described {
    functions: Vec<FunctionInfo>,
    prepared: Option<String>,
    #[serde(default)]
    is_open: bool,
}

/// `folders` are the host's and the guest's path of each that is granted.
pub(super) fn for_engine(
    request: &Request,
    language: Language,
    source: Option<Arc<str>>,
    packages: Vec<String>,
    folders: &[(PathBuf, String)],
) -> Script {
    let (path, language) = (request.name.clone(), language.id().to_owned());
    let host_functions = serde_json::json!(request.host_functions).to_string();
    Script { location: locate(&path, folders), path, language, source, host_functions, packages, ..Script::default() }
}

/// Of several folders that have the file, the outermost counts, since it has most of what the script may import.
fn locate(path: &str, folders: &[(PathBuf, String)]) -> Option<String> {
    let file = folders.first().and_then(|_| Path::new(path).canonicalize().ok())?;
    let rest_in = |folder: &Path| file.strip_prefix(folder.canonicalize().ok()?).ok()?.to_str();
    let within = folders.iter().filter_map(|(host, guest)| Some((rest_in(host)?, guest)));
    let (rest, guest) = within.max_by_key(|(rest, _)| rest.len())?;
    Some(format!("{guest}/{rest}"))
}

/// Has the engine parse the script, and returns the plugin with what it found.
pub(super) async fn describe(engine: &Arc<Loaded>) -> Result<Arc<Loaded>, LoadError> {
    let Described { functions, prepared, is_open } = ask(engine).await?;
    let initial_memory = engine.spec.image.as_ref().map_or(0, |image| image.description.info.initial_memory);
    let (mut spec, info) = with_functions(engine, functions, initial_memory);
    if let Some(script) = &mut spec.setup.script {
        script.functions = serde_json::json!(info.functions).to_string();
        script.prepared = prepared.map(Arc::from);
    }
    Ok(Loaded::open_script(engine, spec, info, is_open))
}

/// Returns a script whose top level has run, with the functions that this has left.
pub(super) async fn describe_again(script: &Arc<Loaded>) -> Result<Arc<Loaded>, LoadError> {
    let (spec, info) = with_functions(script, ask(script).await?.functions, script.info.initial_memory);
    Ok(Loaded::open(script.pool.clone(), spec, info, script.services.clone()))
}

/// That runs under the limits of a compiler.
async fn ask(engine: &Arc<Loaded>) -> Result<Described, LoadError> {
    let (own, module) = (engine.spec.limits.or(Limits::BUILT_IN), engine.spec.name.clone());
    let limits = Limits::default().timeout(own.compile_timeout).memory(own.compile_memory).max_output(MAX_DESCRIPTION);
    let answer = engine.run(Entry::Describe, Bytes::new(), limits).await.result;
    answer.and_then(|payload| Described::decode(payload).map_err(JobError::InvalidOutput)).map_err(
        |error| match error {
            JobError::Load(error) => error,
            JobError::Pool(error) => error.into(),
            JobError::Timeout { limit } => LoadError::CompileTimeout { module, limit },
            JobError::MemoryLimit { limit: Some(limit) } => LoadError::CompileMemory { module, limit },
            JobError::StackOverflow { .. } => {
                LoadError::Invalid { module, reason: "it is nested too deeply".to_owned() }
            }
            JobError::Crashed(how) => LoadError::compiler_failed(module, how),
            error => LoadError::Invalid { module, reason: error.to_string() },
        },
    )
}

pub(super) fn with_functions(
    engine: &Loaded,
    functions: Vec<FunctionInfo>,
    initial_memory: u64,
) -> (Spec, Arc<ModuleInfo>) {
    let mut description = Description::empty(engine.info.kind);
    (description.info.functions, description.info.initial_memory) = (functions, initial_memory);
    description.sanitize();
    let mut spec = Spec::clone(&engine.spec);
    spec.setup.functions = description.info.functions.iter().map(|function| function.name.clone()).collect();
    (spec, Arc::new(description.info))
}
