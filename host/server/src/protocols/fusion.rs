//! SandboxFusion's `POST /run_code`.
//!
//! Its clients count any HTTP error but 504 as a wrong answer. So a request waits under load, and gets a 504 if it cannot.

use super::program::{Ending, Program};
use crate::http::{App, Caller, parse};
use crate::service::{Cause, Refusal, Tenant};
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Duration;
use wexec_core::{Language, Limit, Limits};
use wexec_front::spec::{JobSpec, Target, escape_line, script_name};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a request waits for a place in a full queue, unless there is a `--queue-timeout`.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_STREAM: usize = 1 << 20;
const TEST_FILE: &str = "test_main.py";
const RUN_PYTEST: &str = "import pytest\nraise SystemExit(pytest.main(['-p', 'no:cacheprovider', 'test_main.py']))";

/// Other fields are ignored, as SandboxFusion does. Among them is `compile_timeout`, since nothing is compiled.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RunCodeRequest {
    code: String,
    /// `python`, `nodejs` or `typescript`, or `pytest` if that is among the server's packages.
    language: String,
    stdin: Option<String>,
    /// In seconds. The default is 10, or the server's `--timeout` if that is less.
    run_timeout: Option<f64>,
    /// -1 leaves it to the server.
    #[serde(rename = "memory_limit_MB")]
    memory_limit: Option<i64>,
    /// Paths with their contents in base64. One with `null` is skipped.
    files: Option<BTreeMap<String, Option<String>>>,
    fetch_files: Option<Vec<String>>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct RunCodeResponse {
    /// `Success`, `Failed` or `SandboxError`.
    status: &'static str,
    /// Empty unless the sandbox has failed.
    message: String,
    compile_result: (),
    run_result: CommandRunResult,
    executor_pod_name: (),
    /// Those of `fetch_files` that are there, in base64.
    files: BTreeMap<String, String>,
}

#[derive(Serialize, JsonSchema)]
struct CommandRunResult {
    /// `Finished`, `TimeLimitExceeded` or `Error`.
    status: &'static str,
    /// In seconds.
    execution_time: f64,
    cpu_time: f64,
    return_code: Option<u8>,
    stdout: String,
    stderr: String,
}

pub(super) async fn run(State(app): State<App>, Caller(tenant): Caller, body: Body) -> Response {
    let Refusal { cause, message } = match answer(&app, &tenant, body).await {
        Ok(response) => return Json(response).into_response(),
        Err(refusal) => refusal,
    };
    let status = match cause {
        Cause::InvalidRequest => StatusCode::UNPROCESSABLE_ENTITY,
        Cause::Busy => StatusCode::GATEWAY_TIMEOUT,
        _ => return cause.because(message).into_response(),
    };
    let detail = json!([{"type": "value_error", "loc": ["body"], "msg": message}]);
    (status, Json(json!({"detail": detail, "cause": cause, "error": message}))).into_response()
}

async fn answer(app: &App, tenant: &Tenant, body: Body) -> Result<RunCodeResponse, Refusal> {
    let body = app.read_text(tenant, body).await?;
    let mut request: RunCodeRequest = parse(&body)?;
    let wanted = request.fetch_files.take().unwrap_or_default();
    let job = describe(app, tenant, request, &wanted)?;
    let patience = app.service.ceilings().queue_timeout.value().unwrap_or(PATIENCE);
    let place = tokio::time::timeout(patience, tenant.wait_for_place()).await;
    let place = place.map_err(|_| Cause::Busy.because("the queue stayed full; try again"))?;
    let outcome = app.service.run(&place, &job).await;

    let Program { ending, stdout, stderr, error } = Program::of(&outcome, MAX_STREAM);
    let (status, run_status, return_code) = match ending {
        Ending::Exited(0) => ("Success", "Finished", Some(0)),
        Ending::Exited(code) => ("Failed", "Finished", Some(code)),
        Ending::OutOfTime => ("Failed", "TimeLimitExceeded", None),
        Ending::ServerFailed => ("SandboxError", "Error", None),
        Ending::Invalid => return Err(Cause::InvalidRequest.because(error)),
        Ending::NotStarted => return Err(Cause::Busy.because(error)),
    };
    let found: BTreeMap<_, _> = outcome.files().collect();
    let fetch = |name: String| Some((name.clone(), BASE64_STANDARD.encode(found.get(relative(&name))?)));
    let (execution_time, cpu_time) = (outcome.usage().wall.as_secs_f64(), outcome.usage().cpu.as_secs_f64());
    Ok(RunCodeResponse {
        status,
        message: if ending == Ending::ServerFailed { error } else { String::new() },
        compile_result: (),
        run_result: CommandRunResult { status: run_status, execution_time, cpu_time, return_code, stdout, stderr },
        executor_pod_name: (),
        files: wanted.into_iter().filter_map(fetch).collect(),
    })
}

