//! What a judge or a trainer runs: programs that have never been seen, once each. And how fast Python computes.

use crate::Bench;
use crate::command_line::time_process;
use crate::measure::{Samples, Target, compare, on_threads, per_unit, race};
use crate::peers::native_python;
use crate::scripts::add_engines;
use anyhow::{Context, Result, ensure};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use wexec::{Language, Pool};

/// What the trainer verl imports in front of each program, with `from .. import *` and again with `import`.
const VERL: &str = "string re datetime collections heapq bisect copy math random statistics itertools functools operator \
                    io sys json builtins typing";
const STDIN: &str = "8\n3 -4 5 1 9 2 7 -4\n";

/// Makes programs, of which each is new and prints its own number at its end.
struct Programs {
    language: Language,
    sources: Vec<String>,
    count: AtomicUsize,
}

fn beside_manifest(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

impl Programs {
    fn read(language: Language, head: &str) -> Result<Self> {
        let files = beside_manifest("programs").join(language.id()).read_dir()?;
        let sources = files.map(|file| Ok(format!("{head}{}", std::fs::read_to_string(file?.path())?)));
        Ok(Self { language, sources: sources.collect::<Result<_>>()?, count: AtomicUsize::new(0) })
    }

    /// Returns a source, and what it must print.
    fn next(&self) -> (String, String) {
        let number = self.count.fetch_add(1, Ordering::Relaxed);
        let print = if self.language == Language::Python { "print" } else { "console.log" };
        (format!("{}{print}({number})\n", self.sources[number % self.sources.len()]), format!("{number}\n"))
    }

    /// Two threads to a core, so that a worker has its next job when it ends one.
    fn in_library(&self, pool: &Pool, each: usize) -> Result<Duration> {
        let once = || {
            let (source, expected) = self.next();
            let outcome = pool.script(self.language, source).load()?.command().stdin(STDIN).run();
            ensure!(outcome.result().is_ok() && outcome.stdout() == expected.as_bytes(), "{outcome:?}");
            Ok(())
        };
        on_threads(2 * pool.workers(), each, || Ok(once))
    }

    fn in_batch(&self, bench: &Bench, count: usize) -> Result<Duration> {
        let (sources, expected): (Vec<_>, Vec<_>) = (0..count).map(|_| self.next()).unzip();
        let line = |source| serde_json::json!({"source": source, "language": self.language.id(), "stdin": STDIN});
        std::fs::write(bench.path("jobs"), sources.iter().map(|it| format!("{}\n", line(it))).collect::<String>())?;
        per_unit(count, || {
            let output = bench.wexec("batch").arg(bench.path("jobs")).output()?;
            let outcomes = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
            let right = outcomes.zip(expected).filter(|(it, text)| it.as_ref().is_ok_and(|it| it["stdout"] == **text));
            ensure!(output.status.success() && right.count() == count, "a program of the batch is wrong");
            Ok(())
        })
    }

    /// `flags` make `interpreter` take the source as an argument.
    fn in_subprocesses(&self, bench: &Bench, (interpreter, flags): (&Path, &[&str]), each: usize) -> Result<Duration> {
        std::fs::write(bench.path("stdin"), STDIN)?;
        let once = || {
            let ((source, expected), mut command) = (self.next(), Command::new(interpreter));
            command.args(flags).arg(source).stdin(std::fs::File::open(bench.path("stdin"))?);
            time_process(command.env_remove("LD_LIBRARY_PATH"), expected.as_bytes()).map(drop)
        };
        on_threads(bench.cores, each, || Ok(once))
    }

    fn in_forks(&self, bench: &Bench, python: &Path, each: usize) -> Result<Duration> {
        let start = || {
            let mut command = Command::new(python);
            command.arg("-I").arg(beside_manifest("forking.py")).env_remove("LD_LIBRARY_PATH");
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        };
        let mut servers = (0..bench.cores).map(|_| start()).collect::<Result<Vec<_>, _>>()?;
        let pipes = std::sync::Mutex::new(servers.iter_mut().map(|it| it.stdin.take().zip(it.stdout.take())));
        let time = on_threads(bench.cores, each, || {
            let (mut stdin, stdout) = pipes.lock().ok().and_then(|mut it| it.next()?).context("there are no pipes")?;
            let mut lines = BufReader::new(stdout).lines();
            let mut once = move || {
                let (source, expected) = self.next();
                stdin.write_all(format!("{}\n", serde_json::json!(source)).as_bytes())?;
                ensure!(lines.next().transpose()?.as_deref() == Some(expected.trim_end()), "a fork is wrong");
                Ok(())
            };
            once().map(|()| once)
        });
        servers.iter_mut().try_for_each(|server| server.wait().map(drop))?;
        time
    }
}

pub(crate) fn all(bench: &Bench) -> Result<()> {
    add_engines(bench, &["python", "javascript"])?;
    let (pool, python) = (&bench.pool(bench.cores)?, &native_python(bench)?);
    let (programs, cpython) = (Programs::read(Language::Python, "")?, (&**python, &["-I", "-c"][..]));
    let [library, batch, subprocess, fork] = race(
        11,
        [
            &mut || programs.in_library(pool, 150),
            &mut || programs.in_batch(bench, 1500),
            &mut || programs.in_subprocesses(bench, cpython, 16),
            &mut || programs.in_forks(bench, python, 200),
        ],
    )?;
    let both = [("distinct Python programs, loaded and run", library), ("the same in `wexec batch`", batch)];
    for (work, ours) in &both {
        compare(work, ours, "a CPython subprocess each", &subprocess, Target::Rate(6.0));
        compare(work, ours, "a CPython fork each", &fork, Target::Time(1.0));
    }

    let imports = |line: fn(&str) -> String| VERL.split(' ').map(line).collect::<String>();
    let head = imports(|name| format!("from {name} import *\n")) + &imports(|name| format!("import {name}\n"));
    let programs = Programs::read(Language::Python, &head)?;
    let [ours, theirs] =
        race(11, [&mut || programs.in_library(pool, 100), &mut || programs.in_subprocesses(bench, cpython, 12)])?;
    let work = "distinct Python programs behind verl's 18 imports";
    compare(work, &ours, "a CPython subprocess each", &theirs, Target::Rate(12.0));

    let (programs, node) = (Programs::read(Language::JavaScript, "")?, (Path::new("node"), &["-e"][..]));
    let [ours, theirs] =
        race(11, [&mut || programs.in_library(pool, 200), &mut || programs.in_subprocesses(bench, node, 12)])?;
    compare("distinct Node-style programs", &ours, "a Node subprocess each", &theirs, Target::Rate(40.0));
    Ok(())
}

/// Each side times `work` itself, so neither pays for starting.
pub(crate) fn computing(bench: &Bench) -> Result<()> {
    const TIMED: &str =
        "\nimport time\nwork()\nstart = time.perf_counter()\nwork()\nprint(time.perf_counter() - start)";
    add_engines(bench, &["python"])?;
    let (pool, python) = (bench.pool(1)?, native_python(bench)?);
    let seconds = |stdout: &[u8]| anyhow::Ok(Duration::from_secs_f64(str::from_utf8(stdout)?.trim().parse()?));
    let kinds = [("calls", "calls"), ("loops", "loops"), ("dicts", "dicts and heaps"), ("text", "JSON and regex")];
    let mut rows = Vec::new();
    for (file, kind) in kinds {
        let source = std::fs::read_to_string(beside_manifest(&format!("programs/computing/{file}.py")))? + TIMED;
        let (script, mut native) = (pool.script(Language::Python, &*source).load()?, Command::new(&python));
        native.args(["-I", "-c", &source]);
        let mut ours = || seconds(script.command().run().stdout());
        rows.push((kind, race(11, [&mut ours, &mut || seconds(&native.output()?.stdout)])?));
    }
    let mean = |side: usize| {
        let logarithms = rows.iter().map(|(_, times)| times[side].at(0.5).as_secs_f64().ln());
        Samples::new(vec![Duration::from_secs_f64((logarithms.sum::<f64>() / rows.len() as f64).exp())])
    };
    compare("computing in Python, the geometric mean of:", &mean(0), "native", &mean(1), Target::Time(2.4));
    for (kind, [ours, native]) in &rows {
        compare(&format!("  {kind}"), ours, "native", native, Target::None);
    }
    Ok(())
}
