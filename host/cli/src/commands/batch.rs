//! `wexec batch`.

mod line;
mod modules;

use crate::bulk::{self, Plan};
use crate::exit::{Exit, Failure};
use crate::flags::Sandbox;
use crate::input::{Source, Wanted};
use crate::runner::Runner;
use bytes::Bytes;
use std::path::PathBuf;

/// Run a stream of whole jobs, each with its own module and limits
///
/// Each line is a JSON object with the keys id, module, function, input, input_base64, args, stdin, stdin_base64,
/// env, config, files, collect and limits. Only module is required. A limit that is given here as a flag is the most
/// that a line may ask for.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  echo '{\"id\": 1, \"module\": \"a.wasm\", \"stdin\": \"1 2\", \"limits\": {\"timeout\": \"1s\"}}' | wexec batch
  wexec batch jobs.jsonl --timeout 10s --memory 256MiB -o verdicts.jsonl")]
pub(crate) struct Batch {
    /// One job on each line [default: stdin]
    jobs: Option<PathBuf>,
    #[command(flatten)]
    flags: bulk::Flags,
    #[command(flatten)]
    sandbox: Sandbox,
}

impl Batch {
    pub(super) fn run(mut self) -> Result<Exit, Failure> {
        self.flags.usage = true;
        let source = Source::open(self.jobs.as_deref())?;
        let pool = self.sandbox.host.pool(self.flags.workers)?;
        self.sandbox.check_grants(&pool)?;
        let mut reader = line::Reader::new(self.sandbox.limits, self.flags.reuse, self.flags.retries);
        let read = move |record: &Bytes, line, _| reader.read(record, line);
        let plan = Plan { source, wanted: Wanted::Jobs, settings: Vec::new(), module: None, read };
        bulk::run(plan, &self.flags, &self.sandbox, &pool, Runner::new(pool.clone(), self.sandbox.clone()))
    }
}
