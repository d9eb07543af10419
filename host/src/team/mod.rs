//! Teams: one plugin on many workers at once.
//!
//! Each member is a plugin with a dedicated worker, and a call of the team is one ordinary job for each. Members reach
//! each other through the host, where the [`hub`] matches their [`step`]s. Since it sees who waits for whom, it can
//! tell a deadlock at once. The [`ledger`] gathers outcomes, and breaks the team when a member is lost.

mod hub;
mod input;
mod ledger;
mod reduce;
mod step;

pub use input::{Kept, TeamInput};
pub(crate) use step::alone;

use crate::error::{JobError, PoolError};
use crate::job::JobBuilder;
use crate::outcome::Outcome;
use crate::plugin::Plugin;
use crate::pool::{Signals, Supervisor};
use crate::sync::Slot;
use crate::value::{Bytes, Output, Payload};
use crate::wire::message::{Codec, Entry, Seat};
use ledger::{Ended, Ledger};
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

const MAX_WORKERS: usize = 1024;

/// Describes a [`Team`].
#[derive(Debug)]
#[must_use]
pub struct TeamBuilder {
    plugin: Plugin,
    workers: usize,
    groups: usize,
}

impl Plugin {
    /// Starts to describe a team of `workers`, each with a lasting instance of this plugin.
    pub fn team(&self, workers: usize) -> TeamBuilder {
        TeamBuilder { plugin: self.clone(), workers, groups: 1 }
    }
}

impl TeamBuilder {
    /// Splits the workers, in order, into this many groups of equal size. The default is one.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// Starts the workers. They take no places from the pool, so there may be more of them than it has.
    ///
    /// # Errors
    ///
    /// Fails if the workers do not divide into the groups, or if one of them does not start.
    pub fn start(self) -> Result<Team, JobError> {
        self.plugin.supervisor().clone().block_on(self.start_async())?
    }

    /// Like [`TeamBuilder::start`], without blocking.
    ///
    /// # Errors
    ///
    /// As [`TeamBuilder::start`].
    pub async fn start_async(self) -> Result<Team, JobError> {
        let Self { plugin, workers, groups } = self;
        if !(1..=MAX_WORKERS).contains(&workers) {
            return Err(PoolError::InvalidSetting(format!(
                "a team has from 1 to {MAX_WORKERS} workers, not {workers}"
            ))
            .into());
        }
        if !workers.is_multiple_of(groups) {
            return Err(PoolError::InvalidSetting(format!(
                "{workers} workers do not divide into {groups} equal groups"
            ))
            .into());
        }
        let seat = |worker_id| Seat { worker_id, num_workers: workers as u32, num_groups: groups as u32 };
        let members: Arc<[Plugin]> = (0..workers as u32).map(|id| plugin.dedicated(seat(id))).collect();
        let team = Team { ledger: Ledger::new(&members, groups), members };
        let jobs = team.members.iter().map(|member| member.instantiate().untyped()).collect();
        team.queue::<Payload>(Ok(jobs), Vec::new()).await.map(|_| team)
    }
}

/// Workers that each hold one instance of a plugin, and that reach each other with `wexec_guest::team`.
///
/// Calls run in order on each worker. If one traps, panics, reaches a limit or is killed, the call ends on all of
/// them, and every later one fails with [`Status::StateLost`](crate::Status::StateLost). Dropping the team, and its
/// jobs, ends the workers.
///
/// ```no_run
/// use wexec::TeamInput;
///
/// # let (plugin, shards) = (wexec::Pool::new()?.load("sum.wasm")?, vec![vec![1.0]; 4]);
/// let team = plugin.team(4).groups(2).start()?;
/// let parsed = team.keep("prepare", TeamInput::each(&shards));
/// let totals: Vec<f64> = team.call("total", &parsed)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Team {
    members: Arc<[Plugin]>,
    ledger: Arc<Ledger>,
}

impl Team {
    /// Calls the function `name` on every worker, and returns the results in worker order.
    ///
    /// `input` is `&value` for all workers, [`TeamInput::each`], or `&kept`.
    ///
    /// # Errors
    ///
    /// As [`TeamJob::wait`].
    pub fn call<O: Output>(&self, name: &str, input: impl Into<TeamInput>) -> Result<Vec<O>, JobError> {
        self.submit(name, input).wait()
    }

    /// Queues a call without waiting. It runs even if its handle is dropped.
    pub fn submit<O: Output>(&self, name: &str, input: impl Into<TeamInput>) -> TeamJob<O> {
        let input = input.into();
        self.queue(input.jobs(self, name), input.into_kept())
    }

