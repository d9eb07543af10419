//! `wexec team`.

use crate::exit::{Exit, Failure};
use crate::flags::Sandbox;
use crate::input::InputFlags;
use crate::{module, signals, terminal};
use std::path::PathBuf;
use wexec::{Outcome, Status};
use wexec_front::registry::expecting;
use wexec_front::spec::{Entry, Heading, LineOptions, Value, limit_table, push_line};

/// Call one function on a team of workers at once, and print an outcome line for each
///
/// It exits as `run` would for the worker that failed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec team kmeans.wasm -n 4 -f demo -i '{\"points\": 100000, \"k\": 3, \"rounds\": 20}'
  wexec team pipeline.wasm -n 6 --groups 3 --input-file batch.json")]
pub(crate) struct Team {
    /// A plugin, as a .wasm or .wat file
    module: PathBuf,
    /// The size of the team
    #[arg(short = 'n', long, value_name = "N")]
    workers: usize,
    /// How many equal groups it is split into
    #[arg(long, value_name = "G", default_value_t = 1)]
    groups: usize,
    /// The function to call, unless there is only one
    #[arg(short, long)]
    function: Option<String>,
    #[command(flatten)]
    input: InputFlags,
    /// Add each worker's time and memory
    #[arg(long)]
    usage: bool,
    #[command(flatten)]
    sandbox: Sandbox,
}

impl Team {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let (mut out, mut errors) = (Vec::new(), Vec::new());
        for (worker_id, outcome) in (0..).zip(self.outcomes()?) {
            let heading = Heading { worker_id: Some(worker_id), ..Heading::default() };
            push_line(&mut out, &outcome, heading, LineOptions { usage: self.usage, attempts: false });
            errors.extend(outcome.into_result().err());
        }
        signals::stop_checking();
        signals::fatal_during(|| terminal::print(out))?;
        // The others lost their state because of the one that did not.
        Ok(errors.iter().min_by_key(|error| error.status() == Status::StateLost).map_or(Exit::OK, Exit::of))
    }

    fn outcomes(&self) -> Result<Vec<Outcome<Value>>, Failure> {
        let loaded = module::load(
            expecting(self.sandbox.host.pool_for_one_job()?.plugin(&self.module), self.function.as_deref()),
            &self.module,
            &self.sandbox,
        );
        module::show_printed(&loaded);
        let plugin = loaded.into_result()?;
        let entry = module::choose_entry(&self.module, plugin.info(), self.function.as_deref(), &[])?;
        let Entry::Function(name, _) = entry else {
            return Err(Failure::usage("a team calls a function of a plugin, but this module is a command"));
        };
        let team = plugin.team(self.workers).groups(self.groups).start()?;
        Ok(team.submit(name, &self.input.read(entry, limit_table::input_bytes(self.sandbox.limits.0))?).outcomes())
    }
}
