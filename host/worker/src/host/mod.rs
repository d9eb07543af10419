//! A worker's connection to its host, and the state of the job that it is running.
//!
//! Imports, WASI streams and the epoch callback all reach the one [`Link`]. They all run on the main thread, so its
//! locks are never contended.

use crate::outgoing::{Outgoing, Pace};
use crate::ticker::TICK;
use bytes::Bytes;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;
use wexec_wire::control::{Control, Seq, Stdio};
use wexec_wire::frame::{Bounds, Decoder, FrameError, MAX_BULK, Source};
use wexec_wire::lock;
use wexec_wire::message::{
    Call, Extras, Failure, FromWorker, JobLimits, JobOrder, LOG_RECORD_COST, LONG_PAUSE, Reply, Report, Seat, ToWorker,
};
use wexec_wire::sys::clock::{CpuClock, monotonic};
use wexec_wire::sys::memory::Shared;
use wexec_wire::sys::poll::{self, Interest};
use wexec_wire::sys::process::exit_now;
use wexec_wire::text::clip;

/// Reading the CPU clock costs as much as a small job, so a reading this recent is extrapolated.
const CPU_READING_LASTS: Duration = Duration::from_micros(50);
/// How much of the end of stderr is kept, to find a panic message in.
const STDERR_TAIL: usize = 8 << 10;

/// How many times longer a worker polls for its team than for a job. The others are about to get there, and sleeping
/// would add two wake-ups to every step.
const TEAM_PATIENCE: u32 = 20;
/// A worker that has had this many long pauses in a row expects another.
const PAUSES_BEFORE_RESTING: u32 = 2;

/// The job must end. [`Link::finish`] tells why.
#[derive(Debug, thiserror::Error)]
#[error("the job was stopped")]
pub(crate) struct Stopped;

pub(crate) struct Link {
    pub(crate) control: Shared<Control>,
    pub(crate) seat: Seat,
    patience: Duration,
    incoming: Mutex<(Decoder, Incoming)>,
    outgoing: Mutex<Outgoing>,
    replies: Mutex<Replies>,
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

struct Replies {
    socket: File,
    decoder: Decoder,
    /// A reply whose bulk is still coming.
    partial: Option<Reply>,
    calls_made: u64,
    /// Replies to earlier calls are for jobs that have ended.
    first_call_of_job: u64,
    unclaimed: Vec<(Reply, Vec<u8>)>,
}

/// What [`Link::finish`] knows about a job.
pub(crate) struct Ending {
    pub(crate) stop: Option<Failure>,
    pub(crate) started: Duration,
    pub(crate) wall: Duration,
    pub(crate) cpu: Duration,
}

/// The pipe from the host, and how much has been read from it.
struct Incoming {
    pipe: File,
    received: u64,
}

/// Polls for this long before a read that would sleep.
struct Polling<'a>(&'a mut Incoming, &'a Link, Duration);

impl Polling<'_> {
    fn await_bytes(&self) {
        Link::poll_briefly(self.2, || self.1.control.sent_to_worker.get() > self.0.received);
    }
}

impl Source for Polling<'_> {
    fn append_to(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        self.await_bytes();
        (&self.0.pipe).append_to(buffer, most).inspect(|&count| self.0.received += count as u64)
    }
}

impl Read for Polling<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.await_bytes();
        self.0.pipe.read(buffer).inspect(|&count| self.0.received += count as u64)
    }
}

/// There is nobody to report to when the host has gone.
pub(crate) fn or_exit<T, E>(result: Result<T, E>) -> T {
    result.unwrap_or_else(|_| exit_now(0))
}

/// Frames.
impl Link {
    pub(crate) fn new(
        control: Shared<Control>,
        [input, output, socket]: [File; 3],
        seat: Seat,
        patience: Duration,
    ) -> Self {
        let decoder = Decoder::default();
        let replies =
            Replies { socket, decoder, partial: None, calls_made: 0, first_call_of_job: 0, unclaimed: vec![] };
        Self {
            control,
            seat,
            patience,
            incoming: Mutex::new((Decoder::default(), Incoming { pipe: input, received: 0 })),
            outgoing: Mutex::new(Outgoing::new(output)),
            replies: Mutex::new(replies),
            job: Mutex::default(),
        }
    }

    /// Goes on from where `decoder` read the handshake.
    pub(crate) fn resume(&self, decoder: Decoder) {
        let mut incoming = lock(&self.incoming);
        incoming.1.received = decoder.received();
        incoming.0 = decoder;
    }

    fn poll_briefly(patience: Duration, mut is_ready: impl FnMut() -> bool) {
        if !is_ready() {
            let until = monotonic() + patience;
            while monotonic() < until && !is_ready() {
                std::thread::yield_now();
            }
        }
    }

