//! The tools that an MCP client gets: one to run code in each language, and one for each function of `--modules`.

mod code;
mod functions;
mod http;

pub(super) use http::over_http;

use crate::service::{Refusal, Service, Tenant};
use axum::http::request::Parts;
use code::CodeTools;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use std::sync::Arc;
use wexec_front::spec::escape_line;

#[derive(Clone)]
pub(crate) struct Handler {
    service: Arc<Service>,
    /// Over HTTP, each request has its own instead.
    tenant: Option<Arc<Tenant>>,
    code: Arc<CodeTools>,
}

impl Handler {
    pub(crate) fn new(service: Arc<Service>, tenant: Option<Arc<Tenant>>) -> Self {
        Self { service, tenant, code: Arc::default() }
    }

    fn tenant<'a>(&'a self, context: &'a RequestContext<RoleServer>) -> Result<&'a Tenant, ErrorData> {
        let of_request = context.extensions.get::<Parts>().and_then(|request| request.extensions.get::<Arc<Tenant>>());
        let tenant = of_request.or(self.tenant.as_ref());
        tenant.map(Arc::as_ref).ok_or_else(|| ErrorData::internal_error("the request has no tenant", None))
    }

    /// Returns `None` if there is no such tool.
    async fn call(&self, tenant: &Tenant, request: CallToolRequestParams) -> Result<Option<CallToolResult>, Refusal> {
        let (place, arguments) = (tenant.take_place()?, request.arguments.unwrap_or_default());
        match code::language_of(&request.name) {
            Some(language) => code::call(&self.service, tenant, &place, language, arguments).await.map(Some),
            None => functions::call(&self.service, tenant, &place, &request.name, arguments).await,
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder().enable_tools().build();
        ServerConfig::new(capabilities).with_server_info(Implementation::new("wexec", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tenant = self.tenant(&context)?;
        let mut tools = self.code.list(&self.service, tenant).await;
        tools.extend(functions::list(&self.service, tenant).await);
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = format!("there is no tool `{:.200}`", escape_line(&request.name));
        match context.ct.run_until_cancelled(self.call(self.tenant(&context)?, request)).await {
            Some(Ok(Some(result))) => Ok(result.into()),
            // A model can read this, and try again.
            Some(Err(refusal)) => Ok(CallToolResult::error(vec![ContentBlock::text(refusal.message)]).into()),
            Some(Ok(None)) => Err(ErrorData::invalid_params(unknown, None)),
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }
}
