//! Python and JavaScript, with a fresh sandbox for each job.

use crate::Bench;
use crate::command_line::{record, time_process};
use crate::logic::{self, Record, Summary};
use crate::measure::{Target, compare, mebibytes, per_unit, proc_field, race, repeated, state};
use crate::peers::{Peers, native_python};
use anyhow::{Result, ensure};
use std::process::Command;
use std::time::Duration;
use wexec::{Language, Plugin, PluginBuilder, Snippet};

const FIB: &str = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(25)";
const SUMMARIZE: [(Language, &str); 2] = [
    (Language::Python, "def summarize(it): return {'id': it['id'], 'words': len(it['text'].split(' '))}"),
    (Language::JavaScript, "export const summarize = (it) => ({ id: it.id, words: it.text.split(' ').length })"),
];

const SYMPY: &str = "sympy==1.14.0";
const USES_SYMPY: &str = "import sympy\nx = sympy.Symbol('x')\nprint(sympy.expand((x + 1) ** 2))";

pub(crate) fn add_engines(bench: &Bench, names: &[&str]) -> Result<()> {
    let mut add = bench.wexec("engine");
    add.arg("add").args(names).arg("--build-dir").arg(bench.target.join("tmp/engine-build"));
    ensure!(add.output()?.status.success(), "cannot build the engines with {add:?}");
    Ok(())
}

pub(crate) fn imports(bench: &Bench) -> Result<()> {
    add_engines(bench, &["python"])?;
    let (pool, packages, mut pip) = (bench.pool(1)?, bench.path("packages"), Command::new("python3"));
    pip.args(["-m", "pip", "install", "-qq", "--no-compile", SYMPY, "--target"]).arg(&packages);
    ensure!(pip.status()?.success(), "cannot install {SYMPY}");
    let program =
        || pool.script(Language::Python, USES_SYMPY).limits(wexec::Limits::default().timeout(Duration::from_secs(60)));
    let run = |script: PluginBuilder, count| {
        repeated(count, || {
            ensure!(script.clone().load()?.command().run().stdout() == b"x**2 + 2*x + 1\n", "the expansion is wrong");
            Ok(())
        })
    };
    let mut each_time = || run(program().packages(&packages), 1);
    let mut preloading = || run(program().packages(&packages).preload(["sympy"]), 50);
    // As in `batch` and `serve`, an earlier script is still loaded. So the pool keeps the image.
    let _earlier = program().packages(&packages).preload(["sympy"]).load()?;
    preloading()?;
    let [preloaded, each_time] = race(9, [&mut preloading, &mut each_time])?;
    let work = "a program that expands (x + 1)², with `sympy` preloaded";
    compare(work, &preloaded, "importing bytecode in each job", &each_time, Target::Rate(50.0));
    Ok(())
}

pub(crate) fn snippets(bench: &Bench) -> Result<()> {
    add_engines(bench, &["python", "javascript"])?;
    let (pool, peers) = (bench.pool(bench.cores)?, Peers::start(bench, "peers.py", &[], &[])?);
    let [python, javascript] =
        [Language::Python, Language::JavaScript].map(|language| pool.interpreter(language).load());
    let (python, javascript) = (python?, javascript?);
    let evaluate = |interpreter: &Plugin, code: &str, expected: u64, count| {
        repeated(count, || {
            ensure!(interpreter.call::<_, u64>("eval", &Snippet::new(code))? == expected, "`{code}` is wrong");
            Ok(())
        })
    };
    let [ours, eryx] = race(15, [&mut || evaluate(&python, "1+2", 3, 1000), &mut || peers.time("eryx", 100)])?;
    compare("Python `1+2`, one call", &ours, "pyeryx", &eryx, Target::Rate(8.0));

    let [ours, quickjs, racer] = race(
        15,
        [&mut || evaluate(&javascript, "1+2", 3, 3000), &mut || peers.time("quickjs", 60), &mut || {
            peers.time("racer", 30)
        }],
    )?;
    compare("JavaScript `1+2`, one call", &ours, "quickjs-rs", &quickjs, Target::Rate(50.0));
    compare("JavaScript `1+2`, one call", &ours, "mini-racer", &racer, Target::Rate(50.0));

    let [ours, eryx] = race(15, [&mut || evaluate(&python, FIB, 75025, 3), &mut || peers.time("eryx-fib", 3)])?;
    compare("Python `fib(25)`", &ours, "pyeryx", &eryx, Target::Time(1.0));
    Ok(())
}

