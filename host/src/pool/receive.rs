//! Reads what workers send. None of it is trusted: a frame that is out of place ends its worker.

use super::calls::{Address, Request};
use super::channel::{Front, Held, Phase, Reading};
use super::delay::Delay;
use super::order::Order;
use super::scheduler::{Event, JobId};
use super::state::{GRACE, Place, State};
use crate::error::{JobError, describe_refusal};
use crate::events;
use crate::host_fn::HostCall;
use crate::outcome::{Outcome, Usage};
use crate::value::Payload;
use crate::wire::control::Stdio;
use crate::wire::frame::FrameError;
use crate::wire::message::{Call, Codec, Entry, Failure, FromWorker, LOG_RECORD_COST, Report, ResultKind};
use bytes::Bytes;
use std::time::{Duration, Instant};

/// More than a guest can have: it may wait for stdin while it makes one other call.
const MAX_OPEN_CALLS: u8 = 4;
/// How many frames one worker gets read in a row. That is more than one read can hold.
const MAX_FRAMES: usize = 1 << 14;

const DEDICATED_DELAY: Duration = Duration::from_secs(5);

/// What a worker did that it must not.
type Violation = &'static str;

impl State {
    /// Reads from the workers that say they have written, and returns whether any had.
    pub(crate) fn pump(&mut self) -> bool {
        let mut has_progressed = false;
        for index in 0..self.channels.len() {
            let channel = &self.channels[index];
            if channel.phase == Phase::Serving && channel.unread() > 0 {
                let before = channel.connection.decoder.received();
                self.read(index, Reading::Counted);
                has_progressed |= self.channels[index].connection.decoder.received() > before;
            }
        }
        has_progressed
    }

    pub(super) fn read(&mut self, index: usize, reading: Reading) {
        self.read_frames(index, reading);
        // Once, however often the worker has asked.
        if let Err(violation) = self.make_room(index) {
            self.lose(index, &format!("broke the protocol: {violation}"));
        }
    }

    fn read_frames(&mut self, index: usize, mut reading: Reading) {
        if let Phase::Starting { .. } = self.channels[index].phase {
            self.read_handshake(index);
        }
        for _ in 0..MAX_FRAMES {
            let channel = &mut self.channels[index];
            if !matches!(channel.phase, Phase::Serving | Phase::Exiting) {
                return;
            }
            let front = channel.held.front().and_then(|held| self.jobs.get(&held.job));
            match channel.receive(front.map(|pending| &*pending.order), &mut reading) {
                Ok(None) => return,
                Ok(Some((message, bulk))) => {
                    if let Err(violation) = self.handle(index, message, bulk) {
                        self.lose(index, &format!("broke the protocol: {violation}"));
                    }
                }
                Err(FrameError::Closed) => {
                    channel.connection.child.kill();
                    return channel.phase = Phase::Exiting;
                }
                Err(error) => self.lose(index, &format!("broke the protocol: {error}")),
            }
        }
    }

    fn read_handshake(&mut self, index: usize) {
        let channel = &mut self.channels[index];
        match channel.connection.handshake() {
            Ok(None) => {}
            Ok(Some(confinement)) => {
                channel.begin_serving();
                let (worker, pid) = (channel.id, channel.pid());
                self.after.notices.extend(events::Event::if_unconfined(confinement));
                self.after.notices.push(events::Event::WorkerStarted { pid });
                self.tell(Event::Ready(worker));
            }
            Err(why) => self.lose(index, &why),
        }
    }

    fn handle(&mut self, index: usize, message: FromWorker, bulk: Vec<u8>) -> Result<(), Violation> {
        let channel = &mut self.channels[index];
        let &Held { seq, job, position } = channel.held.front().ok_or("it sent a frame while it had no job")?;
        channel.has_waited |= !matches!(message, FromWorker::Done(_));
        match message {
            FromWorker::Printed => channel.front.is_ring_full = true,
            FromWorker::Retiring => channel.front.is_last = true,
            FromWorker::Call(number, call) => self.accept_call(index, job, number, call, bulk)?,
            FromWorker::Done(report) if report.seq != seq => return Err("it reported on a job that was not its first"),
            // Otherwise a worker that never reads could be sent jobs without end.
            FromWorker::Done(_)
                if !channel.control.is_claimed(seq) || channel.connection.outbox.written() <= position =>
            {
                // It says that it ran the job, so that must not be taken back and run again.
                channel.control.cancel(seq);
                return Err("it reported on a job that it had not taken");
            }
            FromWorker::Done(report) => self.accept_report(index, job, report, bulk)?,
        }
        Ok(())
    }

