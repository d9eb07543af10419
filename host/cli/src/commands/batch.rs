//! `wexec batch`.

use crate::bulk::{self, Plan, Request};
use crate::exit::{Exit, Failure};
use crate::flags::{Sandbox, Tenants};
use crate::input::{Inputs, Record, Wanted};
use bytes::Bytes;
use std::path::PathBuf;
use std::sync::Arc;
use wexec::{JobError, Limits};
use wexec_front::ceilings;
use wexec_front::registry::{Module, ModuleFiles};
use wexec_front::spec::{JobLine, JobSpec, LineModule, Target, escape_path, json, limit_table};

/// Run a stream of whole jobs, each with its own module and limits
///
/// Each line is a JSON object with the keys id, module, function, input, input_base64, args, stdin, stdin_base64,
/// env, config, files, collect, limits and tenant. Only module is required, or in its place module_base64, or source and
/// language. A line may lower a limit that a flag sets, but not raise it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  echo '{\"id\": 1, \"module\": \"a.wasm\", \"stdin\": \"1 2\", \"limits\": {\"timeout\": \"1s\"}}' | wexec batch
  wexec batch jobs.jsonl --timeout 10s --memory 256MiB -o verdicts.jsonl")]
pub(crate) struct Batch {
    /// One job on each line [default: stdin]
    jobs: Vec<PathBuf>,
    #[command(flatten)]
    flags: bulk::Flags,
    #[command(flatten)]
    sandbox: Sandbox,
    #[command(flatten)]
    tenants: Tenants,
}

impl Batch {
    pub(super) fn run(mut self) -> Result<Exit, Failure> {
        self.flags.usage = true;
        let options = self.flags.input_options(Wanted::Jobs, &self.sandbox);
        let inputs = Inputs::find(&self.jobs, options).map_err(Failure::usage)?;
        let pool = self.sandbox.pool(self.flags.workers, &self.tenants)?;
        if self.flags.nats.access().is_none() {
            self.sandbox.check_grants(&pool)?;
        }
        let mut reader = Reader {
            ceilings: self.sandbox.limits.0,
            reuse: self.flags.reuse,
            retries: self.flags.retries,
            modules: ModuleFiles::default(),
        };
        let read = move |record: &Record, contents: &Bytes| reader.read(contents, record.place.line);
        let plan = Plan { inputs, settings: Vec::new(), module: None, is_command: false, read };
        bulk::run(plan, &self.flags, &self.sandbox, &self.sandbox.registry(pool))
    }
}

/// Adds to each line its module, and what the command line says.
struct Reader {
    ceilings: Limits,
    reuse: bool,
    retries: u32,
    modules: ModuleFiles,
}

impl Reader {
    fn read(&mut self, record: &Bytes, line: u64) -> Request {
        let id = json::point(record, "/id").map(|id| id.get().into());
        match JobLine::parse(record, line).map_err(JobError::InvalidInput).and_then(|line| self.complete(line)) {
            Ok((job, path)) => {
                Request { id, module: path.map(|path| Arc::new((path, job.target.digest.into()))), job: Ok(job) }
            }
            Err(error) => Request { id, module: None, job: Err(error) },
        }
    }

    /// Also returns the path of the module, if that is a file.
    fn complete(&mut self, JobLine { module, target, input }: JobLine) -> Result<(JobSpec, Option<PathBuf>), JobError> {
        if let Some(excess) = ceilings::first_above(&target.limits, &self.ceilings) {
            return Err(JobError::InvalidInput(excess.explain("the command line")));
        }
        let (name, module, path) = match module {
            LineModule::File(path) => {
                let limit = limit_table::module_bytes(target.limits.or(self.ceilings));
                let module = self.modules.get(&path, limit, target.tenant.as_deref())?;
                (escape_path(&path), module, Some(path))
            }
            LineModule::Inline(name, bytes) => (name.to_owned(), Module { digest: blake3::hash(&bytes), bytes }, None),
        };
        let digest = module.digest.into();
        let target = Arc::new(Target { name, digest, reuse: self.reuse, retries: self.retries, ..target });
        Ok((JobSpec { target, module: module.bytes, input, index: 0 }, path))
    }
}
