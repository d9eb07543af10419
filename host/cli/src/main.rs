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

use clap::{CommandFactory, Parser, Subcommand};
use commands::{Command, OnlyRun};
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
struct Cli<C: Subcommand> {
    #[command(subcommand)]
    command: C,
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
    wexec::take_over_if_worker();
    // Describing the flags of all other subcommands would take a tenth of the time of a short run.
    if std::env::args_os().nth(1).is_some_and(|word| word == "run") { start::<OnlyRun>() } else { start::<Command>() }
}

fn start<C: Subcommand + Into<Command>>() -> Exit {
    let (command, verbose, log_format) = match Cli::<C>::try_parse() {
        Ok(Cli { command, verbose, log_format }) => (command.into(), verbose, log_format),
        Err(error) => return terminal::report_usage(&error),
    };
    logging::start(verbose, log_format, matches!(command, Command::Serve(_) | Command::Mcp(_)));
    command.run(Cli::<Command>::command).unwrap_or_else(|failure| failure.report())
}
