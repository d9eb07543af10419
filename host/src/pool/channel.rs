//! The host's end of one worker: its process, pipes, sockets and control page, and the jobs that it holds.

use super::delay::Delay;
use super::order::{Blueprint, Order, Spec};
use super::scheduler::{JobId, WorkerId};
use super::scratch::ScratchRoot;
use super::state::Presence;
use crate::child::{Connection, Launcher, Rationed};
use crate::grants::Grant;
use crate::outcome::Captured;
use crate::sys::fd::QuietSocket;
use crate::sys::memory::Shared;
use crate::sys::poll::{Interest, Poller};
use crate::wire::control::{Control, Seq};
use crate::wire::frame::{Bounds, FrameError, Outbox};
use crate::wire::message::{Call, Extras, FromWorker, JobOrder, MAX_TEXT, Role, Seat, ToWorker, WorkerSetup};
use bytes::Bytes;
use std::collections::VecDeque;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

pub(super) type Message<'a> = ToWorker<&'a Extras>;

pub(super) struct Channel {
    pub(super) id: WorkerId,
    pub(super) connection: Connection,
    pub(super) control: Shared<Control>,
    pub(super) phase: Phase,
    pub(super) held: VecDeque<Held>,
    /// Since its last report, how long it has left jobs unclaimed.
    pub(super) claim_delay: Delay,
    pub(super) tenant: crate::threads::Tenant,
    pub(super) front: Front,
    pub(super) replies: Outbox,
    /// Set if the worker holds the state of this plugin.
    pub(super) dedicated_to: Option<crate::wire::message::PluginId>,
    /// Whether a job of its has waited for the host, as more of them then will.
    pub(super) has_waited: bool,
    reply_socket: QuietSocket,
    descriptor_socket: QuietSocket,
    /// A message whose bulk is still coming.
    partial: Option<FromWorker>,
    /// The length of the handshake, which the worker's counter leaves out.
    uncounted: u64,
    armed: [bool; 4],
    /// After `connection`, so that the process is gone before this is removed.
    pub(super) scratch: Option<ScratchRoot>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Starting {
        since: Duration,
    },
    Serving,
    /// It has closed its pipe and been killed. Its jobs wait to hear how it ended.
    Exiting,
    /// It has been killed, and holds no job.
    Dying,
}

/// A job that has been offered to a worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Held {
    pub(super) seq: Seq,
    pub(super) job: JobId,
    /// Where its frame starts in the stream to the worker.
    pub(super) position: u64,
}

/// What is known of the first job that a worker holds.
#[derive(Default)]
pub(super) struct Front {
    pub(super) started: Option<Duration>,
    pub(super) captured: Option<Box<Captured>>,
    pub(super) printed: u64,
    pub(super) logged: u64,
    /// The worker has said that it will exit after this job.
    pub(super) is_last: bool,
    /// The CPU time of the whole worker when the host first saw the job running.
    pub(super) process_cpu_at_start: Option<Duration>,
    /// The worker waits for room in the ring, which has to wait for the job's sink.
    pub(super) is_ring_full: bool,
    pub(super) open_calls: u8,
    pub(super) unsent_replies: u8,
    /// How long its report has been arriving since it became overdue.
    pub(super) report_delay: Delay,
}

/// The descriptors of a channel that the background thread can sleep on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Port {
    Exit,
    Output,
    Input,
    Replies,
}

impl Port {
    pub(super) fn of_token(token: u64) -> (WorkerId, Self) {
        (WorkerId(token >> 2), [Self::Exit, Self::Output, Self::Input, Self::Replies][token as usize & 3])
    }
}

/// Whether to believe the worker's count of what it has written, or ask the pipe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Counted,
    Forced,
}

impl Channel {
    pub(super) fn spawn(
        launcher: &Launcher,
        id: WorkerId,
        Blueprint { tenancy, dedication }: &Blueprint,
        patience: Duration,
        now: Duration,
    ) -> Result<Self, String> {
        let scratch = tenancy.scratch.then(ScratchRoot::create).transpose();
        let scratch =
            scratch.map_err(|error| format!("cannot make a scratch folder in the temporary directory: {error}"))?;
        let mut folders = tenancy.grants.iter().map(Grant::open).collect::<Result<Vec<_>, _>>()?;
        let mut connect = || -> io::Result<_> {
            let ((replies, their_replies), (descriptors, their_descriptors)) =
                (UnixStream::pair()?, UnixStream::pair()?);
            let ((control, file), descriptors) = (Shared::create()?, QuietSocket(descriptors));
            folders.extend(scratch.as_ref().map(ScratchRoot::open).transpose()?);
            descriptors.send_descriptors(&[&file].into_iter().chain(&folders).map(AsFd::as_fd).collect::<Vec<_>>())?;
            Ok((control, QuietSocket(replies), descriptors, [their_replies, their_descriptors]))
        };
        let (control, reply_socket, descriptor_socket, theirs) = connect().map_err(|error| error.to_string())?;
        let role = Role::Worker(WorkerSetup {
            grants: tenancy.grants.iter().map(|grant| grant.access).collect(),
            has_scratch: tenancy.scratch,
            is_dedicated: dedication.is_some(),
            patience,
        });
        let seat = dedication.map_or(Seat::ALONE, |(_, seat)| seat);
        let mut channel = Self {
            id,
            connection: launcher.launch(seat, role, &Bytes::new(), &theirs.each_ref().map(AsFd::as_fd))?,
            control,
            phase: Phase::Starting { since: now },
            held: VecDeque::new(),
            claim_delay: Delay::default(),
            tenant: tenancy.tenant.clone(),
            front: Front::default(),
            replies: Outbox::default(),
            dedicated_to: dedication.map(|(plugin, _)| plugin),
            has_waited: false,
            reply_socket,
            descriptor_socket,
            partial: None,
            uncounted: 0,
            armed: [false; 4],
            scratch,
        };
        channel.flush();
        Ok(channel)
    }

