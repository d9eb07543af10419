//! Passes a guest's log records on to `tracing`.

use super::PluginServices;
use tracing::Level;

const GUEST: &str = "wexec::guest";

pub(super) const WARN: u32 = 2;

pub(super) fn write(level: u32, plugin: &PluginServices, job: u64, text: &str) {
    let (tenant, module) = (plugin.tenant.as_deref(), &*plugin.name);
    match level {
        ..=1 => tracing::error!(target: GUEST, tenant, module, job, "{text}"),
        WARN => tracing::warn!(target: GUEST, tenant, module, job, "{text}"),
        3 => tracing::info!(target: GUEST, tenant, module, job, "{text}"),
        4 => tracing::debug!(target: GUEST, tenant, module, job, "{text}"),
        _ => tracing::trace!(target: GUEST, tenant, module, job, "{text}"),
    }
}

/// The most verbose level of guest record that a subscriber wants, from 0 for none to 5.
pub(crate) fn log_level() -> u8 {
    macro_rules! count_enabled {
        ($($level:ident)*) => { 0 $(+ u8::from(tracing::event_enabled!(target: GUEST, Level::$level)))* };
    }
    count_enabled!(ERROR WARN INFO DEBUG TRACE)
}
