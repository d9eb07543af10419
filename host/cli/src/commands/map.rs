//! `wexec map`.

use crate::bulk::{self, Plan, Request};
use crate::exit::{Exit, Failure};
use crate::flags::{Sandbox, Tenants};
use crate::input::{self, ColumnType, Format, Inputs, Options, Record, Wanted};
use crate::module;
use bytes::Bytes;
use std::path::PathBuf;
use std::sync::Arc;
use wexec::{InputKind, JobError, ModuleInfo, ModuleKind};
use wexec_front::registry::{Module, Registry, from_bytes};
use wexec_front::spec::{Entry, JobInput, JobSpec, Target, escape_path, limit_table};

/// Run one module over a stream of records, and write an outcome line for each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec map redact.wasm records.jsonl --values > clean.jsonl
  wexec map price.wasm orders.csv.gz --types price=number --values --output-format csv -o priced.csv
  wexec map markdown.wasm --files --text docs
  wexec map wordcount.wasm docs.json -o results.jsonl --id /url
  wexec map wordcount.wasm docs.json -o results.jsonl --id /url --resume
  wexec map wordcount.wasm docs.json -o results.jsonl --id /url --redo-failed")]
pub(crate) struct Map {
    /// A module (.wasm or .wat), or a script (.py, .js, .ts and the like)
    module: PathBuf,
    /// JSON Lines, JSON, CSV or TSV, plain or packed with gzip or zstd; several are read in turn [default: stdin]
    input: Vec<PathBuf>,
    /// The function to call, unless there is only one or the module is a command
    #[arg(short, long)]
    function: Option<String>,
    /// Pass each line as a string
    #[arg(long)]
    text: bool,
    /// How the input is laid out [default: decided from its name and start]
    #[arg(long, value_name = "FORMAT", conflicts_with = "text")]
    input_format: Option<InputFormat>,
    /// Convert columns of CSV or TSV from strings, as in price=number,paid=bool
    #[arg(long, value_name = "COLUMN=TYPE", value_delimiter = ',', value_parser = input::column_type)]
    types: Vec<(String, ColumnType)>,
    /// Make each file in the folders INPUT one record, with its path as `id`
    #[arg(long, requires = "input", conflicts_with_all = ["input_format", "skip_lines"])]
    files: bool,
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
    /// A header, and a record in each row; with commas, semicolons, tabs or bars
    Csv,
    /// The same; a single column may have commas in it
    Tsv,
}

impl Map {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let contents = Module::read(&self.module, limit_table::module_bytes(self.sandbox.limits.0))?;
        let options = self.flags.input_options(Wanted::Any, &self.sandbox);
        let options = Options { takes_files: self.files, types: self.types.clone(), ..options };
        let mut inputs = Inputs::find(&self.input, options).map_err(Failure::usage)?;
        let target = Arc::new(Target {
            function: self.function.clone(),
            args: self.args.clone(),
            reuse: self.flags.reuse,
            retries: self.flags.retries,
            name: escape_path(&self.module),
            digest: contents.digest.into(),
            ..Target::default()
        });
        self.sandbox.grants.scripts.require_script(&target.name)?;
        let registry = self.sandbox.registry(self.sandbox.pool(self.flags.workers, &Tenants::default())?);
        let info = module::compiling(&self.module, || self.describe(&registry, &target, &contents.bytes))?;
        let entry = module::choose_entry(&self.module, &info, self.function.as_deref(), &self.args)?;

        self.sandbox.check_host_fns(&info);

        let takes_bytes = matches!(entry, Entry::Command | Entry::Function(_, InputKind::Bytes));
        let wanted = match self.input_format {
            Some(InputFormat::Jsonl) => Wanted::JsonLines,
            Some(InputFormat::Json) => Wanted::Json,
            Some(InputFormat::Csv) => Wanted::Csv,
            Some(InputFormat::Tsv) => Wanted::Tsv,
            None if self.text => Wanted::Text,
            None if takes_bytes => Wanted::Bytes,
            None => Wanted::Any,
        };
        inputs.options.wanted = wanted;
        let name = if let Entry::Function(name, _) = entry { name } else { "_start" };
        let is_text = self.text || wanted == Wanted::Bytes && inputs.sources[0].extension() != "json";
        let types: Vec<_> = self.types.iter().map(|(name, ty)| format!("{name}={ty:?}")).collect();
        let settings = vec![
            ("--function", name.into()),
            ("--text", is_text.into()),
            ("-- ARGS", self.args.clone().into()),
            ("--types", Some(types).filter(|types| !types.is_empty()).into()),
            ("--files", self.files.then_some(true).into()),
        ];
        let (module, is_command) = (Some((self.module.clone(), contents.digest)), entry == Entry::Command);
        let read = move |record: &Record, bytes: &Bytes| {
            let input = match (record.place.origin.format, wanted) {
                (Format::File, _) if takes_bytes => Ok(JobInput::Raw(bytes.clone())),
                (Format::Text, _) if takes_bytes => Ok(JobInput::Line(bytes.clone())),
                (_, Wanted::Text) => Record::check_text(bytes).map(|()| JobInput::Line(bytes.clone())),
                _ => record.check_json(bytes).map(|()| JobInput::Json(bytes.clone())),
            };
            let job =
                input.map(|input| JobSpec { target: target.clone(), module: contents.bytes.clone(), input, index: 0 });
            Request { job, id: None, module: None }
        };
        bulk::run(Plan { inputs, settings, module, is_command, read }, &self.flags, &self.sandbox, &registry)
    }

    /// Finds out at the start what would otherwise be wrong with every record.
    fn describe(&self, registry: &Registry, target: &Target, module: &Bytes) -> Result<ModuleInfo, JobError> {
        if self.flags.nats.access().is_some() {
            // Its `init` may need what only a serving machine grants, so it is only loaded here for the error.
            let info = from_bytes(registry.pool(), &target.name, module.clone()).limits(registry.limits()).inspect()?;
            // The text of a CommonJS script may not show the function.
            let is_listed = |name: &String| info.functions.iter().any(|function| function.name == *name);
            let may_be_hidden = info.kind == ModuleKind::Script && !self.function.as_ref().is_none_or(is_listed);
            if info.unmet_imports.is_empty() && info.host_functions.is_empty() && !may_be_hidden {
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
