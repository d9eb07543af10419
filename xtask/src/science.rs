//! Builds and tests the wheel of the engine `python-science`.

use crate::{Result, in_root, python, root, run, target};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What numpy's and pandas' tests import in the engine. Later releases of hypothesis have a native extension.
const IN_GUEST: [&str; 3] = ["hypothesis==6.140.3", "pytest==9.2.0", "pytz==2026.6"];
/// The versions of the recipes, to compare with.
const NATIVE: [&str; 2] = ["numpy==2.5.5", "pandas==3.1.2"];

/// Has the CPython 3.14 that the tests are told of, if any.
fn path() -> String {
    let cpython = std::env::var_os("WEXEC_TEST_CPYTHON").map(PathBuf::from);
    let folder = cpython.as_deref().and_then(Path::parent).map(|folder| format!(":{}", folder.display()));
    std::env::var("PATH").unwrap_or_default() + &folder.unwrap_or_default()
}

/// Builds it with the `wexec` of the dev profile, which the other wheel has built, and returns its path in `folder`.
pub(crate) fn wheel(folder: &Path) -> Result<PathBuf> {
    let mut build = in_root(python::tools()?);
    build.args(["-B", "host/python/science_wheel.py"]).arg(target().join("debug/wexec")).arg(folder);
    run(build.env("PATH", path()))?;
    Ok(folder.join(concat!("wexec_science-", env!("CARGO_PKG_VERSION"), "-py3-none-any.whl")))
}

/// Installs both wheels as a user would, and runs `tests/science` on them.
pub(crate) fn test(filter: &[String]) -> Result {
    let (wheels, folder) = (target().join("test-wheel"), target().join("science-test"));
    python::wheel(&wheels, &["profile=dev"])?;
    wheel(&wheels)?;

    let _ = fs::remove_dir_all(&folder);
    run(Command::new("python3.14").args(["-m", "venv"]).arg(&folder).env("PATH", path()))?;
    let python = python::python_with(&folder, &[&NATIVE[..], &["pytest==9.2.0"]].concat())?;
    let install = || {
        let mut pip = Command::new(&python);
        pip.args(["-m", "pip", "install", "-qq"]);
        pip
    };
    run(install().args(["wexec[science]", "--no-index", "--find-links"]).arg(&wheels))?;
    run(install().args(IN_GUEST).args(["--no-compile", "--target"]).arg(folder.join("packages")))?;

    let mut pytest = Command::new(&python);
    pytest.args(["-B", "-m", "pytest", "-qs", "-p", "no:cacheprovider"]).arg(root().join("tests/science"));
    pytest.args(filter.iter().flat_map(|word| ["-k", word])).current_dir(&folder).env_remove("WEXEC_ENGINE_DIR");
    pytest.env("WEXEC_TEST_PACKAGES", folder.join("packages"));
    run(pytest.env("WEXEC_TEST_BUILT", target().join("tmp/engine-build/target/science/packages")))
}
