//! Starting, watching and killing children.
//!
//! POSIX has no descriptor for a process, so a thread waits for each child. A child in turn waits for the end of its host by
//! asking for a lock that the host has. Unlike the end of a pipe, such a lock does not live on in a fork.

use super::artifact::unnamed_file;
use super::poll::Event;
use super::process::Origin;
use crate::lock;
use crate::unix::ends::{FIRST_FOREIGN, pipe};
use crate::unix::restart;
use crate::unix::spawn::{FIRST_INHERITED, lift, spawn};
use nix::libc;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use rustix::fs::{FlockOperation, fcntl_lock};
use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

pub use crate::unix::spawn::Exit;

/// Where a child finds the file that its host has locked.
pub(super) const LIFELINE: RawFd = FIRST_FOREIGN;

/// The id of a child, until that has ended and the id may come to be another's.
type Living = Mutex<Option<Pid>>;

/// A child in a process group of its own. Dropping it kills the group and reaps the child, except in a fork of its parent.
pub struct Child {
    pub(crate) pid: Pid,
    living: Arc<Living>,
    /// A pipe that gets a byte when the child has been reaped.
    ended: Arc<File>,
    watcher: Option<JoinHandle<Exit>>,
    exit: Exit,
    origin: Origin,
    _lifeline: OwnedFd,
}

impl Child {
    /// The child finds `inherited` from [`FIRST_INHERITED`] on.
    pub(crate) fn spawn(program: &Path, argv: &[String], inherited: &[BorrowedFd<'_>]) -> io::Result<Self> {
        // Closing any copy of it would release the lock, so it goes where spawning need not copy it.
        let lifeline = lift(unnamed_file()?, LIFELINE + 1)?;
        fcntl_lock(&lifeline, FlockOperation::NonBlockingLockExclusive)?;
        let ((ended, mut announcer), origin) = (pipe()?, Origin::this_process());
        let places = inherited.iter().copied().zip(FIRST_INHERITED..).chain([(lifeline.as_fd(), LIFELINE)]);
        let pid = spawn(program, argv, places)?;
        let living = Arc::new(Mutex::new(Some(pid)));
        let watched = living.clone();
        let watcher =
            std::thread::Builder::new().name("wexec-child".to_owned()).stack_size(64 << 10).spawn(move || {
                await_end(pid);
                let exit = finish(&watched, pid);
                let _ = announcer.write_all(&[0]);
                exit
            });
        let watcher = Some(watcher.inspect_err(|_| _ = finish(&living, pid))?);
        Ok(Self { pid, living, ended: Arc::new(ended), watcher, exit: Exit::UNKNOWN, origin, _lifeline: lifeline })
    }

    pub fn ended(&self) -> Event<'_> {
        Event::readable(&self.ended)
    }

    pub fn downgrade(&self) -> WeakChild {
        WeakChild(Arc::downgrade(&self.living))
    }

    /// Kills the child and its group. That they are already gone is no error.
    pub fn kill(&self) {
        // The child may have left its group. The watcher sees to the rest.
        send(&self.living, Signal::SIGKILL);
    }

    /// Kills what is left of the child and its group, and waits for the child.
    pub fn reap(&mut self) -> Exit {
        self.kill();
        if let Some(Ok(exit)) = self.watcher.take().map(JoinHandle::join) {
            self.exit = exit;
        }
        self.exit
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.origin.is_inherited() {
            // The thread is not in this process.
            std::mem::forget(self.watcher.take());
        } else {
            self.reap();
        }
    }
}

/// Leaves it unreaped, so that the number of its group is still ours.
fn await_end(pid: Pid) {
    loop {
        let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
        let (id, flags) = (pid.as_raw().cast_unsigned(), libc::WEXITED | libc::WNOWAIT);
        // SAFETY: `info` is valid to write.
        let waited = restart(|| nix::Error::result(unsafe { libc::waitid(libc::P_PID, id, info.as_mut_ptr(), flags) }));
        // SAFETY: zeros are valid in it too.
        let code = unsafe { info.assume_init() }.si_code;
        if waited.is_err() || [libc::CLD_EXITED, libc::CLD_KILLED, libc::CLD_DUMPED].contains(&code) {
            return;
        }
        // macOS also returns for a child that is only stopped.
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Kills the child's group, and reaps the child.
fn finish(living: &Living, pid: Pid) -> Exit {
    let _ = killpg(pid, Signal::SIGKILL);
    *lock(living) = None;
    Exit::of(restart(|| waitpid(pid, None)))
}

fn send(living: &Living, signal: Signal) {
    if let Some(pid) = *lock(living) {
        let _ = kill(pid, signal);
    }
}

/// Stops a child and lets it go on, without owning it. Both do nothing once the child is gone.
pub struct WeakChild(Weak<Living>);

impl WeakChild {
    pub fn is_gone(&self) -> bool {
        self.0.strong_count() == 0
    }

    pub fn stop(&self) {
        self.0.upgrade().inspect(|living| send(living, Signal::SIGSTOP));
    }

    pub fn resume(&self) {
        self.0.upgrade().inspect(|living| send(living, Signal::SIGCONT));
    }
}
