//! What the command line tells a server.

use serde::de::DeserializeOwned;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use wexec_front::health::Health;
use wexec_front::registry::Registry;
pub(crate) use wexec_front::serving::Error;
use wexec_front::serving::Observer;

/// What every way of serving needs.
pub struct Settings {
    /// It has the grants of every job. Its limits are the most that a request may ask for.
    pub registry: Arc<Registry>,
    /// The folder of the modules that requests can name.
    pub modules: Option<PathBuf>,
    /// The folders of packages that the registry grants.
    pub packages: Vec<PathBuf>,
    /// A file that lists MCP servers, whose tools sessions get.
    pub tools_from: Option<PathBuf>,
    /// How many requests of one tenant may wait or run, unless its keys say.
    pub max_queue: usize,
    /// How many sessions one tenant may have, unless its keys say.
    pub max_sessions: usize,
    /// A session ends, or is saved, when it has not been used for this long.
    pub session_idle: Duration,
    /// The folder that sessions are saved in.
    pub session_dir: Option<PathBuf>,
    /// How many saved sessions one tenant may have.
    pub max_saved_sessions: usize,
    /// Once this is true, no more requests are taken.
    pub is_stopped: fn() -> bool,
    /// Gets the outcome of each job and step.
    pub observe: Observer,
}

/// What only HTTP needs.
pub struct HttpSettings {
    /// Where to listen.
    pub address: SocketAddr,
    /// The file of keys. Without one, the address has to be on loopback.
    pub keys: Option<PathBuf>,
    /// The most bytes in a request's body, or in one line of a batch.
    pub max_body: usize,
    /// How long a client may keep the server waiting.
    pub client_timeout: Duration,
    /// `/metrics`, `/healthz` and `/readyz`.
    pub monitoring: axum::Router,
    /// It is told when the server drains.
    pub health: Arc<Health>,
}

/// Reads a file of settings. Such files hold secrets, so the error has only a place, and the `example` of what is right.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, example: &str) -> Result<T, Error> {
    let name = path.display();
    let bytes = std::fs::read(path).map_err(|error| Error::Usage(format!("cannot read `{name}`: {error}")))?;
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let problem = if error.is_data() { "has something unexpected" } else { "is not JSON" };
        Error::Usage(format!("`{name}` {problem} at line {line} column {column}; write it like {example}"))
    })
}

pub(crate) fn runtime() -> Result<tokio::runtime::Runtime, Error> {
    // Most of the cores are for the workers.
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    runtime.map_err(|error| Error::Failed(format!("cannot start the server's threads: {error}")))
}