fn summarize_all(plugin: &Plugin, records: &[Record]) -> Result<Duration> {
    let summarize = plugin.function::<Record, Summary>("summarize")?;
    let words = logic::summarize(&records[0]).words;
    per_unit(records.len(), || {
        summarize.map(records).zip(records).try_for_each(|(outcome, record)| {
            ensure!(outcome.into_result()? == Summary { id: record.id, words }, "a summary is wrong");
            Ok(())
        })
    })
}

pub(crate) fn transforms(bench: &Bench) -> Result<()> {
    add_engines(bench, &["python", "javascript"])?;
    let (pool, records) = (bench.pool(bench.cores)?, &(0..10_000).map(record).collect::<Vec<_>>());
    let [python, javascript] = SUMMARIZE.map(|(language, source)| pool.script(language, source).load());
    let (rust, python, javascript) = (pool.load(bench.guest("bench_ours"))?, python?, javascript?);
    let [rust, python, javascript] = race(
        15,
        [&mut || summarize_all(&rust, records), &mut || summarize_all(&python, records), &mut || {
            summarize_all(&javascript, records)
        }],
    )?;
    compare("a JSON transform in `map`, Python", &python, "Rust", &rust, Target::Time(12.0));
    compare("a JSON transform in `map`, JavaScript", &javascript, "Rust", &rust, Target::Time(3.0));
    Ok(())
}

pub(crate) fn processes(bench: &Bench) -> Result<()> {
    add_engines(bench, &["python", "javascript"])?;
    let cpython = native_python(bench)?;
    let (python, node) = (["-I", "-c", "pass"], ["-e", "0"]);
    for (file, source, (peer, arguments), name, most) in [
        ("hello.py", "print('hello')", (cpython.as_os_str(), &python[..]), "`python3 -I -c pass`", 1.5),
        ("hello.ts", "const word: string = 'hello'; console.log(word)", ("node".as_ref(), &node), "`node -e 0`", 0.5),
    ] {
        std::fs::write(bench.path(file), source)?;
        let mut run = bench.wexec("run");
        run.arg(bench.path(file));
        let mut peer = Command::new(peer);
        peer.args(arguments).env_remove("LD_LIBRARY_PATH");
        let [ours, theirs] =
            race(50, [&mut || time_process(&mut run, b"hello\n"), &mut || time_process(&mut peer, b"")])?;
        compare(&format!("`wexec run {file}`, cached"), &ours, name, &theirs, Target::Time(most));
    }
    Ok(())
}

pub(crate) fn memory(bench: &Bench) -> Result<()> {
    add_engines(bench, &["python", "javascript"])?;
    let image = std::fs::metadata(bench.target.join("tmp/engines/javascript-1/image"))?.len();
    state("the base image of JavaScript", format!("{} KiB", image >> 10), None);
    for language in [Language::Python, Language::JavaScript] {
        let memory = bench.pool(1)?.script(language, "").load()?.command().run().usage().memory;
        state(&format!("the memory of a {language} program that does nothing"), mebibytes(memory >> 10), None);
    }
    for (language, source) in SUMMARIZE {
        let (pool, mut scripts, mut figures) = (bench.pool(1)?, Vec::new(), Vec::new());
        for count in 1..=100 {
            // The name reaches the snapshot, so no two scripts share one.
            let script = pool.script(language, source).name(&format!("script{count}")).load()?;
            summarize_all(&script, &[record(0)])?;
            scripts.push(script);
            if [1, 100].contains(&count) {
                let workers = pool.stats().workers;
                ensure!(workers.len() == 1, "the scripts do not share one worker");
                figures.push(mebibytes(proc_field(workers[0], "status", "RssAnon")?));
            }
        }
        state(&format!("a worker's private memory with 1 and 100 {language} scripts"), figures.join(", and "), None);
    }
    Ok(())
}