    /// Whether jobs are so far apart that staying ready for the next would only take a core from other workers.
    pub(crate) fn is_resting(&self) -> bool {
        let job = lock(&self.job);
        job.long_pauses >= PAUSES_BEFORE_RESTING || job.is_pinned
    }

    /// Whether the host has sent nothing that is still to be dealt with.
    pub(crate) fn is_idle(&self) -> bool {
        let (decoder, pipe) = &*lock(&self.incoming);
        !decoder.has_read_ahead() && self.control.sent_to_worker.get() <= pipe.received
    }

    pub(crate) fn receive(&self, is_resting: bool) -> Result<ToWorker, FrameError> {
        let patience = if is_resting { Duration::ZERO } else { self.patience };
        let (decoder, pipe) = &mut *lock(&self.incoming);
        if let Some(message) = decoder.buffered_message(Bounds::NONE)? {
            return Ok(message);
        }
        lock(&self.outgoing).announce(&self.control);
        decoder.message(&mut Polling(pipe, self, patience), Bounds::NONE)?.ok_or(FrameError::Closed)
    }

    /// How much of the job's bulk is unread.
    pub(crate) fn bulk_left(&self) -> usize {
        lock(&self.incoming).0.bulk_left()
    }

    /// Fills `into`, which must be no longer than [`Link::bulk_left`].
    pub(crate) fn read_bulk(&self, into: &mut [u8]) {
        let (decoder, pipe) = &mut *lock(&self.incoming);
        or_exit(decoder.bulk_into(&mut Polling(pipe, self, self.patience), into));
    }

    pub(crate) fn take_bulk(&self) -> Bytes {
        let (decoder, pipe) = &mut *lock(&self.incoming);
        or_exit(decoder.bulk(&mut Polling(pipe, self, self.patience))).unwrap_or_default().into()
    }

    pub(crate) fn send(&self, message: &FromWorker, bulk: [&[u8]; 2]) {
        lock(&self.outgoing).send(&self.control, message, bulk);
    }

    pub(crate) fn report(&self, report: Report, bulk: [&[u8]; 2]) {
        let has_next = lock(&self.incoming).0.has_read_ahead();
        let pace = if has_next {
            Pace::Pipelined
        } else if self.is_resting() {
            Pace::Resting
        } else {
            Pace::Close
        };
        lock(&self.outgoing).report(&self.control, report, bulk, pace);
        if lock(&self.job).is_pinned {
            // Cleaning up can wait until the caller has no use for its core.
            std::thread::yield_now();
        }
    }
}

/// The running job.
impl Link {
    /// Starts the clock of a job, unless the host has taken it back.
    pub(crate) fn claim(&self, &JobOrder { seq, limits, is_pinned, .. }: &JobOrder, extras: &Extras) -> bool {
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
        let mut replies = lock(&self.replies);
        replies.first_call_of_job = replies.calls_made;
        replies.unclaimed.clear();
        true
    }

    /// Ends the job with `failure`, unless something else already has.
    pub(crate) fn stop(&self, failure: Failure) -> Stopped {
        lock(&self.job).stop.get_or_insert(failure);
        Stopped
    }

    pub(crate) fn check(&self) -> Result<(), Stopped> {
        let mut job = lock(&self.job);
        // This job is not as short as the one before it was.
        lock(&self.outgoing).announce_earlier(&self.control, job.seq);
        job.check(&self.control, self.control.now());
        job.stop.as_ref().map_or(Ok(()), |_| Err(Stopped))
    }

    /// Runs `wait`, but fails if it is polled once the job has been stopped.
    pub(crate) async fn stoppable<T>(&self, wait: impl Future<Output = T>) -> Result<T, Stopped> {
        let mut wait = std::pin::pin!(wait);
        std::future::poll_fn(|context| {
            let is_stopped = lock(&self.job).stop.is_some();
            if is_stopped { Poll::Ready(Err(Stopped)) } else { wait.as_mut().poll(context).map(Ok) }
        })
        .await
    }

    /// Stops the clock. A job that ends late is late, even if no tick caught it.
    pub(crate) fn finish(&self) -> Ending {
        let (mut job, now) = (lock(&self.job), self.control.now());
        job.check_time(now);
        let wall = now.saturating_sub(job.started);
        job.ended = now;
        Ending { stop: job.stop.take(), started: job.started, wall, cpu: job.cpu_used(now).min(wall) }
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

    /// Puts output in the ring, waiting for room. What fits under the limit is kept even if the rest does not.
    pub(crate) fn print(&self, stream: Stdio, bytes: &[u8]) -> Result<(), Stopped> {
        let mut rest = &bytes[..bytes.len().min(self.output_left() as usize)];
        let is_cut = rest.len() < bytes.len();
        let (seq, streams) = lock(&self.job).note_printed(stream, rest);
        loop {
            rest = &rest[self.control.print(seq, stream, rest)..];
            if (streams || !rest.is_empty()) && self.control.announce() {
                self.send(&FromWorker::Printed, [&[]; 2]);
            }
            if rest.is_empty() {
                return if is_cut { Err(self.stop(Failure::OutputLimit)) } else { Ok(()) };
            }
            self.control.wait_for_room(TICK);
            self.check()?;
        }
    }
}

/// Calls to the host.
impl Link {
    /// Sends a call, and returns the number that its reply will have.
    pub(crate) fn ask(&self, call: Call, argument: &[u8]) -> u64 {
        let mut replies = lock(&self.replies);
        let number = replies.calls_made;
        replies.calls_made += 1;
        self.send(&FromWorker::Call(number, call), [argument, &[]]);
        number
    }

