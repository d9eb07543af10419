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
//! A [`Pool`] keeps confined worker processes, which are copies of your own executable and need no set-up. It loads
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
//! Linux is the platform.

// Linking it is what makes this executable its own worker.
use wexec_worker as _;

pub use wexec_core::{
    Bytes, Cache, CacheUsage, Canceller, Command, Confinement, Exited, Function, FunctionInfo, HostCall, HostError,
    Input, InputKind, Instance, Interrupted, Job, JobBuilder, JobError, Jobs, Kept, Language, Limit, Limits, LoadError,
    Map, ModuleInfo, ModuleKind, Outcome, Outcomes, Output, Payload, Plugin, PluginBuilder, Pool, PoolBuilder,
    PoolError, Quota, RawJson, Session, Snippet, Stats, Status, Step, Team, TeamBuilder, TeamInput, TeamJob,
    TenantStats, Usage,
};
