//! `wexec new`.

use crate::embedded;
use crate::exit::{Exit, Failure};
use crate::terminal;
use std::fs;
use std::path::PathBuf;
use wexec_front::spec::escape_path;

/// The SDK goes into the new crate, which therefore needs neither a registry release of it nor this checkout.
const FILES: &[wexec_sources::File] = include!(concat!(env!("OUT_DIR"), "/new_plugin.rs"));

/// Names that the new crate's own dependencies, or Rust, have taken.
const TAKEN: &[&str] = &[
    "alloc",
    "anyhow",
    "core",
    "crate",
    "log",
    "postcard",
    "self",
    "serde",
    "serde_json",
    "std",
    "super",
    "test",
    "wexec_guest",
    "wexec_guest_macros",
    "wexec_json",
];

/// Make a plugin crate, with one function, a test and a sample input
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec new greeter && cd greeter && cargo test
  wexec run \"$(wexec build)\" --input-file sample.json")]
pub(crate) struct New {
    /// The folder to make; the crate is named after it
    name: PathBuf,
}

impl New {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let folder = escape_path(&self.name);
        let absolute = std::path::absolute(&self.name).map_err(Failure::usage)?;
        let name = absolute.file_name().unwrap_or_default().to_string_lossy();
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if !is_plain || TAKEN.contains(&&*name.replace('-', "_")) {
            return Err(Failure::usage(format_args!(
                "`{name}` cannot name the crate; start with a letter, use only letters, digits, `-` and `_`, and avoid \
                 the names of its dependencies"
            )));
        }
        if self.name.exists() && !fs::read_dir(&self.name).is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(Failure::usage(format_args!(
                "`{folder}` exists and is not an empty folder; choose another name"
            )));
        }
        let fill_in =
            |template: &str| template.replace("@NAME@", &name).replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        embedded::write(&self.name, FILES, fill_in)?;
        terminal::note(format_args!(
            "Made the plugin `{name}`. Its code is in `src/lib.rs`. Next:\n\n  cd {folder}\n  cargo test\n  \
             wexec run \"$(wexec build)\" --input-file sample.json"
        ));
        Ok(Exit::OK)
    }
}
