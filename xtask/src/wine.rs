//! Tests the build for Windows under Wine.

use crate::platforms::{self, WINDOWS};
use crate::{Result, cargo, in_root, python, root, run, target};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// Rust's programs need this library, which Wine 8 lacks.
const RANDOM_LIBRARY: &str = "
#include <windows.h>
BOOLEAN NTAPI SystemFunction036(PVOID buffer, ULONG length);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T length) { return SystemFunction036(buffer, length); }
";

/// Wine's own Windows.
fn prefix() -> PathBuf {
    target().join("wine")
}

fn in_wine(mut command: Command) -> Command {
    // A crash must start no debugger, and setting up must not offer to download .NET or a browser.
    // Python brings Microsoft's C library, which unlike Wine's makes a signal of Ctrl-Break.
    let libraries = "winedbg.exe,winemenubuilder.exe,mscoree,mshtml=d;ucrtbase=n,b";
    command.env("WINEPREFIX", prefix()).env("WINEDEBUG", "-all").env("WINEDLLOVERRIDES", libraries);
    // The locale decides which names a file can have.
    command.env("LC_ALL", "C.UTF-8").env("WEXEC_TEST_EMULATED", "1");
    command
}

/// Debian's Wine reserves no addresses. With random ones, the heap of one process in some thousands is where Windows has a
/// page of its own, and that process does not start.
fn wine(arguments: &[&str]) -> Command {
    let mut command = in_wine(in_root("setarch"));
    command.args(["--addr-no-randomize", "wine"]).args(arguments);
    command
}

/// Runs `tests` once Wine is set up, and then ends all that still runs in it.
fn with_wine(tests: impl FnOnce() -> Result) -> Result {
    platforms::install(&["wine", "wine64"])?;
    platforms::add_toolchain(WINDOWS)?;
    let (source, library) = (target().join("random.c"), prefix().join("drive_c/windows/system32/bcryptprimitives.dll"));
    if !library.exists() {
        run(&mut wine(&["winecfg", "-v", "win10"]))?;
        fs::write(&source, RANDOM_LIBRARY).map_err(|error| error.to_string())?;
        run(Command::new("x86_64-w64-mingw32-gcc").args(["-shared", "-o"]).args([library, source]))?;
    }
    let result = tests();
    let _ = in_wine(in_root("wineserver")).arg("--kill").status();
    result
}

pub(crate) fn test(filter: &[String]) -> Result {
    let cargo = |task: &str| {
        let mut command = in_wine(cargo(&format!("{task} --target {WINDOWS}")));
        command.env("CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER", root().join("xtask/wine.sh"));
        command
    };
    with_wine(|| {
        platforms::prebuild().and_then(|()| platforms::end_to_end(cargo, &["prebuilt", "windows", "wine"], filter))
    })
}

/// Installs the wheel with the pip of conda-forge's Python for Windows, and runs the tests of the package there. From
/// 3.12 on, Python copies files with a call that Wine 8 lacks.
pub(crate) fn test_wheel(filter: &[String]) -> Result {
    with_wine(|| {
        let (conda, wheels, environment) =
            (prefix().join("drive_c/python"), prefix().join("drive_c/wheels"), r"C:\venv");
        if !conda.join("python.exe").exists() {
            let mut create = Command::new("micromamba");
            run(create.args("create -q -y --platform win-64 -c conda-forge python=3.11 -p".split(' ')).arg(&conda))?;
        }
        let _ = fs::remove_dir_all(&wheels);
        platforms::wheel(WINDOWS, "dev", &wheels)?;
        let mut download = in_root(python::tools()?);
        download.args("-m pip download -qq --only-binary=:all: --platform=win_amd64 --python-version=3.11".split(' '));
        run(download
            .args([python::PYTEST, "colorama==0.4.6", "pydantic==2.14.4", "tzdata==2026.6", "--dest"])
            .arg(&wheels))?;

        let python = |program: &str, arguments: &[&str]| {
            let mut command = wine(&[&[program, "-B", "-m"], arguments].concat());
            // These have the command, and the libraries of conda's extensions.
            command
                .env("WINEPATH", r"C:\venv\Scripts;C:\python\Library\bin")
                .env_remove("WEXEC_ENGINE_DIR")
                .env_remove("PYTHONPATH");
            command
                .env("WEXEC_TEST_GUESTS", target().join("plugins/wasm32-wasip1/release"))
                .env("WEXEC_CACHE_DIR", r"C:\cache");
            command
        };
        let installed = format!(r"{environment}\Scripts\python.exe");
        let _ = fs::remove_dir_all(prefix().join("drive_c/cache"));
        run(&mut python(r"C:\python\python.exe", &["venv", "--clear", environment]))?;
        run(&mut python(
            &installed,
            &[
                "pip",
                "install",
                "-qq",
                "--no-index",
                r"--find-links=C:\wheels",
                "wexec",
                "pytest",
                "pydantic",
                "tzdata",
            ],
        ))?;
        python::pytest(python(&installed, &["pytest", r"--junitxml=C:\wheels\report.xml"]), filter)?;
        // Under Wine, a process that a console's event has ended exits with 0.
        fs::metadata(wheels.join("report.xml")).map(drop).map_err(|_| "pytest did not finish".to_owned())
    })
}
