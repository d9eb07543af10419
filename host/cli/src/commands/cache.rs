//! `wexec cache`.

use crate::exit::{Exit, Failure};
use crate::terminal;
use bytesize::ByteSize;
use wexec::Cache;

/// Show or empty the cache of compiled modules
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec cache info
  WEXEC_CACHE_DIR=/var/cache/wexec wexec cache clean")]
pub(crate) struct CacheCommand {
    action: Action,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Show where it is and how much it holds
    Info,
    /// Remove every compiled module
    Clean,
}

impl CacheCommand {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let cache =
            Cache::from_env().ok_or_else(|| Failure::usage("there is no cache; set `WEXEC_CACHE_DIR` or `HOME`"))?;
        let path = cache.path().display();
        let fail = |error| Failure::internal(format_args!("cannot use the cache in `{path}`: {error}"));
        let usage = cache.usage().map_err(fail)?;
        let contents = format!("{} compiled modules, {}", usage.entries, ByteSize(usage.bytes));
        terminal::print(match self.action {
            Action::Info => format!("{path}: {contents}\n"),
            Action::Clean => cache.clear().map(|()| format!("{path}: removed {contents}\n")).map_err(fail)?,
        })?;
        Ok(Exit::OK)
    }
}
