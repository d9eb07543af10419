//! Waiting for pipes, children and alarms.

use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::time::TimeSpec;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

/// Something that can be waited for. On a pipe or socket, its other end closing always counts.
#[derive(Clone, Copy)]
pub struct Event<'a>(BorrowedFd<'a>, Interest);

#[derive(Clone, Copy)]
enum Interest {
    Read,
    Write,
    Close,
}

impl<'a> Event<'a> {
    pub(crate) fn readable(fd: &'a impl AsFd) -> Self {
        Self(fd.as_fd(), Interest::Read)
    }

    pub(crate) fn writable(fd: &'a impl AsFd) -> Self {
        Self(fd.as_fd(), Interest::Write)
    }

    pub(crate) fn closed(fd: &'a impl AsFd) -> Self {
        Self(fd.as_fd(), Interest::Close)
    }

    pub fn has_happened(self) -> bool {
        wait([self], Some(Duration::ZERO))
    }

    fn to_poll(self) -> PollFd<'a> {
        match self.1 {
            Interest::Read => PollFd::new(self.0, PollFlags::POLLIN),
            Interest::Write => PollFd::new(self.0, PollFlags::POLLOUT),
            Interest::Close => PollFd::new(self.0, PollFlags::empty()),
        }
    }
}

/// Waits for one of `events`, a signal, or the end of `timeout`. Returns whether it was one of `events`.
pub fn wait<const N: usize>(events: [Event<'_>; N], timeout: Option<Duration>) -> bool {
    ppoll(&mut events.map(Event::to_poll), timeout.map(TimeSpec::from_duration), None).is_ok_and(|ready| ready > 0)
}

/// A set of events that one thread sleeps on while others change it.
///
/// Each is reported once and then ignored until it is armed again.
pub struct Poller {
    epoll: Epoll,
    bell: EventFd,
}

const BELL: u64 = u64::MAX;

impl Poller {
    pub fn new() -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let bell = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
        // Edge-triggered, so that the count never needs reading back.
        epoll.add(&bell, EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, BELL))?;
        Ok(Self { epoll, bell })
    }

    /// Has [`Poller::wait`] report `token` when the event happens.
    pub fn arm(&self, Event(fd, interest): Event<'_>, token: u64) -> io::Result<()> {
        let flags = match interest {
            Interest::Read => EpollFlags::EPOLLIN,
            Interest::Write => EpollFlags::EPOLLOUT,
            Interest::Close => EpollFlags::empty(),
        };
        let mut event = EpollEvent::new(flags | EpollFlags::EPOLLONESHOT, token);
        match self.epoll.modify(fd, &mut event) {
            Err(nix::Error::ENOENT) => Ok(self.epoll.add(fd, event)?),
            result => Ok(result?),
        }
    }

    /// Ends the current or the next [`Poller::wait`].
    pub fn ring(&self) {
        // This only fails when the count would overflow, after 2^64 rings.
        let _ = self.bell.write(1);
    }

    /// Sleeps until something is ready, and appends the tokens of what is.
    pub fn wait(&self, timeout: Option<Duration>, tokens: &mut Vec<u64>) {
        let millis = |timeout: Duration| EpollTimeout::try_from(timeout.as_nanos().div_ceil(1_000_000));
        let timeout = timeout.map_or(EpollTimeout::NONE, |timeout| millis(timeout).unwrap_or(EpollTimeout::MAX));
        let mut events = [EpollEvent::empty(); 64];
        let count = self.epoll.wait(&mut events, timeout).unwrap_or(0);
        tokens.extend(events[..count].iter().map(EpollEvent::data).filter(|&token| token != BELL));
    }
}

/// Lets the pipe hold 1 MiB, if the user's allowance permits. The allowance is shared by all of the user's processes, so
/// only pipes that carry bulk are widened.
pub(crate) fn widen_pipe(pipe: &impl AsFd) {
    let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(1 << 20));
}

/// A socket holds enough as it is.
pub(crate) fn size_socket(_: &impl AsFd) {}
