//! `wexec completions`.

use crate::exit::{Exit, Failure};
use crate::{Cli, terminal};
use clap::CommandFactory;

/// Print the completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(wexec completions bash)
  wexec completions fish > ~/.config/fish/completions/wexec.fish")]
pub(crate) struct Completions {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "wexec", &mut script);
        terminal::print(script).map(|()| Exit::OK)
    }
}
