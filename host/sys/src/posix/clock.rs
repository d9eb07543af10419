//! Clocks whose readings mean the same in every process, and so can go in the control page.

use super::poll::Event;
use crate::unix::ends::{pipe, set_nonblocking};
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

pub use crate::native::{CpuClock, monotonic};

/// Wakes a thread. It cannot wait with that, and so rings as soon as it is set.
pub struct Alarm {
    reader: Arc<File>,
    writer: File,
}

impl Alarm {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = pipe()?;
        set_nonblocking(&reader)?;
        set_nonblocking(&writer)?;
        Ok(Self { reader: Arc::new(reader), writer })
    }

    pub fn set(&self, _: Duration) {
        // A pipe that is full rings already.
        let _ = (&self.writer).write(&[0]);
    }

    pub fn cancel(&self) {}

    /// Returns whether it had rung.
    pub fn clear(&self) -> bool {
        self.reader.as_ref().read(&mut [0; 256]).is_ok()
    }

    /// It holds from when the alarm rings until it is cleared.
    pub fn rung(&self) -> Event<'_> {
        Event::readable(&self.reader)
    }
}
