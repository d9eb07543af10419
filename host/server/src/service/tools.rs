//! `--tools-from`: starts MCP servers, and gives their tools to sessions as functions that steps await.

mod parameters;

use crate::settings::{Error, read_json};
use futures_util::future::{join_all, try_join_all};
use parameters::Parameters;
use rmcp::model::{CallToolRequestParams, CallToolResult, Tool};
use rmcp::service::{Peer, RoleClient, RunningService, ServiceExt};
use rmcp::transport::TokioChildProcess;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use wexec_core::{HostCall, HostError, Session};
use wexec_front::bindings::{argument_shape, lock};

const EXAMPLE: &str = r#"{"mcpServers": {"NAME": {"command": "PROGRAM", "args": [], "env": {}}}}"#;
/// A server may first have to download itself.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Clients keep other settings in the same file, so those are overlooked.
#[derive(Deserialize)]
struct File {
    #[serde(rename = "mcpServers")]
    servers: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
struct Entry {
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    #[serde(default)]
    disabled: bool,
}

type Server = RunningService<RoleClient, ()>;

#[derive(Default)]
pub(super) struct Tools {
    servers: Mutex<Vec<Server>>,
    /// By the names that steps call them by.
    functions: BTreeMap<String, Arc<Function>>,
}

struct Function {
    server: Peer<RoleClient>,
    tool: Tool,
    parameters: Parameters,
}

async fn start_server(name: &str, entry: &Entry) -> Result<(Server, Vec<Tool>), Error> {
    let cannot = |why: &dyn std::fmt::Display| Error::Usage(format!("cannot start the MCP server `{name}`: {why}"));
    let program = entry.command.as_ref().ok_or_else(|| cannot(&"it has no `command`, and a `url` is not supported"))?;
    let mut command = tokio::process::Command::new(program);
    command.args(&entry.args).envs(&entry.env).current_dir(entry.cwd.as_deref().unwrap_or("."));
    let child = TokioChildProcess::new(command).map_err(|error| cannot(&format!("`{program}`: {error}")))?;
    let start = async {
        let server = ().serve(child).await.map_err(|error| cannot(&error))?;
        let tools = server.list_all_tools().await.map_err(|error| cannot(&error))?;
        Ok((server, tools))
    };
    tokio::time::timeout(START_TIMEOUT, start).await.map_err(|_| cannot(&"it does not answer"))?
}

/// Makes a name that both languages take.
fn identifier(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if name.starts_with(|letter: char| letter.is_ascii_alphabetic()) { name } else { format!("tool_{name}") }
}

impl Tools {
    pub(super) async fn start(file: Option<&Path>) -> Result<Self, Error> {
        let Some(file) = file else { return Ok(Self::default()) };
        let File { mut servers } = read_json(file, EXAMPLE)?;
        servers.retain(|_, entry| !entry.disabled);
        let started = try_join_all(servers.iter().map(|(name, entry)| start_server(name, entry))).await?;
        let names: Vec<_> = started.iter().flat_map(|(_, tools)| tools).map(|tool| identifier(&tool.name)).collect();
        let mut all = Self::default();
        for (server_name, (server, tools)) in servers.keys().zip(started) {
            for tool in tools {
                let own = identifier(&tool.name);
                let is_shared = names.iter().filter(|&other| *other == own).count() > 1;
                let name = if is_shared { identifier(&format!("{server_name}_{}", tool.name)) } else { own };
                let parameters = Parameters::of(&tool.input_schema);
                let function = Function { server: server.peer().clone(), tool, parameters };
                if all.functions.insert(name.clone(), Arc::new(function)).is_some() {
                    return Err(Error::Usage(format!("two tools of `--tools-from` would both be named `{name}`")));
                }
            }
            lock(&all.servers).push(server);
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
        let servers = std::mem::take(&mut *lock(&self.servers));
        join_all(servers.into_iter().map(RunningService::cancel)).await;
    }
}

impl Function {
    async fn call(self: Arc<Self>, call: HostCall, argument: Value) -> Result<Value, HostError> {
        let arguments = self.parameters.bind(argument, argument_shape(&call));
        let arguments = arguments.map_err(|why| HostError::with_class("TypeError", why))?;
        let request = CallToolRequestParams::new(self.tool.name.clone()).with_arguments(arguments);
        value_of(self.server.call_tool(request).await?)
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
