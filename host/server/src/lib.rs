//! Serves jobs and sessions over HTTP and MCP. Each protocol is a thin translation to one service.
//!
//! This crate is internal, and any release may change its items. It builds without wasmtime.

// Imports run down this list, which a test checks.
mod stdio;

mod listen;

mod protocols;

mod http;

mod service;

mod settings;

pub use listen::HttpServer;
pub use settings::{HttpSettings, Settings};
pub use stdio::serve_mcp_on_stdio;
