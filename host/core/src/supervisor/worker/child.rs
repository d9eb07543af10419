//! The host's end of a child process: starting it, the handshake, and frames in both directions.

use super::suspension::Suspension;
use bytes::Bytes;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;
use wexec_sys::{FrameReader, HostEnd};
use wexec_wire::PROGRAM_NAME;
use wexec_wire::frame::{Bounds, Decoder, FrameError, Outbox, Source};
use wexec_wire::message::{Build, Confinement, Hello, MAX_TEXT, Role, Seat, Setup, Started};
use wexec_wire::text::escape_line;

/// How long a child may take to say that it has started.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(10);
/// What a pipe holds until it is widened.
const NARROW_PIPE: usize = 64 << 10;

/// How a pool starts its children.
pub(crate) struct Launcher {
    pub(crate) program: PathBuf,
    pub(crate) require_confinement: bool,
    /// That of `program`, once it is known.
    pub(crate) build: OnceLock<Build>,
    pub(crate) suspension: Suspension,
}

impl Launcher {
    /// Starts a child that only exchanges frames.
    pub(crate) fn launch(&self, role: Role, bulk: &Bytes) -> Result<Connection, String> {
        let end = self.spawn(Seat::ALONE, HostEnd::launch)?;
        Ok(self.greet(end, role, bulk))
    }

    /// `launch` is one of [`HostEnd`]'s ways to start a child.
    pub(crate) fn spawn<T>(&self, seat: Seat, launch: fn(&Path, &[String]) -> io::Result<T>) -> Result<T, String> {
        let numbers = [seat.worker_id, seat.num_workers, seat.num_groups].map(|number| number.to_string());
        let argv: Vec<_> = [PROGRAM_NAME.to_owned()].into_iter().chain(numbers).collect();
        launch(&self.program, &argv).map_err(|error| match error.kind() {
            io::ErrorKind::Unsupported => error.to_string(),
            io::ErrorKind::WouldBlock => "there are too many processes and threads; see `ulimit -u`".to_owned(),
            _ => format!("cannot run `{}`: {error}", self.program.display()),
        })
    }

    /// Queues the host's side of the handshake.
    pub(crate) fn greet(&self, end: HostEnd, role: Role, bulk: &Bytes) -> Connection {
        self.suspension.adopt(&end.child);
        let setup = Setup { role, require_confinement: self.require_confinement, build: self.build.get().copied() };
        let mut outbox = Outbox::default();
        outbox.push(&Hello::ours(), []);
        outbox.push(&setup, [bulk]);
        Connection { end, outbox, decoder: Decoder::default(), greeted: false, widened: [false; 2] }
    }
}

pub(crate) struct Connection {
    pub(crate) end: HostEnd,
    pub(crate) outbox: Outbox,
    pub(crate) decoder: Decoder,
    greeted: bool,
    widened: [bool; 2],
}

/// A pipe that seems empty after a few reads, so that one child cannot keep a thread to itself.
pub(crate) struct Rationed<'a> {
    pipe: &'a mut FrameReader,
    reads_left: u32,
    /// How much the child says that there is. Believing it saves the read that would find nothing.
    expected: u64,
}

impl<'a> Rationed<'a> {
    pub(crate) fn new(pipe: &'a mut FrameReader, expected: Option<u64>) -> Self {
        Self { pipe, reads_left: 32, expected: expected.unwrap_or(u64::MAX) }
    }
}

impl Source for Rationed<'_> {
    fn append_to(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        if self.reads_left == 0 || self.expected == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let count = self.pipe.append_to(buffer, most)?;
        self.reads_left = self.reads_left.saturating_sub(1 + (count / NARROW_PIPE) as u32);
        self.expected = self.expected.saturating_sub(count as u64);
        Ok(count)
    }

    fn move_to_socket(&mut self) {
        self.pipe.move_to_socket();
    }
}

impl Connection {
    /// Writes what fits, and returns how much that was.
    pub(crate) fn flush(&mut self) -> usize {
        if !self.widened[0] && self.outbox.len() > NARROW_PIPE {
            self.widened[0] = true;
            self.end.input.widen();
        }
        // A write only fails to a child that has died, or that will be killed because it stalls.
        self.outbox.flush(&mut self.end.input).unwrap_or(0)
    }

    /// Makes room for a long frame that has begun to arrive.
    pub(crate) fn expect_bulk(&mut self) {
        if !self.widened[1] && self.decoder.bulk_left() > NARROW_PIPE {
            self.widened[1] = true;
            self.end.output.widen();
        }
    }

    /// Reads as much of the handshake as has come. The error says why the child is of no use.
    pub(crate) fn handshake(&mut self) -> Result<Option<Confinement>, String> {
        let bounds = Bounds { message: MAX_TEXT, bulk: 0 };
        let mut source = Rationed::new(&mut self.end.output, None);
        let mut explain = |error| match error {
            FrameError::Closed => format!("it {} before it was ready", self.end.child.reap()),
            error => format!("it is not a wexec worker: {error}"),
        };
        if !self.greeted {
            let Some(Hello(theirs)) = self.decoder.message(&mut source, bounds).map_err(&mut explain)? else {
                return Ok(None);
            };
            let Hello(ours) = Hello::ours();
            if theirs != ours {
                return Err(format!("the worker program is `{}`, but the host is `{ours}`", escape_line(&theirs)));
            }
            self.greeted = true;
        }
        let started = self.decoder.message::<Started>(&mut source, bounds).map_err(explain)?;
        started.transpose().map_err(|why| escape_line(&why))
    }
}
