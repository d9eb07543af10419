//! Builds and tests for other platforms than this machine's.

use crate::{Result, add_target, cargo, cargo_for_plugins, in_root, output, python, root, run, target};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ARM: &str = "aarch64-unknown-linux-gnu";
const MACOS: &str = "aarch64-apple-darwin";
pub(crate) const WINDOWS: &str = "x86_64-pc-windows-gnu";
const WHEELS: [&str; 4] = ["x86_64-unknown-linux-gnu", ARM, MACOS, WINDOWS];

/// What runs under QEMU unless there is a filter. All of them would take hours there, mostly to compile.
const MAIN_TESTS: [&str; 10] = [
    "cli::map::",
    "cli::run::",
    "embedding::outcomes::",
    "embedding::teams::",
    "modules::abi::",
    "modules::rollback::",
    "safety::limits::",
    "safety::platforms::",
    "scripts::languages::without_a_function_a_script_is_a_program",
    "supervision::",
];

/// Installs those of Debian's packages that are missing.
pub(crate) fn install(packages: &[&str]) -> Result {
    if output(Command::new("dpkg").arg("-s").args(packages)).is_ok() {
        return Ok(());
    }
    let as_root = if output(Command::new("id").arg("-u"))? == "0" { "env" } else { "sudo" };
    let apt = |task: &[&str]| {
        run(Command::new(as_root).args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]).args(task))
    };
    apt(&["update"])?;
    apt(&[&["install", "--no-install-recommends"], packages].concat())
}

/// Installs what compiles and links for `triple`.
pub(crate) fn add_toolchain(triple: &str) -> Result {
    add_target(triple)?;
    if triple == WINDOWS {
        return install(&["gcc-mingw-w64-x86-64"]);
    }
    let tools = ["auditwheel==6.8.2", "cargo-zigbuild==0.24.1", "ziglang==0.16.0"];
    python::python_with(&target().join("venv"), &tools).map(drop)
}

/// Only `wexec-sys` differs between them, and it has no C to compile.
pub(crate) fn lint() -> Result {
    let clippy = || cargo("clippy --locked --package wexec-sys --all-targets");
    for triple in [ARM, MACOS, WINDOWS, "x86_64-pc-windows-msvc"] {
        add_target(triple)?;
        run(clippy().args(["--target", triple, "--", "-D", "warnings"]))?;
    }
    // With a target of its own, it does not displace the usual back end.
    run(clippy().env("WEXEC_POSIX", "1").args(["--target", WHEELS[0], "--", "-D", "warnings"]))
}

/// Builds the wheel for `triple` into `folder`, and returns its path. Maturin checks only the extension in it.
pub(crate) fn wheel(triple: &str, profile: &str, folder: &Path) -> Result<PathBuf> {
    if !WHEELS.contains(&triple) {
        return Err(format!("there is no wheel for `{triple}`; the targets are {}", WHEELS.join(", ")));
    }
    add_toolchain(triple)?;
    let made =
        python::wheel(&target().join("new-wheel"), &[&format!("target={triple}"), &format!("profile={profile}")])?;
    if triple.contains("linux") {
        run(in_root(python::tools()?).args(["-B", "host/python/audit_wheel.py"]).arg(&made))?;
    }
    let wheel = folder.join(made.file_name().unwrap_or_default());
    fs::create_dir_all(folder).and_then(|()| fs::rename(made, &wheel)).map_err(|error| error.to_string())?;
    Ok(wheel)
}

/// Prints the tests that cannot hold on `platforms`, each with its reason, and returns the arguments that skip them.
pub(crate) fn skips(platforms: &[&str]) -> Vec<String> {
    let mut skips = Vec::new();
    for paragraph in include_str!("../../tests/left_out.txt").split("\n\n") {
        if paragraph.split_once(':').is_some_and(|(names, _)| names.split(' ').any(|name| platforms.contains(&name))) {
            eprintln!("xtask: left out on {}", paragraph.trim_end());
            let tests = paragraph.lines().filter_map(|line| line.strip_prefix("    "));
            skips.extend(tests.map(|test| format!("--skip={test}")));
        }
    }
    skips
}

/// Builds what the end-to-end tests need, for those that run where it cannot be built.
pub(crate) fn prebuild() -> Result {
    add_target("wasm32-wasip1")?;
    add_target("wasm32-wasip2")?;
    run(&mut cargo_for_plugins("build --locked --release --target wasm32-wasip1"))?;
    let components = "--package tool --package typed --package component-client";
    run(&mut cargo_for_plugins(&format!("build --locked --release --target wasm32-wasip2 {components}")))?;
    run(&mut cargo("build --locked --bin wexec"))?;
    let mut add = in_root(target().join("debug/wexec"));
    add.args(["engine", "add", "python", "javascript", "--build-dir"]).arg(target().join("tmp/engine-build"));
    run(add.env("WEXEC_ENGINE_DIR", target().join("tmp/engines")))
}

/// Builds and runs the end-to-end tests on what [`prebuild`] has made. `cargo` gives the command for a task of cargo's.
pub(crate) fn end_to_end(cargo: impl Fn(&str) -> Command, platforms: &[&str], filter: &[String]) -> Result {
    let prebuilt = |task| {
        let mut command = cargo(task);
        command.arg("--locked").env("WEXEC_TEST_PREBUILT", target());
        command
    };
    run(prebuilt("build").args(["--bin", "wexec", "--examples", "--test", "all"]))?;
    run(prebuilt("test").args(["--test", "all", "--"]).args(filter).args(skips(platforms)))
}

/// For a real Windows or macOS, which has been given `target/plugins` and `target/tmp/engines`.
pub(crate) fn test_prebuilt(filter: &[String]) -> Result {
    let platforms: &[_] = match std::env::consts::OS {
        "macos" => &["prebuilt", "posix", "macos"],
        system => &["prebuilt", system],
    };
    end_to_end(cargo, platforms, filter)
}

/// Runs all tests on the back end that macOS has.
pub(crate) fn test_posix(filter: &[String]) -> Result {
    // SAFETY: this process has only one thread.
    unsafe { std::env::set_var("WEXEC_POSIX", "1") };
    crate::test(filter, &skips(&["posix"]))
}

/// Workers are programs for ARM too, so the kernel has to start QEMU for them. `qemu.sh` tells it so in a namespace of its
/// own, which needs Linux 6.7.
pub(crate) fn test_arm(filter: &[String]) -> Result {
    install(&["qemu-user", "libc6-arm64-cross"])?;
    add_toolchain(ARM)?;
    prebuild()?;
    let cargo = |task: &str| {
        let mut zig = in_root(target().join("venv/bin/cargo-zigbuild"));
        zig.args([task, "--target", &format!("{ARM}.2.28")]).env("PATH", python::path_with_tools());
        zig.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", format!("{}/xtask/qemu.sh --run", root().display()))
            .env("WEXEC_TEST_EMULATED", "1");
        zig
    };
    let main_tests = MAIN_TESTS.map(String::from);
    end_to_end(cargo, &["prebuilt", "qemu"], if filter.is_empty() { &main_tests } else { filter })
}
