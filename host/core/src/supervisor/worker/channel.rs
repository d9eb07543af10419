//! The host's end of one worker: its process, pipes, sockets and control page.

use super::child::{Connection, Launcher, Rationed, START_TIMEOUT};
use super::delay::Delay;
use super::delay::GRACE;
use super::protocol::{self, Facts, Protocol, Violation};
use super::scratch::ScratchRoot;
use crate::spec::Captured;
use crate::supervisor::order::grant::Grant;
use crate::supervisor::order::{Blueprint, Order, Spec};
use crate::supervisor::scheduler::WorkerId;
use crate::supervisor::threads::Tenant;
use bytes::Bytes;
use std::io;
use std::time::Duration;
use wexec_sys::{Affinity, FrameWriter, Handle, HandleSender, HostEnd, Poller, Shared};
use wexec_wire::control::{Control, MAX_POSTED, Seq, Stdio};
use wexec_wire::frame::{self, Bounds, FrameError, MAX_BULK, Outbox};
use wexec_wire::message::{Confinement, Extras, FromWorker, JobOrder, MAX_TEXT, PluginId, Reply, Role, Seat};
use wexec_wire::message::{Header, RuntimeSettings, ToWorker, WorkerSetup};

/// How much longer the worker of an instance may take to claim its next job.
const DEDICATED_DELAY: Duration = Duration::from_secs(5);

/// A worker is measured once its jobs have had this much memory, some of which it keeps for the next.
const WORTH_MEASURING: u64 = 32 << 20;

pub(crate) type Message<'a> = ToWorker<&'a Extras>;

pub(crate) struct Channel {
    pub(crate) id: WorkerId,
    pub(crate) connection: Connection,
    pub(crate) control: Shared<Control>,
    spawned_at: Duration,
    /// While it is starting, when it was last seen not to be stopped.
    seen_running_at: Duration,
    /// Since its last report, how long it has left jobs unclaimed.
    claim_delay: Delay,
    /// The CPU time that it took to start, before it had seen a module.
    start_cost: Duration,
    pub(crate) tenant: Tenant,
    pub(crate) front: Front,
    replies: Outbox,
    /// Set if the worker holds the state of this plugin.
    pub(crate) dedicated_to: Option<PluginId>,
    /// Whether a job of its has waited for the host, as more of them then will.
    has_waited: bool,
    /// That of the last job that it was offered.
    last_header: Option<Header>,
    affinity: Affinity,
    /// Threads that it starts inherit its affinity for good, and it only starts any to work on files.
    may_be_pinned: bool,
    /// The memory of its jobs since its own was last measured, added up.
    unmeasured: u64,
    reply_sender: FrameWriter,
    handles: HandleSender,
    /// A message whose bulk is still coming.
    partial: Option<FromWorker>,
    /// The length of the handshake, once it has been read. The worker's counter leaves it out.
    handshake_len: Option<u64>,
    /// The worker's mark of its last post when posts were last looked at, and how many have been taken.
    posts_seen: u64,
    posts_taken: u64,
    is_polled: bool,
    is_killed: bool,
    armed: [bool; 4],
    /// Whether its input and its output were in the socket when it was last armed.
    had_moved: [bool; 2],
    /// After `connection`, so that the process is gone before this is removed.
    pub(crate) scratch: Option<ScratchRoot>,
}

/// What is known of the first job that a worker holds.
#[derive(Default)]
pub(crate) struct Front {
    pub(crate) started: Option<Duration>,
    pub(crate) captured: Option<Box<Captured>>,
    protocol: Protocol,
    /// Its [`Order::max_paths_back`], which is too slow to work out for each frame.
    max_paths: Option<usize>,
    /// The worker has said that it will exit after this job.
    pub(crate) is_last: bool,
    /// The CPU time of the whole worker when the host first saw the job running.
    pub(crate) process_cpu_at_start: Option<Duration>,
    /// The worker waits for room in the ring, which has to wait for the job's sink.
    pub(crate) is_ring_full: bool,

    /// How long its report has been arriving since it became overdue.
    report_delay: Delay,
}

/// The events of a channel that the background thread can sleep on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Port {
    Exit,
    Output,
    Input,
    Replies,
}

impl Port {
    pub(crate) fn of_token(token: u64) -> (WorkerId, Self) {
        (WorkerId(token >> 2), [Self::Exit, Self::Output, Self::Input, Self::Replies][token as usize & 3])
    }
}

