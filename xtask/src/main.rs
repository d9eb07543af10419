//! `cargo xtask`: the commands of the README, which set up what they need.

mod engines;
mod platforms;
mod python;
mod science;
mod wine;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const USAGE: &str = "usage: cargo xtask TASK
  demo | lint | bench [FILTER]
  test [FILTER] | test-python [FILTER] | test-science [FILTER]
  test-posix [FILTER] | test-windows [FILTER] | test-windows-wheel [FILTER] | test-arm [FILTER]
  prebuild | test-prebuilt [FILTER]
  wheel [TARGET] [--dev]";

type Result<T = ()> = std::result::Result<T, String>;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

fn in_root(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    // These describe xtask itself, and would make build scripts that read them run again.
    for (name, _) in std::env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

fn cargo(arguments: &str) -> Command {
    let mut command = in_root("cargo");
    command.args(arguments.split(' '));
    command
}

/// The plugins are a workspace of their own.
fn cargo_for_plugins(arguments: &str) -> Command {
    let mut command = cargo(arguments);
    command.current_dir(root().join("plugins")).env("CARGO_TARGET_DIR", target().join("plugins"));
    command
}

fn expect_exit(command: &mut Command, code: i32) -> Result {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    match command.status() {
        Ok(status) if status.code() == Some(code) => Ok(()),
        Ok(status) => Err(format!("`{line}` ended with {status}")),
        Err(error) => Err(format!("cannot run `{line}`: {error}")),
    }
}

fn run(command: &mut Command) -> Result {
    expect_exit(command, 0)
}

/// Returns what it has printed, without the line break at the end.
fn output(command: &mut Command) -> Result<String> {
    match command.output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned()),
        _ => Err(format!("cannot run {command:?}")),
    }
}

fn add_target(name: &str) -> Result {
    let folder = output(Command::new("rustc").args(["--print", "target-libdir", "--target", name]));
    if folder.is_ok_and(|folder| Path::new(&folder).is_dir()) {
        return Ok(());
    }
    run(Command::new("rustup").args(["target", "add", name]))
}

fn demo() -> Result {
    add_target("wasm32-wasip1")?;
    run(&mut cargo_for_plugins(
        "build --locked --release --target wasm32-wasip1 --package wordcount --package markdown",
    ))?;
    run(&mut cargo("build --locked"))?;
    let plugin = target().join("plugins/wasm32-wasip1/release/wordcount.wasm");
    let wexec = |title: &str, module: &Path, flags: [&str; 2], code| {
        let module = module.strip_prefix(root()).unwrap_or(module);
        println!("\n# {title}\n$ wexec run {} {} '{}'", module.display(), flags[0], flags[1]);
        expect_exit(
            Command::new(target().join("debug/wexec")).arg("run").arg(module).args(flags).current_dir(root()),
            code,
        )
    };
    wexec(
        "A plugin counts words, in a confined worker process.",
        &plugin,
        ["-i", r#"{"text": "to be or not to be"}"#],
        0,
    )?;
    wexec("One that never returns is stopped.", Path::new("plugins/test/wat/spin.wat"), ["--timeout", "500ms"], 124)
}

/// `skips` are for the end-to-end tests.
fn test(filter: &[String], skips: &[String]) -> Result {
    add_target("wasm32-wasip1")?;
    // Only the tests of components need this, and they show as ignored without it.
    add_target("wasm32-wasip2").unwrap_or_else(|error| eprintln!("xtask: {error}"));
    run(cargo_for_plugins("test --locked --quiet --").args(filter))?;
    engines::test(filter)?;
    run(cargo("test --locked --no-fail-fast --").args(filter).args(skips))?;
    python::test(filter)
}

fn lint() -> Result {
    add_target("wasm32-wasip1")?;
    run(&mut cargo("fmt --all --check"))?;
    run(&mut cargo_for_plugins("fmt --all --check"))?;
    run(Command::new("rustfmt").args(["--check", "--edition=2024"]).arg(root().join("host/cli/templates/src/lib.rs")))?;
    engines::lint()?;
    python::lint()?;
    run(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings"))?;
    platforms::lint()?;
    // Without the feature `http`.
    run(&mut cargo("clippy --locked --package wexec-core -- -D warnings"))?;
    run(&mut cargo("clippy --locked --package wexec-guest --target wasm32-wasip1 -- -D warnings"))?;
    run(&mut cargo_for_plugins("clippy --locked --all-targets -- -D warnings"))?;
    run(&mut cargo_for_plugins("clippy --locked --target wasm32-wasip1 -- -D warnings"))?;
    if add_target("wasm32-wasip2").is_ok() {
        run(&mut cargo_for_plugins(
            "clippy --locked --package component-client --target wasm32-wasip2 -- -D warnings",
        ))?;
    }
    run(cargo("doc --locked --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))
}

/// Without a target, it builds the wheel for this machine, and that of the engine with numpy.
fn wheels(arguments: &[String]) -> Result {
    let (folder, profile) =
        (target().join("wheels"), if arguments.iter().any(|it| it == "--dev") { "dev" } else { "release" });
    let named: Vec<_> = arguments.iter().filter(|it| *it != "--dev").collect();
    let triple = match named[..] {
        [] => output(Command::new("rustc").args(["--print", "host-tuple"]))?,
        [triple] => triple.clone(),
        _ => return Err(USAGE.to_owned()),
    };
    println!("{}", platforms::wheel(&triple, profile, &folder)?.display());
    if named.is_empty() {
        println!("{}", science::wheel(&folder)?.display());
    }
    Ok(())
}

fn bench(filter: &[String]) -> Result {
    add_target("wasm32-wasip1")?;
    run(&mut cargo_for_plugins("build --locked --release --target wasm32-wasip1"))?;
    add_target("wasm32-wasip2")?;
    run(&mut cargo_for_plugins("build --locked --release --target wasm32-wasip2 --package bench-component"))?;
    run(&mut cargo("build --locked --release --package wexec-cli --package wexec-bench"))?;
    if filter.is_empty() || filter.iter().any(|section| ["package", "sessions"].contains(&section.as_str())) {
        python::wheel(
            &target().join("bench-wheel"),
            &[&format!("binary={}", target().join("release/wexec").display())],
        )?;
    }
    run(Command::new(target().join("release/wexec-bench")).args(filter))
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("demo", [])) => demo(),
        Some(("test", filter)) => test(filter, &[]),
        Some(("lint", [])) => lint(),
        Some(("wheel", arguments)) => wheels(arguments),
        Some(("test-python", filter)) => python::test(filter),
        Some(("test-science", filter)) => science::test(filter),
        Some(("test-posix", filter)) => platforms::test_posix(filter),
        Some(("test-windows", filter)) => wine::test(filter).and(wine::test_wheel(filter)),
        Some(("test-windows-wheel", filter)) => wine::test_wheel(filter),
        Some(("test-arm", filter)) => platforms::test_arm(filter),
        Some(("prebuild", [])) => platforms::prebuild(),
        Some(("test-prebuilt", filter)) => platforms::test_prebuilt(filter),
        Some(("bench", filter)) => bench(filter),
        _ => Err(USAGE.to_owned()),
    };
    result.inspect_err(|error| eprintln!("xtask: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
