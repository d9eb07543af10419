//! The host side of wexec. It has the API of the `wexec` crate, but builds without wasmtime: jobs run in the program
//! that [`PoolBuilder::worker_program`] names, such as the `wexec` binary of the same version.
//!
//! ```no_run
//! let pool = wexec_core::Pool::builder().worker_program("/usr/local/bin/wexec").build()?;
//! let html: String = pool.load("markdown.wasm")?.call("render", "# Hello")?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// Imports run down this list, which a test checks.
#[doc(hidden)]
pub mod internals;

mod api;

mod submit;

mod load;

mod services;

mod supervisor;

mod admission;

mod spec;

mod http;

mod sync;

pub use api::{
    Canceller, Command, Function, Instance, Job, JobBuilder, Jobs, Kept, Map, Outcomes, Plugin, PluginBuilder, Pool,
    PoolBuilder, Session, Team, TeamBuilder, TeamInput, TeamJob,
};
pub use load::{Cache, CacheUsage};
pub use services::{HostCall, HostError};
pub use spec::{
    Bytes, Exited, Input, Interrupted, JobError, Language, Limit, Limits, LoadError, Outcome, Output, Payload,
    PoolError, Quota, RawJson, Snippet, Status, Step, Usage,
};
pub use supervisor::{Stats, TenantStats};
pub use wexec_wire::info::{FunctionInfo, InputKind, ModuleInfo, ModuleKind};
pub use wexec_wire::message::Confinement;

const _: () = {
    const fn shareable<T: Clone + Send + Sync>() {}
    const fn sendable<T: Send>() {}
    shareable::<(Pool, Plugin, Function<std::rc::Rc<()>, std::rc::Rc<()>>, Canceller)>();
    shareable::<(JobError, LoadError, PoolError)>();
    sendable::<(PluginBuilder, Command, Job<()>, Instance, Session, Team, TeamJob<()>, Kept, Jobs<()>, Outcomes<()>)>();
};

/// Runs a property test on the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::prelude::ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(0x77_6578_6563);
    proptest::prelude::ProptestConfig { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
