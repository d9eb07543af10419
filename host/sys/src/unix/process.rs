//! This process, and the machine that it runs on.

use nix::libc;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};
use std::ffi::{CStr, c_char, c_int};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

pub use crate::native::{is_in_executable, is_main_thread};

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

/// How many files, pipes and sockets this process may have open.
pub fn max_handles() -> u64 {
    getrlimit(Resource::RLIMIT_NOFILE).map_or(0, |(soft, _)| soft)
}

/// It is empty if the machine does not tell.
pub fn machine_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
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

/// Ends this process now, running none of the exit handlers that the embedder's libraries registered.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}

/// Has `$run` called with the arguments of the process before `main`, and before the embedder's own constructors. On a
/// system that cannot, it is not called.
#[macro_export]
macro_rules! before_main {
    ($run:path) => {
        #[cfg(any(target_env = "gnu", target_os = "macos"))]
        #[used]
        #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array.00101"))]
        #[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
        static CONSTRUCTOR: unsafe extern "C" fn(::std::ffi::c_int, *const *const ::std::ffi::c_char) = {
            unsafe extern "C" fn construct(argc: ::std::ffi::c_int, argv: *const *const ::std::ffi::c_char) {
                // SAFETY: glibc and macOS give a constructor the arguments of `main`.
                $run(unsafe { $crate::process::arguments(argc, argv) })
            }
            construct
        };
    };
}

/// # Safety
///
/// `argv` must hold `argc` C strings, which outlive the iterator.
pub unsafe fn arguments(argc: c_int, argv: *const *const c_char) -> impl Iterator<Item = String> {
    // SAFETY: the caller promises it.
    (0..argc).map(move |index| unsafe { CStr::from_ptr(*argv.offset(index as isize)) }.to_string_lossy().into_owned())
}
