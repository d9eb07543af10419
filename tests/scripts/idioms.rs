//! Programs as people write them give the same stdout and exit code here as in native CPython.

use crate::fixture::*;
use std::fs::{self, File};
use std::process::Command;

const STDIN: &str = "2 3\n4\n";

#[derive(Debug, PartialEq)]
struct Ending {
    /// The exit code, or else what stopped the program.
    code: Result<i32, String>,
    stdout: String,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn in_cpython(source: &str) -> Ending {
    let (inputs, working) = (folder(), folder());
    let output = Command::new(env!("WEXEC_TEST_CPYTHON"))
        .args(["-I", "-B", "-X", "utf8", &write(&inputs, "main.py", source)])
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("TZ", "UTC")
        .current_dir(working.path())
        .stdin(File::open(write(&inputs, "stdin", STDIN)).unwrap())
        .output()
        .expect("CPython 3.14 must be on the `PATH`, or named by `WEXEC_TEST_CPYTHON`");
    Ending { code: output.status.code().ok_or_else(|| output.status.to_string()), stdout: text(&output.stdout) }
}

/// Also returns stderr.
fn in_wexec(pool: &Pool, source: &str) -> (Ending, String) {
    let limits = Limits::default().timeout(4 * PATIENCE);
    let outcome = match pool.script(Language::Python, source).limits(limits).scratch("/").load() {
        Ok(script) => script.command().stdin(STDIN).run(),
        Err(error) => return (Ending { code: Err(error.to_string()), stdout: String::new() }, String::new()),
    };
    let code = match outcome.result() {
        Ok(_) => Ok(0),
        Err(wexec::JobError::Exit { code }) => Ok(i32::from(*code)),
        Err(error) => Err(error.to_string()),
    };
    (Ending { code, stdout: text(outcome.stdout()) }, text(outcome.stderr()))
}

#[test]
#[cfg_attr(no_cpython, ignore = "needs CPython 3.14")]
fn idioms_do_what_they_do_in_cpython() {
    build_engine(Language::Python);
    let (pool, mut cases, mut differences) = (pool(1), 0, Vec::new());
    for entry in fs::read_dir(root().join("tests/data/scripts/idioms")).unwrap() {
        let path = entry.unwrap().path();
        for case in format!("\n{}", fs::read_to_string(&path).unwrap()).split("\n#### ").skip(1) {
            let (heading, source) = case.split_once('\n').unwrap();
            let (expected, (found, stderr)) = (in_cpython(source), in_wexec(&pool, source));
            // The code in the heading keeps a case that is broken on both sides from passing.
            let code = heading.rsplit_once(": ").and_then(|(_, code)| code.parse().ok()).unwrap_or(0);
            if found != expected || expected.code != Ok(code) {
                let path = path.display();
                differences.push(format!("{path}: {heading}\nCPython: {expected:?}\nwexec:   {found:?}\n{stderr}"));
            }
            cases += 1;
        }
    }
    assert!(differences.is_empty(), "{} of {cases} differ:\n\n{}", differences.len(), differences.join("\n"));
    assert!(cases >= 40);
}
