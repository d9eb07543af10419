//! Runs WebAssembly that you do not trust, and always comes back with a verdict.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let pool = wexec::Pool::new()?;
//! let plugin = pool.load("markdown.wasm")?;
//! let html: String = plugin.call("render", "# Hello")?;
//! # Ok(()) }
//! ```
//!
//! A [`Pool`] keeps confined worker processes, which are copies of your own executable. It loads
//! modules as [`Plugin`]s, under [`Limits`] and with the grants and host functions of a [`PluginBuilder`]. Calling a
//! [`Function`] or running a [`Command`] is a job, which gets a fresh instance and ends in exactly one [`Outcome`],
//! whatever the guest or its worker does.
//!
//! | to | use |
//! |---|---|
//! | make one call | [`Plugin::call`], [`Function::call`], [`Function::call_async`] |
//! | start a job and wait, await or cancel it later | [`Function::submit`], [`Function::job`] |
//! | run very many | [`Function::map`], [`Pool::stream`] |
//! | run a whole WASI program | [`Plugin::command`] |
//! | run Python or JavaScript | [`Pool::plugin`], [`Pool::script`], [`Pool::interpreter`] |
//! | keep state between calls | [`Plugin::instance`] |
//! | split one computation over workers | [`Plugin::team`] |
//!
//! It runs on Linux, macOS and Windows. On Windows, `main` has to start with [`take_over_if_worker`].

// Elsewhere, linking this crate is what makes the executable its own worker.
pub use wexec_worker::take_over_if_worker;

pub use wexec_core::{
    Bytes, Cache, CacheUsage, Canceller, Command, Confinement, Exited, Function, FunctionInfo, HostCall, HostError,
    Input, InputKind, Instance, Interrupted, Job, JobBuilder, JobError, Jobs, Kept, Language, Limit, Limits, LoadError,
    Map, ModuleInfo, ModuleKind, Outcome, Outcomes, Output, Payload, Plugin, PluginBuilder, Pool, PoolBuilder,
    PoolError, Quota, RawJson, Session, Snippet, Stats, Status, Step, Team, TeamBuilder, TeamInput, TeamJob,
    TenantStats, Usage,
};
