//! What runs in Python, and is timed there: other sandboxes, and our own package.

use crate::Bench;
use anyhow::{Context, Result, ensure};
use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

const PACKAGES: [&str; 6] = [
    "extism==1.1.1",
    "pebble==5.2.3",
    "pydantic-monty==1.7.0",
    "pyeryx==0.11.0",
    "quickjs-rs==0.2.6",
    "mini-racer==0.14.1",
];

fn succeeds(command: &mut Command) -> bool {
    command.status().is_ok_and(|status| status.success())
}

/// Returns the interpreter of the peers, once it has `packages`.
pub(crate) fn python_with(bench: &Bench, packages: &[&str]) -> Result<PathBuf> {
    let folder = bench.target.join("peers");
    let python = folder.join("bin/python");
    let base = std::env::var_os("WEXEC_BENCH_PYTHON").unwrap_or_else(|| "python3".into());
    ensure!(
        python.exists()
            || succeeds(Command::new(&base).args(["-c", "import sys; sys.exit(sys.version_info < (3, 12))"]))
                && succeeds(Command::new(&base).args(["-m", "venv"]).arg(&folder)),
        "the peers need Python 3.12 or later; name one with `WEXEC_BENCH_PYTHON`"
    );
    ensure!(
        packages.is_empty() || succeeds(Command::new(&python).args(["-m", "pip", "install", "-qq"]).args(packages)),
        "cannot install {packages:?}"
    );
    Ok(python)
}

/// The interpreter that the peers' environment was made from, which starts sooner without that.
pub(crate) fn native_python(bench: &Bench) -> Result<PathBuf> {
    Ok(python_with(bench, &[])?.canonicalize()?)
}

pub(crate) struct Peers {
    process: RefCell<(Child, BufReader<ChildStdout>)>,
}

impl Peers {
    /// Runs `script`, which is beside `peers.py`, once `wheels` are installed.
    pub(crate) fn start(bench: &Bench, script: &str, arguments: &[PathBuf], wheels: &[PathBuf]) -> Result<Self> {
        let python = python_with(bench, &PACKAGES)?;
        for wheel in wheels {
            let mut pip = Command::new(&python);
            ensure!(
                succeeds(pip.args(["-m", "pip", "install", "-qq", "--force-reinstall"]).arg(wheel)),
                "{pip:?} failed"
            );
        }
        let mut command = Command::new(&python);
        command.arg("-B").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(script)).args(arguments);
        command.env("WEXEC_CACHE_DIR", bench.path("cache")).env_remove("LD_LIBRARY_PATH");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("there is no pipe")?);
        Ok(Self { process: RefCell::new((child, answers)) })
    }

    /// Returns the time of one of `count` jobs.
    pub(crate) fn time(&self, peer: &str, count: usize) -> Result<Duration> {
        let ((child, answers), mut line) = (&mut *self.process.borrow_mut(), String::new());
        writeln!(child.stdin.as_ref().context("there is no pipe")?, "{peer} {count}")?;
        answers.read_line(&mut line)?;
        Ok(Duration::from_secs_f64(line.trim().parse().with_context(|| format!("{peer} has failed"))?))
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        // This closes its stdin first.
        let _ = self.process.get_mut().0.wait();
    }
}
