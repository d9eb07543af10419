//! `wexec map`.

use crate::bulk::{self, Plan, Request};
use crate::exit::{Exit, Failure};
use crate::flags::{Sandbox, Tenants};
use crate::input::{Format, Source, Wanted};
use crate::module;
use bytes::Bytes;
use std::path::PathBuf;
use std::sync::Arc;
use wexec::{InputKind, JobError, ModuleInfo};
use wexec_core::registry::{Module, Registry, from_bytes};
use wexec_core::spec::{Entry, JobInput, JobSpec, Target, escape_path, json, limit_table};

/// Run one module over a stream of records, and write an outcome line for each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec map redact.wasm records.jsonl --values > clean.jsonl
  wexec map wordcount.wasm docs.json -o results.jsonl --id /url --failed again.jsonl
  wexec map wordcount.wasm docs.json -o results.jsonl --id /url --failed again.jsonl --resume")]
pub(crate) struct Map {
    /// A module (.wasm or .wat), or a script (.py, .js or .mjs)
    module: PathBuf,
    /// JSON Lines, JSON values or one array [default: stdin]
    input: Option<PathBuf>,
    /// The function to call, unless there is only one or the module is a command
    #[arg(short, long)]
    function: Option<String>,
    /// Pass each line as a string
    #[arg(long)]
    text: bool,
    /// How the input is laid out [default: decided from its start]
    #[arg(long, value_name = "FORMAT", conflicts_with = "text")]
    input_format: Option<InputFormat>,
    /// The arguments of a command, which gets each line on stdin
    #[arg(last = true)]
    args: Vec<String>,
    #[command(flatten)]
    flags: bulk::Flags,
    #[command(flatten)]
    sandbox: Sandbox,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum InputFormat {
    /// One record on each line
    Jsonl,
    /// One array of records, or records on any number of lines
    Json,
}

impl Map {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let contents = Module::read(&self.module, limit_table::module_bytes(self.sandbox.limits.0))?;
        let source = Source::open(self.input.as_deref())?;
        let target = Arc::new(Target {
            function: self.function.clone(),
            args: self.args.clone(),
            reuse: self.flags.reuse,
            retries: self.flags.retries,
            name: escape_path(&self.module),
            digest: contents.digest.into(),
            ..Target::default()
        });
        let registry = self.sandbox.registry(self.sandbox.host.pool(self.flags.workers, &Tenants::default())?);
        let info = module::compiling(&self.module, || self.describe(&registry, &target, &contents.bytes))?;
        let entry = module::choose_entry(&self.module, &info, self.function.as_deref(), &self.args)?;

        let takes_bytes = matches!(entry, Entry::Command | Entry::Function(_, InputKind::Bytes));
        let wanted = match self.input_format {
            Some(InputFormat::Jsonl) => Wanted::JsonLines,
            Some(InputFormat::Json) => Wanted::Json,
            None if self.text || takes_bytes && !source.is_named_json() => Wanted::Text,
            None => Wanted::AnyJson,
        };
        let name = if let Entry::Function(name, _) = entry { name } else { "_start" };
        let settings = vec![
            ("--function", name.into()),
            ("--text", (wanted == Wanted::Text).into()),
            ("-- ARGS", self.args.clone().into()),
        ];
        let module = Some((self.module.clone(), contents.digest));
        let read = move |record: &Bytes, line, format| {
            let input = match format {
                Format::Text => Ok(JobInput::Line(record.clone())),
                _ => json::check(record, line).map(|()| JobInput::Json(record.clone())).map_err(JobError::InvalidInput),
            };
            let job = input.map(|input| JobSpec { target: target.clone(), module: contents.bytes.clone(), input });
            Request { job, id: None, module: None }
        };
        bulk::run(Plan { source, wanted, settings, module, read }, &self.flags, &self.sandbox, &registry)
    }

    /// Finds out at the start what would otherwise be wrong with every record.
    fn describe(&self, registry: &Registry, target: &Target, module: &Bytes) -> Result<ModuleInfo, JobError> {
        if self.flags.nats.access().is_some() {
            // Its `init` may need what only a serving machine grants, so it is only loaded here for the error.
            let info = from_bytes(registry.pool(), &target.name, module.clone()).limits(registry.limits()).inspect()?;
            if info.unmet_imports.is_empty() && info.host_functions.is_empty() {
                return Ok(info);
            }
        }
        match registry.plugin(target, module) {
            Ok(plugin) => Ok(plugin.info().clone()),
            Err(outcome) => {
                module::show_printed(&outcome);
                Err(outcome.into_result().err().unwrap_or(JobError::Cancelled))
            }
        }
    }
}
