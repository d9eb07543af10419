//! Writes to stderr, which nobody may be reading, and says there why a command failed.

use crate::signals;
use console::style;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use wexec_front::NOTICE;
use wexec_sys::stdio::Blocking;

/// How many frames of a backtrace are shown.
const FRAMES: usize = 12;
/// How long a message waits for a reader of stderr that takes nothing.
const PATIENCE: Duration = Duration::from_millis(500);

static LOGS_MESSAGES: AtomicBool = AtomicBool::new(false);

/// Whether wexec's own messages are log lines too.
pub(crate) fn logs_messages() -> bool {
    LOGS_MESSAGES.load(Ordering::Relaxed)
}

pub(crate) fn set_logs_messages(logs_messages: bool) {
    LOGS_MESSAGES.store(logs_messages, Ordering::Relaxed);
}

/// Writes `bytes` on another thread, since a guest may have filled a stderr that nobody reads. It waits for as long as
/// the reader keeps taking them, or with `is_patient`, until a signal comes.
pub(crate) fn write(bytes: Vec<u8>, is_patient: bool) {
    static IS_STUCK: AtomicBool = AtomicBool::new(false);
    if bytes.is_empty() || IS_STUCK.load(Ordering::Relaxed) {
        return;
    }
    let (bytes, (progress, progressed)) = (Arc::new(bytes), mpsc::channel());
    let write_chunks = move || {
        for chunk in bytes.chunks(4096) {
            let _ = Blocking(io::stderr()).write_all(chunk);
            let _ = progress.send(());
        }
        IS_STUCK.store(false, Ordering::Relaxed);
    };
    if std::thread::Builder::new().spawn(write_chunks.clone()).is_err() {
        return write_chunks();
    }
    drop(write_chunks);
    loop {
        match progressed.recv_timeout(PATIENCE) {
            Ok(()) => {}
            Err(RecvTimeoutError::Timeout) if is_patient && !signals::has_received() => {}
            Err(RecvTimeoutError::Timeout) => return IS_STUCK.store(true, Ordering::Relaxed),
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
}

/// Says why the command failed.
pub(crate) fn complain(label: &str, message: &str, backtrace: Option<&str>) {
    if logs_messages() {
        return tracing::error!(target: NOTICE, status = label, backtrace, "{message}");
    }
    let mut text = format!("wexec: {}: {message}", style(label).for_stderr().red().bold());
    let frames: Vec<_> = backtrace.unwrap_or_default().lines().collect();
    // Python puts the innermost frame last, and shortens a recursion by itself.
    let shown = if frames.first().is_some_and(|line| !line.starts_with(' ')) { frames.len() } else { FRAMES };
    frames.iter().take(shown).for_each(|frame| text += &format!("\n  {frame}"));
    if frames.len() > shown {
        text += "\n    ...";
    }
    write(format!("{text}\n").into_bytes(), false);
}
