//! The flags that make a run repeat.

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use std::time::{Duration, SystemTime};
use wexec::PluginBuilder;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Repeating")]
pub(crate) struct RepeatFlags {
    /// Make random bytes, NaNs and the order of listings repeat; a record's numbers also follow from its index
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// Start the guest's time here, such as 2026-01-31T12:00:00Z; it moves by fixed steps, and sleeps return at once
    #[arg(long, value_name = "TIME", value_parser = start)]
    pub(crate) clock: Option<Timestamp>,
}

/// A time without an offset is in UTC, and a number is seconds since 1970.
fn start(text: &str) -> Result<Timestamp, &'static str> {
    let in_utc = || text.parse::<civil::DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time));
    let time = text.parse().or_else(|_| in_utc()).ok().or_else(|| Timestamp::from_second(text.parse().ok()?).ok());
    let time = time.ok_or("write a date or a time, such as `2026-01-31` or `2026-01-31T12:00:00+01:00`")?;
    if (0..=i64::MAX.into()).contains(&time.as_nanosecond()) {
        Ok(time)
    } else {
        Err("it has to be between 1970 and 2262")
    }
}

impl RepeatFlags {
    pub(crate) fn is_empty(&self) -> bool {
        self.seed.is_none() && self.clock.is_none()
    }

    pub(super) fn apply(&self, plugin: PluginBuilder) -> PluginBuilder {
        let plugin = self.seed.into_iter().fold(plugin, PluginBuilder::seed);
        let start = self.clock.map(|start| SystemTime::UNIX_EPOCH + Duration::from_nanos(start.as_nanosecond() as u64));
        start.into_iter().fold(plugin, PluginBuilder::clock)
    }
}
