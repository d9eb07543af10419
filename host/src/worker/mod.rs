//! All that runs in a child process. This is the only module that names wasmtime.
//!
//! [`entry`] takes the process over and confines it. It then is either a compiler ([`compiler`]), or a worker that
//! takes frames ([`serve`]), maps artifacts ([`plugin`]) and runs one job at a time ([`job`]). A job's [`guest`]
//! reaches the world through [`abi`] and [`wasi`], and both of those through the [`link`] to the host.

mod abi;
mod compiler;
mod describe;
mod engine;
mod entry;
mod execute;
mod guest;
mod imports;
mod job;
mod linear_stack;
mod link;
mod listing;
mod numeric;
mod outline;
mod plugin;
mod reset;
mod scratch;
mod serve;
mod snapshot;
mod stdio;
mod ticker;
mod verdict;
mod wasi;

pub(crate) use engine::version as engine_version;
pub(crate) use entry::is_built_in;
