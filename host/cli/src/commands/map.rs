//! `wexec map`.

use crate::bulk::{self, Plan, Request};
use crate::exit::{Exit, Failure};
use crate::flags::Sandbox;
use crate::input::{Format, Source, Wanted};
use crate::module::{self, Contents, Entry};
use crate::runner::{Input, NotRun, Runner, Target, Work};
use crate::{json, terminal};
use bytes::Bytes;
use std::path::PathBuf;
use std::sync::Arc;
use wexec::{InputKind, JobError, ModuleInfo, Pool};

/// Run one module over a stream of records, and write an outcome line for each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec map redact.wasm records.jsonl --values > clean.jsonl
  wexec map wordcount.wasm docs.json -o results.jsonl --id /url --failed again.jsonl
  wexec map wordcount.wasm docs.json -o results.jsonl --id /url --failed again.jsonl --resume")]
pub(crate) struct Map {
    /// A .wasm or .wat file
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
        let contents = Contents::read(&self.module, self.sandbox.limits.module_bytes())?;
        let source = Source::open(self.input.as_deref())?;
        let target = Arc::new(Target {
            function: self.function.clone(),
            args: self.args.clone(),
            reuse: self.flags.reuse,
            retries: self.flags.retries,
            ..Target::of(module::display(&self.module), &contents)
        });
        let pool = self.sandbox.host.pool(self.flags.workers)?;
        let mut runner = Runner::new(pool.clone(), self.sandbox.clone());
        let info = module::compiling(&self.module, || self.describe(&pool, &mut runner, &target, &contents.bytes))?;
        let entry = Entry::from_flags(&self.module, &info, self.function.as_deref(), &self.args)?;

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
                Format::Text => Ok(Input::Line(record.clone())),
                _ => json::check(record, line).map(|()| Input::Json(record.clone())).map_err(JobError::InvalidInput),
            };
            let work = input.map(|input| Work { target: target.clone(), module: contents.bytes.clone(), input });
            Request { work, id: None, module: None }
        };
        bulk::run(Plan { source, wanted, settings, module, read }, &self.flags, &self.sandbox, &pool, runner)
    }

    /// Finds out at the start what would otherwise be wrong with every record.
    fn describe(
        &self,
        pool: &Pool,
        runner: &mut Runner,
        target: &Target,
        module: &Bytes,
    ) -> Result<ModuleInfo, JobError> {
        if self.flags.access.nats.is_some() {
            // Its `init` may need what only a serving machine grants, so it is only loaded here for the error.
            let info =
                pool.plugin_bytes(module.clone()).name(&target.name).limits(self.sandbox.limits.limits()).inspect()?;
            if info.unmet_imports.is_empty() && info.host_functions.is_empty() {
                return Ok(info);
            }
        }
        runner.plugin(target, module).map(|plugin| plugin.info().clone()).map_err(|NotRun { error, printed }| {
            terminal::write_to_stderr(printed.joined(), false);
            error
        })
    }
}
