//! Runs the user's cargo, and says what is missing for it to build wasm.

use crate::exit::{Exit, Failure};
use std::path::Path;
use std::process::{Command, Stdio};

pub(crate) const TARGET: &str = "wasm32-wasip1";
/// It builds the packages of `python-science`, and lends them its headers.
pub(crate) const CPYTHON: &str = "python3.14";

pub(crate) fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(folder).stderr(Stdio::inherit());
    cargo
}

/// Returns what cargo printed to stdout, or `None` if it failed. It has then said why.
pub(crate) fn output(cargo: &mut Command) -> Result<Option<Vec<u8>>, Failure> {
    match cargo.output() {
        Ok(output) => Ok(output.status.success().then_some(output.stdout)),
        Err(error) => {
            Err(Failure::Other(Exit::NOT_FOUND, format!("cannot run `cargo`: {error}; install Rust with rustup")))
        }
    }
}

/// If rustc cannot be asked, cargo will say what is wrong.
pub(crate) fn require_target(folder: &Path) -> Result<(), Failure> {
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    let answer = rustc.args(["--print", "target-libdir", "--target", TARGET]).current_dir(folder).output();
    let libraries =
        answer.ok().filter(|answer| answer.status.success()).and_then(|it| String::from_utf8(it.stdout).ok());
    if libraries.is_none_or(|libraries| Path::new(libraries.trim_end()).is_dir()) {
        return Ok(());
    }
    Err(Failure::Other(
        Exit::FAILED,
        format!("the `{TARGET}` target is missing; add it with `rustup target add {TARGET}`"),
    ))
}

fn works(program: &str, arguments: &str) -> bool {
    Command::new(program).args(arguments.split(' ')).stdin(Stdio::null()).output().is_ok_and(|it| it.status.success())
}

pub(crate) fn require_cpython() -> Result<(), Failure> {
    let advice = "get it from your system's packages, or with `micromamba create -n build -c conda-forge python=3.14`";
    let missing = || Failure::Other(Exit::FAILED, format!("`{CPYTHON}` is missing, and builds numpy; {advice}"));
    works(CPYTHON, "--version").then_some(()).ok_or_else(missing)
}

/// Checks that C can be compiled for WASI.
pub(crate) fn require_clang() -> Result<(), Failure> {
    let missing = if !works("clang", "--version") {
        "`clang` is missing"
    } else if !works("llvm-ar", "--version") {
        "`llvm-ar` is missing"
    } else if !works("clang", "--target=wasm32-wasi -fsyntax-only -include wasi/api.h -x c -") {
        "clang has no headers for WASI"
    } else {
        return Ok(());
    };
    let advice = "on Debian or Ubuntu, run `apt install clang llvm wasi-libc`";
    Err(Failure::Other(Exit::FAILED, format!("{missing}, and the JavaScript engine is partly C; {advice}")))
}
