//! The data that ICU4X itself uses in the engine, in the form that the engine's `intl/provider.rs` reads.

use super::load;
use anyhow::Result;
use icu_collator::provider::{self as collation, Baked as Collation};
use icu_locale::fallback::provider::{Baked as Fallback, LocaleLikelySubtagsLanguageV1};
use icu_locale::provider::{Baked as Locales, LocaleAliasesV1, LocaleLikelySubtagsScriptRegionV1};
use icu_normalizer::provider::{Baked as Normalizer, NormalizerNfdDataV1, NormalizerNfdTablesV1};
use icu_plurals::provider::{Baked as Plurals, PluralsCardinalV1, PluralsOrdinalV1};
use icu_provider::prelude::yoke::Yokeable;
use icu_provider::prelude::*;
use serde::Serialize;
use std::collections::BTreeMap;

/// Its order, by strokes, would take as much room as all the others together.
const UNSORTED: &str = "zh-TW";

pub fn entries(tags: &[&str]) -> Result<Vec<(String, Vec<u8>)>> {
    let sorted: &Vec<_> = &tags.iter().copied().filter(|&tag| tag != UNSORTED).collect();
    // These have plural categories in ICU4X's data that they do not have in Node's.
    let without = |language| tags.iter().copied().filter(|tag| !tag.starts_with(language)).collect::<Vec<_>>();
    let tables = [
        table::<LocaleAliasesV1>(&Locales, &[])?,
        table::<LocaleLikelySubtagsLanguageV1>(&Fallback, &[])?,
        table::<LocaleLikelySubtagsScriptRegionV1>(&Locales, &[])?,
        table::<NormalizerNfdDataV1>(&Normalizer, &[])?,
        table::<NormalizerNfdTablesV1>(&Normalizer, &[])?,
        table::<collation::CollationJamoV1>(&Collation, &[])?,
        table::<collation::CollationRootV1>(&Collation, &[])?,
        table::<collation::CollationSpecialPrimariesV1>(&Collation, &[])?,
        table::<collation::CollationDiacriticsV1>(&Collation, sorted)?,
        table::<collation::CollationMetadataV1>(&Collation, sorted)?,
        table::<collation::CollationReorderingV1>(&Collation, sorted)?,
        table::<collation::CollationTailoringV1>(&Collation, sorted)?,
        table::<PluralsCardinalV1>(&Plurals, &without("vi"))?,
        table::<PluralsOrdinalV1>(&Plurals, &without("es"))?,
    ];
    Ok(tables.into_iter().flatten().collect())
}

/// A locale is left out if it would get the same from its language or from the root, `und`.
fn table<M: DataMarker>(provider: &impl DataProvider<M>, tags: &[&str]) -> Result<BTreeMap<String, Vec<u8>>>
where
    for<'a> <M::DataStruct as Yokeable<'a>>::Output: Serialize,
{
    let name = |tag: &str| format!("icu/{:x}/{tag}", u32::from_le_bytes(M::INFO.id.hashed().to_bytes()));
    let mut entries = BTreeMap::new();
    for tag in ["und"].iter().chain(tags) {
        let locale: DataLocale = tag.parse()?;
        let Some(payload) = load(provider, &locale, "").allow_identifier_not_found()? else { continue };
        let bytes = postcard::to_allocvec(payload.get()).map_err(anyhow::Error::msg)?;
        if [locale.language.as_str(), "und"].iter().find_map(|tag| entries.get(&name(tag))) != Some(&bytes) {
            entries.insert(name(tag), bytes);
        }
    }
    Ok(entries)
}
