//! The routes, with a file for each protocol.

mod batch;
mod dify;
mod fusion;
mod jobs;
pub(crate) mod mcp;
mod openapi;
mod program;
mod sessions;

use crate::http::{App, Caller, IMPORT_ROUTE};
use crate::service::Cause;
use axum::extract::Request;
use axum::http::Uri;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::{any, delete, get, post};
use axum::{Json, Router};
use wexec_front::spec::escape_line;

/// Any client that may reach the server may ask for these.
const PUBLIC: [&str; 2] = ["/healthz", "/readyz"];

pub(crate) fn routes(app: App, monitoring: Router) -> Router {
    let require_key = async |caller: Result<Caller, _>, request: Request, next: Next| match caller {
        Err(refusal) if !PUBLIC.contains(&request.uri().path()) => IntoResponse::into_response(refusal),
        _ => next.run(request).await,
    };
    let not_found = async |uri: Uri| {
        Cause::NotFound.because(format!("there is no route `{:.200}`; see `/openapi.json`", escape_line(uri.path())))
    };
    let monitoring = monitoring.route_layer(from_fn_with_state(app.clone(), require_key));
    Router::new()
        .route("/v1/run", post(jobs::run))
        .route("/v1/batch", post(batch::run))
        .route("/v1/sessions", post(sessions::start))
        .route("/v1/sessions/{id}", delete(sessions::end))
        .route(IMPORT_ROUTE, post(sessions::import))
        .route("/v1/sessions/{id}/export", get(sessions::export))
        .route("/v1/sessions/{id}/fork", post(sessions::fork))
        .route("/v1/sessions/{id}/run", post(sessions::run))
        .route("/v1/sessions/{id}/files", get(sessions::list_files))
        .route("/v1/sessions/{id}/files/{*path}", get(sessions::read_file).put(sessions::write_file))
        .route("/run_code", post(fusion::run))
        .route("/v1/ping", get(Json("pong")))
        .route("/v1/sandbox/run", post(dify::run))
        .route("/health", get(Json("ok")))
        .route("/mcp", any(mcp::over_http(&app)))
        .route("/openapi.json", get(Json(std::sync::Arc::new(openapi::document()))))
        .with_state(app)
        .merge(monitoring)
        .fallback(not_found)
        .method_not_allowed_fallback(async || Cause::WrongMethod.because("the route takes another method; see `Allow`"))
}
