//! The flags that `map` and `batch` share.

use super::values::layout::Layout;
use crate::flags::Sandbox;
use crate::flags::limits;
use crate::flags::nats::NatsFlags;
use crate::input::{self, Options, Quoting, Wanted};
use encoding_rs::Encoding;
use serde_json::{Value, json};
use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;
use wexec::Limit;
use wexec_front::spec::limit_table;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// How many jobs run at once [default: the number of cores]
    #[arg(short = 'j', long, value_name = "N")]
    pub(crate) workers: Option<NonZeroUsize>,
    /// Write outcomes to FILE, and what --resume needs to FILE.resume
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    /// Continue the run that wrote FILE
    #[arg(long, requires = "output")]
    pub(super) resume: bool,
    /// Run the records that failed in FILE again, with a module that may have changed, and then continue
    #[arg(long, requires = "output", conflicts_with = "overwrite")]
    pub(super) redo_failed: bool,
    /// Replace the files of --output and --failed if they are not empty
    #[arg(long, conflicts_with = "resume")]
    pub(super) overwrite: bool,
    /// Print bare outputs, and send failures to stderr
    #[arg(long)]
    pub(super) values: bool,
    /// With --values, write a line for each element of an array, and none for null
    #[arg(long)]
    pub(super) flatten: bool,
    /// With --values, how to write results [default: jsonl]
    #[arg(long, value_name = "FORMAT")]
    pub(super) output_format: Option<OutputFormat>,
    /// The columns of a table of results, as in id,price; other keys are left out [default: the first result's keys]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = column)]
    pub(super) columns: Vec<String>,
    /// In a table of results, put no ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub(super) no_formula_guard: bool,
    /// What quotes mean in tables, both read and written [default: double, unless a TSV leaves that in doubt]
    #[arg(long, value_name = "STYLE")]
    pub(super) quoting: Option<Quoting>,
    /// Skip the first N lines of each input, such as a title above the header
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) skip_lines: u64,
    /// The encoding of text that is neither UTF-8 nor UTF-16, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = input::encoding)]
    pub(super) encoding: Option<&'static Encoding>,
    /// Show no progress and no summary
    #[arg(short, long)]
    pub(super) quiet: bool,
    /// Write outcomes as jobs end, not in the order of the input
    #[arg(long)]
    pub(super) unordered: bool,
    /// Add each job's time and memory (batch always does)
    #[arg(long)]
    pub(crate) usage: bool,
    /// Keep instances between jobs: faster, but jobs share memory
    #[arg(long, conflicts_with_all = ["seed", "clock"])]
    pub(crate) reuse: bool,
    /// Echo this part of each record as `id`, such as /user/id
    #[arg(long, value_name = "POINTER", value_parser = pointer)]
    pub(super) id: Option<String>,
    /// Keep the records that failed in FILE, ready to run again
    #[arg(long, value_name = "FILE")]
    pub(super) failed: Option<PathBuf>,
    /// Run a job that crashed or timed out up to N more times
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) retries: u32,
    /// Start no job after N have failed
    #[arg(long, value_name = "N")]
    pub(super) max_failures: Option<NonZeroUsize>,
    #[command(flatten)]
    pub(crate) nats: NatsFlags,
    /// Give up after the server, or anyone to serve the jobs, has been missing for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = limits::duration)]
    pub(super) nats_wait: Limit<Duration>,
}

fn pointer(text: &str) -> Result<String, String> {
    if text.starts_with('/') { Ok(text.to_owned()) } else { Err(format!("write a JSON pointer, such as `/{text}`")) }
}

fn column(text: &str) -> Result<String, Infallible> {
    Ok(text.trim().to_owned())
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum OutputFormat {
    /// One JSON value on each line
    Jsonl,
    /// A table whose header is --columns, or the keys of the first result
    Csv,
    /// The same, with tabs
    Tsv,
}

impl Flags {
    pub(crate) fn input_options(&self, wanted: Wanted, sandbox: &Sandbox) -> Options {
        Options {
            wanted,
            takes_files: false,
            encoding: self.encoding,
            types: Vec::new(),
            quoting: self.quoting,
            skip_lines: self.skip_lines,
            max_len: limit_table::input_bytes(sandbox.limits.0),
            spools: self.failed.is_some(),
        }
    }

    /// Whether the run builds on an earlier one.
    pub(super) fn continues(&self) -> bool {
        self.resume || self.redo_failed
    }

    /// Records that run again have to end in their order, since each takes the next place that is free.
    pub(super) fn is_unordered(&self) -> bool {
        self.unordered && !self.redo_failed
    }

    /// What sets cells apart, if results are written as a table.
    pub(super) fn separator(&self) -> Option<u8> {
        match self.output_format.filter(|_| self.values)? {
            OutputFormat::Jsonl => None,
            OutputFormat::Csv => Some(b','),
            OutputFormat::Tsv => Some(b'\t'),
        }
    }

    /// How results are written, if that is as a table.
    pub(super) fn layout(&self) -> Option<Layout> {
        Some(Layout {
            separator: self.separator()?,
            has_quotes: self.quoting != Some(Quoting::None),
            guards_formulas: !self.no_formula_guard,
        })
    }

    /// Those that shape outcomes, which a resumed run has to repeat. One that the first release lacked is `null` unless
    /// it is set.
    pub(super) fn settings(&self, sandbox: &Sandbox) -> Vec<(&'static str, Value)> {
        let grants = &sandbox.grants;
        let mounts = |mounts: &[(PathBuf, String)]| {
            mounts.iter().map(|(host, guest)| json!([host.to_string_lossy(), guest])).collect()
        };
        let packages: Vec<_> = grants.scripts.packages.iter().map(|path| path.to_string_lossy()).collect();
        vec![
            ("--config", json!(grants.config)),
            ("--env", json!(grants.env)),
            ("--scratch", json!(grants.scratch)),
            ("--dir", mounts(&grants.dir)),
            ("--dir-rw", mounts(&grants.dir_rw)),
            ("--id", json!(self.id)),
            ("--failed", json!(self.failed.as_ref().map(|path| path.to_string_lossy()))),
            ("--values", json!(self.values)),
            ("--engine", json!(grants.scripts.engine)),
            ("--rich-values", json!(grants.scripts.rich_values.then_some(true))),
            ("--unordered", json!(self.unordered)),
            ("--usage", json!(self.usage)),
            ("--flatten", json!((self.flatten && self.values).then_some(true))),
            ("--output-format", json!(self.separator())),
            ("--columns", json!(self.layout().and(Some(&self.columns)).filter(|columns| !columns.is_empty()))),
            ("--no-formula-guard", json!(self.layout().and(self.no_formula_guard.then_some(true)))),
            // `double` reads every row as the default does, so a run that has stopped at a doubt can go on with it.
            ("--quoting", json!((self.quoting == Some(Quoting::None)).then_some("none"))),
            ("--skip-lines", json!(Some(self.skip_lines).filter(|&lines| lines > 0))),
            ("--encoding", json!(self.encoding.map(Encoding::name))),
            ("--packages", json!(Some(packages).filter(|packages| !packages.is_empty()))),
            ("--seed", json!(sandbox.repeat.seed)),
            ("--clock", json!(sandbox.repeat.clock.map(|start| start.to_string()))),
            ("--host-fn", json!(Some(&grants.host_fn).filter(|functions| !functions.is_empty()))),
        ]
    }
}
