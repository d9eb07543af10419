//! Checks and tests the engines' Rust code, which is a workspace only once it has been written out.

use crate::{Result, cargo, root, run, target};
use std::process::Command;
use wexec_engines::SOURCES;

fn in_workspace(arguments: &str) -> Result<Command> {
    let workspace = target().join("engine-sources");
    wexec_sources::write_out(&workspace, SOURCES, str::to_owned)
        .map_err(|failed| format!("cannot write to `{}`: {}", failed.path.display(), failed.error))?;
    let mut command = cargo(arguments);
    command.current_dir(&workspace).env("CARGO_TARGET_DIR", target().join("engines"));
    Ok(command)
}

pub(crate) fn test(filter: &[String]) -> Result {
    run(in_workspace("test --locked --quiet --package engine-linker --")?.args(filter))
}

pub(crate) fn lint() -> Result {
    let files = SOURCES.iter().map(|&(path, _)| path).filter(|path| path.ends_with(".rs"));
    let mut rustfmt = Command::new("rustfmt");
    run(rustfmt.args(["--check", "--edition=2024"]).args(files).current_dir(root().join("plugins/engines")))?;

    let tools = "--package engine-linker --package javascript-packer --all-targets";
    let guests =
        "--workspace --all-features --exclude engine-linker --exclude javascript-packer --target wasm32-wasip1";
    [tools, guests].iter().try_for_each(|it| run(&mut in_workspace(&format!("clippy --locked {it} -- -D warnings"))?))
}
