//! The schemas of what is read or written by hand, for the server's description of itself.

use super::{JobLine, STATUSES, job_line};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeMap;

impl JsonSchema for JobLine {
    fn schema_name() -> Cow<'static, str> {
        "Job".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        job_line::Line::json_schema(generator)
    }
}

/// The language of a script.
#[derive(JsonSchema)]
#[schemars(rename = "Language", rename_all = "lowercase")]
#[expect(missing_docs, reason = "a description would turn the schema's list of names into one of alternatives")]
pub enum LanguageName {
    Python,
    JavaScript,
    TypeScript,
}

fn status(_: &mut SchemaGenerator) -> Schema {
    let known: Vec<_> = STATUSES.iter().map(|status| status.as_str()).collect();
    schemars::json_schema!({"type": "string", "examples": known})
}

/// How a job has ended. It leaves out the fields that do not apply, and a later release may add fields and statuses.
#[derive(JsonSchema)]
#[schemars(rename = "Outcome")]
#[expect(dead_code, reason = "`push_line` writes these fields, and a test compares the two")]
pub struct OutcomeLine {
    /// In a batch, the job's place, from 0.
    index: Option<u64>,
    /// That of the job.
    id: Option<Value>,
    /// In a batch, the line of a job that has failed, from 1.
    line: Option<u64>,
    #[schemars(schema_with = "status")]
    status: (),
    /// The result of a function or a step.
    output: Option<Value>,
    error: Option<String>,
    exit_code: Option<u8>,
    backtrace: Option<String>,
    stdout: Option<String>,
    stderr: Option<String>,
    /// Those that were collected, by their paths.
    files: Option<BTreeMap<String, String>>,
    /// This and the next three hold what is not UTF-8.
    output_base64: Option<String>,
    stdout_base64: Option<String>,
    stderr_base64: Option<String>,
    files_base64: Option<BTreeMap<String, String>>,
    /// The entries of `collect` that matched no file.
    unmatched: Option<Vec<String>>,
    usage: Usage,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "as for `OutcomeLine`")]
struct Usage {
    wall_ms: f64,
    cpu_ms: f64,
    queued_ms: f64,
    memory_bytes: u64,
    memory_refused: Option<bool>,
    fuel: Option<u64>,
    /// These three are there if the job has made an HTTP request.
    requests: Option<u64>,
    sent_bytes: Option<u64>,
    received_bytes: Option<u64>,
}
