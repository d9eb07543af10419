//! MCP for one client, on stdin and stdout.

use crate::protocols::mcp::Handler;
use crate::service::{Service, Tenant};
use crate::settings::{Error, Settings, runtime};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

/// Serves until stdin ends, or until it is stopped.
///
/// # Errors
///
/// Fails if the server of a tool does not start, or if what comes first on stdin is not MCP.
pub fn serve_mcp_on_stdio(settings: Settings) -> Result<(), Error> {
    let (runtime, tenant) = (runtime()?, Tenant::new(None, settings.max_queue, settings.max_sessions));
    let result = runtime.block_on(async {
        let service = Service::start(settings).await?;
        let serve = async {
            match Handler::new(service.clone(), Some(tenant)).serve(rmcp::transport::stdio()).await {
                Ok(running) => running.waiting().await.map(drop).map_err(|error| Error::Failed(error.to_string())),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(Error::Failed(format!("the client does not speak MCP: {error}"))),
            }
        };
        let result = service.draining.run_until_cancelled(serve).await;
        service.close().await;
        result.unwrap_or(Ok(()))
    });
    // A read of stdin may never end.
    runtime.shutdown_background();
    result
}
