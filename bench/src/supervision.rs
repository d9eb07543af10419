//! How promptly the pool stops a guest, and what it costs when idle.

use crate::Bench;
use crate::calls::{bytes, echo_many, echoes};
use crate::measure::{Samples, Target, compare, mebibytes, per_unit, proc_field, state};
use anyhow::{Result, ensure};
use std::time::Duration;
use wexec::{Limits, Status};

pub(crate) fn all(bench: &Bench) -> Result<()> {
    lateness(bench)?;
    idle(bench)
}

fn lateness(bench: &Bench) -> Result<()> {
    let plugin = bench.pool(1)?.plugin_bytes(r#"(module (func (export "_start") (loop (br 0))))"#).load()?;
    let late = |round: u64| {
        // Deadlines fall anywhere between two ticks.
        let timeout = Duration::from_micros(5000 + round * 37 % 2000);
        let took = per_unit(1, || {
            ensure!(
                plugin.command().limits(Limits::default().timeout(timeout)).run().status() == Status::Timeout,
                "it did not time out"
            );
            Ok(())
        });
        let slept = per_unit(1, || {
            std::thread::sleep(timeout);
            Ok(())
        });
        anyhow::Ok((took?.saturating_sub(timeout), slept?.saturating_sub(timeout)))
    };
    late(0)?;
    let (ours, bare): (Vec<_>, Vec<_>) = (0..1500).map(late).collect::<Result<_>>()?;
    let [ours, bare] = [ours, bare].map(Samples::new);
    compare("lateness of a timeout, as the caller sees it", &ours, "`nanosleep`", &bare, Target::None);
    let [ours, bare] = [ours, bare].map(|samples| Samples::new(vec![samples.at(0.99)]));
    compare("  its p99", &ours, "`nanosleep`", &bare, Target::Time(2.0));
    Ok(())
}

fn idle(bench: &Bench) -> Result<()> {
    let pool = bench.pool(bench.cores)?;
    let [echo, _] = echoes(bench, &pool)?;
    echo_many(&echo, &bytes(64), 10_000)?;
    let workers = pool.stats().workers;
    // Each thread of wexec's has its time on a core, in nanoseconds, and how often it was given one.
    let activity = || -> Result<[u64; 2]> {
        let mut totals = [0; 2];
        for pid in workers.iter().chain([&std::process::id()]) {
            for task in std::fs::read_dir(format!("/proc/{pid}/task"))? {
                let task = task?.path();
                if matches!(
                    &*std::fs::read_to_string(task.join("comm"))?,
                    "wexec-worker\n" | "wexec-pool\n" | "wexec-task\n"
                ) {
                    let numbers: Vec<u64> = std::fs::read_to_string(task.join("schedstat"))?
                        .split_whitespace()
                        .flat_map(str::parse)
                        .collect();
                    totals = [totals[0] + numbers[0], totals[1] + numbers[2]];
                }
            }
        }
        Ok(totals)
    };
    std::thread::sleep(Duration::from_secs(3));
    let before = activity()?;
    ensure!(before[1] > 0, "the kernel keeps no scheduler statistics");
    std::thread::sleep(Duration::from_secs(3));
    let [cpu, wakeups] = activity().map(|after| [after[0] - before[0], after[1] - before[1]])?;
    let private = mebibytes(proc_field(workers[0], "status", "RssAnon")?);
    state(
        "an idle pool, for 3 s",
        format!("{cpu} ns of CPU, {wakeups} wake-ups, {private} private to a worker"),
        Some(("none", cpu + wakeups == 0)),
    );
    Ok(())
}
