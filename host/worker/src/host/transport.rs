//! Frames from and to the host.

use super::outgoing::{Outgoing, Pace};
use super::{or_exit, poll_briefly};
use bytes::Bytes;
use std::io::{self, Read};
use std::sync::Mutex;
use std::time::Duration;
use wexec_sys::{ChildEnd, FrameReader};
use wexec_wire::control::{Control, Seq};
use wexec_wire::frame::{Bounds, Decoder, FrameError, Source};
use wexec_wire::lock;
use wexec_wire::message::{FromWorker, Header, JobOrder, Report, ToWorker};

pub(crate) struct Transport {
    control: &'static Control,
    /// How long to poll before sleeping.
    pub(super) patience: Duration,
    incoming: Mutex<(Decoder, Incoming)>,
    outgoing: Mutex<Outgoing>,
}

/// The pipe from the host, and how much has been read from it.
struct Incoming {
    pipe: FrameReader,
    received: u64,
    /// That of the last job that has come, even if it was taken back.
    last_header: Option<Header>,
}

/// Polls for this long before a read that would sleep.
struct Polling<'a>(&'a mut Incoming, &'a Control, Duration);

impl Polling<'_> {
    fn await_bytes(&self) {
        poll_briefly(self.2, || self.1.sent_to_worker.get() > self.0.received);
    }
}

impl Source for Polling<'_> {
    fn append_to(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        self.await_bytes();
        self.0.pipe.append_to(buffer, most).inspect(|&count| self.0.received += count as u64)
    }

    fn move_to_socket(&mut self) {
        self.0.pipe.move_to_socket();
    }
}

impl Read for Polling<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.await_bytes();
        self.0.pipe.read(buffer).inspect(|&count| self.0.received += count as u64)
    }
}

impl Transport {
    pub(super) fn new(control: &'static Control, end: ChildEnd, patience: Duration) -> Self {
        let incoming = Mutex::new((Decoder::default(), Incoming { pipe: end.input, received: 0, last_header: None }));
        Self { control, patience, incoming, outgoing: Mutex::new(Outgoing::new(end.output)) }
    }

    /// Goes on from where `decoder` read the handshake.
    pub(crate) fn resume(&self, decoder: Decoder) {
        let mut incoming = lock(&self.incoming);
        incoming.1.received = decoder.received();
        incoming.0 = decoder;
    }

    /// Whether the host has sent nothing that is still to be dealt with.
    pub(crate) fn is_idle(&self) -> bool {
        let (decoder, pipe) = &*lock(&self.incoming);
        !decoder.has_read_ahead() && self.control.sent_to_worker.get() <= pipe.received
    }

    /// It spells out a job that is [`ToWorker::LikeLast`], unless there was no last.
    pub(crate) fn receive(&self, is_resting: bool) -> Result<ToWorker, FrameError> {
        let patience = if is_resting { Duration::ZERO } else { self.patience };
        let (decoder, pipe) = &mut *lock(&self.incoming);
        let message = match decoder.buffered_message(Bounds::NONE)? {
            Some(message) => message,
            None => {
                lock(&self.outgoing).announce(self.control);
                decoder.message(&mut Polling(pipe, self.control, patience), Bounds::NONE)?.ok_or(FrameError::Closed)?
            }
        };
        match (&message, pipe.last_header) {
            (&ToWorker::LikeLast(seq), Some(header)) => return Ok(ToWorker::Job(JobOrder::plain(seq, header))),
            (ToWorker::Job(order), _) => pipe.last_header = order.header(),
            _ => {}
        }
        Ok(message)
    }

    /// How much of the job's bulk is unread.
    pub(crate) fn bulk_left(&self) -> usize {
        lock(&self.incoming).0.bulk_left()
    }

    /// Fills `into`, which must be no longer than [`Transport::bulk_left`].
    pub(crate) fn read_bulk(&self, into: &mut [u8]) {
        let (decoder, pipe) = &mut *lock(&self.incoming);
        or_exit(decoder.bulk_into(&mut Polling(pipe, self.control, self.patience), into));
    }

    pub(crate) fn take_bulk(&self) -> Bytes {
        let (decoder, pipe) = &mut *lock(&self.incoming);
        or_exit(decoder.bulk(&mut Polling(pipe, self.control, self.patience))).unwrap_or_default().into()
    }

    pub(crate) fn send(&self, message: &FromWorker, bulk: [&[u8]; 2]) {
        lock(&self.outgoing).send(self.control, message, bulk);
    }

    pub(super) fn report(&self, report: Report, bulk: [&[u8]; 2], is_resting: bool) {
        let pace = match (lock(&self.incoming).0.has_read_ahead(), is_resting) {
            (true, _) => Pace::Pipelined,
            (false, true) => Pace::Resting,
            (false, false) => Pace::Close,
        };
        lock(&self.outgoing).report(self.control, report, bulk, pace);
    }

    /// Wakes the host if the report of a job before `running` is waiting for that.
    pub(super) fn announce_earlier(&self, running: Seq) {
        lock(&self.outgoing).announce_earlier(self.control, running);
    }
}
