//! Checks the engines' Rust code, which is a workspace only once it has been written out.

use crate::{Result, cargo, root, run, target};
use std::process::Command;
use wexec_engines::SOURCES;

pub(crate) fn lint() -> Result {
    let files = SOURCES.iter().map(|&(path, _)| path).filter(|path| path.ends_with(".rs"));
    let mut rustfmt = Command::new("rustfmt");
    run(rustfmt.args(["--check", "--edition=2024"]).args(files).current_dir(root().join("plugins/engines")))?;

    let workspace = target().join("engine-sources");
    wexec_sources::write_out(&workspace, SOURCES, str::to_owned)
        .map_err(|failed| format!("cannot write to `{}`: {}", failed.path.display(), failed.error))?;
    let tools = "--package engine-linker --package javascript-packer";
    let guests = "--workspace --exclude engine-linker --exclude javascript-packer --target wasm32-wasip1";
    for packages in [tools, guests] {
        let mut clippy = cargo(&format!("clippy --locked {packages} -- -D warnings"));
        run(clippy.current_dir(&workspace).env("CARGO_TARGET_DIR", target().join("engines")))?;
    }
    Ok(())
}
