//! Starting, watching and killing children.

use super::memory::Footprint;
use super::poll::Event;
use super::process::Origin;
use super::restart;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;
use std::ffi::{CString, OsStr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, io};

/// Where a child finds the first of the descriptors that it inherits. The others follow in order.
pub(super) const FIRST_INHERITED: RawFd = 3;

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

/// A child in a process group of its own. Dropping it kills the group and reaps the child, except in a
/// fork of its parent.
pub struct Child {
    pub(super) pid: Pid,
    pidfd: Arc<OwnedFd>,
    origin: Origin,
    exit: Option<Exit>,
}

impl Child {
    /// Starts `program` with `/dev/null` for stdio, no environment but `LD_LIBRARY_PATH`, and `inherited`.
    ///
    /// `posix_spawn` does not copy the host's page tables, so this costs the same however large the host is.
    pub(super) fn spawn(program: &Path, argv: &[String], inherited: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let mut actions = PosixSpawnFileActions::init()?;
        let null = std::fs::File::options().read(true).write(true).open("/dev/null")?;
        for stdio in 0..FIRST_INHERITED {
            actions.add_dup2(null.as_raw_fd(), stdio)?;
        }
        let end = FIRST_INHERITED + inherited.len() as RawFd;
        let mut lifted = Vec::new();
        for (fd, place) in inherited.iter().zip(FIRST_INHERITED..) {
            // A descriptor that sits in another's place would be overwritten before its own turn.
            if fd.as_raw_fd() < end {
                let copy = fcntl(fd, FcntlArg::F_DUPFD_CLOEXEC(end))?;
                // SAFETY: the copy is new, so nothing else owns it.
                lifted.push(unsafe { OwnedFd::from_raw_fd(copy) });
                actions.add_dup2(copy, place)?;
            } else {
                actions.add_dup2(fd.as_raw_fd(), place)?;
            }
        }

        // In a group of its own, the child is out of reach of the terminal's Ctrl-C: the host decides.
        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_flags(PosixSpawnFlags::POSIX_SPAWN_SETPGROUP | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK)?;
        attributes.set_pgroup(Pid::from_raw(0))?;
        attributes.set_sigmask(&SigSet::empty())?;

        let argv = argv.iter().map(|argument| CString::new(argument.as_str())).collect::<Result<Vec<_>, _>>()?;
        let variable = |value: &OsStr| CString::new([b"LD_LIBRARY_PATH=", value.as_bytes()].concat());
        let environment = std::env::var_os("LD_LIBRARY_PATH").as_deref().map(variable).transpose()?;
        let origin = Origin::this_process();
        let pid = posix_spawn(program, &actions, &attributes, &argv, environment.as_slice())?;

        // SAFETY: the call takes no pointer.
        match nix::Error::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0) }) {
            Ok(fd) => {
                // SAFETY: the descriptor is new, so nothing else owns it.
                let pidfd = Arc::new(unsafe { OwnedFd::from_raw_fd(fd as RawFd) });
                Ok(Self { pid, pidfd, origin, exit: None })
            }
            Err(nix::Error::ESRCH) => Err(io::Error::other("it exited at once")),
            Err(error) => {
                let _ = kill(pid, Signal::SIGKILL);
                let _ = restart(|| nix::sys::wait::waitpid(pid, None));
                if !matches!(error, nix::Error::ENOSYS | nix::Error::EPERM) {
                    return Err(error.into());
                }
                Err(io::Error::new(
                    io::ErrorKind::Unsupported,
                    format!(
                        "cannot watch a child, because `pidfd_open` fails with {error}; wexec needs Linux 5.4, and a \
                         container that allows this system call"
                    ),
                ))
            }
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    /// The CPU time of all of its threads, as the kernel counts it.
    pub fn cpu_time(&self) -> Duration {
        let clock = nix::time::clock_getcpuclockid(self.pid);
        clock.and_then(nix::time::clock_gettime).map_or(Duration::ZERO, Duration::from)
    }

    /// How much private memory it has in use.
    pub fn footprint(&self) -> Option<u64> {
        Footprint::of(self.pid()).ok()?.bytes()
    }

    pub fn ended(&self) -> Event<'_> {
        Event::readable(&*self.pidfd)
    }

    /// Whether its main thread is running, or is waiting for a core or a disk rather than by its own choice.
    pub fn is_runnable(&self) -> bool {
        matches!(self.state(), Some('R' | 'D'))
    }

    /// Whether a signal has stopped it.
    pub fn is_stopped(&self) -> bool {
        self.state() == Some('T')
    }

    fn state(&self) -> Option<char> {
        std::fs::read_to_string(format!("/proc/{}/stat", self.pid)).ok()?.rsplit_once(") ")?.1.chars().next()
    }

    pub fn downgrade(&self) -> WeakChild {
        WeakChild(Arc::downgrade(&self.pidfd))
    }

    /// Kills the child and its group. That they are already gone is no error.
    pub fn kill(&self) {
        let send = |flags| send_signal(&self.pidfd, Signal::SIGKILL, flags);
        // Before Linux 6.9 a group has only its number, which is ours for as long as its leader is unreaped.
        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        if send(libc::PIDFD_SIGNAL_PROCESS_GROUP) == Err(nix::Error::EINVAL)
            && waitid(Id::PIDFd(self.pidfd.as_fd()), peek).is_ok()
        {
            let _ = killpg(self.pid, Signal::SIGKILL);
        }
        // The child may have left its group.
        let _ = send(0);
    }

    /// Kills what is left of the child and its group, and waits for the child.
    pub fn reap(&mut self) -> Exit {
        if let Some(exit) = self.exit {
            return exit;
        }
        self.kill();
        let cause = match restart(|| waitid(Id::PIDFd(self.pidfd.as_fd()), WaitPidFlag::WEXITED)) {
            Ok(WaitStatus::Exited(_, code)) => Cause::Code(code),
            Ok(WaitStatus::Signaled(_, signal, _)) => Cause::Signal(signal),
            _ => Cause::Unknown,
        };
        *self.exit.insert(Exit(cause))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.origin.is_inherited() {
            self.reap();
        }
    }
}

/// Stops a child and lets it go on, without owning it. Both do nothing once the child is gone.
pub struct WeakChild(Weak<OwnedFd>);

impl WeakChild {
    pub fn is_gone(&self) -> bool {
        self.0.strong_count() == 0
    }

    pub fn stop(&self) {
        let _ = self.0.upgrade().map(|pidfd| send_signal(&pidfd, Signal::SIGSTOP, 0));
    }

    pub fn resume(&self) {
        let _ = self.0.upgrade().map(|pidfd| send_signal(&pidfd, Signal::SIGCONT, 0));
    }
}

fn send_signal(pidfd: &OwnedFd, signal: Signal, flags: libc::c_uint) -> nix::Result<libc::c_long> {
    let (fd, no_info) = (pidfd.as_raw_fd(), std::ptr::null::<libc::siginfo_t>());
    // SAFETY: the only pointer is null, which the call allows.
    nix::Error::result(unsafe { libc::syscall(libc::SYS_pidfd_send_signal, fd, signal as libc::c_int, no_info, flags) })
}
