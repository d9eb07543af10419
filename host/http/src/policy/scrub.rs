//! Puts placeholders in place of the secrets that a server sends back.

use super::secrets::Secret;
use aho_corasick::{AhoCorasick, Match};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use std::collections::VecDeque;
use std::convert::Infallible;

/// A shorter piece of Base64 would turn up by chance.
const MIN_BASE64: usize = 8;

/// A text to find, and what takes its place.
pub(super) type Replacement = (Vec<u8>, Vec<u8>);

/// Finds texts in any case, since servers change that of names and of escapes.
#[derive(Clone)]
pub(crate) struct Scrubber {
    replacements: Vec<Replacement>,
    searcher: AhoCorasick,
}

impl Scrubber {
    /// Returns `None` if there is nothing to find.
    pub(super) fn of(secrets: &[Secret]) -> Result<Option<Self>, String> {
        let replacements = secrets.iter().flat_map(|secret| {
            // A server that returns a placeholder has not seen a secret, even if the value is a part of that.
            let forms = forms(secret).into_iter().chain([secret.placeholder.clone()]);
            forms.map(|form| (form.into_bytes(), secret.placeholder.clone().into_bytes()))
        });
        (!secrets.is_empty()).then(|| Self::new(replacements.collect())).transpose()
    }

    fn new(replacements: Vec<Replacement>) -> Result<Self, String> {
        let mut builder = AhoCorasick::builder();
        builder.ascii_case_insensitive(true);
        // It is the quickest to build, and a request with Basic credentials builds one.
        builder.kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA));
        let searcher = builder.build(replacements.iter().map(|(found, _)| found));
        Ok(Self { searcher: searcher.map_err(|_| "the secrets are too long")?, replacements })
    }

    pub(super) fn with(&self, more: Vec<Replacement>) -> Result<Self, String> {
        Self::new([more, self.replacements.clone()].concat())
    }

    pub(crate) fn finds_any(&self, bytes: &[u8]) -> bool {
        self.searcher.is_match(bytes)
    }

    /// Gives `push` the pieces of the result.
    ///
    /// Texts that overlap are each replaced, unless one lies within the other. Otherwise a guest could have one text end in
    /// the start of a value, and be given the rest.
    pub(crate) fn scrub<E>(&self, bytes: &[u8], mut push: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let (mut start, mut undecided) = (0, VecDeque::<Match>::new());
        let mut replace = |found: Match| {
            push(&bytes[start..found.start().max(start)])?;
            start = found.end();
            push(&self.replacements[found.pattern()].1)
        };
        // They come in the order of their ends.
        for found in self.searcher.find_overlapping_iter(bytes) {
            if undecided.back().is_some_and(|last| last.end() == found.end() && last.start() <= found.start()) {
                continue;
            }
            while undecided.pop_back_if(|last| last.start() >= found.start()).is_some() {}
            undecided.push_back(found);
            let is_out_of_reach = |first: &mut Match| first.end() + self.searcher.max_pattern_len() <= found.end();
            while let Some(first) = undecided.pop_front_if(is_out_of_reach) {
                replace(first)?;
            }
        }
        undecided.into_iter().try_for_each(replace)?;
        push(&bytes[start..])
    }

    /// For what is known to be short.
    pub(crate) fn scrubbed(&self, bytes: &[u8]) -> Vec<u8> {
        let mut result = Vec::new();
        let Ok(()) = self.scrub::<Infallible>(bytes, |piece| {
            result.extend_from_slice(piece);
            Ok(())
        });
        result
    }
}

/// The ways in which servers commonly write a value that they have been sent.
fn forms(secret: &Secret) -> Vec<String> {
    let (value, in_query) = (&secret.value, secret.in_query());
    let quoted = serde_json::Value::from(&**value).to_string();
    let in_json = quoted[1..quoted.len() - 1].to_owned();
    let in_ascii_json = in_json.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    // Go, Gson and .NET also escape some of what is special in HTML.
    let escaped = ["&<>", "&<>='", "&<>'+`"].map(|special| {
        let escape = |it: char| if special.contains(it) { format!("\\u{:04x}", it as u32) } else { it.to_string() };
        in_json.chars().map(escape).collect::<String>()
    });
    let in_html = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let in_attribute = ["&#x27;", "&#39;"].map(|apostrophe| in_html.replace('"', "&quot;").replace('\'', apostrophe));
    let mut forms = vec![
        in_html,
        value.clone(),
        in_ascii_json.collect(),
        in_json.replace('/', "\\/"),
        in_json,
        in_query.replace("%2F", "/"),
        in_query.replace("%20", "+"),
        in_query.replace('%', "%25"),
        in_query,
    ];
    forms.extend(escaped.into_iter().chain(in_attribute));
    forms.extend(in_base64(value.as_bytes()).filter(|piece| piece.len() >= MIN_BASE64));
    forms.sort();
    forms.dedup();
    forms
}

/// Within a longer text, a value has one of three forms in Base64, but for a character at each end that it shares.
fn in_base64(value: &[u8]) -> impl Iterator<Item = String> {
    (0..3_usize).flat_map(move |offset| {
        let shifted = [&[0; 2][..offset], value].concat();
        let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;
        [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD].map(|engine| engine.encode(&shifted)[own.clone()].to_owned())
    })
}
