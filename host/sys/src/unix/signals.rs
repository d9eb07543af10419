//! Requests from outside that this process end, pause or read its settings again.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU, SIGXFSZ};
use signal_hook::flag;
use signal_hook::iterator::Signals;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Ctrl-C, or another program's request to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interruption(i32);

impl Interruption {
    pub fn name(self) -> &'static str {
        if self.0 == SIGINT { "SIGINT" } else { "SIGTERM" }
    }

    /// What a shell shows for a program that it has ended.
    pub fn exit_code(self) -> u8 {
        128 + self.0 as u8
    }
}

/// Notes an [`Interruption`], once [`Interruptions::catch`] has been called.
#[derive(Default)]
pub struct Interruptions {
    signal: Arc<AtomicUsize>,
    is_fatal: Arc<AtomicBool>,
}

impl Interruptions {
    /// From now on the first is noted, and a second one ends the process.
    pub fn catch(&self) {
        // Registering only fails for signals that cannot be caught.
        for signal in [SIGINT, SIGTERM] {
            let code = Interruption(signal).exit_code().into();
            let _ = flag::register_conditional_shutdown(signal, code, self.is_fatal.clone());
            let _ = flag::register(signal, self.is_fatal.clone());
            let _ = flag::register_usize(signal, self.signal.clone(), signal as usize);
        }
        // Passing `ulimit -f` then is a write error, like a full disk.
        let _ = flag::register(SIGXFSZ, Arc::default());
    }

    pub fn received(&self) -> Option<Interruption> {
        Some(self.signal.load(SeqCst) as i32).filter(|&signal| signal != 0).map(Interruption)
    }

    /// Says whether the next one ends the process on the spot.
    pub fn set_fatal(&self, is_fatal: bool) {
        self.is_fatal.store(is_fatal, SeqCst);
    }
}

/// Notes each request to read settings again.
pub struct Reloads(Arc<AtomicBool>);

impl Reloads {
    /// From now on such a request does not end the process.
    pub fn catch() -> Self {
        let is_asked = Arc::<AtomicBool>::default();
        let _ = flag::register(SIGHUP, is_asked.clone());
        Self(is_asked)
    }

    /// Whether there has been one since this was last asked.
    pub fn take(&self) -> bool {
        self.0.swap(false, SeqCst)
    }
}

/// Calls `suspend` for each Ctrl-Z, and when the terminal is used from the background. This only returns if it cannot.
pub fn watch_for_suspension(mut suspend: impl FnMut()) {
    let Ok(mut signals) = Signals::new([SIGTSTP, SIGTTIN, SIGTTOU]) else { return };
    while signals.forever().next().is_some() {
        suspend();
        // A read of the terminal raises its signal again and again until the process stops, so those are dropped. A
        // Ctrl-Z that has come since the process went on is a new one.
        while signals.pending().filter(|&signal| signal == SIGTSTP).count() > 0 {
            suspend();
        }
    }
}