    /// Returns the reply to a call if it has come: a value, or the text of an error.
    pub(crate) fn try_reply(&self, number: u64) -> Option<Result<Vec<u8>, Vec<u8>>> {
        let replies = &mut *lock(&self.replies);
        loop {
            if let Some(index) = replies.unclaimed.iter().position(|(reply, _)| reply.call == number) {
                let (reply, bytes) = replies.unclaimed.swap_remove(index);
                let mut job = lock(&self.job);
                job.host_cpu += reply.cpu;
                // The host fails the calls of a job that it has cancelled, and the guest must not get to catch that.
                job.check_cancelled(&self.control);
                return Some(if reply.failed { Err(bytes) } else { Ok(bytes) });
            }
            if replies.partial.is_none() {
                replies.partial = Some(or_exit(replies.decoder.message(&mut &replies.socket, Bounds::NONE))?);
            }
            let bytes = or_exit(replies.decoder.bulk(&mut &replies.socket))?;
            let current = replies.partial.take().filter(|reply| reply.call >= replies.first_call_of_job);
            replies.unclaimed.extend(current.map(|reply| (reply, bytes)));
        }
    }

    pub(crate) fn await_reply(&self, number: u64) -> Result<Result<Vec<u8>, Vec<u8>>, Stopped> {
        let mut reply = None;
        Self::poll_briefly(
            if self.seat == Seat::ALONE { self.patience } else { self.patience * TEAM_PATIENCE },
            || {
                reply = self.try_reply(number);
                reply.is_some()
            },
        );
        loop {
            if let Some(reply) = reply {
                return if lock(&self.job).stop.is_some() { Err(Stopped) } else { Ok(reply) };
            }
            self.check()?;
            poll::wait([(lock(&self.replies).socket.as_fd(), Interest::Read)], Some(TICK));
            reply = self.try_reply(number);
        }
    }

    /// The host has to hold the argument of a call, so the output limit bounds it.
    pub(crate) fn max_argument(&self) -> u64 {
        lock(&self.job).limits.output.unwrap_or(MAX_BULK).min(MAX_BULK)
    }

    pub(crate) fn check_argument(&self, argument: &[u8]) -> Result<(), Stopped> {
        if argument.len() as u64 > self.max_argument() { Err(self.stop(Failure::OutputLimit)) } else { Ok(()) }
    }

    /// Makes a call and waits.
    pub(crate) fn call(&self, call: Call, argument: &[u8]) -> Result<Result<Vec<u8>, Vec<u8>>, Stopped> {
        self.check_argument(argument)?;
        self.await_reply(self.ask(call, argument))
    }

    /// Passes a log record on. Records have the output limit to themselves, and are dropped once they have reached it,
    /// so that listening to them ends no job.
    pub(crate) fn log(&self, level: u32, text: &[u8]) -> Result<(), Stopped> {
        let mut job = lock(&self.job);
        let limit = job.limits.output.unwrap_or(u64::MAX);
        if job.logged > limit {
            return Ok(());
        }
        let text = clip(text);
        job.logged += text.len() as u64 + LOG_RECORD_COST;
        let (call, text) = if job.logged > limit { (Call::LogLimit, "") } else { (Call::Log { level }, &*text) };
        drop(job);
        // Waiting for the reply keeps a guest from logging faster than the host can.
        self.await_reply(self.ask(call, text.as_bytes())).map(drop)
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

    fn check(&mut self, control: &Control, now: Duration) {
        self.check_cancelled(control);
        self.check_time(now);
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

    /// Returns the job's number, and whether its output streams.
    fn note_printed(&mut self, stream: Stdio, bytes: &[u8]) -> (Seq, bool) {
        self.output += bytes.len() as u64;
        if stream == Stdio::Err {
            self.stderr_tail.extend_from_slice(&bytes[bytes.len().saturating_sub(STDERR_TAIL)..]);
            if self.stderr_tail.len() > 2 * STDERR_TAIL {
                self.stderr_tail.drain(..STDERR_TAIL);
            }
        }
        (self.seq, self.streams_output)
    }
}
