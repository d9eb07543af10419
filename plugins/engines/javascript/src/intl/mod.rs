//! The functions that `lib/intl` is built on.
//!
//! The constants of the crates used here are loaded on first use, so each function starts with `load_tables`.

mod collation;
mod provider;
mod zones;

use crate::native::add;
use crate::pack::load_tables;
use crate::text::Text;
use fixed_decimal::UnsignedDecimal;
use icu_locale::{Locale, LocaleCanonicalizer, LocaleExpander};
use icu_plurals::{PluralOperands, PluralRuleType, PluralRules};
use provider::Packed;
use rquickjs::{Ctx, Function, Object, Result};
use unicode_segmentation::UnicodeSegmentation;

pub fn add_functions(native: &Object<'_>) -> Result<()> {
    add!(
        native,
        "canonicalLocale": canonical_locale,
        "likelyLocale": likely_locale,
        "newCollator": collation::new_collator,
        "newPluralRules": new_plural_rules,
        "openZone": zones::open,
        "segmentLengths": segment_lengths,
    );
    Ok(())
}

/// `None` is for a tag that is not well formed.
fn canonical_locale(Text(tag): Text) -> Option<String> {
    load_tables();
    let mut locale = Locale::try_from_str(&tag).ok()?;
    LocaleCanonicalizer::try_new_common_with_buffer_provider(&Packed).ok()?.canonicalize(&mut locale);
    Some(locale.to_string())
}

/// Adds the script and the region that are likely, or takes them away.
fn likely_locale(Text(tag): Text, adds: bool) -> Option<String> {
    load_tables();
    let mut locale = Locale::try_from_str(&tag).ok()?;
    let expander = LocaleExpander::try_new_common_with_buffer_provider(&Packed).ok()?;
    let change = if adds { LocaleExpander::maximize } else { LocaleExpander::minimize };
    change(&expander, &mut locale.id);
    Some(locale.to_string())
}

/// Categories are numbered from `zero` to `other`. `select` takes digits, such as `1.50`, and a compact exponent.
fn new_plural_rules(ctx: Ctx<'_>, Text(tag): Text, is_ordinal: bool) -> Result<Option<Object<'_>>> {
    load_tables();
    let kind = if is_ordinal { PluralRuleType::Ordinal } else { PluralRuleType::Cardinal };
    let load = |locale: Locale| PluralRules::try_new_with_buffer_provider(&Packed, locale.into(), kind.into()).ok();
    let Some(rules) = Locale::try_from_str(&tag).ok().and_then(load) else { return Ok(None) };
    let object = Object::new(ctx.clone())?;
    object.set("categories", rules.categories().map(|category| category as u8).collect::<Vec<_>>())?;
    let select = move |Text(digits): Text, exponent: u8| {
        let number = UnsignedDecimal::try_from_str(&digits).ok()?;
        Some(rules.category_for(PluralOperands::from_significand_and_exponent(&number, exponent)) as u8)
    };
    object.set("select", Function::new(ctx, select)?)?;
    Ok(Some(object))
}

/// The lengths of the graphemes, the words or the sentences of a text, in units of UTF-16.
fn segment_lengths(Text(text): Text, Text(granularity): Text) -> Vec<usize> {
    load_tables();
    let length = |segment: &str| segment.encode_utf16().count();
    match granularity.as_str() {
        "word" => text.split_word_bounds().map(length).collect(),
        "sentence" => text.split_sentence_bounds().map(length).collect(),
        _ => text.graphemes(true).map(length).collect(),
    }
}
