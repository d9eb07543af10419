//! The clock and the limits of the running job, and why it must stop.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;
use wexec_sys::clock::CpuClock;
use wexec_wire::control::{Control, Seq, Stdio};
use wexec_wire::frame::MAX_BULK;
use wexec_wire::lock;
use wexec_wire::message::{Extras, Failure, JobLimits, JobOrder, LOG_RECORD_COST, LONG_PAUSE};

/// Reading the CPU clock costs as much as a small job, so a reading this recent is extrapolated.
const CPU_READING_LASTS: Duration = Duration::from_micros(50);
/// How much of the end of stderr is kept, to find a panic message in.
const STDERR_TAIL: usize = 8 << 10;
/// A worker that has had this many long pauses in a row expects another.
const PAUSES_BEFORE_RESTING: u32 = 2;

/// The job must end. [`Meter::finish`] tells why.
#[derive(Debug, thiserror::Error)]
#[error("the job was stopped")]
pub(crate) struct Stopped;

pub(crate) struct Meter {
    control: &'static Control,
    job: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    seq: Seq,
    limits: JobLimits,
    streams_output: bool,
    started: Duration,
    /// When the last job ended, and how many in a row came after a long pause.
    ended: Duration,
    long_pauses: u32,
    is_pinned: bool,
    cpu_at_start: Duration,
    /// When the CPU clock was last read, and what it said.
    cpu_reading: (Duration, Duration),
    output: u64,
    /// What its log records count for so far.
    logged: u64,
    /// The CPU time that the host has spent on its calls.
    host_cpu: Duration,
    stderr_tail: Vec<u8>,
    stop: Option<Failure>,
}

/// What [`Meter::finish`] knows about a job.
pub(crate) struct Reading {
    pub(crate) stop: Option<Failure>,
    pub(crate) started: Duration,
    pub(crate) wall: Duration,
    pub(crate) cpu: Duration,
}

/// What becomes of a log record.
pub(super) enum Logged {
    Sent,
    /// It is the first that does not fit.
    AtLimit,
    Dropped,
}

impl Meter {
    pub(super) fn new(control: &'static Control) -> Self {
        Self { control, job: Mutex::default() }
    }

    /// Starts the clock of a job, unless the host has taken it back.
    pub(super) fn start(&self, &JobOrder { seq, limits, is_pinned, .. }: &JobOrder, extras: &Extras) -> bool {
        let (mut job, now, progress) = (lock(&self.job), self.control.now(), &self.control.progress);
        let cpu = job.cpu(now);
        progress.started.store(now.as_nanos() as u64, Relaxed);
        progress.cpu_at_start.store(cpu.as_nanos() as u64, Relaxed);
        progress.memory.store(0, Relaxed);
        progress.fuel.store(0, Relaxed);
        if !self.control.claim(seq) {
            return false;
        }
        self.control.forget_announcement();
        (job.seq, job.limits, job.streams_output) = (seq, limits, extras.streams_output);
        (job.started, job.cpu_at_start, job.output, job.stop) = (now, cpu, 0, None);
        job.long_pauses = if now > job.ended + LONG_PAUSE { job.long_pauses.saturating_add(1) } else { 0 };
        job.is_pinned = is_pinned;
        job.stderr_tail.clear();
        (job.logged, job.host_cpu) = (0, Duration::ZERO);
        true
    }

    /// Ends the job with `failure`, unless something else already has.
    pub(crate) fn stop(&self, failure: Failure) -> Stopped {
        lock(&self.job).stop.get_or_insert(failure);
        Stopped
    }

    /// Stops the job if it has been cancelled or has run out of time. Returns its number.
    pub(super) fn check(&self) -> Seq {
        let mut job = lock(&self.job);
        job.check_cancelled(self.control);
        job.check_time(self.control.now());
        job.seq
    }

    pub(super) fn require_running(&self) -> Result<(), Stopped> {
        lock(&self.job).stop.as_ref().map_or(Ok(()), |_| Err(Stopped))
    }

    /// Runs `wait`, but fails if it is polled once the job has been stopped.
    pub(crate) async fn stoppable<T>(&self, wait: impl Future<Output = T>) -> Result<T, Stopped> {
        let mut wait = std::pin::pin!(wait);
        std::future::poll_fn(|context| match self.require_running() {
            Ok(()) => wait.as_mut().poll(context).map(Ok),
            Err(stopped) => Poll::Ready(Err(stopped)),
        })
        .await
    }

