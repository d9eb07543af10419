//! Starting a child, and telling how it has ended.

use crate::native::{self, Footprint, State};
use crate::os::child::Child;
use nix::fcntl::{FcntlArg, fcntl};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::wait::WaitStatus;
use nix::unistd::Pid;
use std::ffi::{CString, OsStr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;
use std::{fmt, io};

/// Where a child finds the first of the descriptors that it inherits. The others follow in order.
pub(crate) const FIRST_INHERITED: RawFd = 3;

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(Cause);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    Code(i32),
    Signal(Signal),
    /// The host ignores `SIGCHLD` or reaps children itself, so the status was not kept for us.
    Unknown,
}

impl Exit {
    pub(crate) const UNKNOWN: Self = Self(Cause::Unknown);

    pub(crate) fn of(status: io::Result<WaitStatus>) -> Self {
        match status {
            Ok(WaitStatus::Exited(_, code)) => Self(Cause::Code(code)),
            Ok(WaitStatus::Signaled(_, signal, _)) => Self(Cause::Signal(signal)),
            _ => Self::UNKNOWN,
        }
    }

    /// Whether this could be how a Rust program ends when it cannot allocate, or how the kernel ends one.
    pub fn may_be_out_of_memory(self) -> bool {
        matches!(self.0, Cause::Signal(Signal::SIGABRT | Signal::SIGKILL) | Cause::Unknown)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Cause::Code(code) => write!(f, "exited with {code}"),
            Cause::Signal(signal) => write!(f, "was killed by {signal}"),
            Cause::Unknown => f.write_str("died"),
        }
    }
}

/// Returns a copy whose number is at least `lowest`.
pub(crate) fn lift(fd: impl AsFd, lowest: RawFd) -> io::Result<OwnedFd> {
    let copy = fcntl(fd, FcntlArg::F_DUPFD_CLOEXEC(lowest))?;
    // SAFETY: the copy is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(copy) })
}

/// Starts `program` in a process group of its own, with `/dev/null` for stdio, no environment but `LD_LIBRARY_PATH`, and
/// each of `inherited` in its place. In that group, it is out of reach of the terminal's Ctrl-C: the host decides.
///
/// `posix_spawn` does not copy the host's page tables, so this costs the same however large the host is.
pub(crate) fn spawn<'a>(
    program: &Path,
    argv: &[String],
    inherited: impl Iterator<Item = (BorrowedFd<'a>, RawFd)> + Clone,
) -> io::Result<Pid> {
    let mut actions = PosixSpawnFileActions::init()?;
    let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    for stdio in 0..FIRST_INHERITED {
        actions.add_dup2(null.as_raw_fd(), stdio)?;
    }
    let (last, mut lifted) = (inherited.clone().map(|(_, place)| place).max().unwrap_or(0), Vec::new());
    for (fd, place) in inherited {
        // A descriptor that sits in another's place would be overwritten before its own turn.
        let fd = if fd.as_raw_fd() <= last { OwnedFd::as_fd(lifted.push_mut(lift(fd, last + 1)?)) } else { fd };
        actions.add_dup2(fd.as_raw_fd(), place)?;
    }

    let mut attributes = PosixSpawnAttr::init()?;
    attributes.set_flags(PosixSpawnFlags::POSIX_SPAWN_SETPGROUP | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK)?;
    attributes.set_pgroup(Pid::from_raw(0))?;
    attributes.set_sigmask(&SigSet::empty())?;

    let argv = argv.iter().map(|argument| CString::new(argument.as_str())).collect::<Result<Vec<_>, _>>()?;
    let variable = |value: &OsStr| CString::new([b"LD_LIBRARY_PATH=", value.as_bytes()].concat());
    let environment = std::env::var_os("LD_LIBRARY_PATH").as_deref().map(variable).transpose()?;
    Ok(posix_spawn(program, &actions, &attributes, &argv, environment.as_slice())?)
}

/// What the system tells of a child.
impl Child {
    pub fn pid(&self) -> u32 {
        self.pid.as_raw().cast_unsigned()
    }

    /// The CPU time of all of its threads, as the kernel counts it.
    pub fn cpu_time(&self) -> Duration {
        native::cpu_time(self.pid).unwrap_or_default()
    }

    /// How much private memory it has in use.
    pub fn footprint(&self) -> Option<u64> {
        Footprint::of(self.pid).ok()?.bytes()
    }

    /// Whether it is running, or is waiting for a core or a disk rather than by its own choice.
    pub fn is_runnable(&self) -> bool {
        native::state(self.pid) == Some(State::Runnable)
    }

    /// Whether a signal has stopped it.
    pub fn is_stopped(&self) -> bool {
        native::state(self.pid) == Some(State::Stopped)
    }
}
