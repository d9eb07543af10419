//! The two ends of the connection between a host and one of its children.
//!
//! Frames go through a pipe in each direction. A worker has two more. One carries the replies to a running job's calls, which
//! must not wait behind the jobs that follow it. The other carries the numbers of handles.
//!
//! A child inherits nothing, since any other process that the host starts meanwhile could inherit the same. The host
//! duplicates each handle into it, and leaves the numbers of its pipes in a note whose name is in its arguments.

use super::pipe::{self, Pipe};
use super::poll::Event;
use super::shared;
use crate::os::child::Child;
use crate::os::win32::{duplicate, own, random};
use crate::{Shareable, Shared};
use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

/// The numbers of a child's pipes, in its own process.
#[repr(C)]
struct Note([AtomicUsize; 4]);

// SAFETY: it is all atomic integers.
unsafe impl Shareable for Note {}

const INPUT: usize = 0;
const OUTPUT: usize = 1;
const REPLIES: usize = 2;
const HANDLES: usize = 3;

impl Note {
    fn name([host, key]: [u32; 2]) -> String {
        format!(r"Local\wexec-child-{host}-{key}")
    }

    /// Each can be taken once.
    fn take(&self, index: usize) -> io::Result<OwnedHandle> {
        // SAFETY: the host has made this handle for this process, and the swap leaves its number to no other taker.
        unsafe { own(std::ptr::without_provenance_mut(self.0[index].swap(0, SeqCst))) }
    }
}

/// A child, and the host's end of its frames. Neither direction blocks.
pub struct HostEnd {
    pub child: Child,
    pub input: FrameWriter,
    pub output: FrameReader,
    _note: Handle,
}

impl HostEnd {
    /// Starts `program` with `argv`, followed by the two numbers that [`ChildEnd::open`] takes.
    pub fn launch(program: &Path, argv: &[String]) -> io::Result<Self> {
        Self::launch_with(program, argv, &[])
    }

    /// As [`HostEnd::launch`], for a child that also takes replies and handles.
    pub fn launch_worker(program: &Path, argv: &[String]) -> io::Result<(Self, FrameWriter, HandleSender)> {
        let (replies, handles) = (pipe::create()?, pipe::create()?);
        let end = Self::launch_with(program, argv, &[&replies.0, &handles.0])?;
        let handles = HandleSender { pipe: Pipe::nonblocking(handles.1)?, process: end.child.process.clone() };
        Ok((end, FrameWriter(Arc::new(Pipe::nonblocking(replies.1)?)), handles))
    }

    fn launch_with(program: &Path, argv: &[String], more: &[&OwnedHandle]) -> io::Result<Self> {
        let ((their_input, input), (output, their_output)) = (pipe::create()?, pipe::create()?);
        let numbers = [std::process::id(), random() as u32];
        let note = shared::create_as(Some(&Note::name(numbers)), Shared::<Note>::SIZE)?;
        let child = Child::spawn(program, &[argv, &numbers.map(|it| it.to_string())].concat(), |child| {
            let note = Shared::<Note>::map(&note)?;
            for (number, end) in (*note).0.iter().zip([&[&their_input, &their_output], more].concat()) {
                number.store(duplicate(end, child.process.as_raw_handle(), None)?.addr(), SeqCst);
            }
            Ok(())
        })?;
        let (input, output) = (Arc::new(Pipe::nonblocking(input)?), Arc::new(Pipe::nonblocking(output)?));
        Ok(Self { child, input: FrameWriter(input), output: FrameReader(output), _note: note })
    }
}

/// A child's end of its frames. Both directions block.
pub struct ChildEnd {
    pub input: FrameReader,
    pub output: FrameWriter,
    note: Arc<Note>,
}

impl ChildEnd {
    /// Takes the numbers with which the child's arguments end.
    pub fn open(numbers: [u32; 2]) -> io::Result<Self> {
        let shared = Shared::<Note>::map(&shared::open(&Note::name(numbers))?)?;
        let note = Arc::new(Note((*shared).0.each_ref().map(|number| number.swap(0, SeqCst).into())));
        let open = |index| note.take(index).and_then(Pipe::blocking).map(Arc::new);
        Ok(Self { input: FrameReader(open(INPUT)?), output: FrameWriter(open(OUTPUT)?), note })
    }