/// Whether to believe the worker's count of what it has written, or ask the pipe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Counted,
    Forced,
}

/// A worker's process that has not been told whom it is for. It has seen nothing of any tenant.
pub(crate) struct Unassigned {
    connection: Connection,
    control: (Shared<Control>, Handle),
    reply_sender: FrameWriter,
    handles: HandleSender,
}

impl Unassigned {
    /// While it waits, it sets up the runtime `expected`.
    pub(crate) fn launch(launcher: &Launcher, seat: Seat, expected: Option<RuntimeSettings>) -> Result<Self, String> {
        let control = Shared::<Control>::create().map_err(|error| error.to_string())?;
        let (end, reply_sender, handles) = launcher.spawn(seat, HostEnd::launch_worker)?;
        let mut connection = launcher.greet(end, Role::Worker { expected }, &Bytes::new());
        control.0.sent_to_worker.add(connection.flush());
        Ok(Self { connection, control, reply_sender, handles })
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.connection.end.child.ended().has_happened()
    }
}

impl Channel {
    pub(crate) fn assign(
        Unassigned { mut connection, control: (control, page), reply_sender, handles }: Unassigned,
        id: WorkerId,
        Blueprint { tenancy, dedication }: &Blueprint,
        patience: Duration,
    ) -> Result<Self, String> {
        let scratch = tenancy.scratch.then(ScratchRoot::create).transpose();
        let scratch =
            scratch.map_err(|error| format!("cannot make a scratch folder in the temporary directory: {error}"))?;
        let mut folders = tenancy.grants.iter().map(Grant::open).collect::<Result<Vec<_>, _>>()?;
        folders.extend(scratch.as_ref().map(ScratchRoot::open).transpose().map_err(|error| error.to_string())?);
        let folders: Vec<_> = folders.into_iter().map(Handle::from).collect();
        // If it has ended already, its handshake will say how.
        match handles.send([&page].into_iter().chain(&folders)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.to_string()),
            _ => {}
        }
        let setup = WorkerSetup {
            grants: tenancy.grants.iter().map(|grant| grant.access).collect(),
            has_scratch: tenancy.scratch,
            is_dedicated: dedication.is_some(),
            patience,
        };
        connection.outbox.push(&setup, []);
        let mut channel = Self {
            id,
            connection,
            control,
            spawned_at: Duration::ZERO,
            seen_running_at: Duration::ZERO,
            claim_delay: Delay::default(),
            start_cost: Duration::ZERO,
            tenant: tenancy.tenant.clone(),
            front: Front::default(),
            replies: Outbox::default(),
            dedicated_to: dedication.map(|(plugin, _)| plugin),
            has_waited: false,
            last_header: None,
            affinity: Affinity::default(),
            may_be_pinned: folders.is_empty(),
            unmeasured: 0,
            reply_sender,
            handles,
            partial: None,
            handshake_len: None,
            posts_seen: 0,
            posts_taken: 0,
            is_polled: false,
            is_killed: false,
            armed: [false; 4],
            had_moved: [false; 2],
            scratch,
        };
        channel.flush();
        Ok(channel)
    }

    /// Sets its clocks, when it joins the pool.
    pub(crate) fn begin(&mut self, now: Duration, suspended: Duration) {
        (self.spawned_at, self.seen_running_at) = (now, now);
        self.control.set_suspended(suspended);
    }

    /// Notes a tick, and returns whether the worker has had long enough to start. One that is stopped, as a spare may have
    /// been for a long time, gets no longer than an idle one does to take a job.
    pub(crate) fn is_late_to_start(&mut self, now: Duration) -> bool {
        if !self.connection.end.child.is_stopped() {
            self.seen_running_at = now;
        }
        now > self.spawned_at + START_TIMEOUT || now >= self.seen_running_at + GRACE
    }

    pub(crate) fn pid(&self) -> u32 {
        self.connection.end.child.pid()
    }

    /// Reads as much of the handshake as has come. The error says why the worker is of no use.
    pub(crate) fn handshake(&mut self) -> Result<Option<Confinement>, String> {
        let confinement = self.connection.handshake()?;
        self.handshake_len = confinement.map(|_| self.received());
        if confinement.is_some() {
            self.start_cost = self.connection.end.child.cpu_time();
        }
        Ok(confinement)
    }

    pub(crate) fn kill(&mut self) {
        self.connection.end.child.kill();
        self.is_killed = true;
    }

    pub(crate) fn is_killed(&self) -> bool {
        self.is_killed
    }

    /// Whether frames can pass in both directions.
    pub(crate) fn is_open(&self) -> bool {
        self.handshake_len.is_some() && !self.is_killed
    }

    /// How many bytes have been read from it.
    pub(crate) fn received(&self) -> u64 {
        self.connection.decoder.received()
    }

    pub(crate) fn send(&mut self, message: &Message<'_>) {
        self.connection.outbox.push(message, []);
    }

    pub(crate) fn load(&mut self, spec: &Spec) -> io::Result<()> {
        // Only a lasting instance can be saved.
        let baseline = spec.baseline.as_ref().filter(|_| spec.seat.is_some() && spec.setup.reuse);
        for artifact in [&spec.artifact].into_iter().chain(&spec.image).chain(baseline) {
            artifact.with_handle(&self.connection.end.child, |handle| self.handles.send([handle]))?;
            self.claim_delay.allow_load(artifact.len);
        }
        let (code, image) = (spec.artifact.id, spec.image.as_ref().map(|image| image.id));
        let baseline = baseline.map(|baseline| baseline.id);
        self.connection.outbox.push(&Message::Load { plugin: spec.id, code, image, baseline }, [&spec.encoded_setup]);
        self.claim_delay.allow_load(spec.encoded_setup.len());
        self.claim_delay.allow_slow_machine(self.start_cost);
        Ok(())
    }

    /// Pins the worker to the core of this thread. Returns whether it did.
    pub(crate) fn pin(&mut self) -> bool {
        self.may_be_pinned && self.affinity.pin_here(&self.connection.end.child).is_ok()
    }

    /// Lets it run on any core again.
    pub(crate) fn unpin(&mut self) {
        self.affinity.unpin(&self.connection.end.child);
    }

    /// Returns where the job's frame starts in the stream to the worker.
    pub(crate) fn offer(&mut self, seq: Seq, order: &Order, is_pinned: bool) -> u64 {
        if !is_pinned {
            self.unpin();
        }
        // A job whose layers cannot be sent fails in the worker.
        if let Some(layers) = order.options.as_ref().map(|options| &options.layers).filter(|layers| !layers.is_empty())
            && self.handles.send(layers.iter().map(|(_, handle)| &**handle)).is_ok()
        {
            self.send(&Message::Layers(layers.iter().map(|&(id, _)| id).collect()));
        }
        let position = self.connection.outbox.pushed();
        self.control.offer(seq);
        let extras = order.options.as_ref().map(|options| &options.extras);
        let job = JobOrder { seq, plugin: order.spec.id, entry: order.entry, limits: order.limits, is_pinned, extras };
        let is_like_last =
            std::mem::replace(&mut self.last_header, job.header()).is_some_and(|it| Some(it) == job.header());
        self.connection
            .outbox
            .push(&if is_like_last { Message::LikeLast(seq) } else { Message::Job(job) }, order.bulk());
        position
    }

    /// Answers a call of the first job, which is charged `cpu` for it.
    pub(crate) fn reply(&mut self, call: u64, answer: Result<Vec<Bytes>, String>, cpu: Duration) {
        let fits = |parts: &Vec<Bytes>| parts.iter().map(Bytes::len).sum::<usize>() as u64 <= MAX_BULK;
        let answer =
            answer.and_then(|parts| if fits(&parts) { Ok(parts) } else { Err("the reply is too large".into()) });
        self.replies
            .push(&Reply { call, failed: answer.is_err(), cpu }, &answer.unwrap_or_else(|text| vec![text.into()]));
        self.flush();
        self.front.protocol.replied(call, self.replies.pushed());
    }

    /// Checks a frame against the first job, which was offered as `seq` at `position`.
    pub(crate) fn check(
        &mut self,
        message: &FromWorker,
        bulk_len: usize,
        order: &Order,
        seq: Seq,
        position: u64,
    ) -> Result<(), Violation> {
        self.has_waited |= !matches!(message, FromWorker::Done(_));
        let facts = Facts {
            seq,
            is_taken: self.control.is_claimed(seq) && self.connection.outbox.written() > position,
            output_limit: order.output_limit(),
            files_to_collect: order.files_to_collect().len(),
            replies_sent: self.replies.written(),
        };
        let checked = self.front.protocol.check(message, bulk_len, &facts);
        if checked == Err(Violation::NotTaken) {
            // It says that it ran the job, so that must not be taken back and run again.
            self.control.cancel(seq);
        }
        checked
    }

    /// Moves what the first job has printed from the ring to where it goes, and lets a worker that waits for room go on.
    pub(crate) fn take_printed(&mut self, seq: Seq, order: &Order) -> Result<(), Violation> {
        let (front, mut checked) = (&mut self.front, Ok(()));
        let is_awaited = std::mem::take(&mut front.is_ring_full);
        let keep = |stream: Stdio, bytes: &[u8]| {
            checked = front.protocol.check_printed(bytes.len(), order.output_limit());
            match order.sink().filter(|sink| sink.takes(stream)) {
                _ if checked.is_err() => {}
                Some(sink) => sink.push(stream, bytes),
                None => front.captured.get_or_insert_default().printed[stream as usize].extend_from_slice(bytes),
            }
        };
        if is_awaited {
            self.control.make_room(seq, keep)
        } else {
            self.control.take_printed(seq, keep)
        }
        checked
    }

    /// Gets ready for the next job after a report that claims `memory`. Returns what was known of the job that has ended.
    pub(crate) fn finish_job(&mut self, order: &Order, memory: u64) -> Front {
        self.claim_delay = Delay::default();
        self.claim_delay.allow_reset(memory.min(order.limits.memory.unwrap_or(u64::MAX)));
        if self.dedicated_to.is_some() {
            // Its state is worth waiting longer for, and nobody else's job is behind it.
            self.claim_delay.allow(order.limits.timeout.map_or(DEDICATED_DELAY, |it| it.min(DEDICATED_DELAY)));
        }
        // Replies that it has left unread would pile up from job to job.
        self.front.is_last |= !self.replies.is_empty();
        std::mem::take(&mut self.front)
    }

    /// Counts the memory of a job, and returns whether that has just made the worker worth measuring.
    pub(crate) fn note_memory(&mut self, bytes: u64) -> bool {
        let before = self.unmeasured;
        self.unmeasured = before.saturating_add(bytes);
        before < WORTH_MEASURING && self.unmeasured >= WORTH_MEASURING
    }

    /// Asks the kernel how much private memory it has.
    pub(crate) fn measure(&mut self) -> u64 {
        self.unmeasured = 0;
        self.connection.end.child.footprint().unwrap_or(0)
    }

    /// Notes a tick, and returns whether the worker has left its first job unclaimed for too long.
    pub(crate) fn is_late_to_claim(&mut self) -> bool {
        self.front.started.is_none()
            && self.claim_delay.tick(&self.connection.end.child, self.connection.outbox.written())
    }

    /// Notes a tick, and returns whether a report is arriving fast enough to be waited for.
    pub(crate) fn is_reporting_in_time(&mut self) -> bool {
        let received = self.received();
        matches!(self.partial, Some(FromWorker::Done(_)))
            && !self.front.report_delay.tick(&self.connection.end.child, received)
    }

    /// Writes what fits, and returns whether anything did.
    pub(crate) fn flush(&mut self) -> bool {
        let mut written = 0;
        if !self.connection.outbox.is_empty() {
            written = self.connection.flush();
            self.control.sent_to_worker.add(written);
        }
        if !self.replies.is_empty() {
            match self.replies.flush(&mut self.reply_sender) {
                Ok(count) => written += count,
                // The worker has died, which its pipe will tell.
                Err(_) => self.replies = Outbox::default(),
            }
        }
        written > 0
    }

    /// How much the worker says it has written that has not been read.
    fn unread(&self) -> u64 {
        self.control.sent_to_host.get().saturating_sub(self.received() - self.handshake_len.unwrap_or(0))
    }

    /// Whether the worker says that it has written or posted something new.
    pub(crate) fn has_news(&self) -> bool {
        self.unread() > 0 || self.control.posts.get() != self.posts_seen
    }

    /// To be called before frames are received.
    pub(crate) fn note_posts(&mut self) {
        self.posts_seen = self.control.posts.get();
    }

    /// Goes up with all that is taken from the worker.
    pub(crate) fn progress(&self) -> u64 {
        self.received() + self.posts_taken
    }

    /// Tells the worker whether it has to wake the host for a report. Returns whether that has changed.
    pub(crate) fn set_polled(&mut self, is_polled: bool) -> bool {
        let has_changed = std::mem::replace(&mut self.is_polled, is_polled) != is_polled;
        if has_changed {
            self.control.set_polled(is_polled);
        }
        has_changed
    }

    /// Whether there is anything to read or write.
    pub(crate) fn has_traffic(&self) -> bool {
        self.is_open() && (self.has_news() || !self.connection.outbox.is_empty() || !self.replies.is_empty())
    }

    /// Whether a long frame is on its way, in either direction.
    pub(crate) fn is_transferring(&self) -> bool {
        self.partial.is_some() || self.has_traffic()
    }

    /// Whether it needs nothing until it gets a job or its process ends.
    pub(crate) fn is_quiet(&self) -> bool {
        self.armed[Port::Exit as usize] && (self.is_killed || self.is_open() && !self.is_transferring())
    }

    /// Returns the next whole frame. It has to be about `job`, whose limits bound it.
    pub(crate) fn receive(
        &mut self,
        job: Option<(&Order, Seq)>,
        reading: &mut Reading,
    ) -> Result<Option<(FromWorker, Vec<u8>)>, FrameError> {
        let order = job.map(|(order, _)| order);
        let bulk = order.map_or(0, Order::max_bulk_back);
        let paths = order.map_or(0, |order| *self.front.max_paths.get_or_insert_with(|| order.max_paths_back()));
        let bounds = Bounds { message: 5 * MAX_TEXT + paths, bulk };
        let expected = (*reading == Reading::Counted).then(|| self.unread());
        let connection = &mut self.connection;
        let (mut source, before) = (Rationed::new(&mut connection.end.output, expected), connection.decoder.received());
        let mut room = [0; MAX_POSTED];
        while self.partial.is_none() {
            // After each read, since what that brought may be about the job after one that has just been posted.
            if let Some(posted) = job.and_then(|(_, seq)| self.control.take_posted(seq, &mut room)) {
                self.posts_taken += 1;
                return match frame::split(posted)? {
                    frame @ (FromWorker::Done(_), _) => Ok(Some(frame)),
                    _ => Err(FrameError::Malformed),
                };
            }
            self.partial = connection.decoder.buffered_message(bounds)?;
            match &self.partial {
                Some(message) if connection.decoder.bulk_left() > protocol::max_bulk(message) => {
                    return Err(FrameError::TooLong(connection.decoder.bulk_left()));
                }
                None if !connection.decoder.read_more(&mut source)? => break,
                _ => {}
            }
        }
        let bulk = if self.partial.is_some() { connection.decoder.bulk(&mut source)? } else { None };
        if connection.decoder.received() > before {
            *reading = Reading::Counted;
        }
        connection.expect_bulk();
        Ok(bulk.and_then(|bulk| Some((self.partial.take()?, bulk))))
    }

    /// Has the background thread woken for whatever this channel is waiting for.
    ///
    /// `is_unattended` says that the worker has jobs and that no thread is polling, and `is_awaited` that someone sleeps
    /// until a job ends.
    pub(crate) fn arm(&mut self, poller: &Poller, is_unattended: bool, is_awaited: bool) {
        // Outcomes can wait for their reader, but a job whose clock is running cannot.
        let is_urgent = is_awaited || self.has_waited || self.partial.is_some() || !self.connection.outbox.is_empty();
        let is_heard = !self.is_killed && (self.handshake_len.is_none() || is_unattended && is_urgent);
        let connection = &self.connection;
        let has_moved = [connection.end.input.has_moved(), connection.end.output.has_moved()];
        if std::mem::replace(&mut self.had_moved, has_moved) != has_moved {
            (self.armed[Port::Input as usize], self.armed[Port::Output as usize]) = (false, false);
        }
        for (port, is_wanted, event) in [
            (Port::Exit, true, connection.end.child.ended()),
            (Port::Output, is_heard, connection.end.output.readable()),
            (Port::Input, is_heard && !connection.outbox.is_empty(), connection.end.input.writable()),
            (Port::Replies, is_heard && !self.replies.is_empty(), self.reply_sender.writable()),
        ] {
            if is_wanted && !self.armed[port as usize] {
                // If this fails, it is tried again at the next tick, which also reads and writes.
                self.armed[port as usize] = poller.arm(event, self.id.0 << 2 | port as u64).is_ok();
            }
        }
    }

    pub(crate) fn disarmed(&mut self, port: Port) {
        self.armed[port as usize] = false;
    }
}
