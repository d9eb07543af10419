//! The flags that `serve --http` and `mcp` share.

use super::{Sandbox, limits};
use crate::signals;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use wexec::Limit;
use wexec_front::registry::Registry;
use wexec_server::Settings;

#[derive(clap::Args)]
#[command(next_help_heading = "Requests")]
pub(crate) struct ServiceFlags {
    /// Let requests name the modules and scripts in this folder; MCP has a tool for each of their functions
    #[arg(long, value_name = "DIR")]
    modules: Option<PathBuf>,
    /// Start the MCP servers of this `mcpServers` file, and let the code of sessions call their tools
    #[arg(long, value_name = "FILE")]
    tools_from: Option<PathBuf>,
    /// How many requests of one tenant may wait or run
    #[arg(long, value_name = "N", default_value = "1024")]
    max_queue: NonZeroUsize,
    /// How many sessions one tenant may have
    #[arg(long, value_name = "N", default_value = "16")]
    max_sessions: usize,
    /// End or save a session that has not been used for this long
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = limits::duration)]
    session_idle: Limit<Duration>,
    /// Save sessions here when they are idle or the server stops, and restore each on its next request
    #[arg(long, value_name = "DIR")]
    session_dir: Option<PathBuf>,
    /// How many saved sessions one tenant may have; the oldest make room
    #[arg(long, value_name = "N", default_value = "256", requires = "session_dir")]
    max_saved_sessions: NonZeroUsize,
}

impl ServiceFlags {
    /// It observes nothing.
    pub(crate) fn settings(self, sandbox: &Sandbox, registry: Arc<Registry>) -> Settings {
        Settings {
            registry,
            modules: self.modules,
            packages: sandbox.grants.scripts.packages.clone(),
            tools_from: self.tools_from,
            max_queue: self.max_queue.get(),
            max_sessions: self.max_sessions,
            session_idle: self.session_idle.value().unwrap_or(Duration::MAX),
            session_dir: self.session_dir,
            max_saved_sessions: self.max_saved_sessions.get(),
            is_stopped: signals::has_received,
            observe: Box::new(|_| {}),
        }
    }
}
