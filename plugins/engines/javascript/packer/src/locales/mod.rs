//! Locale data, as a small JSON object for each locale and topic, so that a job loads only what it uses.
//!
//! The object of a regional locale has only the keys in which it differs from that of its language.

mod corrections;
mod dates;
mod numbers;
mod patterns;
mod tables;
mod words;

use anyhow::{Context, Result};
use icu_locale::Locale;
use icu_plurals::PluralElements;
use icu_provider::prelude::*;
use serde_json::{Map, Value, json};
use std::collections::HashMap;

type Topic = Map<String, Value>;

pub fn entries() -> Result<Vec<(String, Vec<u8>)>> {
    let patterns = patterns::by_locale()?;
    let tags: Vec<_> = patterns.iter().map(|&(tag, _)| tag).collect();
    let currencies = numbers::currency_codes();
    let mut entries = tables::entries(&tags)?;
    entries.push(("intl/locales".to_owned(), serde_json::to_vec(&tags)?));
    let mut digits = numbers::currency_digits();
    digits.extend(corrections::of("und", "currency-digits")?);
    entries.push(("intl/currency-digits".to_owned(), serde_json::to_vec(&digits)?));
    let mut languages = HashMap::new();
    for (tag, patterns) in patterns {
        let locale: Locale = tag.parse()?;
        for (name, mut topic) in topics(&locale, patterns, &currencies).context(tag)? {
            match languages.get(&(locale.id.language, name)) {
                Some(language) => topic = differences(topic, language),
                None => _ = languages.insert((locale.id.language, name), topic.clone()),
            }
            topic.extend(corrections::of(tag, name)?);
            if !topic.is_empty() {
                entries.push((format!("intl/{tag}/{name}"), serde_json::to_vec(&topic)?));
            }
        }
    }
    Ok(entries)
}

fn topics(locale: &Locale, patterns: Topic, currencies: &[String]) -> Result<Vec<(&'static str, Topic)>> {
    let data = &DataLocale::from(locale);
    let mut topics = vec![
        ("patterns", patterns),
        ("dates", dates::names(locale)?),
        ("short-zones", dates::short_zone_names(data)?),
        ("long-zones", dates::long_zone_names(data)?),
        ("numbers", numbers::symbols(locale)?),
        ("currencies", numbers::currency_symbols(data, currencies)),
        ("currency-names", numbers::currency_names(data, currencies)?),
        ("units", words::units(data)),
        ("relative", words::relative_times(data)?),
        ("lists", words::lists(locale)?),
    ];
    if is_english(data) {
        topics.push(("generic-zones", dates::generic_zone_names(data)?));
        topics.push(("display-names", words::display_names(data, currencies)?));
    }
    Ok(topics)
}

/// What is large and seldom used is packed for English alone.
fn is_english(locale: &DataLocale) -> bool {
    locale.language.as_str() == "en"
}

fn differences(mut topic: Topic, language: &Topic) -> Topic {
    for (key, value) in language {
        if topic.entry(key).or_insert(Value::Null) == value {
            topic.remove(key);
        }
    }
    topic
}

fn load<M: DataMarker>(
    provider: &impl DataProvider<M>,
    locale: &DataLocale,
    name: &str,
) -> Result<DataPayload<M>, DataError> {
    Ok(respond(provider, locale, name)?.payload)
}

fn respond<M: DataMarker>(
    provider: &impl DataProvider<M>,
    locale: &DataLocale,
    name: &str,
) -> Result<DataResponse<M>, DataError> {
    let attributes = DataMarkerAttributes::from_str_or_panic(name);
    let id = DataIdentifierBorrowed::for_marker_attributes_and_locale(attributes, locale);
    let mut request = DataRequest { id, ..Default::default() };
    request.metadata.silent = true;
    provider.load(request)
}

/// A string if there is only one form. Otherwise an object with `other`, and the forms that differ from it.
fn plural_forms(forms: PluralElements<String>) -> Value {
    let mut object: Topic = [
        ("zero", forms.zero()),
        ("one", forms.one()),
        ("two", forms.two()),
        ("few", forms.few()),
        ("many", forms.many()),
    ]
    .into_iter()
    .filter(|&(_, form)| form != forms.other())
    .chain(forms.explicit_one().map(|form| ("1", form)))
    .map(|(category, form)| (category.to_owned(), json!(form)))
    .collect();
    if object.is_empty() {
        return json!(forms.other());
    }
    object.insert("other".to_owned(), json!(forms.other()));
    Value::Object(object)
}
