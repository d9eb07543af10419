//! The symbols and patterns of numbers and currencies. In a pattern, `{0}` is the number and `{1}` is the currency.

use super::{Topic, is_english, load, plural_forms};
use anyhow::Result;
use icu_decimal::DecimalFormatter;
use icu_decimal::input::Decimal;
use icu_decimal::provider::{
    Baked as Decimals, CompactPatterns, DecimalCompactLongV1, DecimalCompactShortV1, DecimalSymbolsV1,
};
use icu_experimental::dimension::provider::currency::displayname::CurrencyDisplaynameV1;
use icu_experimental::dimension::provider::currency::essentials::CurrencyEssentialsV1;
use icu_experimental::dimension::provider::currency::extended::CurrencyExtendedDataV1;
use icu_experimental::dimension::provider::currency::patterns::CurrencyPatternsDataV1;
use icu_experimental::dimension::provider::currency::symbols::CurrencySymbolsV1;
use icu_experimental::dimension::provider::percent::DecimalPercentV1;
use icu_experimental::provider::Baked;
use icu_locale::{Locale, locale};
use icu_pattern::{DoublePlaceholderPattern, SinglePlaceholder};
use icu_provider::DataLocale;
use serde_json::{Value, json};

/// The currencies whose names are packed in every language.
const COMMON_CURRENCIES: &str = "ARS AUD BRL CAD CHF CLP CNY COP CZK DKK EUR GBP HKD IDR INR JPY KRW MXN NOK NZD PLN \
    RUB SEK SGD TRY TWD UAH USD VND ZAR";

pub fn symbols(locale: &Locale) -> Result<Topic> {
    let data = &DataLocale::from(locale);
    let sizes = load::<DecimalSymbolsV1>(&Decimals, data, "")?.get().grouping_sizes;
    let sample: Decimal = "-1111111.1".parse()?;
    let sample = DecimalFormatter::try_new(locale.into(), Default::default())?.format(&sample).to_string();
    let marks: Vec<_> = sample.split_terminator('1').filter(|mark| !mark.is_empty()).collect();
    let percent = load::<DecimalPercentV1>(&Baked, data, "")?;
    let currency = load::<CurrencyEssentialsV1>(&Baked, data, "")?;
    let currency = currency.get();
    let pair = |positive, negative| json!([Some(positive), negative].map(|pattern| pattern.map(currency_pattern)));
    let topic = [
        ("minus", json!(marks.first())),
        ("group", json!(marks.get(1))),
        ("decimal", json!(marks.last())),
        ("grouping", json!([sizes.primary, sizes.secondary, sizes.min_grouping])),
        ("percent", json!(percent.get().unsigned_pattern.interpolate_to_string(["{0}"]))),
        ("standard", pair(currency.get_positive(false, false), currency.get_negative(false, false))),
        (
            "accounting",
            pair(currency.get_positive_accounting(false, false), currency.get_negative_accounting(false, false)),
        ),
        ("short", compact_patterns(load::<DecimalCompactShortV1>(&Decimals, data, "")?.get())),
        ("long", compact_patterns(load::<DecimalCompactLongV1>(&Decimals, data, "")?.get())),
    ];
    Ok(topic.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

fn currency_pattern(pattern: &DoublePlaceholderPattern) -> String {
    pattern.interpolate_to_string(["{0}", "{1}"])
}

/// Each item has the least power of ten that it is for, the power that it divides by, and its forms.
fn compact_patterns(patterns: &CompactPatterns<SinglePlaceholder>) -> Value {
    let items = patterns.0.iter().map(|item| {
        let forms = item.variable.decode().map(|(_, pattern)| pattern.interpolate_to_string(["{0}"]));
        json!([item.sized, item.sized - item.variable.get_default().0.get(), plural_forms(forms)])
    });
    items.collect()
}

/// ICU4X has no list of currencies, but each has a name in English.
pub fn currency_codes() -> Vec<String> {
    let english = locale!("en").into();
    let letters = || 'A'..='Z';
    letters()
        .flat_map(|a| letters().flat_map(move |b| letters().map(move |c| String::from_iter([a, b, c]))))
        .filter(|code| load::<CurrencyDisplaynameV1>(&Baked, &english, code).is_ok())
        .collect()
}

pub fn currency_digits() -> Topic {
    let fractions = &Baked::SINGLETON_CURRENCY_FRACTIONS_V1.fractions;
    fractions
        .iter_copied()
        .filter_map(|(code, it)| Some((code.try_into_tinystr().ok()?.to_string(), json!(it.digits))))
        .collect()
}

/// The key of a narrow symbol ends in `n`.
pub fn currency_symbols(locale: &DataLocale, codes: &[String]) -> Topic {
    let symbol = |key: String| {
        let symbol = json!(load::<CurrencySymbolsV1>(&Baked, locale, &key).ok()?.get().as_str());
        Some((key, symbol))
    };
    codes.iter().flat_map(|code| [code.clone(), format!("{code}n")]).filter_map(symbol).collect()
}

pub fn currency_names(locale: &DataLocale, codes: &[String]) -> Result<Topic> {
    let names = |code: &String| {
        let names = load::<CurrencyExtendedDataV1>(&Baked, locale, code).ok()?;
        Some((code.clone(), plural_forms(names.get().elements.decode().map(|(_, name)| name.to_owned()))))
    };
    let mut topic: Topic =
        codes.iter().filter(|&code| is_english(locale) || COMMON_CURRENCIES.contains(code)).filter_map(names).collect();
    let patterns = load::<CurrencyPatternsDataV1>(&Baked, locale, "")?;
    let patterns = patterns.get().elements.decode().map(|(_, pattern)| currency_pattern(pattern));
    topic.insert("pattern".to_owned(), plural_forms(patterns));
    Ok(topic)
}
