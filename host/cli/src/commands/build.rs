//! `wexec build`.

use crate::exit::{Exit, Failure};
use crate::terminal;
use crate::toolchain::{self, TARGET};
use cargo_metadata::Message;
use std::path::PathBuf;

/// Compile the plugin in this folder with cargo, and print the path of its module
///
/// This runs the crate's build scripts and macros with no sandbox, so `wexec run` never does it for you.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec run \"$(wexec build)\" --input-file sample.json
  wexec build plugins -- --package markdown")]
pub(crate) struct Build {
    /// The crate's folder
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Build without optimisation and with debug information, for backtraces with files and lines
    #[arg(long)]
    debug: bool,
    /// More arguments for `cargo build`
    #[arg(last = true)]
    args: Vec<String>,
}

impl Build {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        if !self.path.is_dir() {
            return Err(Failure::usage(format_args!(
                "`{}` is not a folder; name the folder of a crate",
                self.path.display()
            )));
        }
        toolchain::require_target(&self.path)?;
        let profile: &[_] = match self.debug {
            true => &["--config=profile.dev.debug=true", "--config=profile.dev.strip=false"],
            false => &["--release"],
        };
        let mut cargo = toolchain::cargo(&self.path);
        cargo
            .args(["build", "--target", TARGET, "--message-format=json-render-diagnostics"])
            .args(profile)
            .args(&self.args);
        let Some(messages) = toolchain::output(&mut cargo)? else { return Ok(Exit::FAILED) };
        let local = Message::parse_stream(&messages[..]).filter_map(|message| match message {
            Ok(Message::CompilerArtifact(artifact)) if artifact.package_id.repr.starts_with("path+") => Some(artifact),
            _ => None,
        });
        let modules: Vec<_> =
            local.flat_map(|it| it.filenames).filter(|path| path.extension() == Some("wasm")).collect();
        match &modules[..] {
            [module] => terminal::print(format!("{module}\n")).map(|()| Exit::OK),
            [] => Err(Failure::usage(
                "cargo built no module; put `crate-type = [\"cdylib\"]` under `[lib]` in `Cargo.toml`",
            )),
            _ => Err(Failure::usage(format_args!(
                "cargo built {} modules; choose one with `-- --package NAME`",
                modules.len()
            ))),
        }
    }
}
