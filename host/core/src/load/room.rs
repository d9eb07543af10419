//! How large the state of a lasting instance may be. A job with limits of its own can make it outgrow those of its plugin.

use crate::spec::{Limit, Limits};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The highest limits on memory and on disk that it has been given, with `u64::MAX` for none.
#[derive(Default)]
pub(crate) struct Room([AtomicU64; 2]);

impl Room {
    /// A limit that is unset widens nothing.
    pub(crate) fn widen(&self, limits: &Limits) {
        for (highest, limit) in self.0.iter().zip([limits.memory, limits.max_disk]) {
            highest.fetch_max(limit.or(Limit::Value(0)).value().unwrap_or(u64::MAX), Relaxed);
        }
    }

    /// Raises those two of `limits`, in which nothing is unset, as far as it has to.
    pub(super) fn raise(&self, limits: Limits) -> Limits {
        let raise = |limit: Limit<u64>, highest: &AtomicU64| match limit.value().map(|it| it.max(highest.load(Relaxed)))
        {
            None | Some(u64::MAX) => Limit::Unlimited,
            Some(value) => Limit::Value(value),
        };
        limits.memory(raise(limits.memory, &self.0[0])).max_disk(raise(limits.max_disk, &self.0[1]))
    }
}
