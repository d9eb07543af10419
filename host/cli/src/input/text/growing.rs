//! Holds a record while it is read, and no more of it than the limit.

use super::decode::BOM;
use super::record::Body;
use std::fs::File;
use std::io::{self, Write};

/// A record that is being read.
pub(crate) struct Growing {
    bytes: Vec<u8>,
    overflow: Option<Box<(blake3::Hasher, Option<File>)>>,
    max_len: u64,
    spools: bool,
}

impl Growing {
    /// `spools` says whether a record over `max_len` is kept on disk.
    pub(crate) fn new(max_len: u64, spools: bool) -> Self {
        Self { bytes: Vec::new(), overflow: None, max_len, spools }
    }

    /// Its bytes so far, unless they are too many.
    pub(crate) fn held(&self) -> Option<&[u8]> {
        self.overflow.is_none().then_some(&self.bytes)
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes.extend_from_slice(bytes);
        // Its line ending does not count.
        if self.overflow.is_some() || self.bytes.len() as u64 > self.max_len.saturating_add(1) {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        if self.overflow.is_none() {
            self.overflow = Some(Box::new((blake3::Hasher::new(), self.spools.then(tempfile::tempfile).transpose()?)));
        }
        let Some((hasher, spool)) = self.overflow.as_deref_mut() else { return Ok(()) };
        let bytes = std::mem::take(&mut self.bytes);
        hasher.update(&bytes);
        spool.as_mut().map_or(Ok(()), |spool| spool.write_all(&bytes))
    }

    /// Returns `None` if it is blank.
    pub(crate) fn finish(mut self) -> io::Result<Option<Body>> {
        self.bytes.pop_if(|byte| *byte == b'\r');
        if self.bytes.len() as u64 > self.max_len {
            self.spill()?;
        }
        if let Some((hasher, spool)) = self.overflow.map(|overflow| *overflow) {
            return Ok(Some(Body::TooLong { digest: hasher.finalize(), spool }));
        }
        // Joining files with `cat` leaves their marks in the middle.
        if self.bytes.starts_with(BOM) {
            self.bytes.drain(..BOM.len());
        }
        Ok((!self.bytes.trim_ascii().is_empty()).then(|| Body::Held(self.bytes.into())))
    }
}
