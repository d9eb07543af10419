//! The routes under `/v1/sessions`.

use super::jobs::line_of;
use crate::http::{App, Caller, parse, with_type};
use crate::service::{Cause, Kind, Refusal};
use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri};
use axum::response::Response;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use wexec_core::{Language, Snippet};
use wexec_front::spec::{Heading, LanguageName, escape_line, limit_table};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewSession {
    #[schemars(with = "LanguageName")]
    language: Language,
    /// In place of the server's or the language's, such as `python-science`.
    engine: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SessionId {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewStep {
    code: String,
    /// Variables to set first, as rich values.
    #[schemars(with = "Option<Map<String, Value>>")]
    inputs: Option<BTreeMap<String, Box<RawValue>>>,
    /// As in a job.
    limits: Option<Map<String, Value>>,
}

/// What a step has beside the fields of an outcome.
#[derive(Serialize, JsonSchema)]
pub(super) struct Shown<'a> {
    /// The last value as its language shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    display: Option<&'a str>,
    /// What a model should read: the output, and then the display or what went wrong.
    text: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Files {
    files: Vec<String>,
}

type InPath<T> = Result<Path<T>, PathRejection>;

fn taken<T>(path: InPath<T>) -> Result<T, Refusal> {
    path.map(|Path(parts)| parts).map_err(|rejection| Cause::InvalidRequest.because(rejection.body_text()))
}

pub(super) async fn start(
    State(app): State<App>,
    Caller(tenant): Caller,
    body: Body,
) -> Result<Json<SessionId>, Refusal> {
    let NewSession { language, engine } = parse(&app.read_text(&tenant, body).await?)?;
    let _place = tenant.take_place()?;
    let open = app.service.start_session(&tenant, Kind { language, engine }, false).await?;
    Ok(Json(SessionId { id: open.id.clone() }))
}

pub(super) async fn import(
    State(app): State<App>,
    Caller(tenant): Caller,
    body: Body,
) -> Result<Json<SessionId>, Refusal> {
    let (state, _place) = (app.read(&tenant, body).await?, tenant.take_place()?);
    Ok(Json(SessionId { id: app.service.import_session(&tenant, state.into()).await?.id.clone() }))
}

pub(super) async fn export(
    State(app): State<App>,
    Caller(tenant): Caller,
    id: InPath<String>,
    uri: Uri,
) -> Result<Response, Refusal> {
    let (open, _place) = (app.service.open_session(&tenant, &taken(id)?).await?, tenant.take_place()?);
    let state = match uri.query() {
        None | Some("thin=false") => open.session().save_async().await?,
        Some("thin=true") => open.session().save_thin_async().await?,
        Some(_) => return Err(Cause::InvalidRequest.because("the query can only be `thin=true`")),
    };
    Ok(with_type("application/octet-stream", Vec::from(state)))
}

pub(super) async fn fork(
    State(app): State<App>,
    Caller(tenant): Caller,
    id: InPath<String>,
) -> Result<Json<SessionId>, Refusal> {
    let (open, _place) = (app.service.open_session(&tenant, &taken(id)?).await?, tenant.take_place()?);
    Ok(Json(SessionId { id: app.service.fork_session(&tenant, &open).await?.id.clone() }))
}

pub(super) async fn end(
    State(app): State<App>,
    Caller(tenant): Caller,
    id: InPath<String>,
) -> Result<StatusCode, Refusal> {
    app.service.end_session(&tenant, &taken(id)?)?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn run(
    State(app): State<App>,
    Caller(tenant): Caller,
    id: InPath<String>,
    body: Body,
) -> Result<Response, Refusal> {
    let (open, body) = (app.service.open_session(&tenant, &taken(id)?).await?, app.read_text(&tenant, body).await?);
    let NewStep { code, inputs, limits } = parse(&body)?;
    let limits =
        limit_table::from_json(&limits.unwrap_or_default()).map_err(|why| Cause::InvalidRequest.because(why))?;
    app.service.check_limits(&limits)?;
    let snippet = inputs.into_iter().flatten().fold(Snippet::new(code), |it, (name, value)| it.input(name, &value));
    let step = app.service.run_step(&tenant.take_place()?, &open, &snippet, limits).await;

    let outcome = line_of(&step.outcome().clone().decode(), Heading::default());
    let shown = serde_json::to_vec(&Shown { display: step.display(), text: step.text() }).unwrap_or_default();
    // Both are objects, and the result has the fields of each.
    let (first, second) =
        (outcome.strip_suffix(b"}\n").unwrap_or_default(), shown.strip_prefix(b"{").unwrap_or_default());
    Ok(with_type("application/json", [first, b",", second, b"\n"].concat()))
}

pub(super) async fn list_files(
    State(app): State<App>,
    Caller(tenant): Caller,
    id: InPath<String>,
) -> Result<Json<Files>, Refusal> {
    let (open, _place) = (app.service.open_session(&tenant, &taken(id)?).await?, tenant.take_place()?);
    Ok(Json(Files { files: open.session().list_files_async().await? }))
}

pub(super) async fn read_file(
    State(app): State<App>,
    Caller(tenant): Caller,
    parts: InPath<(String, String)>,
) -> Result<Response, Refusal> {
    let (id, path) = taken(parts)?;
    let (open, _place) = (app.service.open_session(&tenant, &id).await?, tenant.take_place()?);
    let missing = || Cause::NotFound.because(format!("the session has no file `{:.200}`", escape_line(&path)));
    let contents = open.session().read_file_async(&path).await?.ok_or_else(missing)?;
    Ok(with_type("application/octet-stream", Vec::from(contents)))
}

pub(super) async fn write_file(
    State(app): State<App>,
    Caller(tenant): Caller,
    parts: InPath<(String, String)>,
    body: Body,
) -> Result<StatusCode, Refusal> {
    let (id, path) = taken(parts)?;
    let (open, contents) = (app.service.open_session(&tenant, &id).await?, app.read(&tenant, body).await?);
    let _place = tenant.take_place()?;
    open.session().write_file_async(&path, contents.into()).await?;
    Ok(StatusCode::NO_CONTENT)
}