    fn make_room(&mut self, index: usize) -> Result<(), Violation> {
        let channel = &mut self.channels[index];
        if !channel.front.is_ring_full {
            return Ok(());
        }
        let sink = channel.held.front().and_then(|held| self.jobs.get(&held.job)?.order.sink());
        if sink.is_some_and(|sink| sink.is_full()) {
            return Ok(());
        }
        channel.front.is_ring_full = false;
        self.take_printed(index, true)
    }

    /// Moves what the worker's first job has printed from the ring to where it goes.
    pub(super) fn take_printed(&mut self, index: usize, is_awaited: bool) -> Result<(), Violation> {
        let channel = &mut self.channels[index];
        let Some(&Held { seq, job, .. }) = channel.held.front() else { return Ok(()) };
        let Some(order) = self.jobs.get(&job).map(|pending| &pending.order) else { return Ok(()) };
        let (front, limit) = (&mut channel.front, order.limits.output.unwrap_or(u64::MAX));
        let keep = |stream: Stdio, bytes: &[u8]| {
            front.printed += bytes.len() as u64;
            match order.sink().filter(|sink| sink.takes(stream)) {
                _ if front.printed > limit => {}
                Some(sink) => sink.push(stream, bytes),
                None => front.captured.get_or_insert_default().printed[stream as usize].extend_from_slice(bytes),
            }
        };
        if is_awaited {
            channel.control.make_room(seq, keep)
        } else {
            channel.control.take_printed(seq, keep)
        }
        self.after.sinks.extend(
            order.sink().filter(|sink| sink.needs_thread()).map(|sink| (job, sink.clone(), channel.tenant.clone())),
        );
        if front.printed > limit { Err("it printed more than the limit") } else { Ok(()) }
    }

    /// Goes on with whatever was waiting for a sink.
    pub(super) fn resume_output(&mut self) {
        for index in 0..self.channels.len() {
            if let Err(violation) = self.make_room(index) {
                self.lose(index, &format!("broke the protocol: {violation}"));
            }
        }
        for (job, mut outcome, give_up_at) in std::mem::take(&mut self.draining) {
            let Some(pending) = self.jobs.get(&job).filter(|it| matches!(it.place, Place::Draining)) else { continue };
            if pending.order.sink().is_some_and(|sink| !sink.is_drained()) {
                let error = if pending.cancelled_at.is_some_and(|at| self.now >= at + GRACE) {
                    JobError::Cancelled
                } else if give_up_at.is_some_and(|at| self.now >= at) {
                    JobError::Timeout { limit: pending.order.limits.timeout.unwrap_or_default() }
                } else {
                    self.draining.push((job, outcome, give_up_at));
                    continue;
                };

                outcome = outcome.and_then(|_| Err(error));
            }
            self.deliver(job, outcome);
        }
    }

    fn accept_call(
        &mut self,
        index: usize,
        job: JobId,
        number: u64,
        call: Call,
        argument: Vec<u8>,
    ) -> Result<(), Violation> {
        let started = self.started(index).unwrap_or(self.now);
        let channel = &mut self.channels[index];
        channel.front.open_calls += 1;
        // A reply that is still here cannot have been read, so its call counts as open.
        channel.front.unsent_replies *= u8::from(!channel.replies.is_empty());
        if channel.front.open_calls + channel.front.unsent_replies > MAX_OPEN_CALLS {
            return Err("it made calls without waiting for replies");
        }
        let Some(pending) = self.jobs.get_mut(&job) else { return Ok(()) };
        let (order, options) = (&pending.order, pending.order.options.as_deref());
        if matches!(call, Call::Log { .. } | Call::LogLimit) {
            let limit = order.limits.output.unwrap_or(u64::MAX);
            let (before, cost) = (channel.front.logged, argument.len() as u64 + LOG_RECORD_COST);
            channel.front.logged = if matches!(call, Call::LogLimit) { u64::MAX } else { before.saturating_add(cost) };
            if before == u64::MAX || matches!(call, Call::Log { .. }) && channel.front.logged > limit {
                return Err("it logged more than the limit");
            }
        }
        let context = pending.context.get_or_insert_with(|| {
            let left = order.limits.timeout.map(|timeout| timeout.saturating_sub(self.now.saturating_sub(started)));
            let data = options.and_then(|options| options.data.clone());
            HostCall::new(data, left.and_then(|left| Instant::now().checked_add(left)))
        });
        if pending.cancelled_at.is_some() {
            context.end();
        }
        self.after.requests.push(Request {
            address: Address { worker: channel.id, job, call: number },
            call,
            argument,
            spec: order.spec.clone(),
            context: context.clone(),
            stdin: options.and_then(|options| options.stdin.clone()),
            peers: options.and_then(|options| options.peers.clone()),
        });
        Ok(())
    }