    /// Stops the clock. A job that ends late is late, even if no tick caught it.
    pub(crate) fn finish(&self) -> Reading {
        let (mut job, now) = (lock(&self.job), self.control.now());
        job.check_time(now);
        let wall = now.saturating_sub(job.started);
        job.ended = now;
        Reading { stop: job.stop.take(), started: job.started, wall, cpu: job.cpu_used(now).min(wall) }
    }

    pub(crate) fn cpu_used(&self) -> Duration {
        lock(&self.job).cpu_used(self.control.now())
    }

    /// How many more bytes of output the job may make.
    pub(crate) fn output_left(&self) -> u64 {
        let job = lock(&self.job);
        job.limits.output.map_or(MAX_BULK, |limit| limit.saturating_sub(job.output).min(MAX_BULK))
    }

    pub(crate) fn stderr_tail(&self) -> String {
        String::from_utf8_lossy(&lock(&self.job).stderr_tail).into_owned()
    }

    /// The host has to hold the argument of a call, so the output limit bounds it.
    pub(crate) fn max_argument(&self) -> u64 {
        lock(&self.job).limits.output.unwrap_or(MAX_BULK).min(MAX_BULK)
    }

    pub(crate) fn check_argument(&self, argument: &[u8]) -> Result<(), Stopped> {
        if argument.len() as u64 > self.max_argument() { Err(self.stop(Failure::OutputLimit)) } else { Ok(()) }
    }

    /// Whether jobs are so far apart that staying ready for the next would only take a core from other workers.
    pub(crate) fn is_resting(&self) -> bool {
        let job = lock(&self.job);
        job.long_pauses >= PAUSES_BEFORE_RESTING || job.is_pinned
    }

    /// Whether the worker is on the core of a caller that waits for the job.
    pub(super) fn is_pinned(&self) -> bool {
        lock(&self.job).is_pinned
    }

    /// Returns the job's number, and whether its output streams.
    pub(super) fn count_printed(&self, stream: Stdio, bytes: &[u8]) -> (Seq, bool) {
        let mut job = lock(&self.job);
        job.output += bytes.len() as u64;
        if stream == Stdio::Err {
            job.stderr_tail.extend_from_slice(&bytes[bytes.len().saturating_sub(STDERR_TAIL)..]);
            if job.stderr_tail.len() > 2 * STDERR_TAIL {
                job.stderr_tail.drain(..STDERR_TAIL);
            }
        }
        (job.seq, job.streams_output)
    }

    /// Records have the output limit to themselves, and are dropped once they have reached it, so that listening to them
    /// ends no job.
    pub(super) fn count_log_record(&self, len: usize) -> Logged {
        let mut job = lock(&self.job);
        let limit = job.limits.output.unwrap_or(u64::MAX);
        if job.logged > limit {
            return Logged::Dropped;
        }
        job.logged += len as u64 + LOG_RECORD_COST;
        if job.logged > limit { Logged::AtLimit } else { Logged::Sent }
    }

    /// `cpu` is what the host has spent on the call.
    pub(super) fn count_reply(&self, cpu: Duration) {
        let mut job = lock(&self.job);
        job.host_cpu += cpu;
        // The host fails the calls of a job that it has cancelled, and the guest must not get to catch that.
        job.check_cancelled(self.control);
    }
}

impl Running {
    fn cpu(&mut self, now: Duration) -> Duration {
        let (read_at, cpu) = self.cpu_reading;
        if let Some(age) = now.checked_sub(read_at).filter(|&age| age < CPU_READING_LASTS) {
            return cpu + age;
        }
        self.cpu_reading = (now, CpuClock::of_this_thread().read());
        self.cpu_reading.1
    }

    fn cpu_used(&mut self, now: Duration) -> Duration {
        self.cpu(now).saturating_sub(self.cpu_at_start) + self.host_cpu
    }

    fn check_cancelled(&mut self, control: &Control) {
        if control.is_cancelled(self.seq) {
            self.stop.get_or_insert(Failure::Cancelled);
        }
    }

    fn check_time(&mut self, now: Duration) {
        let JobLimits { timeout, cpu_time, .. } = self.limits;
        if cpu_time.is_some_and(|limit| self.cpu_used(now) > limit) {
            self.stop.get_or_insert(Failure::CpuLimit);
        }
        if timeout.is_some_and(|limit| now.saturating_sub(self.started) > limit) {
            self.stop.get_or_insert(Failure::Timeout);
        }
    }
}
