//! What a worker sends to its host: frames through the pipe, and short reports through the control page.

use super::or_exit;
use std::io::Write;
use std::time::Duration;
use wexec_sys::FrameWriter;
use wexec_wire::control::{Control, MAX_POSTED, Seq};
use wexec_wire::frame;
use wexec_wire::message::{FromWorker, Report};

/// A frame this short is written at once or not at all.
const SHORT_FRAME: usize = 4096;
/// While short jobs follow each other, one report in this time wakes the host.
const ANNOUNCE_INTERVAL: Duration = Duration::from_micros(250);

/// How closely a worker's jobs follow each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    /// The next has arrived already.
    Pipelined,
    Close,
    /// Posting would save less than its cold pages cost.
    Resting,
}

pub(super) struct Outgoing {
    pipe: FrameWriter,
    /// The last frame, or the start of it if it was long.
    frame: Vec<u8>,
    /// The job that `frame` is the report of, if that was posted and nothing has told the host since.
    unannounced: Option<Seq>,
    /// Whether the running job has sent a frame, which its report must not overtake.
    is_mid_job: bool,
    /// When a report last went through the pipe.
    announced: Duration,
}

impl Outgoing {
    pub(super) fn new(pipe: FrameWriter) -> Self {
        Self { pipe, frame: Vec::new(), unannounced: None, is_mid_job: false, announced: Duration::ZERO }
    }

    pub(super) fn send(&mut self, control: &Control, message: &FromWorker, bulk: [&[u8]; 2]) {
        let len = self.start(message, bulk);
        self.is_mid_job = true;
        self.write(control, len, bulk);
    }

    /// A short report is posted if the host is polling, or if the report of the next job will wake it soon.
    pub(super) fn report(&mut self, control: &Control, report: Report, bulk: [&[u8]; 2], pace: Pace) {
        let (seq, now) = (report.seq, Duration::from_nanos(report.usage.started_nanos + report.usage.wall_nanos));
        let len = self.start(&FromWorker::Done(report), bulk);
        let can_post = !std::mem::take(&mut self.is_mid_job) && len <= frame::PREFIX + MAX_POSTED;
        let can_wait = pace == Pace::Pipelined && now < self.announced + ANNOUNCE_INTERVAL;
        if can_post && (can_wait || pace != Pace::Resting && control.seems_polled()) {
            control.post(seq, &self.frame[frame::PREFIX..]);
            self.unannounced = Some(seq);
            if !can_wait {
                self.announce(control);
            }
        } else {
            self.announced = now;
            self.write(control, len, bulk);
        }
    }

    /// Wakes the host if the report of a job before `running` is waiting for that. Any frame does.
    pub(super) fn announce_earlier(&mut self, control: &Control, running: Seq) {
        if self.unannounced.is_some_and(|seq| seq != running) {
            self.send(control, &FromWorker::Printed, [&[]; 2]);
        }
    }

    fn start(&mut self, message: &FromWorker, bulk: [&[u8]; 2]) -> usize {
        self.frame.clear();
        self.unannounced = None;
        frame::start_frame(&mut self.frame, message, bulk[0].len() + bulk[1].len());
        let len = self.frame.len() + bulk[0].len() + bulk[1].len();
        if len <= SHORT_FRAME {
            bulk.iter().for_each(|part| self.frame.extend_from_slice(part));
        }
        len
    }

    fn write(&mut self, control: &Control, len: usize, bulk: [&[u8]; 2]) {
        if len <= SHORT_FRAME {
            or_exit(self.pipe.write_all(&self.frame));
            control.sent_to_host.add(len);
        } else {
            // A long write only ends if the host reads meanwhile, so the host has to hear of it first.
            control.sent_to_host.add(len);
            or_exit(frame::write(&mut self.pipe, &self.frame, bulk));
        }
    }

    /// Between jobs, sends the last report through the pipe after all, if the host might not see it otherwise.
    pub(super) fn announce(&mut self, control: &Control) {
        if self.unannounced.take().is_some_and(|seq| control.retract(seq)) {
            self.write(control, self.frame.len(), [&[]; 2]);
        }
    }
}
