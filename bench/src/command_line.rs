//! Whole processes.

use crate::Bench;
use crate::extism::Extism;
use crate::floor::{Epochs, Floor};
use crate::logic::{self, Record, Summary};
use crate::measure::{Target, compare, mebibytes, on_threads, per_unit, proc_field, race, state};
use crate::scaling::distinct;
use anyhow::{Context, Result, ensure};
use flate2::write::GzEncoder;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

const MILLION: u64 = 1_000_000;

/// About 200 bytes as JSON.
pub(crate) fn record(id: u64) -> Record {
    Record { id, text: "the quick brown fox jumps over a lazy dog and".repeat(4) }
}

fn write_records(to: impl Write, count: u64) -> Result<()> {
    let mut to = BufWriter::with_capacity(1 << 20, to);
    (0..count).try_for_each(|id| anyhow::Ok(serde_json::to_writer(&mut to, &record(id)).map(|()| writeln!(to))??))?;
    Ok(to.flush()?)
}

fn write_rows(to: impl Write, count: u64) -> Result<()> {
    let mut to = BufWriter::with_capacity(1 << 20, to);
    writeln!(to, "id,text")?;
    (0..count).map(record).try_for_each(|Record { id, text }| writeln!(to, "{id},{text}"))?;
    Ok(to.flush()?)
}

fn check_outcomes(from: impl std::io::Read, count: u64) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Line {
        output: Summary,
    }
    let (words, mut lines) = (logic::summarize(&record(0)).words, BufReader::with_capacity(1 << 20, from).lines());
    (0..count).try_for_each(|id| {
        let Line { output } = serde_json::from_str(&lines.next().context("a line is missing")??)?;
        ensure!(output == Summary { id, words }, "line {id} is wrong");
        Ok(())
    })
}

fn map_command(bench: &Bench) -> Command {
    let mut command = bench.wexec("map");
    command.arg(bench.guest("bench_ours")).args(["-f", "summarize"]).stderr(Stdio::null());
    command
}

/// Runs a process that must print `expected`.
pub(crate) fn time_process(command: &mut Command, expected: &[u8]) -> Result<Duration> {
    per_unit(1, || {
        let output = command.output()?;
        ensure!(output.status.success() && output.stdout == expected, "{output:?}");
        Ok(())
    })
}

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let (mut run, mut nothing) = (bench.wexec("run"), Command::new("/bin/true"));
    run.arg(bench.guest("bench_ours")).args(["-f", "echo", "-i", "hello"]);
    nothing.env_remove("LD_LIBRARY_PATH");
    let [run, nothing] =
        race(300, [&mut || time_process(&mut run, b"hello"), &mut || time_process(&mut nothing, b"")])?;
    compare("`wexec run`, cached", &run, "`/bin/true`", &nothing, Target::Time(6.0));
    Ok(())
}

/// The same million records in each format, and in memory.
pub(crate) fn formats(bench: &Bench) -> Result<()> {
    let [plain, packed, table, output] =
        ["in.jsonl", "in.jsonl.gz", "in.csv", "out.jsonl"].map(|name| bench.path(name));
    write_records(File::create(&plain)?, MILLION)?;
    write_records(GzEncoder::new(File::create(&packed)?, flate2::Compression::default()), MILLION)?;
    write_rows(File::create(&table)?, MILLION)?;
    let records: Vec<_> = (0..MILLION).map(record).collect();
    let summarize =
        bench.pool(bench.cores)?.load(bench.guest("bench_ours"))?.function::<Record, Summary>("summarize")?;
    let words = logic::summarize(&records[0]).words;
    let in_memory = || {
        let right = summarize
            .map(&records)
            .zip(0..)
            .filter(|(it, id)| it.result().is_ok_and(|it| *it == Summary { id: *id, words }));
        ensure!(right.count() == records.len(), "a summary is wrong");
        Ok(())
    };
    let run = |input: &Path, flags: &[&str]| {
        let took =
            time_process(map_command(bench).arg(input).args(flags).args(["--overwrite", "-o"]).arg(&output), b"")?;
        check_outcomes(File::open(&output)?, MILLION).map(|()| took)
    };
    let [plain, packed, table, library] = race(
        3,
        [
            &mut || run(&plain, &[]),
            &mut || run(&packed, &[]),
            &mut || run(&table, &["--types", "id=number"]),
            &mut || per_unit(1, in_memory),
        ],
    )?;
    compare("`wexec map`, a million records, file to file", &plain, "`Function::map`", &library, Target::Time(1.5));
    compare("`wexec map`, a million rows of CSV", &table, "JSON Lines", &plain, Target::Time(1.3));
    compare("`wexec map`, a million gzipped records", &packed, "JSON Lines", &plain, Target::Time(1.3));
    Ok(())
}

