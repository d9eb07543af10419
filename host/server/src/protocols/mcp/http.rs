//! MCP at `/mcp`. The transport keeps nothing between requests, so there is nothing of it to bound or to keep apart.
//!
//! A client of revision 2026-07-28 cancels a call by closing its request. An earlier one sends a notification that names the
//! call by a number of its own. So each such client gets an id, which serves only to find its calls.

use super::Handler;
use crate::http::{App, Caller};
use crate::service::Refusal;
use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use tokio_util::sync::CancellationToken;
use wexec_front::bindings::lock;

const CLIENT_ID: &str = "mcp-session-id";
/// The code of JSON-RPC's error for a request that was cancelled.
const CANCELLED: i32 = -32800;

/// The parts of a message that cancelling needs.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    method: String,
    id: Value,
    params: Option<Parameters>,
}

#[derive(Deserialize)]
struct Parameters {
    #[serde(default, rename = "requestId")]
    request_id: Value,
}

/// The tenant, the id of the client, and the id of its request.
type CallId = (Option<String>, HeaderValue, String);

struct Transport {
    inner: StreamableHttpService<Handler, NeverSessionManager>,
    calls: Mutex<HashMap<CallId, CancellationToken>>,
}

/// Takes a call off the list when it ends.
struct Listed<'a>(&'a Transport, CallId);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        lock(&self.0.calls).remove(&self.1);
    }
}

/// Returns the handler of the route.
pub(crate) fn over_http(
    app: &App,
) -> impl Fn(State<App>, Caller, Request) -> BoxFuture<'static, Result<Response, Refusal>> + Clone + use<> {
    // The server has checked `Host` and `Origin` already.
    let config =
        StreamableHttpServerConfig::default().disable_allowed_hosts().with_max_request_body_bytes(app.max_body);
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let handler = Handler::new(app.service.clone(), None);
    let inner = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config);
    let transport = Arc::new(Transport { inner, calls: Mutex::default() });
    move |State(app), caller, request| transport.clone().answer(app, caller, request).boxed()
}

impl Transport {
    async fn answer(self: Arc<Self>, app: App, Caller(tenant): Caller, request: Request) -> Result<Response, Refusal> {
        let (mut parts, body) = request.into_parts();
        let body = app.read_text(&tenant, body).await?;
        let Message { method, id, params } = serde_json::from_slice(&body).unwrap_or_default();
        let client = parts.headers.remove(CLIENT_ID);
        let call = |id: &Value| Some((tenant.name.clone(), client.clone()?, id.to_string()));
        parts.extensions.insert(tenant.clone());
        // The body counts against the tenant until this returns.
        let response = self.inner.handle(Request::from_parts(parts, Body::from(body.clone())));
        let response = response.map(|response| response.map(Body::new));
        Ok(match (&*method, call(&id), params.and_then(|it| call(&it.request_id))) {
            ("initialize", ..) => {
                ([(CLIENT_ID, uuid::Uuid::new_v4().simple().to_string())], response.await).into_response()
            }
            ("tools/call", Some(call), _) => {
                let token = lock(&self.calls).entry(call.clone()).or_default().clone();
                let _listed = Listed(&self, call);
                let error = json!({"jsonrpc": "2.0", "id": id, "error": {"code": CANCELLED, "message": "cancelled"}});
                token.run_until_cancelled(response).await.unwrap_or_else(|| Json(error).into_response())
            }
            ("notifications/cancelled", _, Some(call)) => {
                lock(&self.calls).get(&call).inspect(|token| token.cancel());
                StatusCode::ACCEPTED.into_response()
            }
            _ => response.await,
        })
    }
}
