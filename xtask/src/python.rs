//! Checks all Python code, and builds and tests the wheel and the sdist.

use crate::{Result, add_target, cargo_for_plugins, in_root, root, run, target};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) const PYTEST: &str = "pytest==9.2.0";
const MYPY: &str = "mypy==2.5.0";

/// Returns the Python of the virtual environment in `folder`, once that has `packages`.
pub(crate) fn python_with(folder: &Path, packages: &[&str]) -> Result<PathBuf> {
    let python = folder.join("bin/python");
    if !python.exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
    }
    run(Command::new(&python).args(["-m", "pip", "install", "-qq"]).args(packages)).map(|()| python)
}

pub(crate) fn tools() -> Result<PathBuf> {
    python_with(&target().join("venv"), &["ruff==0.17.8", MYPY, "maturin==1.17.0"])
}

pub(crate) fn path_with_tools() -> String {
    format!("{}:{}", target().join("venv/bin").display(), std::env::var("PATH").unwrap_or_default())
}

/// `ruff.toml` and `mypy.ini` say what is checked.
pub(crate) fn lint() -> Result {
    let python = tools()?;
    let checks = [
        "ruff check",
        "ruff format --check",
        "mypy",
        "mypy --platform win32 host/python/package",
        "mypy --python-version 3.14 plugins/engines/python/lib plugins/engines/science/lib",
        "mypy --python-version 3.14 --exclude /lib/ plugins/engines/science",
    ];
    checks.into_iter().try_for_each(|check| run(in_root(&python).arg("-m").args(check.split(' '))))
}

/// Builds the wheel as `pip install` does, and returns its path in `folder`. `host/python/backend.py` has the settings.
pub(crate) fn wheel(folder: &Path, settings: &[&str]) -> Result<PathBuf> {
    add_target("wasm32-wasip1")?;
    let (python, _) = (tools()?, fs::remove_dir_all(folder));
    let mut pip = in_root(&python);
    pip.args(["-m", "pip", "wheel", "--disable-pip-version-check", "--no-deps", ".", "--wheel-dir"]).arg(folder);
    // In a new environment for each build, PyO3 would be compiled again each time.
    pip.arg("--no-build-isolation").env("PATH", path_with_tools());
    run(pip.args(settings.iter().flat_map(|setting| ["--config-settings", setting])))?;
    let wheel = fs::read_dir(folder).into_iter().flatten().flatten().next();
    wheel.map(|entry| entry.path()).ok_or_else(|| format!("pip left no wheel in `{}`", folder.display()))
}

/// Builds the sdist in `folder`, and from what that unpacks to, builds it again. So Cargo and the backend accept it.
fn sdists(folder: &Path) -> Result {
    let python = tools()?;
    let build = |source: &Path, name: &str| {
        let code = "import backend, os, sys, tarfile
os.makedirs(sys.argv[1])
tarfile.open(os.path.join(sys.argv[1], backend.build_sdist(sys.argv[1]))).extractall(sys.argv[1])";
        let mut command = Command::new(&python);
        command.args(["-B", "-W", "ignore", "-c", code]).arg(folder.join(name)).current_dir(source);
        run(command.env("PYTHONPATH", "host/python").env("PATH", path_with_tools()))
    };
    build(root(), "first")?;
    build(&folder.join(concat!("first/wexec-", env!("CARGO_PKG_VERSION"))), "second")
}

/// Tests the wheel in a fresh virtual environment outside the checkout, with no compiler on the path.
pub(crate) fn test(filter: &[String]) -> Result {
    let has = |line: &[&str]| Command::new(line[0]).args(&line[1..]).output().is_ok_and(|it| it.status.success());
    let has_tools = has(&["clang", "--version"]) && has(&["python3", "-c", "import ensurepip"]);
    if !has_tools && std::env::var_os("WEXEC_TEST_ALL").is_none() {
        eprintln!("xtask: skipping the tests of the Python package, which need clang and `python3 -m venv`");
        return Ok(());
    }
    let wheel = wheel(&target().join("test-wheel"), &["profile=dev"])?;
    run(&mut cargo_for_plugins("build --locked --release --target wasm32-wasip1"))?;
    add_target("wasm32-wasip2")?;
    run(&mut cargo_for_plugins("build --locked --release --target wasm32-wasip2 --package tool --package typed"))?;
    let folder = std::env::temp_dir().join(format!("wexec-wheel-test-{}", std::process::id()));
    let result = test_in(&folder, &wheel, filter);
    let _ = fs::remove_dir_all(folder);
    result
}

fn test_in(folder: &Path, wheel: &Path, filter: &[String]) -> Result {
    let python = python_with(folder, &[PYTEST, "gevent==26.9.0", "dspy==3.5.1", "smolagents==1.26.0", MYPY])?;
    run(Command::new(&python).args(["-m", "pip", "install", "-qq", "--no-index"]).arg(wheel))?;
    sdists(&folder.join("sdists"))?;
    let module = |name| {
        let mut command = Command::new(&python);
        command.args(["-B", "-m", name]).current_dir(folder).env_clear().env("PATH", folder.join("bin"));
        command.env("WEXEC_CACHE_DIR", target().join("tmp/wheel-cache"));
        command.env("WEXEC_TEST_SDISTS", folder.join("sdists"));
        command.env("WEXEC_TEST_GUESTS", target().join("plugins/wasm32-wasip1/release"));
        command
    };
    run(module("mypy.stubtest").arg("wexec._native"))?;
    pytest(module("pytest"), filter)
}

/// Runs the tests of the package with `pytest`.
pub(crate) fn pytest(mut pytest: Command, filter: &[String]) -> Result {
    pytest
        .args(["-q", "-rsf", "-p", "no:cacheprovider", "-o", "faulthandler_timeout=300"])
        .arg(root().join("host/python/tests"));
    match filter.iter().find(|word| !word.starts_with('-')) {
        // A filter may be meant for the Rust tests, and then selects none here.
        Some(word) => match pytest.args(["-k", word]).status().map(|status| status.code()) {
            Ok(Some(0 | 5)) => Ok(()),
            ended => Err(format!("pytest ended with {ended:?}")),
        },
        None => run(&mut pytest),
    }
}