    /// Queues a call whose results stay on the workers. If it fails, [`Team::sync`] says so.
    pub fn keep(&self, name: &str, input: impl Into<TeamInput>) -> Kept {
        let (input, kept) = (input.into(), Kept::new(self));
        let keeping = |jobs: Vec<JobBuilder<_>>| {
            jobs.into_iter().map(|job| job.options(|it| it.extras.keep_result = Some(kept.id()))).collect()
        };
        self.queue::<Payload>(input.jobs(self, name).map(keeping), [input.into_kept(), vec![kept.clone()]].concat());
        kept
    }

    /// Waits for the result that one worker keeps.
    ///
    /// # Errors
    ///
    /// Fails if there is no such worker or result, if the result does not fit `O`, or if the team is broken.
    pub fn fetch<O: Output>(&self, kept: &Kept, worker_id: usize) -> Result<O, JobError> {
        let missing = || JobError::InvalidInput(format!("a team of {} has no worker {worker_id}", self.members.len()));
        let (member, id) = (self.members.get(worker_id).ok_or_else(missing)?, kept.id_in(self)?);
        let job = JobBuilder::new(member.clone(), Entry::Fetch(Codec::Json), Ok(Bytes::default()));
        job.options(|it| it.extras.kept_input = Some(id)).run().into_result().map_err(|error| match error {
            JobError::Interrupted(_) => error,
            error => self.ledger.loss().unwrap_or(error),
        })
    }

    /// Waits for all calls that are queued.
    ///
    /// # Errors
    ///
    /// Gives the first failure of a call that nobody waits for, or else says if the team is broken.
    pub fn sync(&self) -> Result<(), JobError> {
        let waited = self.supervisor().wait(Signals::Check, |_| {}, |context| self.ledger.poll_idle(context));
        waited.inspect_err(|_| self.ledger.cancel())?
    }

    /// Like [`Team::sync`], without blocking.
    ///
    /// # Errors
    ///
    /// As [`Team::sync`].
    pub async fn sync_async(&self) -> Result<(), JobError> {
        std::future::poll_fn(|context| self.ledger.poll_idle(context)).await
    }

    /// Whether a call has found a worker to be lost.
    pub fn is_broken(&self) -> bool {
        self.ledger.loss().is_some()
    }

    fn supervisor(&self) -> &Arc<Supervisor> {
        self.members[0].supervisor()
    }

    /// `kept` stays on the workers until the call has ended.
    fn queue<O>(&self, jobs: Result<Vec<JobBuilder<Payload>>, JobError>, kept: Vec<Kept>) -> TeamJob<O> {
        let team = Self { members: self.members.clone(), ledger: self.ledger.clone() };
        TeamJob { slot: self.ledger.queue(jobs, kept), team, output: PhantomData }
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Team")
            .field("plugin", &self.members[0])
            .field("workers", &self.members.len())
            .finish_non_exhaustive()
    }
}

/// A call of a [`Team`] that has been queued. Wait for it, await it, or drop it and [`Team::sync`] later.
pub struct TeamJob<O> {
    team: Team,
    slot: Arc<Slot<Ended>>,
    output: PhantomData<fn() -> O>,
}

impl<O: Output> TeamJob<O> {
    /// Blocks for the results, in worker order.
    ///
    /// # Errors
    ///
    /// [`JobError::Team`] names the worker that failed first, and says how.
    pub fn wait(self) -> Result<Vec<O>, JobError> {
        self.ended().into_results()
    }

    /// Blocks for each worker's whole outcome. One that was stopped because of another has lost its state.
    pub fn outcomes(self) -> Vec<Outcome<O>> {
        self.ended().outcomes.into_iter().map(Outcome::decode).collect()
    }

    fn ended(&self) -> Ended {
        let wait = |signals| self.team.supervisor().wait(signals, |_| {}, |context| self.slot.poll(context));
        wait(Signals::Check).unwrap_or_else(|interrupted| {
            self.team.ledger.cancel();
            drop(wait(Signals::Ignore));
            Ended::refused(interrupted.into(), self.team.members.len())
        })
    }
}

impl<O: Output> Future for TeamJob<O> {
    type Output = Result<Vec<O>, JobError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.slot.poll(context).map(Ended::into_results)
    }
}

impl<O> Drop for TeamJob<O> {
    fn drop(&mut self) {
        self.team.ledger.disown(&self.slot);
    }
}

impl<O> fmt::Debug for TeamJob<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TeamJob").field("team", &self.team).finish_non_exhaustive()
    }
}
