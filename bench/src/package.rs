//! The Python package, beside what its users would otherwise take.

use crate::Bench;
use crate::measure::{Target, compare, race};
use crate::peers::Peers;
use anyhow::{Context, Result};

/// As in `package.py`.
const JOBS_IN_A_MAP: u32 = 1000;
const CALLS_IN_A_STEP: u32 = 1000;

fn start(bench: &Bench) -> Result<Peers> {
    let wheel = bench.target.join("bench-wheel").read_dir().ok().and_then(|mut entries| entries.next());
    let wheel = wheel.context("there is no wheel; `cargo xtask bench` builds it")??.path();
    Peers::start(bench, "package.py", &[bench.guest("bench_ours"), bench.guest("bench_peer")], &[wheel])
}

pub(crate) fn calls(bench: &Bench) -> Result<()> {
    let python = start(bench)?;
    let [ours, extism] = race(15, [&mut || python.time("call", 5000), &mut || python.time("extism", 5000)])?;
    compare("`call` from Python, fresh", &ours, "Extism's SDK, reused", &extism, Target::Time(1.0));

    let map = |name, count| Ok(python.time(name, count)? / JOBS_IN_A_MAP);
    let [ours, processes, pebble] =
        race(15, [&mut || map("map", 10), &mut || map("processes", 1), &mut || map("pebble", 1)])?;
    compare("`map` from Python, fresh", &ours, "`ProcessPoolExecutor.map`", &processes, Target::Rate(10.0));
    compare("`map` from Python, fresh", &ours, "pebble", &pebble, Target::Rate(10.0));
    Ok(())
}

pub(crate) fn sessions(bench: &Bench) -> Result<()> {
    let python = start(bench)?;
    let [ours, monty] = race(15, [&mut || python.time("eval", 1000), &mut || python.time("monty", 500)])?;
    compare("`python.eval(\"1+2\")`", &ours, "Monty, checkout and run", &monty, Target::Time(0.8));

    let call = |name| Ok(python.time(name, 2)? / CALLS_IN_A_STEP);
    let [ours, monty] = race(15, [&mut || call("tools"), &mut || call("monty-tools")])?;
    compare("a session's call of a host function", &ours, "Monty", &monty, Target::Time(1.0));

    let [many, one] = race(15, [&mut || python.time("gather-32", 1), &mut || python.time("gather-1", 1)])?;
    compare("a step that gathers 32 host functions of 100 ms", &many, "one", &one, Target::Time(2.0));
    Ok(())
}
