//! `POST /v1/run`: a batch line in, and its outcome out.

use crate::http::{App, Caller, with_type};
use crate::service::{Cause, Place, Refusal, Tenant};
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use bytes::Bytes;
use wexec_core::Outcome;
use wexec_front::spec::{Heading, JobLine, LineOptions, Value, json, push_line};

pub(super) async fn run(State(app): State<App>, Caller(tenant): Caller, body: Body) -> Result<Response, Refusal> {
    let record = app.read_text(&tenant, body).await?;
    let outcome = run_record(&app, &tenant, &tenant.take_place()?, &record, 1).await?;
    Ok(with_type("application/json", line_of(&outcome, Heading { id: id_in(&record), ..Heading::default() })))
}

/// `line` is where `record` is in its body.
pub(super) async fn run_record(
    app: &App,
    tenant: &Tenant,
    place: &Place,
    record: &Bytes,
    line: u64,
) -> Result<Outcome<Value>, Refusal> {
    let line = JobLine::parse(record, line).map_err(|why| Cause::InvalidRequest.because(format!("{why:.1000}")))?;
    Ok(app.service.run(place, &app.service.complete(tenant, line)?).await)
}

pub(super) fn id_in(record: &[u8]) -> Option<&str> {
    json::point(record, "/id").map(|id| id.get())
}

pub(super) fn line_of(outcome: &Outcome<Value>, heading: Heading<'_>) -> Vec<u8> {
    let mut line = Vec::new();
    push_line(&mut line, outcome, heading, LineOptions { usage: true, attempts: false });
    line
}
