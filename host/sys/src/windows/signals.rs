//! Requests from the console that this process end.

use super::process::exit_now;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::core::BOOL;

/// The exit code of what has been received, or zero.
static RECEIVED: AtomicU8 = AtomicU8::new(0);
static IS_FATAL: AtomicBool = AtomicBool::new(false);

/// Ctrl-C or Ctrl-Break, or the closing of the console. They have the names and exit codes of the signals that they match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Interruption(u8);

impl Interruption {
    const KEY: Self = Self(130);
    const CLOSING: Self = Self(143);

    pub fn name(self) -> &'static str {
        if self == Self::KEY { "SIGINT" } else { "SIGTERM" }
    }

    pub fn exit_code(self) -> u8 {
        self.0
    }
}

/// Notes an [`Interruption`], once [`Interruptions::catch`] has been called. There is one note for the whole process.
#[derive(Default)]
pub struct Interruptions(());

impl Interruptions {
    /// From now on the first is noted, and a second one ends the process.
    pub fn catch(&self) {
        // SAFETY: the handler lasts as long as the process, and may run on any thread.
        unsafe { SetConsoleCtrlHandler(Some(handle), 1) };
    }

    pub fn received(&self) -> Option<Interruption> {
        Some(RECEIVED.load(SeqCst)).filter(|&code| code != 0).map(Interruption)
    }

    /// Says whether the next one ends the process on the spot.
    pub fn set_fatal(&self, is_fatal: bool) {
        IS_FATAL.store(is_fatal, SeqCst);
    }
}

/// The system runs it on a thread of its own.
extern "system" fn handle(event: u32) -> BOOL {
    let is_key = matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT);
    let Interruption(code) = if is_key { Interruption::KEY } else { Interruption::CLOSING };
    if IS_FATAL.swap(true, SeqCst) {
        exit_now(code.into());
    }
    RECEIVED.store(code, SeqCst);
    if is_key {
        return 1;
    }
    // After any other, the system ends the process when this returns, or else within seconds.
    loop {
        std::thread::park();
    }
}

/// Windows has no request to read settings again.
pub struct Reloads(());

impl Reloads {
    pub fn catch() -> Self {
        Self(())
    }

    pub fn take(&self) -> bool {
        false
    }
}

/// Windows has no Ctrl-Z, so this returns at once.
pub fn watch_for_suspension(_: impl FnMut()) {}