pub(crate) fn short_lines(bench: &Bench) -> Result<()> {
    let (extism, line, input) = (&Extism::load(bench)?, "x".repeat(64), bench.path("lines"));
    std::fs::write(&input, format!("{line}\n").repeat(MILLION as usize))?;
    let (expected, output) = (format!("\"{line}\"\n").repeat(MILLION as usize), bench.path("values"));
    let mut ours = || {
        let mut map = bench.wexec("map");
        map.arg(bench.guest("bench_ours")).arg(&input).args(["-f", "echo", "--reuse", "--values"]);
        let took = time_process(map.stdout(File::create(&output)?), b"")?;
        ensure!(std::fs::read(&output)? == expected.as_bytes(), "a line is wrong");
        Ok(took / MILLION as u32)
    };
    let line = line.as_bytes();
    let mut theirs = || on_threads(bench.cores, 50_000, || extism.plugin().map(|mut plugin| move || plugin.echo(line)));
    let [ours, theirs] = race(5, [&mut ours, &mut theirs])?;
    compare("`wexec map --reuse --values`, whole process", &ours, "Extism, reused", &theirs, Target::Rate(5.0));
    Ok(())
}

/// Each job has a module that has never been seen.
pub(crate) fn judge(bench: &Bench) -> Result<()> {
    const MODULES: usize = 200;
    let wasm = std::fs::read(bench.guest("bench_ours"))?;
    let paths: Vec<_> = (0..MODULES).map(|nth| bench.path(format!("{nth}.wasm"))).collect();
    let mut jobs = String::new();
    for (nth, path) in paths.iter().enumerate() {
        std::fs::write(path, distinct(&wasm, nth))?;
        jobs += &format!("{}\n", serde_json::json!({"module": path, "function": "echo", "input": "hello"}));
    }
    std::fs::write(bench.path("jobs"), jobs)?;
    let mut ours = || {
        let (mut batch, cache) = (bench.wexec("batch"), tempfile::tempdir_in(&bench.folder)?);
        batch.arg(bench.path("jobs")).arg("--values").env("WEXEC_CACHE_DIR", cache.path());
        time_process(&mut batch, "\"hello\"\n".repeat(MODULES).as_bytes())
    };
    let mut in_process = || {
        let (engine, next) = (Floor::engine(Epochs::Checked)?, AtomicUsize::new(0));
        let once = || {
            let path = &paths[next.fetch_add(1, Ordering::Relaxed)];
            Floor::load_in(&engine, path)?.call("wexec_fn_echo", b"hello", b"hello")
        };
        Ok(on_threads(bench.cores, MODULES / bench.cores, || Ok(once))? * MODULES as u32)
    };
    let [ours, in_process] = race(2, [&mut ours, &mut in_process])?;
    compare(
        "`wexec batch`, 200 new modules",
        &ours,
        "compiling and running them in process",
        &in_process,
        Target::Time(1.3),
    );
    Ok(())
}

/// Returns the time and the peak memory, in KiB, of a `wexec map` over `count` records.
fn piped(bench: &Bench, count: u64, is_packed_table: bool) -> Result<(Duration, u64)> {
    let flags: &[_] = if is_packed_table { &["--input-format", "csv", "--types", "id=number"] } else { &[] };
    let mut child = map_command(bench).args(flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).context("there are no pipes")?;
    let took = std::thread::scope(|scope| {
        scope.spawn(|| match is_packed_table {
            true => write_rows(GzEncoder::new(&stdin, flate2::Compression::fast()), count),
            false => write_records(&stdin, count),
        });
        per_unit(1, || check_outcomes(stdout, count))
    })?;
    // Its stdin is still open, so it is still there.
    let peak = proc_field(child.id(), "status", "VmHWM")?;
    drop(stdin);
    child.wait()?;
    Ok((took, peak))
}

pub(crate) fn memory(bench: &Bench) -> Result<()> {
    piped(bench, 1, false)?;
    for (what, is_packed_table) in [("records", false), ("rows of gzipped CSV", true)] {
        let (time, small) = piped(bench, MILLION, is_packed_table)?;
        let (tenfold, large) = piped(bench, 10 * MILLION, is_packed_table)?;
        let figure = format!("{time:.1?} and {}, then {tenfold:.1?} and {}", mebibytes(small), mebibytes(large));
        let target = ("memory ≤ 1.2×", large * 10 <= small * 12);
        state(&format!("`wexec map` in a pipe, 1 then 10 million {what}"), figure, Some(target));
    }
    Ok(())
}
