//! `wexec status`.

use crate::exit::{Exit, Failure};
use crate::flags::nats::NatsFlags;
use crate::terminal;
use std::fmt::Write;
use wexec_cluster::Machine;

/// List the machines that serve on a NATS server, and the runs that wait for them
#[derive(clap::Args)]
#[command(mut_arg("nats", |nats| nats.required(true)), after_help = "\
Examples:
  wexec status --nats nats://127.0.0.1:4222")]
pub(crate) struct Status {
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    nats: NatsFlags,
}

impl Status {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let access = self.nats.access().ok_or_else(|| Failure::usage("`--nats` is required"))?;
        let status = wexec_cluster::Status::ask(&access).map_err(Failure::of_serving)?;
        if self.json {
            return terminal::print(serde_json::to_string(&status).map_err(Failure::internal)? + "\n")
                .map(|()| Exit::OK);
        }
        let mut text = format!("machines: {}\n", status.machines.len());
        for machine in &status.machines {
            let _ = writeln!(text, "  {}", describe(machine));
        }
        let _ = writeln!(text, "runs that are waiting: {}", status.runs.len());
        for run in &status.runs {
            let gone = if run.abandoned { "; its client has gone" } else { "" };
            let _ = writeln!(text, "  {}  chunks: {}{gone}", run.id, run.chunks);
        }
        terminal::print(text).map(|()| Exit::OK)
    }
}

fn describe(machine: &Machine) -> String {
    let Machine { name: Some(name), version: Some(version), workers, .. } = machine else {
        return format!("one of the first release, with {} workers; upgrade it to see more", machine.workers);
    };
    let [busy, queued] = [machine.busy, machine.queued].map(Option::unwrap_or_default);
    let served = machine.served.unwrap_or_default();
    let mut line =
        format!("{name}  wexec {version}  {busy} of {workers} workers busy, {queued} jobs queued, {served} served");
    let cannot_pull = machine.cannot_pull.as_ref().map(|why| format!("cannot get jobs: {why}"));
    for remark in
        [machine.draining.then(|| "draining".to_owned()), cannot_pull, machine.held_up.clone()].iter().flatten()
    {
        let _ = write!(line, "; {remark}");
    }
    line
}
