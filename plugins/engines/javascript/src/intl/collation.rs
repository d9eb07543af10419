//! Compares strings as a language orders them.

use super::provider::Packed;
use crate::pack::load_tables;
use crate::text::Text;
use icu_collator::Collator;
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, Strength};
use icu_locale::Locale;
use rquickjs::{Ctx, Function, Result};

/// Gives a function that compares two strings. The tag has the keys `kn` and `kf` if they are wanted.
pub fn new_collator(
    ctx: Ctx<'_>,
    Text(tag): Text,
    Text(sensitivity): Text,
    ignores_punctuation: bool,
) -> Result<Option<Function<'_>>> {
    load_tables();
    let mut options = CollatorOptions::default();
    options.strength = Some(match sensitivity.as_str() {
        "base" | "case" => Strength::Primary,
        "accent" => Strength::Secondary,
        _ => Strength::Tertiary,
    });
    options.case_level = (sensitivity == "case").then_some(CaseLevel::On);
    options.alternate_handling = ignores_punctuation.then_some(AlternateHandling::Shifted);
    let load = |locale: Locale| Collator::try_new_with_buffer_provider(&Packed, locale.into(), options).ok();
    let Some(collator) = Locale::try_from_str(&tag).ok().and_then(load) else { return Ok(None) };
    let compare = move |Text(left): Text, Text(right): Text| collator.as_borrowed().compare(&left, &right) as i32;
    Function::new(ctx, compare).map(Some)
}
