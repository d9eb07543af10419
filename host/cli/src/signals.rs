//! Ctrl-C, `SIGTERM` and Ctrl-Z. The handlers only note a signal; the pool's signal check then cancels what is running.

use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use wexec_front::job_control::Suspender;
use wexec_sys::signals::{Interruption, Interruptions, watch_for_suspension};

static INTERRUPTIONS: LazyLock<Interruptions> = LazyLock::new(Interruptions::default);
/// Set once the process is on its way to an orderly exit.
static IS_HANDLED: AtomicBool = AtomicBool::new(false);

/// From now on the first signal is noted, and a second one ends the process. Workers notice that, and exit too.
pub(crate) fn catch() {
    INTERRUPTIONS.catch();
}

/// From now on Ctrl-Z stops the workers of `pool` too, and so does using the terminal from the background.
pub(crate) fn suspend_with(pool: &wexec::Pool) {
    let suspender = Suspender::new(pool);
    // Without the thread, the signals keep their default and stop only this process.
    let _ = std::thread::Builder::new()
        .name("wexec-suspend".to_owned())
        .spawn(move || watch_for_suspension(|| suspender.suspend()));
}

fn unhandled() -> Option<Interruption> {
    INTERRUPTIONS.received().filter(|_| !IS_HANDLED.load(SeqCst))
}

/// The exit code of a process that was cancelled. Without a signal, it is that of Ctrl-C.
pub(crate) fn exit_code() -> u8 {
    INTERRUPTIONS.received().map_or(130, Interruption::exit_code)
}

pub(crate) fn has_received() -> bool {
    INTERRUPTIONS.received().is_some()
}

pub(crate) fn check() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    unhandled().map_or(Ok(()), |signal| Err(format!("stopped by {}", signal.name()).into()))
}

/// Lets the waits of an orderly exit run to their end.
pub(crate) fn stop_checking() {
    IS_HANDLED.store(true, SeqCst);
}

/// Runs `block`, which may wait for ever on stdin or stdout, so that a signal ends the process.
pub(crate) fn fatal_during<T>(block: impl FnOnce() -> T) -> T {
    INTERRUPTIONS.set_fatal(true);
    if let Some(signal) = unhandled() {
        std::process::exit(signal.exit_code().into());
    }
    let result = block();
    INTERRUPTIONS.set_fatal(has_received());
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
                stuck = if has_received() && IS_WRITING.load(SeqCst) { stuck + 1 } else { 0 };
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
