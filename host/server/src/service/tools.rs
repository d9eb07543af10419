//! `--tools-from`: starts MCP servers, and gives their tools to sessions as functions that steps await.

mod names;
mod parameters;

use crate::settings::{Error, read_json};
use futures_util::future::{join_all, try_join_all};
use names::{identifier, is_taken};
use parameters::Parameters;
use rmcp::model::{CallToolRequestParams, CallToolResult, Tool};
use rmcp::service::{Peer, RoleClient, RunningService, ServiceExt};
use rmcp::transport::TokioChildProcess;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;
use wexec_core::{HostCall, HostError, Session};
use wexec_front::bindings::argument_shape;

const EXAMPLE: &str = r#"{"mcpServers": {"NAME": {"command": "PROGRAM", "args": [], "env": {}}}}"#;
/// A server may first have to download itself.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Clients keep other settings in the same file, so those are ignored.
#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers")]
    servers: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    #[serde(default)]
    command: String,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    #[serde(default)]
    disabled: bool,
}

type Connection = RunningService<RoleClient, ()>;

struct Server {
    name: String,
    entry: Entry,
    connection: Mutex<Connection>,
}

#[derive(Default)]
pub(super) struct Tools {
    servers: Vec<Arc<Server>>,
    /// By the names that steps call them by.
    functions: BTreeMap<String, Arc<Function>>,
}

struct Function {
    server: Arc<Server>,
    tool: Tool,
    parameters: Parameters,
}

async fn connect(name: &str, entry: &Entry) -> Result<(Connection, Vec<Tool>), Error> {
    let cannot = |why: &dyn std::fmt::Display| Error::Usage(format!("cannot start the MCP server `{name}`: {why}"));
    let mut command = tokio::process::Command::new(&entry.command);
    command.args(&entry.args).envs(&entry.env).current_dir(entry.cwd.as_deref().unwrap_or("."));
    let child = TokioChildProcess::new(command).map_err(|error| cannot(&format!("`{}`: {error}", entry.command)))?;
    let start = async {
        let connection = ().serve(child).await.map_err(|error| cannot(&error))?;
        let tools = connection.list_all_tools().await.map_err(|error| cannot(&error))?;
        Ok((connection, tools))
    };
    tokio::time::timeout(START_TIMEOUT, start).await.map_err(|_| cannot(&"it does not answer"))?
}

impl Server {
    /// It is started again if it has ended.
    async fn peer(&self) -> Result<Peer<RoleClient>, HostError> {
        let mut connection = self.connection.lock().await;
        if connection.is_transport_closed() {
            tracing::warn!("the MCP server `{}` has ended, and is started again", self.name);
            // The error may have a path of the host.
            let started = connect(&self.name, &self.entry).await.inspect_err(|error| tracing::warn!("{error}"));
            *connection = started.map_err(|_| HostError::new(format!("the MCP server `{}` is down", self.name)))?.0;
        }
        Ok(connection.peer().clone())
    }
}

impl Tools {
    pub(super) async fn start(file: Option<&Path>) -> Result<Self, Error> {
        let Some(file) = file else { return Ok(Self::default()) };
        let File { mut servers } = read_json(file, EXAMPLE)?;
        servers.retain(|_, entry| !entry.disabled);
        for (name, _) in servers.extract_if(.., |_, entry| entry.command.is_empty()) {
            tracing::warn!("the MCP server `{name}` is left out, since it has no `command`");
        }
        let started = try_join_all(servers.iter().map(|(name, entry)| connect(name, entry))).await?;
        let names: Vec<_> = started.iter().flat_map(|(_, tools)| tools).map(|tool| identifier(&tool.name)).collect();
        let mut all = Self::default();
        for ((name, entry), (connection, tools)) in servers.into_iter().zip(started) {
            let server = Arc::new(Server { name, entry, connection: Mutex::new(connection) });
            for tool in tools {
                let own = identifier(&tool.name);
                let is_free = !is_taken(&tool.name) && names.iter().filter(|&other| *other == own).count() == 1;
                let name = if is_free { own } else { identifier(&format!("{}_{}", server.name, tool.name)) };
                let function =
                    Function { server: server.clone(), parameters: Parameters::of(&tool.input_schema), tool };
                if all.functions.insert(name.clone(), Arc::new(function)).is_some() {
                    return Err(Error::Usage(format!("two tools of `--tools-from` would both be named `{name}`")));
                }
            }
            all.servers.push(server);
        }
        Ok(all)
    }

    pub(super) fn add_to(&self, session: &Session) {
        for (name, function) in &self.functions {
            let called = function.clone();
            session.add_host_fn_async(name, move |call: HostCall, argument: Value| called.clone().call(call, argument));
            let doc = function.parameters.doc(function.tool.description.as_deref().unwrap_or_default());
            session.document_host_fn(name, &function.parameters.signature(), &doc);
        }
    }

    pub(super) async fn close(&self) {
        join_all(self.servers.iter().map(async |server| server.connection.lock().await.close().await)).await;
    }
}

impl Function {
    async fn call(self: Arc<Self>, call: HostCall, argument: Value) -> Result<Value, HostError> {
        let arguments = self.parameters.bind(argument, argument_shape(&call));
        let arguments = arguments.map_err(|why| HostError::with_class("TypeError", why))?;
        let request = CallToolRequestParams::new(self.tool.name.clone()).with_arguments(arguments);
        let result = self.server.peer().await?.call_tool(request).await;
        value_of(result.map_err(|error| HostError::new(format!("the MCP server `{}`: {error}", self.server.name)))?)
    }
}

/// That is its structured content, or else its text, or else its blocks as they are.
fn value_of(result: CallToolResult) -> Result<Value, HostError> {
    let texts: Vec<_> = result.content.iter().filter_map(|block| Some(&*block.as_text()?.text)).collect();
    Ok(match result.structured_content {
        _ if result.is_error == Some(true) => return Err(HostError::new(texts.join("\n"))),
        // That is how the SDKs wrap a result that is no object.
        Some(Value::Object(mut wrapper)) if wrapper.len() == 1 && wrapper.contains_key("result") => {
            wrapper.remove("result").unwrap_or_default()
        }
        Some(value) => value,
        None if texts.len() == result.content.len() => texts.join("\n").into(),
        None => json!(result.content),
    })
}
