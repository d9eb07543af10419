//! `wexec completions`.

use crate::exit::{Exit, Failure};
use crate::terminal;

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
    pub(super) fn run(self, mut grammar: clap::Command) -> Result<Exit, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut grammar, "wexec", &mut script);
        terminal::print(script).map(|()| Exit::OK)
    }
}
