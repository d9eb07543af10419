//! `wexec build`.

use crate::exit::{Exit, Failure};
use crate::terminal;
use cargo_metadata::Message;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const TARGET: &str = "wasm32-wasip1";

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
        let mut cargo = Command::new("cargo");
        cargo
            .args(["build", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"])
            .args(&self.args);
        if !self.has_target() {
            return Err(Failure::Other(
                Exit::FAILED,
                format!("the `{TARGET}` target is missing; add it with `rustup target add {TARGET}`"),
            ));
        }
        let output = cargo.current_dir(&self.path).stderr(Stdio::inherit()).output();
        let output = output.map_err(|error| {
            Failure::Other(Exit::NOT_FOUND, format!("cannot run `cargo`: {error}; install Rust with rustup"))
        })?;
        if !output.status.success() {
            return Ok(Exit::FAILED);
        }
        let local = Message::parse_stream(&output.stdout[..]).filter_map(|message| match message {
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

    /// If rustc cannot be asked, cargo will say what is wrong.
    fn has_target(&self) -> bool {
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
        let answer = rustc.args(["--print", "target-libdir", "--target", TARGET]).current_dir(&self.path).output();
        let folder = answer
            .ok()
            .filter(|answer| answer.status.success())
            .and_then(|answer| String::from_utf8(answer.stdout).ok());
        folder.is_none_or(|folder| Path::new(folder.trim_end()).is_dir())
    }
}
