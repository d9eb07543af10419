//! What a worker may say, and when. This is pure, so that it can be tested against anything that a worker could send.

use wexec_engine_abi::session::MAX_OVERLAPPING_CALLS;
use wexec_wire::control::Seq;
use wexec_wire::message::{Attachments, Call, FromWorker, LOG_RECORD_COST, MAX_PATH, MAX_TEXT, Report, check_path};

#[cfg(test)]
mod tests;

/// More than a guest can have, beside those that overlap: it may wait for stdin while it makes one other call.
const MAX_BLOCKING_CALLS: usize = 4;

/// What a worker did that it must not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Violation {
    #[error("it sent a frame while it had no job")]
    NoJob,
    #[error("it reported on a job that was not its first")]
    WrongJob,
    #[error("it reported on a job that it had not taken")]
    NotTaken,
    #[error("it sent files that were not asked for")]
    UnwantedFiles,
    #[error("it sent a file from outside the scratch folder")]
    PathLeavesFolder,
    #[error("a collected file is longer than its frame")]
    FilesTooLong,
    #[error("it made calls without waiting for replies")]
    TooManyCalls,
    #[error("it logged more than the limit")]
    LoggedTooMuch,
    #[error("it printed more than the limit")]
    PrintedTooMuch,
}

/// What the host knows of the first job that a worker holds, without asking the worker.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    pub(crate) seq: Seq,
    /// The job has been claimed, and its frame has begun to leave the host.
    pub(crate) is_taken: bool,
    pub(crate) output_limit: u64,
    pub(crate) files_to_collect: usize,
    /// How many bytes of replies have left the host.
    pub(crate) replies_sent: u64,
}

/// What a worker has said during one job.
#[derive(Default)]
pub(crate) struct Protocol {
    printed: u64,
    logged: u64,
    has_reached_log_limit: bool,
    open_calls: Vec<OpenCall>,
}

/// A call is open until its reply has left the host, since the worker cannot have read it before.
struct OpenCall {
    number: u64,
    overlaps: bool,
    argument_len: u64,
    /// Once there is a reply: where it ends in the stream of replies.
    reply_end: Option<u64>,
}

/// The most bulk that may follow `message`, within what its job allows in any frame.
pub(crate) fn max_bulk(message: &FromWorker) -> usize {
    match message {
        FromWorker::Done(_) | FromWorker::Call(_, Call::HostFn(..) | Call::Team(_) | Call::Http { .. }) => usize::MAX,
        FromWorker::Call(_, Call::Log { .. }) => MAX_TEXT,
        FromWorker::Call(_, Call::ReadStdin | Call::ReadStdinAt { .. } | Call::LogLimit) => 0,
        FromWorker::Printed | FromWorker::Retiring | FromWorker::Waiting(_) | FromWorker::Abandoned(_) => 0,
    }
}

impl Protocol {
    /// Checks a whole frame, and counts it.
    pub(crate) fn check(&mut self, message: &FromWorker, bulk_len: usize, facts: &Facts) -> Result<(), Violation> {
        match message {
            FromWorker::Printed | FromWorker::Retiring | FromWorker::Waiting(_) | FromWorker::Abandoned(_) => Ok(()),
            FromWorker::Call(number, call) => self.check_call(*number, call, bulk_len, facts),
            FromWorker::Done(report) => check_report(report, bulk_len, facts),
        }
    }

    fn check_call(&mut self, number: u64, call: &Call, bulk_len: usize, facts: &Facts) -> Result<(), Violation> {
        let overlaps = call.overlaps();
        self.open_calls.retain(|open| open.reply_end.is_none_or(|end| end > facts.replies_sent));
        self.open_calls.push(OpenCall { number, overlaps, argument_len: bulk_len as u64, reply_end: None });
        let alike = self.open_calls.iter().filter(|open| open.overlaps == overlaps);
        let is_too_many = if overlaps {
            alike.clone().count() > MAX_OVERLAPPING_CALLS
                || alike.map(|open| open.argument_len).sum::<u64>() > facts.output_limit
        } else {
            alike.count() > MAX_BLOCKING_CALLS
        };
        if is_too_many {
            return Err(Violation::TooManyCalls);
        }
        match call {
            Call::Log { .. } | Call::LogLimit if self.has_reached_log_limit => return Err(Violation::LoggedTooMuch),
            Call::Log { .. } => self.logged = self.logged.saturating_add(bulk_len as u64 + LOG_RECORD_COST),
            Call::LogLimit => self.has_reached_log_limit = true,
            Call::HostFn(..) | Call::Http { .. } | Call::ReadStdin | Call::ReadStdinAt { .. } | Call::Team(_) => {}
        }
        if self.logged > facts.output_limit { Err(Violation::LoggedTooMuch) } else { Ok(()) }
    }

    /// Notes the reply to the call `number`, which ends at `end` in the stream of replies.
    pub(crate) fn replied(&mut self, number: u64, end: u64) {
        if let Some(open) = self.open_calls.iter_mut().find(|open| open.number == number && open.reply_end.is_none()) {
            open.reply_end = Some(end);
        }
    }

    /// Counts a record from the ring.
    pub(crate) fn check_printed(&mut self, len: usize, output_limit: u64) -> Result<(), Violation> {
        self.printed = self.printed.saturating_add(len as u64);
        if self.printed > output_limit { Err(Violation::PrintedTooMuch) } else { Ok(()) }
    }
}

fn check_report(report: &Report, bulk_len: usize, facts: &Facts) -> Result<(), Violation> {
    if report.seq != facts.seq {
        Err(Violation::WrongJob)
    } else if !facts.is_taken {
        // Otherwise a worker that never reads could be sent jobs without end.
        Err(Violation::NotTaken)
    } else {
        report.attachments.as_ref().map_or(Ok(()), |attachments| check_attachments(attachments, bulk_len, facts))
    }
}

fn check_attachments(attachments: &Attachments, bulk_len: usize, facts: &Facts) -> Result<(), Violation> {
    let Attachments { files, unmatched, .. } = attachments;
    let are_wanted = (files.is_empty() || facts.files_to_collect > 0)
        && unmatched.is_sorted_by(|a, b| a < b)
        && unmatched.last().is_none_or(|&last| last < facts.files_to_collect);
    if !are_wanted {
        Err(Violation::UnwantedFiles)
    } else if !files.iter().all(|(path, _)| path.len() <= MAX_PATH && check_path(path).is_ok()) {
        // An embedder may well write each file to its path.
        Err(Violation::PathLeavesFolder)
    } else if attachments.bulk_len() > bulk_len as u64 {
        Err(Violation::FilesTooLong)
    } else {
        Ok(())
    }
}