    fn accept_report(&mut self, index: usize, job: JobId, report: Report, mut bulk: Vec<u8>) -> Result<(), Violation> {
        self.take_printed(index, false)?;
        let Some(order) = self.jobs.get(&job).map(|pending| &pending.order) else { return Ok(()) };
        let files = split_files(order, &report.collected, &mut bulk)?;
        let channel = &mut self.channels[index];
        let (worker, pid, is_dedicated) = (channel.id, channel.pid(), channel.dedicated_to.is_some());
        let Front { mut captured, is_last, .. } = channel.pop_front();
        // Replies that it has left unread would pile up from job to job.
        let is_last = is_last || !channel.replies.is_empty();
        channel.claim_delay = Delay::default();
        channel.claim_delay.allow_reset(report.usage.memory.min(order.limits.memory.unwrap_or(u64::MAX)));
        if is_dedicated {
            // Its state is worth waiting longer for, and nobody else's job is behind it.
            channel.claim_delay.allow(order.limits.timeout.map_or(DEDICATED_DELAY, |it| it.min(DEDICATED_DELAY)));
        }
        let refusal = report.usage.refusal.map(|refusal| describe_refusal(refusal, &order.limits));
        let verdict = match (report.verdict, &refusal) {
            (Err(Failure::Init(why)), Some(refusal)) => Err(Failure::Init(format!("{why}, after it {refusal}"))),
            (verdict, _) => verdict,
        };
        if refusal.is_some() {
            captured.get_or_insert_default().refusal = refusal;
        }
        if !files.is_empty() {
            captured.get_or_insert_default().files = files;
        }
        let is_fatal = is_dedicated && verdict.as_ref().is_err_and(|failure| !failure.spares_instance());
        let measures = report.usage;
        let usage = Usage {
            wall: Duration::from_nanos(measures.wall_nanos),
            cpu: Duration::from_nanos(measures.cpu_nanos),
            memory: measures.memory,
            memory_refused: measures.refusal.is_some(),
            fuel: order.spec.setup.settings.fuel.then_some(measures.fuel),
        };
        let outcome =
            Outcome { result: result(order, verdict, bulk), usage, attempts: 0, worker_pid: Some(pid), captured };
        self.tell(Event::Finished { worker, took: usage.wall });
        if is_fatal || is_last {
            self.note_loss(index, format!("an earlier call ended with the status `{}`", outcome.status()));
            self.retire(index);
        }
        self.conclude(job, outcome);
        Ok(())
    }
}

fn result(order: &Order, verdict: Result<ResultKind, Failure>, bytes: Vec<u8>) -> Result<Payload, JobError> {
    let codec = match order.entry {
        Entry::Function(_, codec) | Entry::Fetch(codec) => codec,
        Entry::Command | Entry::Snapshot | Entry::Instantiate => Codec::Json,
    };
    let (kind, bytes) = match verdict.map_err(|failure| JobError::new(failure, &order.limits, &order.spec.name))? {
        _ if order.entry == Entry::Command => (ResultKind::Nothing, Vec::new()),
        // A function that set no result has returned `()`.
        ResultKind::Nothing => (ResultKind::Value, if codec == Codec::Json { b"null".to_vec() } else { Vec::new() }),
        kind => (kind, bytes),
    };
    Ok(Payload { kind, codec, bytes })
}

/// Takes the collected files off the end of `bulk`.
fn split_files(order: &Order, lengths: &[Option<u64>], bulk: &mut Vec<u8>) -> Result<Vec<(String, Bytes)>, Violation> {
    let paths = order.options.as_ref().map_or(&[][..], |options| &options.extras.collect);
    if !lengths.is_empty() && lengths.len() != paths.len() {
        return Err("it sent files that were not asked for");
    }
    let mut files = Vec::new();
    if lengths.iter().any(Option::is_some) {
        let mut rest = Bytes::from(std::mem::take(bulk));
        for (path, len) in paths.iter().zip(lengths).rev().filter_map(|(path, len)| Some((path, (*len)?))) {
            let start = (rest.len() as u64).checked_sub(len).ok_or("a collected file is longer than its frame")?;
            files.push((path.clone(), rest.split_off(start as usize)));
        }
        *bulk = rest.to_vec();
    }
    files.reverse();
    Ok(files)
}
