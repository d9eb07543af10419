//! Teams: one plugin on many workers at once.
//!
//! Each member is a plugin with a dedicated worker, and a call of the team is one ordinary job for each. Members reach
//! each other through the host, where a hub matches their steps. Since it sees who waits for whom, it can tell a
//! deadlock at once. A [`Ledger`] gathers outcomes, and breaks the team when a member is lost.

use super::{JobBuilder, Kept, Plugin, TeamInput};
use crate::spec::{Bytes, JobError, Outcome, Output, Payload, PoolError};
use crate::submit::{Draft, Ended, KeptResults, Ledger};
use crate::supervisor::{Signals, Supervisor};
use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::sync::oneshot;
use wexec_wire::message::{Codec, Entry, Seat};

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
        self.plugin.0.supervisor().clone().block_on(self.start_async())?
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
        let callable = plugin.0.await_callable().await?;
        let members: Vec<_> = (0..workers as u32).map(|id| callable.dedicated(seat(id))).collect();
        let team = Team { ledger: Ledger::new(&members, groups), members: members.into_iter().map(Plugin).collect() };
        let jobs = team.members.iter().map(|member| member.instantiate().draft).collect();
        team.queue::<Payload>(Ok(jobs), Vec::new()).await.map(|_| team)
    }
}

/// Workers that each hold one instance of a plugin, and that reach each other with `wexec_guest::team`.
///
/// Calls run in order on each worker. If one traps, panics, reaches a limit or is killed, the call ends on all of
/// them, and every later one fails with [`Status::StateLost`](crate::Status::StateLost). Dropping the team, and its
/// jobs, ends the workers.
///
/// ```
/// use wexec::TeamInput;
///
/// let module = r#"(module (func (export "double") (param i32) (result i32) (i32.mul (local.get 0) (i32.const 2))))"#;
/// let plugin = wexec::Pool::new()?.plugin_bytes(module).load()?;
/// let team = plugin.team(3).start()?;
/// let kept = team.keep("double", TeamInput::each(&[1, 2, 3])); // stays on the workers
/// assert_eq!(team.call::<i32>("double", &kept)?, [4, 8, 12]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Team {
    pub(super) members: Arc<[Plugin]>,
    pub(crate) ledger: Arc<Ledger>,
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
        let (input, kept) = (input.into(), self.ledger.keep());
        let mut jobs = input.jobs(self, name);
        for job in jobs.iter_mut().flatten() {
            job.choices().options.extras.keep_result = Some(kept.id);
        }
        self.queue::<Payload>(jobs, [input.into_kept(), vec![kept.clone()]].concat());
        Kept(kept)
    }

    /// Waits for the result that one worker keeps.
    ///
    /// # Errors
    ///
    /// Fails if there is no such worker or result, if the result does not fit `O`, or if the team is broken.
    pub fn fetch<O: Output>(&self, kept: &Kept, worker_id: usize) -> Result<O, JobError> {
        let missing = || JobError::InvalidInput(format!("a team of {} has no worker {worker_id}", self.members.len()));
        let (member, id) = (self.members.get(worker_id).ok_or_else(missing)?, self.ledger.id_of(&kept.0)?);
        let mut job = JobBuilder::new(member, Entry::Fetch(Codec::Json), Ok(Bytes::default()));
        job.draft.choices().options.extras.kept_input = Some(id);
        job.run().into_result().map_err(|error| match error {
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
        let waited = self.supervisor().wait(Signals::Check, None, poll_fn(|context| self.ledger.poll_idle(context)));
        waited.inspect_err(|_| self.ledger.cancel())?
    }

    /// Like [`Team::sync`], without blocking.
    ///
    /// # Errors
    ///
    /// As [`Team::sync`].
    pub async fn sync_async(&self) -> Result<(), JobError> {
        poll_fn(|context| self.ledger.poll_idle(context)).await
    }

    /// Whether a call has found a worker to be lost.
    pub fn is_broken(&self) -> bool {
        self.ledger.loss().is_some()
    }

    fn supervisor(&self) -> &Arc<Supervisor> {
        self.members[0].0.supervisor()
    }

    /// `kept` stays on the workers until the call has ended.
    fn queue<O>(&self, jobs: Result<Vec<Draft>, JobError>, kept: Vec<Arc<KeptResults>>) -> TeamJob<O> {
        let team = Self { members: self.members.clone(), ledger: self.ledger.clone() };
        TeamJob { ended: self.ledger.queue(jobs, kept), team, output: PhantomData }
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
    ended: oneshot::Receiver<Ended>,
    output: PhantomData<fn() -> O>,
}

impl<O: Output> TeamJob<O> {
    /// Blocks for the results, in worker order.
    ///
    /// # Errors
    ///
    /// [`JobError::Team`] names the worker that failed first, and says how.
    pub fn wait(self) -> Result<Vec<O>, JobError> {
        self.wait_for_all().into_results()
    }

    /// Blocks for each worker's whole outcome. One that was stopped because of another has lost its state.
    pub fn outcomes(self) -> Vec<Outcome<O>> {
        self.wait_for_all().outcomes.into_iter().map(Outcome::decode).collect()
    }

    fn wait_for_all(mut self) -> Ended {
        let Self { team, ended, .. } = &mut self;
        match team.supervisor().wait(Signals::Check, None, &mut *ended) {
            Ok(received) => received.unwrap_or_else(|_| Ended::refused(JobError::Cancelled, team.members.len())),
            Err(interrupted) => {
                team.ledger.cancel();
                drop(team.supervisor().wait(Signals::Ignore, None, ended));
                Ended::refused(interrupted.into(), team.members.len())
            }
        }
    }
}

impl<O: Output> Future for TeamJob<O> {
    type Output = Result<Vec<O>, JobError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.ended)
            .poll(context)
            .map(|received| received.map_err(|_| JobError::Cancelled)?.into_results())
    }
}

impl<O> Drop for TeamJob<O> {
    fn drop(&mut self) {
        self.team.ledger.disown(&mut self.ended);
    }
}

impl<O> fmt::Debug for TeamJob<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TeamJob").field("team", &self.team).finish_non_exhaustive()
    }
}
