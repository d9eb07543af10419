//! Calls that a job starts without waiting for them, and what it tells the host of its waits.

use super::{Answer, Host, Stopped};
use std::time::Duration;
use wexec_engine_abi::session::MAX_OVERLAPPING_CALLS;
use wexec_sys::clock::monotonic;
use wexec_wire::lock;
use wexec_wire::message::{Call, FromWorker};

/// How often a task looks for its reply. The executor has only timers, and cannot wait for the socket.
const POLLING: Duration = Duration::from_millis(1);
const JOB_ENDED: &[u8] = b"the job that made the request has ended";

/// How many jobs have ended. It tells a task whether the job that has spawned it still runs.
pub(crate) type JobCount = u64;

/// Those of the running job.
#[derive(Default)]
pub(super) struct Overlapping {
    job: JobCount,
    open: Vec<OpenCall>,
    /// Whether the host takes the job to do nothing but wait.
    is_waiting: bool,
}

struct OpenCall {
    number: u64,
    argument_len: u64,
    is_abandoned: bool,
}

/// Abandons a call if its future is dropped.
struct Wanted<'a>(&'a Host, u64);

impl Drop for Wanted<'_> {
    fn drop(&mut self) {
        self.0.abandon(self.1);
    }
}

impl Host {
    pub(crate) fn job_count(&self) -> JobCount {
        lock(&self.overlapping).job
    }

    /// The host ends a job's calls with the job, and takes no more word of them.
    pub(super) fn forget_overlapping(&self) {
        let mut overlapping = lock(&self.overlapping);
        *overlapping = Overlapping { job: overlapping.job + 1, ..Overlapping::default() };
    }

    /// Returns the number of the call, or `None` if another has to end first. The host has to hold the arguments of all
    /// open calls, so together they have the limit of one.
    pub(crate) fn start(&self, call: Call, argument: &[u8]) -> Result<Option<u64>, Stopped> {
        self.meter.check_argument(argument)?;
        let (open, argument_len) = (&mut lock(&self.overlapping).open, argument.len() as u64);
        let held: u64 = open.iter().map(|call| call.argument_len).sum();
        if open.len() == MAX_OVERLAPPING_CALLS || held + argument_len > self.meter.max_argument() {
            return Ok(None);
        }
        let number = self.ask(call, argument);
        open.push(OpenCall { number, argument_len, is_abandoned: false });
        Ok(Some(number))
    }

    pub(crate) fn has_open_calls(&self) -> bool {
        lock(&self.overlapping).open.iter().any(|call| !call.is_abandoned)
    }

    /// Waits at most `timeout` for the reply to any call that was started.
    pub(crate) fn next_reply(&self, timeout: Duration) -> Result<Option<(u64, Answer)>, Stopped> {
        let is_open = |number| lock(&self.overlapping).open.iter().any(|call| call.number == number);
        let reply = self.await_any_reply(is_open, timeout, || self.note_waiting(true))?;
        Ok(reply.inspect(|&(number, _)| self.close(number)))
    }

    /// Has the host end a request. The call stays open until its reply.
    pub(crate) fn abandon(&self, number: u64) {
        let open = &mut lock(&self.overlapping).open;
        if let Some(call) = open.iter_mut().find(|call| call.number == number && !call.is_abandoned) {
            call.is_abandoned = true;
            self.transport.send(&FromWorker::Abandoned(number), [&[]; 2]);
        }
    }

    /// Makes a call from a task that `job` has spawned. The task may outlive that job, but the call does not.
    pub(crate) async fn call_overlapping(&self, job: JobCount, call: impl Fn() -> Call, argument: Vec<u8>) -> Answer {
        let start = || {
            self.close_abandoned();
            self.start(call(), &argument).transpose()
        };
        let number = self.poll(job, start).await?.map_err(|stopped| stopped.to_string())?;
        let (_wanted, ()) = (Wanted(self, number), drop(argument));
        let answer = self.poll(job, || self.try_reply(number)).await?;
        self.close(number);
        answer
    }

    async fn poll<T>(&self, job: JobCount, mut look: impl FnMut() -> Option<T>) -> Result<T, Vec<u8>> {
        let eager_until = monotonic() + self.transport.patience;
        while self.job_count() == job {
            if let Some(found) = look() {
                return Ok(found);
            }
            if monotonic() < eager_until {
                tokio::task::yield_now().await;
            } else {
                tokio::time::sleep(POLLING).await;
                // Tasks only run while the guest waits.
                self.note_waiting(self.job_count() == job);
            }
        }
        Err(JOB_ENDED.to_vec())
    }

    fn close(&self, number: u64) {
        lock(&self.overlapping).open.retain(|call| call.number != number);
    }

    /// No task is left to take their replies.
    fn close_abandoned(&self) {
        lock(&self.overlapping).open.retain(|call| !call.is_abandoned || self.try_reply(call.number).is_none());
    }

    /// A job that waits gives up its place among those that run, and takes it back at its next tick.
    pub(crate) fn note_waiting(&self, is_waiting: bool) {
        if std::mem::replace(&mut lock(&self.overlapping).is_waiting, is_waiting) != is_waiting {
            self.transport.send(&FromWorker::Waiting(is_waiting), [&[]; 2]);
        }
    }
}
