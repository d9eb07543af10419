//! The public handles.

mod function;
mod instance;
mod job;
mod job_builder;
mod map;
#[cfg(feature = "http")]
mod network;
mod plugin;
mod plugin_builder;
mod pool;
mod pool_builder;
mod session;
mod stream;
mod team;
mod team_input;

pub use function::Function;
pub use instance::Instance;
pub use job::{Canceller, Job};
pub use job_builder::{Command, JobBuilder};
pub use map::Map;
pub use plugin::Plugin;
pub use plugin_builder::PluginBuilder;
pub use pool::Pool;
pub use pool_builder::PoolBuilder;
pub use session::Session;
pub use stream::{Jobs, Outcomes};
pub use team::{Team, TeamBuilder, TeamJob};
pub use team_input::{Kept, TeamInput};
