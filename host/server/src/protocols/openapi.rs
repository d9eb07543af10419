//! `/openapi.json`. Its schemas come from the types that the routes read and write.

use super::dify::{SandboxRequest, SandboxResponse};
use super::fusion::{RunCodeRequest, RunCodeResponse};
use super::sessions::{Files, NewSession, NewStep, SessionId, Shown};
use crate::service::Refusal;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};
use wexec_front::spec::{JobLine, OutcomeLine};

struct Builder {
    schemas: SchemaGenerator,
    paths: Value,
}

impl Builder {
    fn schema<T: JsonSchema>(&mut self) -> Value {
        self.schemas.subschema_for::<T>().to_value()
    }

    fn json<T: JsonSchema>(&mut self) -> Option<Value> {
        Some(json!({"application/json": {"schema": self.schema::<T>()}}))
    }

    /// Each line is a `T`.
    fn lines<T: JsonSchema>(&mut self) -> Option<Value> {
        Some(json!({"application/x-ndjson": {"schema": self.schema::<T>()}}))
    }

    /// `route` is a method and a path. It answers 204 if there is no `response`.
    fn add(&mut self, route: &str, id: &str, summary: &str, [request, response]: [Option<Value>; 2]) {
        let (method, path) = route.split_once(' ').unwrap_or_default();
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let parameter = |name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
        let mut operation = json!({
            "operationId": id,
            "summary": summary,
            "parameters": names.map(parameter).collect::<Value>(),
            "responses": {"default": {"description": "A refusal", "content": self.json::<Refusal>()}},
        });
        match response {
            Some(content) => operation["responses"]["200"] = json!({"description": "The result", "content": content}),
            None => operation["responses"]["204"] = json!({"description": "Done"}),
        }
        if let Some(content) = request {
            operation["requestBody"] = json!({"required": true, "content": content});
        }
        self.paths[path][method] = operation;
    }
}

pub(super) fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
    let mut api = Builder { schemas: settings.into_generator(), paths: json!({}) };
    let (bytes, text) = (Some(json!({"application/octet-stream": {}})), Some(json!({"text/plain": {}})));
    let step =
        json!({"application/json": {"schema": {"allOf": [api.schema::<OutcomeLine>(), api.schema::<Shown<'_>>()]}}});
    for (route, id, summary, bodies) in [
        ("post /v1/run", "run", "Runs a job", [api.json::<JobLine>(), api.json::<OutcomeLine>()]),
        ("post /v1/batch", "batch", "Runs a job for each line", [api.lines::<JobLine>(), api.lines::<OutcomeLine>()]),
        ("post /v1/sessions", "startSession", "Starts a session", [api.json::<NewSession>(), api.json::<SessionId>()]),
        ("delete /v1/sessions/{id}", "endSession", "Ends a session", [None, None]),
        ("post /v1/sessions/{id}/run", "runStep", "Runs a step", [api.json::<NewStep>(), Some(step)]),
        (
            "get /v1/sessions/{id}/export",
            "exportSession",
            "Saves a session; `?thin=true` leaves out its engine",
            [None, bytes.clone()],
        ),
        (
            "post /v1/sessions/import",
            "importSession",
            "Starts a session from a saved state",
            [bytes.clone(), api.json::<SessionId>()],
        ),
        ("post /v1/sessions/{id}/fork", "forkSession", "Starts a twin of a session", [None, api.json::<SessionId>()]),
        ("get /v1/sessions/{id}/files", "listFiles", "Lists the session's files", [None, api.json::<Files>()]),
        ("get /v1/sessions/{id}/files/{path}", "readFile", "Reads a file", [None, bytes.clone()]),
        ("put /v1/sessions/{id}/files/{path}", "writeFile", "Writes a file", [bytes, None]),
        (
            "post /run_code",
            "runCode",
            "As SandboxFusion",
            [api.json::<RunCodeRequest>(), api.json::<RunCodeResponse>()],
        ),
        ("get /v1/ping", "ping", "As SandboxFusion", [None, api.json::<String>()]),
        (
            "post /v1/sandbox/run",
            "sandboxRun",
            "As Dify's",
            [api.json::<SandboxRequest>(), api.json::<SandboxResponse>()],
        ),
        ("get /health", "health", "As Dify's", [None, api.json::<String>()]),
        ("post /mcp", "mcp", "MCP's streamable HTTP", [api.json::<Value>(), api.json::<Value>()]),
        ("get /metrics", "metrics", "For Prometheus", [None, text.clone()]),
        ("get /healthz", "healthz", "Whether it runs", [None, text.clone()]),
        ("get /readyz", "readyz", "Whether it takes jobs", [None, text]),
    ] {
        api.add(route, id, summary, bodies);
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "wexec", "version": env!("CARGO_PKG_VERSION")},
        "paths": api.paths,
        "components": {
            "schemas": api.schemas.take_definitions(true),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{"key": []}, {}],
    })
}