    /// Returns the same ends. There is no socket for them to move to.
    pub fn with_socket(&self) -> io::Result<Self> {
        Ok(Self { input: self.input.try_clone()?, output: FrameWriter(self.output.0.clone()), note: self.note.clone() })
    }

    /// Only a worker has these, and only once. Reading them does not block.
    pub fn replies(&self) -> io::Result<FrameReader> {
        Ok(FrameReader(Arc::new(Pipe::nonblocking(self.note.take(REPLIES)?)?)))
    }

    /// Only a worker has these, and only once.
    pub fn handles(&self) -> io::Result<HandleReceiver> {
        Ok(HandleReceiver(FrameReader(Arc::new(Pipe::blocking(self.note.take(HANDLES)?)?))))
    }
}

pub struct FrameReader(Arc<Pipe>);

impl FrameReader {
    /// Appends what one read gives to `buffer`, up to `most` bytes and without first zeroing the room for them.
    pub fn read_appending(&self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        buffer.try_reserve(most)?;
        let count = self.0.read(&mut buffer.spare_capacity_mut()[..most])?;
        // SAFETY: the read has filled the first `count` bytes of the room.
        unsafe { buffer.set_len(buffer.len() + count) };
        Ok(count)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(self.0.clone()))
    }

    /// A read takes bulk straight from a write that is waiting.
    pub fn widen(&self) {}

    pub fn move_to_socket(&mut self) {}

    pub fn has_moved(&self) -> bool {
        false
    }

    pub fn readable(&self) -> Event<'_> {
        Event::readable(&self.0)
    }

    /// It never happens: a child's job ends it with its host.
    pub fn closed(&self) -> Event<'_> {
        Event::NEVER
    }
}

impl Read for FrameReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // SAFETY: a read only ever puts bytes in its room, so that stays initialized.
        self.0.read(unsafe { &mut *(&raw mut *buffer as *mut [MaybeUninit<u8>]) })
    }
}

pub struct FrameWriter(Arc<Pipe>);

impl FrameWriter {
    pub fn widen(&self) {}

    pub fn move_to_socket(&mut self) {}

    pub fn has_moved(&self) -> bool {
        false
    }

    pub fn writable(&self) -> Event<'_> {
        self.0.idle().map_or(Event::NEVER, |idle| idle.raised())
    }
}

impl Write for FrameWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, bytes: &[IoSlice<'_>]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What a worker can be given: shared memory, a folder, an artifact or a file of pages.
pub struct Handle(pub(crate) File);

pub struct HandleSender {
    pipe: Pipe,
    process: Arc<OwnedHandle>,
}

impl HandleSender {
    /// Sends copies, without blocking.
    pub fn send<'a>(&self, handles: impl IntoIterator<Item = &'a Handle>) -> io::Result<()> {
        let copy = |Handle(file): &Handle| match duplicate(file, self.process.as_raw_handle(), None) {
            // That is how it fails for a process that is ending.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(io::ErrorKind::BrokenPipe.into()),
            copy => Ok(copy?.addr().to_le_bytes()),
        };
        let numbers = handles.into_iter().map(copy).collect::<io::Result<Vec<_>>>()?;
        self.pipe.write(&[IoSlice::new(numbers.as_flattened())]).map(drop)
    }
}

pub struct HandleReceiver(FrameReader);

impl HandleReceiver {
    /// Waits for the `count` handles of one [`HandleSender::send`].
    pub fn receive(&self, count: usize) -> io::Result<Vec<Handle>> {
        let mut numbers = vec![[0; size_of::<usize>()]; count];
        self.0.try_clone()?.read_exact(numbers.as_flattened_mut())?;
        // SAFETY: the host has just made each of these for this process, so nothing else owns it.
        let take = |number| unsafe { own(std::ptr::without_provenance_mut(usize::from_le_bytes(number))) };
        numbers.into_iter().map(|number| Ok(Handle(take(number)?.into()))).collect()
    }
}
