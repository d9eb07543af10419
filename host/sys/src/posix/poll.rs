//! Waiting for pipes, children and alarms, with `poll`.

use super::clock::{Alarm, monotonic};
use crate::lock;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{setsockopt, sockopt};
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

/// Something that can be waited for. On a pipe or socket, its other end closing always counts.
#[derive(Clone, Copy)]
pub struct Event<'a>(Option<(&'a Arc<File>, PollFlags)>);

impl<'a> Event<'a> {
    pub(crate) fn readable(file: &'a Arc<File>) -> Self {
        Self(Some((file, PollFlags::POLLIN)))
    }

    pub(crate) fn writable(file: &'a Arc<File>) -> Self {
        Self(Some((file, PollFlags::POLLOUT)))
    }

    /// It never happens: macOS cannot wait for this without waking for each byte.
    pub(crate) fn closed(_: &'a Arc<File>) -> Self {
        Self(None)
    }

    pub fn has_happened(self) -> bool {
        wait([self], Some(Duration::ZERO))
    }
}

/// Returns what was polled, or `None` if nothing is ready.
fn poll_for<'a>(events: impl IntoIterator<Item = Event<'a>>, timeout: Option<Duration>) -> Option<Vec<PollFd<'a>>> {
    let millis = |timeout: Duration| PollTimeout::try_from(timeout.as_nanos().div_ceil(1_000_000));
    let timeout = timeout.map_or(PollTimeout::NONE, |timeout| millis(timeout).unwrap_or(PollTimeout::MAX));
    let mut fds: Vec<_> = events.into_iter().filter_map(|it| it.0).map(|it| PollFd::new(it.0.as_fd(), it.1)).collect();
    poll(&mut fds, timeout).is_ok_and(|ready| ready > 0).then_some(fds)
}

/// Waits for one of `events`, a signal, or the end of `timeout`. Returns whether it was one of `events`.
pub fn wait<const N: usize>(events: [Event<'_>; N], timeout: Option<Duration>) -> bool {
    poll_for(events, timeout).is_some()
}

/// A set of events that one thread sleeps on while others change it.
///
/// Each is reported once and then ignored until it is armed again.
pub struct Poller {
    /// By their tokens. One whose file has been closed is forgotten.
    armed: Mutex<HashMap<u64, (Weak<File>, PollFlags)>>,
    /// It rings for a change of the set too.
    bell: Alarm,
    is_rung: AtomicBool,
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self { armed: Mutex::default(), bell: Alarm::new()?, is_rung: false.into() })
    }

    /// Has [`Poller::wait`] report `token` when the event happens.
    pub fn arm(&self, event: Event<'_>, token: u64) -> io::Result<()> {
        lock(&self.armed).extend(event.0.map(|(file, flags)| (token, (Arc::downgrade(file), flags))));
        self.bell.set(Duration::ZERO);
        Ok(())
    }

    /// Ends the current or the next [`Poller::wait`].
    pub fn ring(&self) {
        self.is_rung.store(true, SeqCst);
        self.bell.set(Duration::ZERO);
    }

    /// Sleeps until something is ready, and appends the tokens of what is.
    pub fn wait(&self, timeout: Option<Duration>, tokens: &mut Vec<u64>) {
        let (until, before) = (timeout.map(|timeout| monotonic().saturating_add(timeout)), tokens.len());
        loop {
            let mut watched = Vec::new();
            lock(&self.armed).retain(|&token, (file, flags)| {
                file.upgrade().map(|file| watched.push((token, file, *flags))).is_some()
            });
            let events = watched.iter().map(|(_, file, flags)| Event(Some((file, *flags)))).chain([self.bell.rung()]);
            let Some(polled) = poll_for(events, until.map(|until| until.saturating_sub(monotonic()))) else { return };
            self.bell.clear();
            let mut armed = lock(&self.armed);
            for ((token, ..), _) in watched.iter().zip(polled).filter(|(_, polled)| polled.any() != Some(false)) {
                tokens.extend(armed.remove(token).map(|_| *token));
            }
            if self.is_rung.swap(false, SeqCst) || tokens.len() > before || until.is_some_and(|it| it <= monotonic()) {
                return;
            }
        }
    }
}

/// A pipe has the size that the system gives it.
pub(crate) fn widen_pipe(_: &impl AsFd) {}

/// On macOS a socket holds only 8 KiB, which is too little for bulk, and for the handles of many loads.
pub(crate) fn size_socket(socket: &impl AsFd) {
    const SIZE: usize = 256 << 10;
    let _ = setsockopt(socket, sockopt::SndBuf, &SIZE).and(setsockopt(socket, sockopt::RcvBuf, &SIZE));
}
