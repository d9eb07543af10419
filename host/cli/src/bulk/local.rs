//! Runs the jobs of `map` and `batch` in this process's pool.

use super::{Flags, Intake, Outlet, Ticket};
use crate::exit::Failure;
use crate::runner::{self, NotRun, Runner, Work};
use crate::verdict::{Printed, Verdict};
use wexec::{JobError, Jobs, Outcome, Outcomes, Payload, Pool};

pub(super) fn start(pool: &Pool, runner: Runner, flags: &Flags) -> (Box<dyn Intake>, Box<dyn Outlet>) {
    let (mut jobs, outcomes) = pool.stream();
    flags.max_failures.inspect(|failures| jobs.close_after_failures(failures.get()));
    (Box::new((runner, jobs)), Box::new(if flags.unordered { outcomes.unordered() } else { outcomes }))
}

impl Intake for (Runner, Jobs<Ticket>) {
    fn send(&mut self, ticket: Ticket, work: Result<Work, JobError>) -> bool {
        let (job, printed) = match work.map_err(NotRun::from).and_then(|work| self.0.job(work)) {
            Ok(job) => (Ok(job), Printed::default()),
            Err(NotRun { error, printed }) => (Err(error), printed),
        };
        runner::send(&mut self.1, Ticket { printed, ..ticket }, job).is_ok()
    }
}

impl Outlet for Outcomes<Ticket> {
    fn try_next(&mut self) -> Result<Option<(Ticket, Verdict)>, Failure> {
        Self::try_next(self).map(judge).transpose()
    }

    fn next(&mut self) -> Result<Option<(Ticket, Verdict)>, Failure> {
        Iterator::next(self).and_then(Result::ok).map(judge).transpose()
    }
}

fn judge((ticket, outcome): (Ticket, Outcome<Payload>)) -> Result<(Ticket, Verdict), Failure> {
    let verdict = Verdict::of_record(outcome)?.after(&ticket.printed);
    Ok((ticket, verdict))
}
