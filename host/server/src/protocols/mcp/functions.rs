//! A tool for each function of each module in `--modules`.

use crate::service::{Cause, Place, Refusal, Service, Tenant};
use bytes::Bytes;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool};
use serde_json::json;
use wexec_core::{FunctionInfo, InputKind, Status};
use wexec_front::spec::{Heading, JobInput, JobLine, JobSpec, LineModule, LineOptions, Target, push_line, push_value};

/// What the name of each of a module's tools starts with.
fn prefix(file: &str) -> String {
    plain(file.rsplit_once('.').map_or(file, |(stem, _)| stem)) + "_"
}

fn plain(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}

fn job(
    service: &Service,
    tenant: &Tenant,
    file: &str,
    function: Option<String>,
    input: JobInput,
) -> Result<JobSpec, Refusal> {
    let target = Target { function, ..Target::default() };
    service.complete(tenant, JobLine { module: LineModule::File(file.into()), target, input })
}

/// Each with the name of its tool. A module that does not load has none.
async fn functions_of(service: &Service, tenant: &Tenant, file: &str) -> Vec<(String, FunctionInfo)> {
    let Ok(JobSpec { target, module, .. }) = job(service, tenant, file, None, JobInput::None) else {
        return Vec::new();
    };
    match service.settings.registry.plugin_async(&target, &module).await {
        Ok(plugin) => {
            let callable =
                plugin.info().functions.iter().filter(|function| function.callable && function.name != "_start");
            callable.map(|function| (prefix(file) + &plain(&function.name), function.clone())).collect()
        }
        Err(outcome) => {
            tracing::warn!("`{file}` gives no tools: {}", outcome.error_message().unwrap_or_default());
            Vec::new()
        }
    }
}

pub(super) async fn list(service: &Service, tenant: &Tenant) -> Vec<Tool> {
    let mut tools = Vec::<Tool>::new();
    for file in service.modules.names() {
        for (name, FunctionInfo { input, signature, doc, .. }) in functions_of(service, tenant, &file).await {
            let schema = match input {
                InputKind::None => json!({"type": "object", "properties": {}}),
                InputKind::Bytes => json!({"type": "object", "properties": {"input": {"type": "string"}}}),
                _ => json!({"type": "object", "properties": {"input": {"description": "The function's argument."}}}),
            };
            let description = format!("{doc}\n\nA function of `{file}`. {signature}").trim().to_owned();
            if super::code::language_of(&name).is_some() || tools.iter().any(|tool| tool.name == name) {
                tracing::warn!("a function of `{file}` is left out, since there already is a tool `{name}`");
            } else {
                tools.push(Tool::new(name, description, rmcp::model::object(schema)));
            }
        }
    }
    tools
}

/// Returns `None` if there is no such tool.
pub(super) async fn call(
    service: &Service,
    tenant: &Tenant,
    place: &Place,
    tool: &str,
    mut arguments: JsonObject,
) -> Result<Option<CallToolResult>, Refusal> {
    for file in service.modules.names().into_iter().filter(|file| tool.starts_with(&prefix(file))) {
        let functions = functions_of(service, tenant, &file).await;
        let Some((_, function)) = functions.into_iter().find(|(name, _)| name == tool) else { continue };
        let input = arguments.remove("input").map_or(JobInput::None, |it| JobInput::Field(Bytes::from(it.to_string())));
        if let Some(other) = arguments.keys().next() {
            return Err(Cause::InvalidRequest.because(format!("put `{other:.200}` inside `input`")));
        }
        let outcome = service.run(place, &job(service, tenant, &file, Some(function.name), input)?).await;
        let (mut text, has_succeeded) = (Vec::new(), outcome.status() == Status::Ok);
        if has_succeeded {
            push_value(&mut text, &outcome);
        } else {
            push_line(&mut text, &outcome, Heading::default(), LineOptions { usage: false, attempts: false });
        }
        let content = vec![ContentBlock::text(String::from_utf8_lossy(text.trim_ascii_end()))];
        return Ok(Some(if has_succeeded { CallToolResult::success(content) } else { CallToolResult::error(content) }));
    }
    Ok(None)
}
