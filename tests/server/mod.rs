//! `wexec serve --http` and `wexec mcp`, on loopback.

mod access;
mod clients;
pub mod http;
mod jobs;
mod load;
mod sessions;
