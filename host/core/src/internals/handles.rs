//! What a front end may do with the handles of the API, and an embedder may not.

use crate::api::{Command, Instance, JobBuilder, Outcomes, Plugin, Pool, Team};
use crate::load::Owner;
use crate::services::{HostCall, Stdin};
use crate::spec::{Interrupted, LoadError, Outcome, Payload};
use crate::submit::Feed;
use crate::supervisor::{Stage, Supervisor};
use std::io::{Read, Seek};
use std::sync::{Arc, Weak};
use wexec_wire::message::ArgumentShape;

impl Feed {
    /// Makes one for the jobs of `plugin`.
    pub fn of(plugin: &Plugin) -> Self {
        Self::new(plugin.0.supervisor().clone())
    }

    /// Adds a job, and returns whether there is room for another.
    pub fn add(&mut self, job: JobBuilder<Payload>) -> bool {
        self.push(job.draft)
    }
}

/// As [`Command::stdin_file`], for a file of `len` bytes that is at `position`.
pub fn stdin_file(mut command: Command, file: impl Read + Seek + Send + 'static, position: u64, len: u64) -> Command {
    command.draft.choices().services.stdin = Some(Arc::new(Stdin::seekable(file, position, len)));
    command
}

/// How a guest passed the arguments of `call`.
pub fn argument_shape(call: &HostCall) -> ArgumentShape {
    call.shape
}

/// Runs the top level of a script, after which looking up its functions does not block.
///
/// # Errors
///
/// As [`Plugin::function`].
pub async fn prepare_functions(plugin: &Plugin) -> Result<(), LoadError> {
    plugin.0.clone().await_callable().await.map(drop)
}

/// The plugin whose jobs all run in `instance`.
pub fn into_plugin(instance: Instance) -> Plugin {
    instance.0
}

/// The instance in which all jobs of `plugin` run, which must be what [`into_plugin`] gave.
pub fn as_instance(plugin: &Plugin) -> Instance {
    Instance(plugin.clone())
}

/// Gives a job its place among the records of a `map`, from which its random numbers follow if its plugin has a seed.
pub fn set_index(job: &mut JobBuilder<Payload>, index: u64) {
    job.draft.set_index(index);
}

/// Ends the calls of a team, which breaks it.
pub fn cancel_team(team: &Team) {
    team.ledger.cancel();
}

/// A pool, which this does not keep alive.
pub struct WeakPool(Weak<Owner>);

impl WeakPool {
    /// Refers to `pool`.
    pub fn new(pool: &Pool) -> Self {
        Self(Arc::downgrade(&pool.0))
    }

    /// Whether [`WeakPool::upgrade`] would succeed.
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Returns the pool, unless it and all of its plugins and jobs have been dropped.
    pub fn upgrade(&self) -> Option<Pool> {
        self.0.upgrade().map(Pool)
    }
}

/// Cancels all jobs of a pool, and accepts no more. [`Pool::shutdown`] then waits until no worker is left.
pub fn cancel_all(pool: &Pool) {
    pool.0.supervisor.wind_down(Stage::Stopping);
}

/// Blocks for the next outcome. It is `None` at the end, and after a failed signal check, which cancels nothing.
pub fn wait_for_next<T: Send>(outcomes: &mut Outcomes<T>) -> Option<(T, Outcome<Payload>)> {
    outcomes.wait().ok().flatten()
}

/// Ends a stream, and returns the outcomes that have not been read. Jobs that had not ended are cancelled.
pub fn cancel_rest<T: Send>(outcomes: Outcomes<T>) -> Vec<(T, Outcome<Payload>)> {
    outcomes.window.cancel_rest()
}

/// Counts a job towards [`Jobs::close_after_failures`](crate::Jobs::close_after_failures) whose result the reader has
/// found unfit.
pub fn count_failure<T: Send>(outcomes: &Outcomes<T>) {
    outcomes.window.count_failure();
}

/// Blocks for `future`, and runs the signal check of `pool` meanwhile.
pub fn block_on<T>(pool: &Pool, future: impl Future<Output = T>) -> Result<T, Interrupted> {
    pool.0.supervisor.block_on(future)
}

/// Suspends a pool. Unlike a [`WeakPool`], it does not keep the pool open even while it is in use.
pub struct WeakSupervisor(Weak<Supervisor>);

impl WeakSupervisor {
    /// Refers to that of `pool`.
    pub fn new(pool: &Pool) -> Self {
        Self(Arc::downgrade(&pool.0.supervisor))
    }

    /// Stops the pool's children and then this process, until that is continued. Returns `false` if the pool is gone.
    pub fn suspend(&self) -> bool {
        self.0.upgrade().inspect(|supervisor| supervisor.suspend()).is_some()
    }
}