    pub(super) fn pid(&self) -> u32 {
        self.connection.child.pid()
    }

    pub(super) fn begin_serving(&mut self) {
        (self.phase, self.uncounted) = (Phase::Serving, self.connection.decoder.received());
    }

    pub(super) fn send(&mut self, message: &Message<'_>) {
        self.connection.outbox.push(message, []);
    }

    pub(super) fn load(&mut self, spec: &Spec) -> io::Result<()> {
        spec.artifact.with_file(|file| self.descriptor_socket.send_descriptors(&[file.as_fd()]))?;
        self.connection.outbox.push(&Message::Load(spec.id), [&spec.encoded_setup]);
        self.claim_delay.allow_load(spec.artifact.len + spec.encoded_setup.len());
        Ok(())
    }

    pub(super) fn offer(&mut self, seq: Seq, order: &Order) {
        self.held.push_back(Held { seq, job: order.id, position: self.connection.outbox.pushed() });
        self.control.offer(seq);
        let extras = order.options.as_ref().map(|options| &options.extras);
        let job = JobOrder { seq, plugin: order.spec.id, entry: order.entry, limits: order.limits, extras };
        self.connection.outbox.push(&Message::Job(job), order.bulk());
    }

    /// Lets go of the first job, and returns what was known of it.
    pub(super) fn pop_front(&mut self) -> Front {
        self.held.pop_front();
        std::mem::take(&mut self.front)
    }

    /// Writes what fits, and returns whether anything did.
    pub(super) fn flush(&mut self) -> bool {
        let mut written = 0;
        if !self.connection.outbox.is_empty() {
            written = self.connection.flush();
            self.control.sent_to_worker.add(written);
        }
        if !self.replies.is_empty() {
            match self.replies.flush(&mut &self.reply_socket) {
                Ok(count) => written += count,
                // The worker has died, which its pipe will tell.
                Err(_) => self.replies = Outbox::default(),
            }
        }
        written > 0
    }

    /// How much the worker says it has written that has not been read.
    pub(super) fn unread(&self) -> u64 {
        self.control.sent_to_host.get().saturating_sub(self.connection.decoder.received() - self.uncounted)
    }

    /// Whether there is anything to read or write.
    pub(super) fn has_traffic(&self) -> bool {
        self.phase == Phase::Serving
            && (self.unread() > 0 || !self.connection.outbox.is_empty() || !self.replies.is_empty())
    }

    /// Whether a long frame is on its way, in either direction.
    pub(super) fn is_transferring(&self) -> bool {
        self.partial.is_some() || self.has_traffic()
    }

    pub(super) fn is_reporting(&self) -> bool {
        matches!(self.partial, Some(FromWorker::Done(_)))
    }

    /// Returns the next whole frame. It has to be about `order`, whose limits bound it.
    pub(super) fn receive(
        &mut self,
        order: Option<&Order>,
        reading: &mut Reading,
    ) -> Result<Option<(FromWorker, Vec<u8>)>, FrameError> {
        let collected = order.and_then(|order| order.options.as_ref()).map_or(0, |it| it.extras.collect.len());
        let bulk = order.map_or(0, Order::max_bulk_back);
        let bounds = Bounds { message: 4 * MAX_TEXT + collected * 16, bulk };
        let expected = (*reading == Reading::Counted).then(|| self.unread());
        let connection = &mut self.connection;
        let (mut source, before) = (Rationed::new(&connection.output, expected), connection.decoder.received());
        if self.partial.is_none() {
            self.partial = connection.decoder.message(&mut source, bounds)?;
            let most = match self.partial {
                None | Some(FromWorker::Done(_) | FromWorker::Call(_, Call::HostFn(_) | Call::Team(_))) => usize::MAX,
                Some(FromWorker::Call(_, Call::Log { .. })) => MAX_TEXT,
                Some(_) => 0,
            };
            if connection.decoder.bulk_left() > most {
                return Err(FrameError::TooLong(connection.decoder.bulk_left()));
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
    pub(super) fn arm(&mut self, poller: &Poller, presence: &Presence) {
        let is_heard = match self.phase {
            Phase::Starting { .. } => true,
            // Outcomes can wait for their reader, but a job whose clock is running cannot.
            Phase::Serving if presence.pollers == 0 && !self.held.is_empty() => {
                presence.dependants > 0
                    || self.has_waited
                    || self.partial.is_some()
                    || !self.connection.outbox.is_empty()
            }
            Phase::Serving | Phase::Exiting | Phase::Dying => false,
        };
        let connection = &self.connection;
        for (port, is_wanted, fd, interest) in [
            (Port::Exit, true, connection.child.as_fd(), Interest::Read),
            (Port::Output, is_heard, connection.output.as_fd(), Interest::Read),
            (Port::Input, is_heard && !connection.outbox.is_empty(), connection.input.as_fd(), Interest::Write),
            (Port::Replies, is_heard && !self.replies.is_empty(), self.reply_socket.0.as_fd(), Interest::Write),
        ] {
            if is_wanted && !self.armed[port as usize] {
                // If this fails, it is tried again at the next tick, which also reads and writes.
                self.armed[port as usize] = poller.arm(fd, interest, self.id.0 << 2 | port as u64).is_ok();
            }
        }
    }

    pub(super) fn disarmed(&mut self, port: Port) {
        self.armed[port as usize] = false;
    }
}
