//! The names of months, days, eras and time zones.

use super::{Topic, load};
use anyhow::{Result, anyhow};
use icu_datetime::fieldsets::enums::CompositeDateTimeFieldSet;
use icu_datetime::input::{Date, DateTime, Time};
use icu_datetime::pattern::{DateTimePattern, FixedCalendarDateTimeNames};
use icu_datetime::provider::Baked;
use icu_datetime::provider::time_zones::*;
use icu_locale::Locale;
use icu_provider::DataLocale;
use icu_time::zone::TimeZoneVariant;
use serde_json::{Value, json};
use writeable::TryWriteable;
use zerovec::ule::AsULE;

/// Each key is a field of a pattern, such as `MMMM`. Weeks start on Sunday, and `B` has a name for each hour.
pub fn names(locale: &Locale) -> Result<Topic> {
    let months: Vec<_> = (1..=12).map(|month| (2023, month, 1, 0)).collect();
    let weekdays: Vec<_> = (1..=7).map(|day| (2023, 1, day, 0)).collect();
    let hours: Vec<_> = (0..24).map(|hour| (2023, 1, 1, hour)).collect();
    let fields = [
        ("M", &months[..]),
        ("L", &months),
        ("E", &weekdays),
        ("c", &weekdays),
        ("G", &[(-1, 1, 1, 0), (2023, 1, 1, 0)]),
        ("a", &[hours[1], hours[13]]),
        ("b", &[hours[12]]),
        ("B", &hours),
    ];
    let mut topic = Topic::new();
    for (letter, moments) in fields {
        for field in [3, 4, 5].map(|width| letter.repeat(width)) {
            let pattern: DateTimePattern = field.parse()?;
            let mut names = FixedCalendarDateTimeNames::<_, CompositeDateTimeFieldSet>::try_new(locale.into())?;
            let formatter = names.include_for_pattern(&pattern)?;
            let name = |&(year, month, day, hour)| {
                let moment =
                    DateTime { date: Date::try_new_gregorian(year, month, day)?, time: Time::try_new(hour, 0, 0, 0)? };
                Ok(json!(
                    formatter
                        .format(&moment)
                        .try_write_to_string()
                        .map_err(|(error, _)| anyhow!("{field}: {error}"))?
                ))
            };
            let list = moments.iter().map(name).collect::<Result<_>>()?;
            topic.insert(field, list);
        }
    }
    Ok(topic)
}

pub fn short_zone_names(locale: &DataLocale) -> Result<Topic> {
    Ok(seasonal_names(load::<TimezoneNamesSpecificShortV1>(&Baked, locale, "")?.get()))
}

pub fn long_zone_names(locale: &DataLocale) -> Result<Topic> {
    let seasonal = load::<TimezoneNamesSpecificLongV1>(&Baked, locale, "")?;
    let standard = load::<TimezoneNamesStandardLongV1>(&Baked, locale, "")?;
    let mut topic = seasonal_names(seasonal.get());
    for metazone in seasonal.get().use_standard.iter() {
        topic.extend(standard.get().defaults.get(&metazone).map(|name| (metazone.to_string(), json!(name))));
    }
    // ICU4X leaves out a name that can be made from the place of a metazone's only zone.
    let root = load::<TimezoneNamesLocationsRootV1>(&Baked, locale, "")?;
    let own = load::<TimezoneNamesLocationsOverrideV1>(&Baked, locale, "")?;
    let (root, own) = (root.get(), own.get());
    for (metazone, zone) in crate::zones::lone_metazones() {
        let Some(place) = own.locations.get(&zone).or_else(|| root.locations.get(&zone)) else { continue };
        let has_one_name = seasonal.get().use_standard.binary_search(&metazone).is_ok();
        let standard = if has_one_name { &own.pattern_generic } else { &own.pattern_standard };
        for (suffix, pattern) in [("", standard), ("+", &own.pattern_daylight)] {
            topic.entry(format!("{metazone}{suffix}")).or_insert_with(|| json!(pattern.interpolate_to_string([place])));
        }
    }
    Ok(topic)
}

/// A key is the number of a metazone or the short name of a zone, with `+` after it for daylight saving time.
fn seasonal_names(names: &MetazoneSpecificNames) -> Topic {
    let daylight = TimeZoneVariant::Daylight.to_unaligned();
    let entry = |zone: String, variant, name: &str| (if variant == daylight { zone + "+" } else { zone }, json!(name));
    let metazones = names.defaults.iter().map(|(key, name)| entry(key.0.to_string(), key.1, name));
    let zones = names.overrides.iter().map(|(key, name)| entry(key.0.as_str().to_owned(), key.1, name));
    metazones.chain(zones).collect()
}

/// The names that hold all year, and the places that zones are called by when they have no such name.
pub fn generic_zone_names(locale: &DataLocale) -> Result<Topic> {
    let mut topic = Topic::new();
    let mut add = |kind: &str, zone: &str, name: &str| topic.insert(format!("{kind} {zone}"), Value::from(name));
    let short = load::<TimezoneNamesGenericShortV1>(&Baked, locale, "")?;
    let long = load::<TimezoneNamesGenericLongV1>(&Baked, locale, "")?;
    for (kind, names) in [("short", short.get()), ("long", long.get())] {
        for (metazone, name) in names.defaults.iter() {
            add(kind, &metazone.to_string(), name);
        }
        for (zone, name) in names.overrides.iter() {
            add(kind, zone.as_str(), name);
        }
    }
    let root = load::<TimezoneNamesLocationsRootV1>(&Baked, locale, "")?;
    let own = load::<TimezoneNamesLocationsOverrideV1>(&Baked, locale, "")?;
    for (zone, name) in root.get().locations.iter().chain(own.get().locations.iter()) {
        add("place", zone.as_str(), name);
    }
    Ok(topic)
}
