//! The words for units, relative times, lists, countries and languages.

use super::{Topic, load, plural_forms, respond};
use anyhow::Result;
use icu_experimental::dimension::provider::currency::displayname::CurrencyDisplaynameV1;
use icu_experimental::dimension::provider::units::categorized_display_names::*;
use icu_experimental::displaynames::provider::{
    LocaleNamesLanguageV0, LocaleNamesLocaleV0, LocaleNamesRegionV0, LocaleNamesScriptV0,
};
use icu_experimental::provider::Baked;
use icu_experimental::relativetime::provider::*;
use icu_list::ListFormatter;
use icu_list::options::{ListFormatterOptions, ListLength};
use icu_locale::Locale;
use icu_pattern::SinglePlaceholderPattern;
use icu_plurals::provider::PluralElementsPackedCow;
use icu_provider::{DataLocale, DataMarker, DataProvider};
use serde_json::{Value, json};

type Forms<'a> = PluralElementsPackedCow<'a, SinglePlaceholderPattern>;

const WIDTHS: [&str; 3] = ["long", "short", "narrow"];

/// The units of ECMA-402 that ICU4X has names for.
const UNITS: &str = "acre centimeter day fluid-ounce foot gallon gram hectare hour inch kilogram kilometer liter meter \
    microsecond mile mile-scandinavian milliliter millimeter millisecond minute month nanosecond ounce pound second \
    stone week yard year";

fn forms(forms: &Forms) -> Value {
    plural_forms(forms.elements.decode().map(|(_, pattern)| pattern.interpolate_to_string(["{0}"])))
}

/// A key is such as `long-meter`.
pub fn units(locale: &DataLocale) -> Topic {
    // ICU4X files a unit by its kind, and by how common it is in the locale.
    let tables = [
        unit::<UnitsNamesAreaCoreV1>,
        unit::<UnitsNamesAreaExtendedV1>,
        unit::<UnitsNamesAreaOutlierV1>,
        unit::<UnitsNamesDurationCoreV1>,
        unit::<UnitsNamesDurationExtendedV1>,
        unit::<UnitsNamesDurationOutlierV1>,
        unit::<UnitsNamesLengthCoreV1>,
        unit::<UnitsNamesLengthExtendedV1>,
        unit::<UnitsNamesLengthOutlierV1>,
        unit::<UnitsNamesMassCoreV1>,
        unit::<UnitsNamesMassExtendedV1>,
        unit::<UnitsNamesMassOutlierV1>,
        unit::<UnitsNamesVolumeCoreV1>,
        unit::<UnitsNamesVolumeExtendedV1>,
        unit::<UnitsNamesVolumeOutlierV1>,
    ];
    let keys = UNITS.split(' ').flat_map(|unit| WIDTHS.map(|width| format!("{width}-{unit}")));
    let nearest = |key: &str| tables.iter().filter_map(|table| table(locale, key)).max_by_key(|found| found.0);
    keys.filter_map(|key| nearest(&key).map(|(_, forms)| (key, forms))).collect()
}

/// The number is greater the nearer the data's locale is to `locale`.
fn unit<M: DataMarker<DataStruct = Forms<'static>>>(locale: &DataLocale, key: &str) -> Option<(u8, Value)>
where
    Baked: DataProvider<M>,
{
    let response = respond::<M>(&Baked, locale, key).ok()?;
    let nearness = match response.metadata.locale {
        None => 3,
        Some(found) => u8::from(!found.is_unknown()) + u8::from(found.region.is_some()),
    };
    Some((nearness, forms(response.payload.get())))
}

