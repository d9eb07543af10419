//! Where the jobs of `map` and `batch` run: in this process's pool, or on a cluster.

use super::flags::Flags;
use super::ticket::Ticket;
use crate::exit::Failure;
use crate::flags::Sandbox;
use crate::signals;
use std::num::NonZeroUsize;
use std::sync::Arc;
use wexec::{JobError, Outcome, Outcomes};
use wexec_cluster::{Client, Receiver, Run, Sender};
use wexec_front::bindings;
use wexec_front::registry::{self, Registry};
use wexec_front::spec::{JobSpec, Value, check_record};

pub(super) enum Executor {
    Pool(Arc<Registry>),
    Cluster(Box<Client>),
}

/// The side that takes jobs.
pub(super) enum Intake {
    Pool(registry::Intake<Ticket>),
    Cluster(Box<Sender<Ticket>>),
}

/// The side that gives outcomes. Dropping it withdraws the jobs that are left.
pub(super) enum Outlet {
    Pool(Outcomes<Ticket>),
    Cluster(Receiver<Ticket>),
}

impl Executor {
    pub(super) fn new(flags: &Flags, sandbox: &Sandbox, registry: &Arc<Registry>) -> Result<Self, Failure> {
        let Some(access) = flags.nats.access() else { return Ok(Self::Pool(registry.clone())) };
        let grants = &sandbox.grants;
        if !(grants.dir.is_empty()
            && grants.dir_rw.is_empty()
            && grants.scripts.packages.is_empty()
            && grants.scratch.is_none())
        {
            return Err(Failure::usage(
                "a client cannot grant folders; give `--dir`, `--dir-rw`, `--packages` or `--scratch` to `wexec serve`",
            ));
        }
        if !grants.network.is_empty() {
            return Err(Failure::usage(
                "a client cannot grant the network; give `--allow-host`, `--secret`, `--http-ca` or `--http-proxy` to `wexec serve`",
            ));
        }
        if !sandbox.repeat.is_empty() {
            return Err(Failure::usage("`--seed` and `--clock` only work on this machine, and not with `--nats`"));
        }
        if grants.scripts.rich_values {
            return Err(Failure::usage("over NATS, give `--rich-values` to `wexec serve`"));
        }
        sandbox.grants.refuse_host_fn()?;
        let run = Run {
            limits: sandbox.limits.0,
            env: grants.env.clone(),
            config: grants.config.clone(),
            engine: grants.scripts.engine.clone(),
            preload: grants.scripts.preload.clone(),
            is_unordered: flags.is_unordered(),
            max_failures: flags.max_failures.map(NonZeroUsize::get),
            patience: flags.nats_wait.value(),
            is_stopped: signals::has_received,
        };
        let client = signals::fatal_during(|| Client::connect(&access, run)).map_err(Failure::of_serving)?;
        Ok(Self::Cluster(Box::new(client)))
    }

    pub(super) fn start(self, flags: &Flags) -> Result<(Intake, Outlet), Failure> {
        match self {
            Self::Pool(registry) => {
                let (mut jobs, outcomes) = registry.pool().stream();
                if let Some(failures) = flags.max_failures {
                    jobs.close_after_failures(failures.get());
                }
                let outcomes = if flags.is_unordered() { outcomes.unordered() } else { outcomes };
                Ok((Intake::Pool(registry::Intake::new(registry, jobs)), Outlet::Pool(outcomes)))
            }
            Self::Cluster(client) => {
                let (sender, receiver) = client.start().map_err(Failure::no_thread)?;
                Ok((Intake::Cluster(Box::new(sender)), Outlet::Cluster(receiver)))
            }
        }
    }
}

impl Intake {
    /// Returns whether it took the job. If not, it takes no more.
    pub(super) fn send(&mut self, ticket: Ticket, job: Result<JobSpec, JobError>) -> bool {
        match self {
            Self::Pool(intake) => {
                // A line of a batch may take a while to read, since it names its module.
                let may_wait = ticket.record.is_followed && ticket.module.is_none();
                let is_taken = intake.send(ticket, job).is_ok();
                if !may_wait || !is_taken {
                    intake.flush();
                }
                is_taken
            }
            Self::Cluster(sender) => sender.send(ticket, job),
        }
    }
}

impl Outlet {
    /// Returns the next outcome if that takes no waiting, or with `may_block` if there is one and no signal comes.
    pub(super) fn next(&mut self, may_block: bool) -> Result<Option<(Ticket, Outcome<Value>)>, Failure> {
        match self {
            Self::Pool(outcomes) => {
                let next = if may_block { bindings::wait_for_next(outcomes) } else { outcomes.try_next() };
                next.map(|(ticket, outcome)| Ok((ticket, check_record(outcome)?))).transpose()
            }
            Self::Cluster(receiver) if may_block => receiver.receive().map_err(Failure::of_serving),
            Self::Cluster(receiver) => Ok(receiver.try_receive()),
        }
    }

    /// Counts a job towards `--max-failures` whose result has turned out to be unfit.
    pub(super) fn count_failure(&self) {
        match self {
            Self::Pool(outcomes) => bindings::count_failure(outcomes),
            Self::Cluster(receiver) => receiver.count_failure(),
        }
    }

    /// Returns the outcomes that have not been taken. Jobs that had not ended are cancelled.
    pub(super) fn cancel_rest(self) -> Vec<(Ticket, Outcome<Value>)> {
        match self {
            Self::Pool(outcomes) => bindings::cancel_rest(outcomes)
                .into_iter()
                .map(|(ticket, outcome)| (ticket, outcome.decode()))
                .collect(),
            Self::Cluster(receiver) => receiver.cancel_rest(),
        }
    }
}
