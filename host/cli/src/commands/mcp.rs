//! `wexec mcp`.

use crate::exit::{Exit, Failure};
use crate::flags::service::ServiceFlags;
use crate::flags::{Sandbox, Tenants};
use crate::signals;

/// Give an MCP client, on stdin and stdout, tools that run Python and JavaScript
///
/// The limits and grants given here are those of every call.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec mcp --timeout 10s
  wexec mcp --engine python-science --dir data::/data --tools-from mcp.json")]
pub(crate) struct Mcp {
    #[command(flatten)]
    service: ServiceFlags,
    #[command(flatten)]
    sandbox: Sandbox,
}

impl Mcp {
    pub(super) fn run(mut self) -> Result<Exit, Failure> {
        let pool = self.sandbox.pool(None, &Tenants::default())?;
        self.sandbox.check_grants(&pool)?;
        signals::stop_checking();
        let settings = self.service.settings(&self.sandbox, self.sandbox.registry(pool));
        wexec_server::serve_mcp_on_stdio(settings).map_err(Failure::of_serving)?;
        Ok(Exit::OK)
    }
}
