//! The calls that a running job makes to the host, and their replies.

use super::meter::Logged;
use super::{Host, Stopped, TICK, or_exit, poll_briefly};
use std::time::Duration;
use wexec_sys::FrameReader;
use wexec_sys::clock::monotonic;
use wexec_wire::frame::{Bounds, Decoder};
use wexec_wire::lock;
use wexec_wire::message::{Call, FromWorker, Reply, Seat};
use wexec_wire::text::clip;

/// How many times longer a worker polls for its team than for a job. The others are about to get there, and sleeping
/// would add two wake-ups to every step.
const TEAM_PATIENCE: u32 = 20;

/// A value, or the text of an error.
pub(crate) type Answer = Result<Vec<u8>, Vec<u8>>;

pub(super) struct Replies {
    socket: FrameReader,
    decoder: Decoder,
    /// A reply whose bulk is still coming.
    partial: Option<Reply>,
    calls_made: u64,
    /// Replies to earlier calls are for jobs that have ended.
    first_call_of_job: u64,
    unclaimed: Vec<(Reply, Vec<u8>)>,
}

impl Replies {
    pub(super) fn new(socket: FrameReader) -> Self {
        Self {
            socket,
            decoder: Decoder::default(),
            partial: None,
            calls_made: 0,
            first_call_of_job: 0,
            unclaimed: Vec::new(),
        }
    }

    pub(super) fn begin_job(&mut self) {
        self.first_call_of_job = self.calls_made;
        self.unclaimed.clear();
    }
}

impl Host {
    /// Sends a call, and returns the number that its reply will have.
    pub(crate) fn ask(&self, call: Call, argument: &[u8]) -> u64 {
        let mut replies = lock(&self.replies);
        let number = replies.calls_made;
        replies.calls_made += 1;
        self.transport.send(&FromWorker::Call(number, call), [argument, &[]]);
        number
    }

    /// Returns the reply to a call if it has come.
    pub(crate) fn try_reply(&self, number: u64) -> Option<Answer> {
        self.try_any_reply(|other| other == number).map(|(_, answer)| answer)
    }

    fn try_any_reply(&self, is_wanted: impl Fn(u64) -> bool) -> Option<(u64, Answer)> {
        let replies = &mut *lock(&self.replies);
        loop {
            if let Some(index) = replies.unclaimed.iter().position(|(reply, _)| is_wanted(reply.call)) {
                let (reply, bytes) = replies.unclaimed.remove(index);
                self.meter.count_reply(reply.cpu);
                return Some((reply.call, if reply.failed { Err(bytes) } else { Ok(bytes) }));
            }
            if replies.partial.is_none() {
                replies.partial = Some(or_exit(replies.decoder.message(&mut replies.socket, Bounds::NONE))?);
            }
            let bytes = or_exit(replies.decoder.bulk(&mut replies.socket))?;
            let current = replies.partial.take().filter(|reply| reply.call >= replies.first_call_of_job);
            replies.unclaimed.extend(current.map(|reply| (reply, bytes)));
        }
    }

    pub(crate) fn await_reply(&self, number: u64) -> Result<Answer, Stopped> {
        loop {
            if let Some((_, answer)) = self.await_any_reply(|other| other == number, Duration::MAX, || {})? {
                return Ok(answer);
            }
        }
    }

    /// Waits at most `timeout` for the reply to a call whose number `is_wanted`. `on_tick` runs after each tick that
    /// has brought none.
    pub(super) fn await_any_reply(
        &self,
        is_wanted: impl Fn(u64) -> bool,
        timeout: Duration,
        on_tick: impl Fn(),
    ) -> Result<Option<(u64, Answer)>, Stopped> {
        let (mut reply, until) = (None, monotonic().saturating_add(timeout));
        let patience = self.transport.patience * if self.seat == Seat::ALONE { 1 } else { TEAM_PATIENCE };
        poll_briefly(patience.min(timeout), || {
            reply = self.try_any_reply(&is_wanted);
            reply.is_some()
        });
        while reply.is_none()
            && let Some(left) = until.checked_sub(monotonic())
        {
            self.check()?;
            wexec_sys::wait([lock(&self.replies).socket.readable()], Some(TICK.min(left)));
            reply = self.try_any_reply(&is_wanted);
            if reply.is_none() {
                on_tick();
            }
        }
        self.meter.require_running().map(|()| reply)
    }

    /// Makes a call and waits.
    pub(crate) fn call(&self, call: Call, argument: &[u8]) -> Result<Answer, Stopped> {
        self.meter.check_argument(argument)?;
        self.await_reply(self.ask(call, argument))
    }

    /// Passes a log record on.
    pub(crate) fn log(&self, level: u32, text: &[u8]) -> Result<(), Stopped> {
        let text = clip(text);
        let (call, text) = match self.meter.count_log_record(text.len()) {
            Logged::Sent => (Call::Log { level }, &*text),
            Logged::AtLimit => (Call::LogLimit, ""),
            Logged::Dropped => return Ok(()),
        };
        // Waiting for the reply keeps a guest from logging faster than the host can.
        self.await_reply(self.ask(call, text.as_bytes())).map(drop)
    }
}
