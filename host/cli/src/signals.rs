//! Ctrl-C, `SIGTERM` and Ctrl-Z. The handlers only note a signal; the pool's signal check then cancels what is running.

use signal_hook::consts::{SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGXFSZ};
use signal_hook::flag;
use signal_hook::iterator::Signals;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use wexec_front::job_control::Suspender;

#[derive(Default)]
struct Flags {
    signal: Arc<AtomicUsize>,
    /// Whether a signal ends the process on the spot. Workers notice that, and exit too.
    is_fatal: Arc<AtomicBool>,
    is_handled: AtomicBool,
}

static FLAGS: LazyLock<Flags> = LazyLock::new(Flags::default);

/// From now on the first signal is noted, and a second one ends the process.
pub(crate) fn catch() {
    // Registering only fails for signals that cannot be caught.
    for signal in [SIGINT, SIGTERM] {
        let _ = flag::register_conditional_shutdown(signal, 128 + signal, FLAGS.is_fatal.clone());
        let _ = flag::register(signal, FLAGS.is_fatal.clone());
        let _ = flag::register_usize(signal, FLAGS.signal.clone(), signal as usize);
    }
    // Passing `ulimit -f` then is a write error, like a full disk.
    let _ = flag::register(SIGXFSZ, Arc::default());
}

/// From now on Ctrl-Z stops the workers of `pool` too, and so does using the terminal from the background.
pub(crate) fn suspend_with(pool: &wexec::Pool) {
    let suspender = Suspender::new(pool);
    // Without the thread, the signals keep their default and stop only this process.
    let _ = std::thread::Builder::new().name("wexec-suspend".to_owned()).spawn(move || {
        let Ok(mut signals) = Signals::new([SIGTSTP, SIGTTIN, SIGTTOU]) else { return };
        while signals.forever().next().is_some() {
            suspender.suspend();
            // A read of the terminal raises its signal again and again until the process stops.
            signals.pending().for_each(drop);
        }
    });
}

pub(crate) fn received() -> Option<u8> {
    Some(FLAGS.signal.load(SeqCst) as u8).filter(|&signal| signal != 0)
}

/// The exit code of a process that was cancelled. Without a signal, it is that of Ctrl-C.
pub(crate) fn exit_code() -> u8 {
    received().map_or(130, |signal| 128 + signal)
}

pub(crate) fn has_received() -> bool {
    received().is_some()
}

pub(crate) fn check() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    match received().filter(|_| !FLAGS.is_handled.load(SeqCst)) {
        Some(signal) if i32::from(signal) == SIGINT => Err("stopped by SIGINT".into()),
        Some(_) => Err("stopped by SIGTERM".into()),
        None => Ok(()),
    }
}

/// Lets the waits of an orderly exit run to their end.
pub(crate) fn stop_checking() {
    FLAGS.is_handled.store(true, SeqCst);
}

/// Runs `block`, which may wait for ever on stdin or stdout, so that a signal ends the process.
pub(crate) fn fatal_during<T>(block: impl FnOnce() -> T) -> T {
    FLAGS.is_fatal.store(true, SeqCst);
    if let Some(signal) = received().filter(|_| !FLAGS.is_handled.load(SeqCst)) {
        std::process::exit(128 + i32::from(signal));
    }
    let result = block();
    FLAGS.is_fatal.store(received().is_some(), SeqCst);
    result
}

/// Runs `write`, which a reader may keep waiting. After a signal, the reader has a moment to take the last lines.
pub(crate) fn bounded<T>(write: impl FnOnce() -> T) -> T {
    static IS_WRITING: AtomicBool = AtomicBool::new(false);
    static HAS_WATCHDOG: LazyLock<bool> = LazyLock::new(|| {
        let watch = || {
            let mut stuck = 0;
            while stuck < 3 {
                std::thread::sleep(Duration::from_millis(200));
                stuck = if received().is_some() && IS_WRITING.load(SeqCst) { stuck + 1 } else { 0 };
            }
            std::process::exit(exit_code().into())
        };
        std::thread::Builder::new().spawn(watch).is_ok()
    });
    if !*HAS_WATCHDOG {
        return fatal_during(write);
    }
    IS_WRITING.store(true, SeqCst);
    let result = write();
    IS_WRITING.store(false, SeqCst);
    result
}