/// A key is such as `long-day`. Its value has the forms for the past and the future, and words such as "tomorrow".
pub fn relative_times(locale: &DataLocale) -> Result<Topic> {
    macro_rules! by_width {
        ($($marker:ty),*) => { [$(relative_time::<$marker>(locale)?),*] };
    }
    let units = [
        (
            "second",
            by_width![DatetimeRelativeSecondLongV1, DatetimeRelativeSecondShortV1, DatetimeRelativeSecondNarrowV1],
        ),
        (
            "minute",
            by_width![DatetimeRelativeMinuteLongV1, DatetimeRelativeMinuteShortV1, DatetimeRelativeMinuteNarrowV1],
        ),
        ("hour", by_width![DatetimeRelativeHourLongV1, DatetimeRelativeHourShortV1, DatetimeRelativeHourNarrowV1]),
        ("day", by_width![DatetimeRelativeDayLongV1, DatetimeRelativeDayShortV1, DatetimeRelativeDayNarrowV1]),
        ("week", by_width![DatetimeRelativeWeekLongV1, DatetimeRelativeWeekShortV1, DatetimeRelativeWeekNarrowV1]),
        ("month", by_width![DatetimeRelativeMonthLongV1, DatetimeRelativeMonthShortV1, DatetimeRelativeMonthNarrowV1]),
        (
            "quarter",
            by_width![DatetimeRelativeQuarterLongV1, DatetimeRelativeQuarterShortV1, DatetimeRelativeQuarterNarrowV1],
        ),
        ("year", by_width![DatetimeRelativeYearLongV1, DatetimeRelativeYearShortV1, DatetimeRelativeYearNarrowV1]),
    ];
    let keys = |unit| WIDTHS.map(|width| format!("{width}-{unit}"));
    Ok(units.into_iter().flat_map(|(unit, values)| keys(unit).into_iter().zip(values)).collect())
}

fn relative_time<M: DataMarker<DataStruct = RelativeTimePatternData<'static>>>(locale: &DataLocale) -> Result<Value>
where
    Baked: DataProvider<M>,
{
    let payload = load::<M>(&Baked, locale, "")?;
    let data = payload.get();
    let words: Topic =
        (-2..=2).filter_map(|count| Some((count.to_string(), json!(data.get_relative(count)?)))).collect();
    Ok(json!([forms(&data.past), forms(&data.future), words]))
}

/// A key is such as `long-conjunction`. Its value has what goes between two items, and then between each of four.
pub fn lists(locale: &Locale) -> Result<Topic> {
    let mut topic = Topic::new();
    for (width, length) in WIDTHS.into_iter().zip([ListLength::Wide, ListLength::Short, ListLength::Narrow]) {
        let options = ListFormatterOptions::default().with_length(length);
        for (kind, formatter) in [
            ("conjunction", ListFormatter::try_new_and(locale.into(), options)?),
            ("disjunction", ListFormatter::try_new_or(locale.into(), options)?),
            ("unit", ListFormatter::try_new_unit(locale.into(), options)?),
        ] {
            let [two, four] = [2, 4].map(|count| formatter.format(std::iter::repeat_n("#", count)).to_string());
            let separators = two.split_terminator('#').skip(1).chain(four.split_terminator('#').skip(1));
            topic.insert(format!("{width}-{kind}"), separators.collect());
        }
    }
    Ok(topic)
}

/// A key is such as `region DE`.
pub fn display_names(locale: &DataLocale, currencies: &[String]) -> Result<Topic> {
    let mut topic = Topic::new();
    for (code, name) in load::<LocaleNamesRegionV0>(&Baked, locale, "")?.get().names.iter() {
        topic.insert(format!("region {}", code.try_into_tinystr()?), json!(name));
    }
    for (code, name) in load::<LocaleNamesScriptV0>(&Baked, locale, "")?.get().names.iter() {
        topic.insert(format!("script {}", code.try_into_tinystr()?), json!(name));
    }
    for (code, name) in load::<LocaleNamesLanguageV0>(&Baked, locale, "")?.get().names.iter() {
        topic.insert(format!("language {}", code.try_into_tinystr()?), json!(name));
    }
    for (code, name) in load::<LocaleNamesLocaleV0>(&Baked, locale, "")?.get().names.iter() {
        topic.insert(format!("language {}", code.try_as_str()?), json!(name));
    }
    for code in currencies {
        topic.insert(format!("currency {code}"), json!(&**load::<CurrencyDisplaynameV1>(&Baked, locale, code)?.get()));
    }
    Ok(topic)
}
