//! Starting, watching and killing children.

use super::poll::Event;
use super::process::Origin;
use crate::unix::restart;
use crate::unix::spawn::{FIRST_INHERITED, spawn};
use nix::libc;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::{Arc, Weak};

pub use crate::unix::spawn::Exit;

/// A child in a process group of its own. Dropping it kills the group and reaps the child, except in a
/// fork of its parent.
pub struct Child {
    pub(crate) pid: Pid,
    pidfd: Arc<OwnedFd>,
    origin: Origin,
    exit: Option<Exit>,
}

impl Child {
    /// The child finds `inherited` from [`FIRST_INHERITED`] on.
    pub(crate) fn spawn(program: &Path, argv: &[String], inherited: &[BorrowedFd<'_>]) -> io::Result<Self> {
        let origin = Origin::this_process();
        let pid = spawn(program, argv, inherited.iter().copied().zip(FIRST_INHERITED..))?;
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

    pub fn ended(&self) -> Event<'_> {
        Event::readable(&*self.pidfd)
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
        *self.exit.insert(Exit::of(restart(|| waitid(Id::PIDFd(self.pidfd.as_fd()), WaitPidFlag::WEXITED))))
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
