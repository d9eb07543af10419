//! `wexec map` through a NATS server on this machine, which shares its cores with the workers.

use crate::measure::{Target, compare, per_unit, race, state};
use crate::workloads::calibrate;
use crate::{Bench, logic};
use anyhow::{Context, Result, ensure};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// Dropping it kills it.
struct Daemon(Child);

impl Daemon {
    /// Starts `command`, and returns the rest of the first line of its stderr that has `marker`.
    fn start(command: &mut Command, marker: &str) -> Result<(Self, String)> {
        let mut daemon =
            Self(command.stderr(Stdio::piped()).spawn().with_context(|| format!("cannot run {command:?}"))?);
        let mut lines =
            BufReader::new(daemon.0.stderr.as_mut().context("there is no stderr")?).lines().map_while(Result::ok);
        let rest = lines.find_map(|line| Some(line.split_once(marker)?.1.to_owned()));
        Ok((daemon, rest.with_context(|| format!("{command:?} did not start"))?))
    }

    fn cpu(&self) -> Result<Duration> {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", self.0.id()))?.flatten();
        let nanos = tasks.filter_map(|task| {
            std::fs::read_to_string(task.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
        });
        Ok(Duration::from_nanos(nanos.sum()))
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(crate) fn all(bench: &Bench) -> Result<()> {
    let mut server = Command::new("nats-server");
    server.args(["-js", "-a", "127.0.0.1", "-p", "-1", "-sd"]).arg(bench.path("nats"));
    let (server, address) = Daemon::start(&mut server, "Listening for client connections on ")?;
    let _serve = Daemon::start(bench.wexec("serve").args(["--nats", &address]), "serving")?;
    let map = |function: &str, (record, result): (&str, &str), jobs: usize, flags: &[&str]| {
        std::fs::write(bench.path("jobs"), format!("{record}\n").repeat(jobs))?;
        let mut command = bench.wexec("map");
        command.arg(bench.guest("bench_ours")).arg(bench.path("jobs")).args(["--values", "-f", function]).args(flags);
        per_unit(jobs, || {
            ensure!(command.output()?.stdout == format!("{result}\n").repeat(jobs).as_bytes(), "the output is wrong");
            Ok(())
        })
    };

    let len = calibrate(&bench.pool(1)?.load(bench.guest("bench_ours"))?.function("compute")?, 1000.0)?;
    let (record, result, remote) = (len.to_string(), logic::compute(len).to_string(), ["--nats", &address]);
    let compute = |flags| map("compute", (&record, &result), 3000 * bench.cores, flags);
    let [through, local] = race(5, [&mut || compute(&remote), &mut || compute(&[])])?;
    compare("jobs of 1 ms through NATS", &through, "a local `wexec map`", &local, Target::Rate(0.8));

    let server_cpu = |jobs: usize, work: &dyn Fn() -> Result<Duration>| {
        let before = server.cpu()?;
        work().and_then(|_| Ok((server.cpu()? - before) / jobs as u32))
    };
    let [cpu] = race(3, [&mut || server_cpu(3000 * bench.cores, &|| compute(&remote))])?;
    state("  the server's CPU for each of them", cpu, None);
    let text = "x".repeat(100_000);
    let [cpu] = race(3, [&mut || server_cpu(1000, &|| map("echo", (&text, &format!("\"{text}\"")), 1000, &remote))])?;
    state("  the server's CPU for an echo of 100 kB", cpu, None);
    Ok(())
}
