//! Counts words in any script.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use unicode_segmentation::UnicodeSegmentation;
use wexec_guest::export;

#[derive(Deserialize)]
struct Doc {
    text: String,
}

#[derive(Debug, Serialize)]
struct Counts {
    words: usize,
    /// The most frequent words, with their counts.
    top: Vec<(String, usize)>,
}

/// Counts the words of a document, and finds the most frequent.
///
/// The setting `top` says how many of those to list, and `stop_words` lists words to leave out, with commas between.
#[export]
fn count(doc: Doc) -> anyhow::Result<Counts> {
    let top_len = match wexec_guest::config("top") {
        Some(top) => top.parse().map_err(|_| anyhow::anyhow!("the setting `top` is not a number: {top}"))?,
        None => 3,
    };
    let stop_words = wexec_guest::config("stop_words").unwrap_or_default();

    let mut counts = BTreeMap::new();
    for word in doc.text.unicode_words().map(str::to_lowercase) {
        if !stop_words.split(',').any(|stop| stop == word) {
            *counts.entry(word).or_insert(0) += 1;
        }
    }
    let words = counts.values().sum();
    let mut top: Vec<_> = counts.into_iter().collect();
    top.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    top.truncate(top_len);
    Ok(Counts { words, top })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stop_words_are_left_out() {
        wexec_guest::testing::set_config("stop_words", "the,a");
        let counts = count(Doc { text: "The cat saw a Cat, naïvely.".to_owned() }).unwrap();
        assert_eq!((counts.words, &counts.top[0]), (4, &("cat".to_owned(), 2)));
    }
}
