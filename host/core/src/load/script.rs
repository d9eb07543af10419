//! A script is a plugin whose module is an engine. Loading it checks its syntax and finds its functions, but runs none
//! of it: it may be a program.

use super::loader::Request;
use super::{Loaded, SCRIPT_STACK};
use crate::spec::{JobError, Language, Limit, Limits, LoadError, Output};
use crate::supervisor::Spec;
use bytes::Bytes;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use wexec_sys::file::guest_path;
use wexec_wire::info::{FunctionInfo, ModuleInfo};
use wexec_wire::message::{Description, Entry, Script};

/// What the description of a script may take.
const MAX_DESCRIPTION: u64 = 32 << 20;

/// A longer source may take so long to parse that it needs the limits of a compiler.
const MAX_UNDESCRIBED: usize = 64 << 10;

/// What an engine says of a script. [`wexec_engine_abi::exports::DESCRIBE`] explains it.
#[derive(Default, Deserialize)]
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
    Some(format!("{guest}/{}", guest_path(rest)))
}

/// Whether the job that runs the script can also be the first to parse it.
pub(super) fn can_check_itself(engine: &Loaded) -> bool {
    let Spec { limits, setup, .. } = &*engine.spec;
    let is_short = |script: &Script| script.source.as_ref().is_some_and(|source| source.len() <= MAX_UNDESCRIBED);
    // JavaScript's engine tells the two kinds of module apart by trying each, which would leave its traces in the job.
    let is_python = |script: &Script| script.language == Language::Python.id();
    // Parsing takes fuel and moves objects, so such a job would differ from the later ones.
    let must_repeat = setup.settings.fuel || setup.repeat.seed.is_some() || setup.repeat.clock.is_some();
    let has_own_limits = limits.compile_timeout != Limit::Unset || limits.compile_memory != Limit::Unset;
    let fits = !has_own_limits && limits.stack == Limit::Value(SCRIPT_STACK) && leave_room_to_parse(*limits);
    !must_repeat && fits && setup.script.as_ref().is_some_and(|script| is_short(script) && is_python(script))
}

/// Whether a job with `limits` reaches none of them by parsing a short source.
pub fn leave_room_to_parse(limits: Limits) -> bool {
    let has_time = |limit: Limit<Duration>| limit.value().is_none_or(|time| time >= Duration::from_secs(1));
    limits.memory.value().is_none_or(|bytes| bytes >= 128 << 20)
        && has_time(limits.timeout)
        && has_time(limits.cpu_time)
}

pub(super) fn undescribed(engine: &Arc<Loaded>) -> Arc<Loaded> {
    open(engine, Described::default())
}

/// Has the engine parse the script, and returns the plugin with what it found.
pub(super) async fn describe(engine: &Arc<Loaded>) -> Result<Arc<Loaded>, LoadError> {
    ask(engine).await.map(|described| open(engine, described))
}

fn open(engine: &Arc<Loaded>, Described { functions, prepared, is_open }: Described) -> Arc<Loaded> {
    let initial_memory = engine.spec.image.as_ref().map_or(0, |image| image.description.info.initial_memory);
    let (mut spec, info) = with_functions(engine, functions, initial_memory);
    if let Some(script) = &mut spec.setup.script {
        script.functions = serde_json::json!(info.functions).to_string();
        script.prepared = prepared.map(Arc::from);
    }
    Loaded::open_script(engine, spec, info, is_open)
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
