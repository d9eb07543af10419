//! Frames one at a time, as the handshake and a compiler exchange them.

use std::io;
use wexec_sys::ChildEnd;
use wexec_wire::frame::{self, Bounds, Decoder, FrameError};
use wexec_wire::message::{Confinement, Started};

pub(super) struct Pipes {
    pub(super) end: ChildEnd,
    pub(super) decoder: Decoder,
}

impl Pipes {
    pub(super) fn receive<M: serde::de::DeserializeOwned>(&mut self) -> Result<M, FrameError> {
        self.decoder.message(&mut self.end.input, Bounds::NONE)?.ok_or(FrameError::Closed)
    }

    pub(super) fn send(&mut self, message: &impl serde::Serialize, bulk: &[u8]) -> io::Result<()> {
        let mut head = Vec::new();
        frame::start_frame(&mut head, message, bulk.len());
        frame::write(&mut self.end.output, &head, [bulk, &[]])
    }

    /// Tells the host how the start went, and passes on what was made for it.
    pub(super) fn report<T>(&mut self, started: io::Result<(Confinement, T)>) -> io::Result<T> {
        let report: Started = started.as_ref().map(|(confinement, _)| *confinement).map_err(ToString::to_string);
        self.send(&report, &[])?;
        started.map(|(_, made)| made)
    }
}
