//! The `POST /v1/sandbox/run` of Dify's sandbox.

use super::program::{Ending, Program};
use crate::http::{App, Caller, parse};
use crate::service::{Cause, Refusal};
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wexec_core::{Language, Limits};
use wexec_front::spec::{Target, escape_line, script_name};

/// `preload` is ignored, as it is by default in Dify's own sandbox.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SandboxRequest {
    /// `python3` or `nodejs`.
    language: String,
    code: String,
    /// With `false`, the code cannot use the hosts that the server grants.
    enable_network: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SandboxResponse {
    /// 0, or below that for a refusal.
    code: i32,
    message: String,
    data: Option<SandboxResult>,
}

#[derive(Serialize, JsonSchema)]
struct SandboxResult {
    stdout: String,
    stderr: String,
    /// Empty if the program has succeeded.
    error: String,
    exit_code: i32,
}

pub(super) async fn run(State(app): State<App>, caller: Result<Caller, Refusal>, body: Body) -> Response {
    let refusal = match answer(&app, caller, body).await {
        Ok(data) => {
            return Json(SandboxResponse { code: 0, message: "success".into(), data: Some(data) }).into_response();
        }
        Err(refusal) => refusal,
    };
    let (status, code) = match refusal.cause {
        Cause::Unauthorized => return StatusCode::UNAUTHORIZED.into_response(),
        Cause::Busy | Cause::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, -503),
        Cause::InvalidRequest => (StatusCode::OK, -400),
        _ => return refusal.into_response(),
    };
    (status, Json(SandboxResponse { code, message: refusal.message, data: None })).into_response()
}

async fn answer(app: &App, caller: Result<Caller, Refusal>, body: Body) -> Result<SandboxResult, Refusal> {
    let Caller(tenant) = caller?;
    let body = app.read_text(&tenant, body).await?;
    let SandboxRequest { language, code, enable_network } = parse(&body)?;
    let language = match &*language {
        "python3" => Language::Python,
        "nodejs" => Language::JavaScript,
        other => {
            let why = format!("unsupported language `{:.50}`; there are python3 and nodejs", escape_line(other));
            return Err(Cause::InvalidRequest.because(why));
        }
    };
    let limits = if enable_network == Some(false) { Limits::default().max_requests(0) } else { Limits::default() };
    let target = Target { limits, ..Target::default() };
    let job = app.service.program(&tenant, (script_name(language), code), target, None)?;
    let outcome = app.service.run(&tenant.take_place()?, &job).await;
    let Program { ending, stdout, stderr, error } = Program::of(&outcome, usize::MAX);
    let exit_code = match ending {
        Ending::Exited(code) => code.into(),
        Ending::OutOfTime => -1,
        Ending::Invalid => return Err(Cause::InvalidRequest.because(error)),
        Ending::NotStarted | Ending::ServerFailed => return Err(Cause::Unavailable.because(error)),
    };
    // Dify takes a program for failed only if this is not empty.
    let error = if exit_code == 0 || stderr.is_empty() { error } else { stderr.clone() };
    Ok(SandboxResult { stdout, stderr, error, exit_code })
}
