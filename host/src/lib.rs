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
//! | keep state between calls | [`Plugin::instance`] |
//! | split one computation over workers | [`Plugin::team`] |
//!
//! Linux is the platform.

#[cfg(not(target_os = "linux"))]
compile_error!("wexec confines its workers with what only Linux has");

mod child;
mod error;
mod events;
mod grants;
mod host_fn;
mod job;
mod limits;
mod load;
mod outcome;
mod plugin;
mod pool;
mod sync;
mod sys;
mod team;
mod text;
mod threads;
mod value;
mod wire;
mod worker;

pub use error::{Interrupted, JobError, LoadError, PoolError};
pub use host_fn::{HostCall, HostError};
pub use job::{Canceller, Command, Job, JobBuilder, Jobs, Map, Outcomes};
pub use limits::{Limit, Limits};
pub use load::{Cache, CacheUsage};
pub use outcome::{Outcome, Status, Usage};
pub use plugin::{Function, Instance, Plugin, PluginBuilder};
pub use pool::{Pool, PoolBuilder, Stats};
pub use team::{Kept, Team, TeamBuilder, TeamInput, TeamJob};
pub use value::{Bytes, Exited, Input, Output, Payload, RawJson};
pub use wire::info::{FunctionInfo, InputKind, ModuleInfo, ModuleKind};
pub use wire::message::Confinement;

const _: () = {
    const fn shareable<T: Clone + Send + Sync>() {}
    const fn sendable<T: Send>() {}
    shareable::<(Pool, Plugin, Function<std::rc::Rc<()>, std::rc::Rc<()>>, Canceller)>();
    shareable::<(JobError, LoadError, PoolError)>();
    sendable::<(PluginBuilder, Command, Job<()>, Instance, Team, TeamJob<()>, Kept, Jobs<()>, Outcomes<()>)>();
};

/// Runs a property test on the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::prelude::ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x77_6578_6563);
    proptest::prelude::ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
