//! A web service that runs a plugin of each tenant's own, and replaces it without a pause. It has no authentication.
//!
//! ```text
//! cargo run --example service 127.0.0.1:3000
//! curl -T target/plugins/wasm32-wasip1/release/wordcount.wasm localhost:3000/acme
//! curl -d '{"text": "one two two"}' localhost:3000/acme/count
//! ```

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::routing::{post, put};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::RwLock;
use wexec::{JobError, Limits, Plugin, Pool, RawJson, Status};

struct Service {
    pool: Pool,
    plugins: RwLock<HashMap<String, Plugin>>,
}

type Reply = Result<String, (StatusCode, String)>;

fn refuse(error: impl Into<JobError>) -> (StatusCode, String) {
    let error = error.into();
    let code = match error.status() {
        Status::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
        Status::InternalError => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::UNPROCESSABLE_ENTITY,
    };
    (code, format!("{}: {error}\n", error.status()))
}

/// Calls that are under way finish on the old plugin. If the new one does not load, the old one stays.
async fn deploy(State(service): State<Arc<Service>>, Path(tenant): Path<String>, module: Bytes) -> Reply {
    let plugin = service.pool.plugin_bytes(module).name(&tenant).tenant(&tenant).load_async().await.map_err(refuse)?;
    service.plugins.write().await.insert(tenant, plugin);
    Ok("deployed\n".to_owned())
}

/// If the client hangs up, axum drops this future, and that cancels the job.
async fn call(
    State(service): State<Arc<Service>>,
    Path((tenant, function)): Path<(String, String)>,
    body: String,
) -> Reply {
    let plugin = service.plugins.read().await.get(&tenant).cloned();
    let plugin = plugin.ok_or((StatusCode::NOT_FOUND, "no such tenant\n".to_owned()))?;
    let input = RawJson::new(body).map_err(|error| (StatusCode::BAD_REQUEST, format!("{error}\n")))?;
    let job =
        plugin.function::<RawJson, RawJson>(&function).map_err(refuse)?.job(&input).try_submit().map_err(refuse)?;
    Ok(format!("{}\n", job.await.into_result().map_err(refuse)?))
}

fn main() -> anyhow::Result<()> {
    wexec::take_over_if_worker();
    serve()
}

#[tokio::main]
async fn serve() -> anyhow::Result<()> {
    let pool = Pool::builder().limits(Limits::default().timeout(Duration::from_secs(1)).memory(64 << 20)).build()?;
    let service = Arc::new(Service { pool, plugins: RwLock::default() });
    let routes = Router::new().route("/{tenant}", put(deploy)).route("/{tenant}/{function}", post(call));
    let listener =
        tokio::net::TcpListener::bind(std::env::args().nth(1).as_deref().unwrap_or("127.0.0.1:3000")).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, routes.layer(DefaultBodyLimit::max(32 << 20)).with_state(service)).await?)
}
