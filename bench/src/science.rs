//! The engine `python-science`, beside the same numpy and pandas in a native process.

use crate::Bench;
use crate::command_line::time_process;
use crate::measure::{Target, compare, mebibytes, per_unit, proc_field, race, repeated, state};
use crate::peers;
use anyhow::{Result, ensure};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use wexec::{Language, PluginBuilder, Pool};

const ENGINE: &str = "python-science";
/// The versions of the engine's recipes.
const NATIVE: [&str; 2] = ["numpy==2.5.5", "pandas==3.1.2"];

/// Each with what it preloads, and what it prints.
const PROGRAMS: [(&str, &[&str], &str, &str); 2] = [
    ("numpy", &[], "import numpy as np\nprint(np.arange(100).sum())", "4950\n"),
    ("preloaded pandas", &["pandas"], "import pandas as pd\nprint(pd.Series([1, 2, 3]).sum())", "6\n"),
];

const SET_UP: &str = "import numpy as np, pandas as pd, time
random = np.random.default_rng(1)
x, m = random.random(10**6), random.random((400, 400))
frame = pd.DataFrame({'key': random.integers(0, 1000, 10**6), 'value': x})";
/// Each with a check of its `result`.
const OPERATIONS: [(&str, &str, &str); 4] = [
    ("`x * 2 + x` on a million floats", "x * 2 + x", "np.allclose(result, 3 * x)"),
    ("sorting them", "np.sort(x)", "(np.diff(result) >= 0).all()"),
    ("summing them in 1,000 groups", "frame.groupby('key').value.sum()", "np.isclose(result.sum(), x.sum())"),
    ("a product of two matrices of 400 by 400", "m @ m", "np.allclose(result.sum(1), m @ m.sum(1))"),
];

pub(crate) fn all(bench: &Bench) -> Result<()> {
    crate::scripts::add_engines(bench, &[ENGINE])?;
    let native = peers::python_with(bench, &NATIVE)?;
    first_load(bench)?;
    programs(bench, &native)?;
    operations(bench, &native)
}

fn script(pool: &Pool, source: &str) -> PluginBuilder {
    pool.script(Language::Python, source).engine(ENGINE)
}

fn native_program(python: &Path, source: &str) -> Command {
    let mut command = Command::new(python);
    // A job has one thread.
    command.args(["-I", "-c", source]).env("OPENBLAS_NUM_THREADS", "1").env_remove("LD_LIBRARY_PATH");
    command
}

fn first_load(bench: &Bench) -> Result<()> {
    let load = || {
        let pool = bench.builder(1).cache(wexec::Cache::new(bench.path("empty-cache"))).build()?;
        per_unit(1, || Ok(script(&pool, "").load().map(drop)?))
    };
    let (first, second) = (load()?, load()?);
    state(
        "the first load of the engine on a machine",
        format!("{first:.0?}, and then {second:.0?} in a new pool"),
        None,
    );
    Ok(())
}

fn programs(bench: &Bench, native: &Path) -> Result<()> {
    for (name, preload, source, expected) in PROGRAMS {
        let pool = bench.pool(1)?;
        let program = script(&pool, source).preload(preload.iter().copied()).load()?;
        let mut ours = || {
            repeated(50, || {
                ensure!(program.command().run().stdout() == expected.as_bytes(), "the job with {name} is wrong");
                Ok(())
            })
        };
        let mut theirs = || time_process(&mut native_program(native, source), expected.as_bytes());
        let [ours, theirs] = race(15, [&mut ours, &mut theirs])?;
        compare(&format!("a fresh job with {name}"), &ours, "a native subprocess", &theirs, Target::Rate(50.0));
        let private = proc_field(pool.stats().workers[0], "status", "RssAnon")?;
        state("  a worker's private memory after it", mebibytes(private), None);
    }
    Ok(())
}

/// Each side prints the seconds of its fastest of three.
fn operations(bench: &Bench, native: &Path) -> Result<()> {
    let (pool, seconds) =
        (bench.pool(1)?, |text: &[u8]| Ok(Duration::from_secs_f64(str::from_utf8(text)?.trim().parse()?)));
    for (name, operation, check) in OPERATIONS {
        let source = format!(
            "{SET_UP}\ntimes = []\nfor _ in range(3):\n start = time.perf_counter(); result = {operation}\n \
             times.append(time.perf_counter() - start)\nassert {check}\nprint(min(times))"
        );
        let program = script(&pool, &source).preload(["pandas"]).load()?;
        let mut ours = || seconds(program.command().run().stdout());
        let [ours, theirs] = race(7, [&mut ours, &mut || seconds(&native_program(native, &source).output()?.stdout)])?;
        compare(name, &ours, "native, on one thread", &theirs, Target::None);
    }
    Ok(())
}