/// The scratch folder is both `/` and the working folder.
fn relative(path: &str) -> &str {
    path.trim_start_matches("./").trim_start_matches('/')
}

fn describe(app: &App, tenant: &Tenant, request: RunCodeRequest, wanted: &[String]) -> Result<JobSpec, Refusal> {
    let mut target = Target { limits: limits(&request, app.service.ceilings())?, ..Target::default() };
    target.collect = wanted.iter().map(|path| relative(path).to_owned()).collect();
    for (path, text) in request.files.into_iter().flatten().filter_map(|(path, text)| Some((path, text?))) {
        let contents = BASE64_STANDARD.decode(text.split_ascii_whitespace().collect::<String>());
        let wrong = |why| Cause::InvalidRequest.because(format!("`{:.200}` is not base64: {why}", escape_line(&path)));
        target.files.push((relative(&path).to_owned(), contents.map_err(wrong)?.into()));
    }
    let has_pytest = app.service.packages.python.contains("pytest");
    let (language, source) = match &*request.language {
        "python" => (Language::Python, request.code),
        "nodejs" => (Language::JavaScript, request.code),
        "typescript" => (Language::TypeScript, request.code),
        "pytest" if has_pytest => {
            target.files.push((TEST_FILE.to_owned(), request.code.into()));
            (Language::Python, RUN_PYTEST.to_owned())
        }
        other => {
            let (other, more) = (escape_line(other), if has_pytest { ", pytest" } else { "" });
            let why =
                format!("the language `{other:.50}` is not supported; there are python, nodejs, typescript{more}");
            return Err(Cause::InvalidRequest.because(why));
        }
    };
    // SandboxFusion's programs can import the files that come with them.
    if language == Language::Python && !target.files.is_empty() {
        target.env.push(("PYTHONPATH".to_owned(), "/".to_owned()));
    }
    let name_fields = |it: Refusal| it.cause.because(format!("`run_timeout` or `memory_limit_MB`: {}", it.message));
    app.service.check_limits(&target.limits).map_err(name_fields)?;
    app.service.program(tenant, (script_name(language), source), target, request.stdin)
}

fn limits(request: &RunCodeRequest, ceilings: Limits) -> Result<Limits, Refusal> {
    let timeout = match request.run_timeout {
        None => ceilings.timeout.value().map_or(DEFAULT_TIMEOUT, |most| most.min(DEFAULT_TIMEOUT)),
        Some(seconds) => Duration::try_from_secs_f64(seconds)
            .ok()
            .filter(|time| !time.is_zero())
            .ok_or_else(|| Cause::InvalidRequest.because("`run_timeout` has to be a number of seconds above 0"))?,
    };
    let megabytes = request.memory_limit.and_then(|size| u64::try_from(size).ok()).filter(|&size| size > 0);
    let memory = megabytes.map_or(Limit::Unset, |size| Limit::Value(size.saturating_mul(1 << 20)));
    Ok(Limits::default().timeout(timeout).memory(memory))
}
