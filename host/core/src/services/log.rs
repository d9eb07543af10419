//! Passes a guest's log records on to `tracing`.

use tracing::Level;

const GUEST: &str = "wexec::guest";

pub(super) const WARN: u32 = 2;

pub(super) fn write(level: u32, module: &str, text: &str) {
    match level {
        ..=1 => tracing::error!(target: GUEST, module, "{text}"),
        WARN => tracing::warn!(target: GUEST, module, "{text}"),
        3 => tracing::info!(target: GUEST, module, "{text}"),
        4 => tracing::debug!(target: GUEST, module, "{text}"),
        _ => tracing::trace!(target: GUEST, module, "{text}"),
    }
}

/// The most verbose level of guest record that a subscriber wants, from 0 for none to 5.
pub(crate) fn log_level() -> u8 {
    macro_rules! count_enabled {
        ($($level:ident)*) => { 0 $(+ u8::from(tracing::event_enabled!(target: GUEST, Level::$level)))* };
    }
    count_enabled!(ERROR WARN INFO DEBUG TRACE)
}
