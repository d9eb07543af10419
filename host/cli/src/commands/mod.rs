//! The subcommands.

mod batch;
mod build;
mod cache;
mod completions;
mod doctor;
mod engine;
mod inspect;
mod map;
mod mcp;
mod new;
mod run;
mod serve;
mod status;
mod team;

use crate::exit::{Exit, Failure};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Run(run::Run),
    Map(map::Map),
    Batch(batch::Batch),
    Team(team::Team),
    Serve(serve::Serve),
    Mcp(mcp::Mcp),
    Status(status::Status),
    New(new::New),
    Build(build::Build),
    Engine(engine::Engine),
    Inspect(inspect::Inspect),
    Cache(cache::CacheCommand),
    Doctor(doctor::Doctor),
    Completions(completions::Completions),
}

#[derive(clap::Subcommand)]
pub(crate) enum OnlyRun {
    Run(run::Run),
}

impl From<OnlyRun> for Command {
    fn from(OnlyRun::Run(run): OnlyRun) -> Self {
        Self::Run(run)
    }
}

impl Command {
    /// `grammar` describes the whole command line.
    pub(crate) fn run(self, grammar: fn() -> clap::Command) -> Result<Exit, Failure> {
        match self {
            Self::Run(command) => command.run(),
            Self::Map(command) => command.run(),
            Self::Batch(command) => command.run(),
            Self::Team(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::Mcp(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::New(command) => command.run(),
            Self::Build(command) => command.run(),
            Self::Engine(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Cache(command) => command.run(),
            Self::Doctor(command) => command.run(),
            Self::Completions(command) => command.run(grammar()),
        }
    }
}
