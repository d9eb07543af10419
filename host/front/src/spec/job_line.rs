//! A job as one line of JSON. `docs/cli.md` gives the keys.

use super::job::{JobInput, Target};
use super::serde_json_messages::without_position;
use super::{json, limit_table};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::path::PathBuf;
use wexec_core::Language;
use wexec_core::internals::script_name;

/// A pool keeps the name of a tenant for as long as it keeps its statistics.
const MAX_TENANT: usize = 256;

/// A job has either `module`, `module_base64`, or both `source` and `language`. It has at most one kind of input.
#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "an object that describes a job")]
pub(super) struct Line<'a> {
    /// Any value, which the outcome repeats.
    // It is read apart, so that it is echoed even if the rest is wrong.
    #[serde(default, rename = "id")]
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Value"))]
    _id: serde::de::IgnoredAny,
    /// A file. For a server, it is the name of one in `--modules`.
    module: Option<PathBuf>,
    /// The bytes of a wasm module.
    module_base64: Option<String>,
    source: Option<String>,
    #[cfg_attr(feature = "schema", schemars(with = "Option<super::LanguageName>"))]
    language: Option<Language>,
    /// For a script, in place of its language's own.
    engine: Option<String>,
    /// Without one, a program runs, or a plugin's only function.
    function: Option<String>,
    tenant: Option<String>,
    #[serde(default, borrow, deserialize_with = "even_null")]
    #[cfg_attr(feature = "schema", schemars(with = "serde_json::Value"))]
    input: Option<&'a RawValue>,
    input_base64: Option<String>,
    stdin: Option<String>,
    stdin_base64: Option<String>,
    args: Option<Vec<String>>,
    env: Option<BTreeMap<String, String>>,
    config: Option<BTreeMap<String, String>>,
    /// What to put in the scratch folder, by path.
    files: Option<BTreeMap<String, FileContents>>,
    /// Files, folders or globs to take out of the scratch folder.
    collect: Option<Vec<String>>,
    /// Such as `{"timeout": "2s", "memory": "64MiB"}`.
    limits: Option<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged, deny_unknown_fields, expecting = "a file is a string, or an object with the key `base64`")]
enum FileContents {
    Text(String),
    Binary { base64: String },
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

fn base64(key: &str, text: &str) -> Result<Bytes, String> {
    // Python's `encodebytes` and the `base64` program wrap their lines.
    let text: String = text.split_ascii_whitespace().collect();
    BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|error| format!("`{key}` is not base64: {error}"))
}

/// The module of a [`JobLine`].
pub enum LineModule {
    /// The path of its file.
    File(PathBuf),
    /// One that is in the line itself, and a name that says its language if it is a script.
    Inline(&'static str, Bytes),
}

/// A job whose module has not been read.
pub struct JobLine {
    /// What it runs.
    pub module: LineModule,
    /// It has no name and no digest yet.
    pub target: Target,
    /// What the job gets.
    pub input: JobInput,
}

impl JobLine {
    /// Reads `record`, which is at `line` of its file. The error says what is wrong with it.
    pub fn parse(record: &Bytes, line: u64) -> Result<Self, String> {
        json::check(record, line).map_err(|why| format!("{why}; a batch has one whole job on each line"))?;
        if !record.trim_ascii_start().starts_with(b"{") {
            return Err("a batch has one JSON object on each line, such as {\"module\": \"a.wasm\"}".to_owned());
        }
        let job: Line<'_> = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(record))
            .map_err(|error| without_position(&error))?;
        let module = match (job.module, job.module_base64, job.source, job.language) {
            (Some(path), None, None, None) => LineModule::File(path),
            (None, Some(text), None, None) => LineModule::Inline("module.wasm", base64("module_base64", &text)?),
            (None, None, Some(source), Some(language)) => LineModule::Inline(script_name(language), source.into()),
            (None, None, None, None) => return Err("missing field `module`".to_owned()),
            _ => return Err("give either `module`, or both `source` and `language`, or `module_base64`".to_owned()),
        };
        if job.tenant.as_ref().is_some_and(|name| name.len() > MAX_TENANT) {
            return Err(format!("the name of a `tenant` can have at most {MAX_TENANT} bytes"));
        }
        let limits = limit_table::from_json(&job.limits.unwrap_or_default())?;
        let input = match (job.input, job.input_base64, job.stdin, job.stdin_base64) {
            (None, None, None, None) => JobInput::None,
            (Some(value), None, None, None) => JobInput::Field(record.slice_ref(value.get().as_bytes())),
            (None, Some(text), None, None) => JobInput::Raw(base64("input_base64", &text)?),
            (None, None, Some(text), None) => JobInput::Raw(text.into()),
            (None, None, None, Some(text)) => JobInput::Raw(base64("stdin_base64", &text)?),
            _ => return Err("give only one of `input`, `input_base64`, `stdin` and `stdin_base64`".to_owned()),
        };
        let files = job.files.into_iter().flatten().map(|(path, contents)| match contents {
            FileContents::Text(text) => Ok((path, text.into())),
            FileContents::Binary { base64: text } => base64("files", &text).map(|bytes| (path, bytes)),
        });
        let target = Target {
            engine: job.engine,
            function: job.function,
            tenant: job.tenant,
            args: job.args.unwrap_or_default(),
            env: job.env.into_iter().flatten().collect(),
            config: job.config.into_iter().flatten().collect(),
            files: files.collect::<Result<_, _>>()?,
            collect: job.collect.unwrap_or_default(),
            limits,
            ..Target::default()
        };
        Ok(Self { module, target, input })
    }
}
