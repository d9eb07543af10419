//! The `wexec` command. Each subcommand has a file in [`commands`].

mod bulk;
mod commands;
mod embedded;
mod engines;
mod exit;
mod flags;
mod input;
mod logging;
mod metrics;
mod module;
mod signals;
mod stderr;
mod terminal;
mod toolchain;

use clap::{CommandFactory, Parser};
use commands::Command;
use exit::Exit;

/// Runs WebAssembly that you do not trust, in confined worker processes
#[derive(Parser)]
#[command(
    name = "wexec",
    version = version(),
    max_term_width = 100,
    after_help = "\
Examples:
  wexec new greeter && cd greeter
  wexec run \"$(wexec build)\" --input-file sample.json
  wexec map plugin.wasm records.jsonl -o results.jsonl"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Show the guest's log records and what the pool does; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 900)]
    verbose: u8,
    /// How wexec writes its own lines to stderr
    #[arg(long, value_name = "FORMAT", default_value = "text", global = true, display_order = 901)]
    log_format: logging::LogFormat,
}

fn version() -> String {
    format!("{} (wasmtime {})", env!("CARGO_PKG_VERSION"), wexec_worker::wasmtime_version())
}

fn main() -> Exit {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return terminal::report_usage(&error),
    };
    logging::start(cli.verbose, cli.log_format, matches!(cli.command, Command::Serve(_) | Command::Mcp(_)));
    cli.command.run(Cli::command).unwrap_or_else(|failure| failure.report())
}
