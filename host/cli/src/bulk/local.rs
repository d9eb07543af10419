//! Runs the jobs of `map` and `batch` in this process's pool.

use super::{Flags, Intake, Outlet, Ticket};
use crate::exit::Failure;
use crate::runner::{self, Runner, Work};
use crate::verdict::Verdict;
use wexec::{JobError, Jobs, Outcomes, Pool};

pub(super) fn start(pool: &Pool, runner: Runner, flags: &Flags) -> (Box<dyn Intake>, Box<dyn Outlet>) {
    let (mut jobs, outcomes) = pool.stream();
    flags.max_failures.inspect(|failures| jobs.close_after_failures(failures.get()));
    (Box::new((runner, jobs)), Box::new(if flags.unordered { outcomes.unordered() } else { outcomes }))
}

impl Intake for (Runner, Jobs<Ticket>) {
    fn send(&mut self, ticket: Ticket, work: Result<Work, JobError>) -> bool {
        runner::send(&mut self.1, ticket, work.and_then(|work| self.0.job(work))).is_ok()
    }
}

impl Outlet for Outcomes<Ticket> {
    fn try_next(&mut self) -> Option<(Ticket, Verdict)> {
        Self::try_next(self).map(|(ticket, outcome)| (ticket, Verdict::new(outcome).0))
    }

    fn next(&mut self) -> Result<Option<(Ticket, Verdict)>, Failure> {
        Ok(Iterator::next(self).and_then(Result::ok).map(|(ticket, outcome)| (ticket, Verdict::new(outcome).0)))
    }
}
