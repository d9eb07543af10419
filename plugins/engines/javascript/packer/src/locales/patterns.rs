//! Reads `patterns.txt`, which lists the locales and has what ICU4X's data lacks.

use super::Topic;
use anyhow::{Context, Result};

pub fn by_locale() -> Result<Vec<(&'static str, Topic)>> {
    let mut locales: Vec<(&str, Topic)> = Vec::new();
    for section in include_str!("patterns.txt").split("\n[").skip(1) {
        let (heading, body) = section.split_once("]\n").context("a heading is not closed")?;
        let (tag, mut topic) = match heading.split_once(" like ") {
            Some((tag, base)) => (tag, locales.iter().find(|locale| locale.0 == base).context(heading)?.1.clone()),
            None => (heading, Topic::new()),
        };
        for item in body.lines().flat_map(|line| line.split(" | ")).filter(|item| !item.is_empty()) {
            match item.split_once('=').context(item)? {
                (key, "") => topic.remove(key),
                (key, value) => {
                    topic.insert(key.to_owned(), value.replace('~', "\u{202f}").replace('_', "\u{a0}").into())
                }
            };
        }
        locales.push((tag, topic));
    }
    Ok(locales)
}
