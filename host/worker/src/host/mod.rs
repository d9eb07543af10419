//! The host, as a worker sees it: the [`transport`] of frames, the [`meter`] of the running job, and [`calls`], which may [`overlap`].
//!
//! Imports, WASI streams and the epoch callback all reach the one [`Host`]. They all run on the main thread, so its
//! locks are never contended.

mod calls;
mod meter;
mod outgoing;
mod overlap;
mod ticker;
mod transport;

pub(crate) use calls::Answer;
pub(crate) use meter::{Reading, Stopped};
pub(crate) use ticker::{TICK, Ticker};

use calls::Replies;
use meter::Meter;
use overlap::Overlapping;
use std::io;
use std::sync::Mutex;
use std::time::Duration;
use transport::Transport;
use wexec_sys::clock::monotonic;
use wexec_sys::process::exit_now;
use wexec_sys::{ChildEnd, Shared};
use wexec_wire::control::{Control, Stdio};
use wexec_wire::lock;
use wexec_wire::message::{Extras, Failure, FromWorker, JobOrder, Report, Seat};

pub(crate) struct Host {
    pub(crate) control: &'static Control,
    pub(crate) seat: Seat,
    pub(crate) transport: Transport,
    pub(crate) meter: Meter,
    replies: Mutex<Replies>,
    overlapping: Mutex<Overlapping>,
}

impl Host {
    /// It lasts as long as the process.
    pub(crate) fn connect(
        control: Shared<Control>,
        end: ChildEnd,
        seat: Seat,
        patience: Duration,
    ) -> io::Result<&'static Self> {
        let (control, replies) = (&**Box::leak(Box::new(control)), Mutex::new(Replies::new(end.replies()?)));
        let (transport, meter) = (Transport::new(control, end, patience), Meter::new(control));
        Ok(Box::leak(Box::new(Self { control, seat, transport, meter, replies, overlapping: Mutex::default() })))
    }

    /// Starts a job, unless the host has taken it back.
    pub(crate) fn claim(&self, order: &JobOrder, extras: &Extras) -> bool {
        let is_claimed = self.meter.start(order, extras);
        if is_claimed {
            lock(&self.replies).begin_job();
        }
        is_claimed
    }

    /// Fails if the job must end. Whatever may take long calls this at every tick.
    pub(crate) fn check(&self) -> Result<(), Stopped> {
        // This job is not as short as the one before it was.
        self.transport.announce_earlier(self.meter.check());
        self.meter.require_running()
    }

    /// Puts output in the ring, waiting for room. What fits under the limit is kept even if the rest does not.
    pub(crate) fn print(&self, stream: Stdio, bytes: &[u8]) -> Result<(), Stopped> {
        let mut rest = &bytes[..bytes.len().min(self.meter.output_left() as usize)];
        let is_cut = rest.len() < bytes.len();
        let (seq, streams) = self.meter.count_printed(stream, rest);
        loop {
            rest = &rest[self.control.print(seq, stream, rest)..];
            if (streams || !rest.is_empty()) && self.control.announce() {
                self.transport.send(&FromWorker::Printed, [&[]; 2]);
            }
            if rest.is_empty() {
                return if is_cut { Err(self.meter.stop(Failure::OutputLimit)) } else { Ok(()) };
            }
            self.control.wait_for_room(TICK);
            self.check()?;
        }
    }

    pub(crate) fn report(&self, report: Report, bulk: [&[u8]; 2]) {
        self.forget_overlapping();
        self.transport.report(report, bulk, self.meter.is_resting());
        if self.meter.is_pinned() {
            // Cleaning up can wait until the caller has no use for its core.
            std::thread::yield_now();
        }
    }
}

/// There is nobody to report to when the host has gone.
fn or_exit<T, E>(result: Result<T, E>) -> T {
    result.unwrap_or_else(|_| exit_now(0))
}

fn poll_briefly(patience: Duration, mut is_ready: impl FnMut() -> bool) {
    if !is_ready() {
        let until = monotonic() + patience;
        while monotonic() < until && !is_ready() {
            std::thread::yield_now();
        }
    }
}
