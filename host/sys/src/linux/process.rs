//! This process, and the machine that it runs on.

use nix::libc;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};
use std::path::PathBuf;
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

/// How many times `fork` lies between the start of the program and this process.
static FORKS: AtomicU64 = AtomicU64::new(0);

/// The process that made a value. A fork has a copy of the value, but neither its threads nor its children.
#[derive(Clone, Copy, Debug)]
pub struct Origin(u64);

impl Origin {
    pub fn this_process() -> Self {
        static COUNTING: Once = Once::new();
        extern "C" fn count() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the handler only changes an atomic, which is allowed in the child of a fork.
        COUNTING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// Whether this process is a fork of that one. Unlike comparing process ids, it takes no system call.
    pub fn is_inherited(self) -> bool {
        self.0 != FORKS.load(Ordering::Relaxed)
    }
}

/// A path that runs this very executable, even after its file has been replaced.
pub fn executable() -> PathBuf {
    "/proc/self/exe".into()
}

/// How many files, pipes and sockets this process may have open.
pub fn max_handles() -> u64 {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft)
}

/// It is empty if the machine does not tell.
pub fn machine_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// Stops this process as Ctrl-Z does where it is not caught, and returns when it has been continued.
pub fn stop() {
    let default = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: the default action runs no code.
    if let Ok(previous) = unsafe { sigaction(Signal::SIGTSTP, &default) } {
        let _ = raise(Signal::SIGTSTP);
        // SAFETY: this is the action that was in place a moment ago.
        let _ = unsafe { sigaction(Signal::SIGTSTP, &previous) };
    }
}

/// Whether this is the thread that the process began with.
pub fn is_main_thread() -> bool {
    nix::unistd::gettid() == nix::unistd::getpid()
}

/// Whether `address` is in the executable itself, and not in a shared library.
pub fn is_in_executable(address: *const ()) -> bool {
    let object = |address: *const libc::c_void| {
        let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
        // SAFETY: `dladdr` does not dereference the address, and has filled `info` if it succeeds.
        unsafe { (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase) }
    };
    // SAFETY: `getauxval` has no preconditions.
    object(address.cast()) == object(unsafe { libc::getauxval(libc::AT_PHDR) } as *const libc::c_void)
}

/// Whether this process gained privileges when it was executed: set-uid, set-gid or file capabilities.
pub fn is_privileged_exec() -> bool {
    // SAFETY: `getauxval` has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// Ends this process now, running none of the exit handlers that the embedder's libraries registered.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}
