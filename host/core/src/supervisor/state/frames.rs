//! What workers send. None of it is trusted: a frame that is out of place ends its worker.

use super::jobs::Place;
use super::{Stage, State, deadline, report};
use crate::spec::{Outcome, Payload};
use crate::supervisor::events;
use crate::supervisor::events::Subject;
use crate::supervisor::order::calls::{Address, DeferredCall};
use crate::supervisor::scheduler::{Event, JobId, Phase};
use crate::supervisor::worker::channel::{Front, Reading};
use crate::supervisor::worker::protocol::Violation;
use std::time::Duration;
use wexec_wire::control::Seq;
use wexec_wire::frame::FrameError;
use wexec_wire::message::{Call, FromWorker, Report};

/// How long a worker is left to give memory back before it is measured.
const MEASURING_DELAY: Duration = Duration::from_millis(100);
/// How many frames one worker gets read in a row. That is more than one read can hold.
const MAX_FRAMES: usize = 1 << 14;

impl State {
    /// Reads from the workers that say they have written, and returns whether any had.
    pub(crate) fn read_all(&mut self) -> bool {
        let mut has_read = false;
        for index in 0..self.channels.attended().len() {
            if self.channels[index].is_open() && self.channels[index].has_news() {
                has_read |= self.read(index, Reading::Counted);
            }
        }
        has_read
    }

    /// Returns whether anything came.
    pub(super) fn read(&mut self, index: usize, reading: Reading) -> bool {
        let before = self.channels[index].progress();
        self.channels[index].note_posts();
        if self.phase(index) == Phase::Starting {
            self.read_handshake(index);
        }
        if let Err(error) = self.read_frames(index, reading) {
            self.lose(index, &format!("broke the protocol: {error}"), None);
        }
        // Once, however often the worker has asked.
        self.make_room(index);
        self.channels[index].progress() > before
    }

    fn read_handshake(&mut self, index: usize) {
        let channel = &mut self.channels[index];
        match channel.handshake() {
            Ok(None) => {}
            Ok(Some(confinement)) => {
                self.deferred.events.extend(events::Event::if_unconfined(confinement));
                self.deferred.events.push(events::Event::WorkerStarted {
                    subject: Subject::tenant(&channel.tenant),
                    pid: channel.pid(),
                });
                self.tell(Event::Ready(self.channels[index].id));
            }
            Err(why) => self.lose(index, &why, None),
        }
    }

    fn read_frames(&mut self, index: usize, mut reading: Reading) -> Result<(), Box<dyn std::error::Error>> {
        for _ in 0..MAX_FRAMES {
            if self.phase(index) != Phase::Serving {
                break;
            }
            let job = self.first_job(index).and_then(|(job, seq)| Some((&*self.jobs.get(job)?.order, seq)));
            match self.channels[index].receive(job, &mut reading) {
                Ok(Some((message, bulk))) => self.accept(index, message, bulk)?,
                Ok(None) => break,
                // Its jobs wait to hear how it ended.
                Err(FrameError::Closed) => {
                    self.channels[index].kill();
                    break;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn accept(&mut self, index: usize, message: FromWorker, bulk: Vec<u8>) -> Result<(), Violation> {
        let pending = self.first_job(index).and_then(|(job, _)| self.jobs.get_mut(job)).ok_or(Violation::NoJob)?;
        let Place::Offered { worker, seq, position } = pending.place else { return Err(Violation::NoJob) };
        let (channel, job) = (&mut self.channels[index], pending.order.id);
        channel.check(&message, bulk.len(), &pending.order, seq, position)?;
        match message {
            FromWorker::Printed => channel.front.is_ring_full = true,
            FromWorker::Retiring => channel.front.is_last = true,
            FromWorker::Waiting(true) => self.tell(Event::Called(worker)),
            FromWorker::Waiting(false) => self.tell(Event::Answered(worker)),
            FromWorker::Abandoned(number) => pending.abandon_request(number),
            FromWorker::Call(number, call) => {
                let is_awaited = call.is_awaited();
                pending.has_read_stream |= matches!(call, Call::ReadStdin);
                self.deferred.calls.push(DeferredCall {
                    services: pending.order.services().clone(),
                    address: Address { worker, seq, call: number, is_awaited },
                    permit: matches!(call, Call::Http { .. }).then(|| pending.begin_request(number)),
                    call,
                    argument: bulk,
                    caller: pending.caller(deadline::elapsed(channel, seq, self.now).unwrap_or_default()),
                });
                self.tell(is_awaited.then_some(Event::Called(worker)));
            }
            FromWorker::Done(report) => self.accept_report(index, job, report, bulk)?,
        }
        Ok(())
    }

    fn accept_report(&mut self, index: usize, job: JobId, report: Report, bulk: Vec<u8>) -> Result<(), Violation> {
        self.take_printed(index, job, report.seq)?;
        let (channel, order) = (&mut self.channels[index], &self.jobs.get(job).ok_or(Violation::NoJob)?.order);
        let Front { captured, is_last, .. } = channel.finish_job(order, report.usage.memory);
        self.reported_at = self.now;
        let (worker, dedicated_to) = (channel.id, channel.dedicated_to);
        if channel.note_memory(report.usage.memory) {
            self.background.to_measure.push_back((self.now + MEASURING_DELAY, worker));
        }
        let started = Duration::from_nanos(report.usage.started_nanos);
        let has_lost_state = dedicated_to.is_some()
            && !order.rolls_back()
            && report.verdict.as_ref().is_err_and(|it| !it.spares_instance());
        let outcome = report::outcome(order, report, bulk, captured, channel.pid());
        self.tell(Event::Finished { worker, took: outcome.usage.wall });
        if has_lost_state || is_last {
            self.plugins
                .note_loss(dedicated_to, format!("an earlier call ended with the status `{}`", outcome.status()));
            self.retire(index);
        }
        self.conclude(job, outcome, started);
        Ok(())
    }

    pub(super) fn conclude(&mut self, job: JobId, outcome: Outcome<Payload>, started: Duration) {
        let retry = self.jobs.conclude(job, outcome, started, self.stage != Stage::Stopping, self.now);
        self.tell(retry);
    }

    pub(super) fn take_printed(&mut self, index: usize, job: JobId, seq: Seq) -> Result<(), Violation> {
        let (channel, order) = (&mut self.channels[index], &self.jobs.get(job).ok_or(Violation::NoJob)?.order);
        let taken = channel.take_printed(seq, order);
        if let Some(sink) = order.sink().filter(|sink| sink.needs_thread()) {
            self.deferred.sinks.push((job, sink.clone(), channel.tenant.clone()));
        }
        taken
    }

    /// Empties the ring of a worker that waits for that, unless its job's sink is full.
    fn make_room(&mut self, index: usize) {
        if self.channels[index].front.is_ring_full
            && let Some((job, seq)) = self.first_job(index)
            && !self.jobs.get(job).and_then(|pending| pending.order.sink()).is_some_and(|sink| sink.is_full())
            && let Err(violation) = self.take_printed(index, job, seq)
        {
            self.lose(index, &format!("broke the protocol: {violation}"), None);
        }
    }

    /// Goes on with whatever was waiting for a sink.
    pub(crate) fn resume_output(&mut self) {
        for index in 0..self.channels.attended().len() {
            self.make_room(index);
        }
        self.jobs.deliver_drained(self.now);
    }
}
