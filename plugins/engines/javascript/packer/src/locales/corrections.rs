//! Reads `corrections.txt`, which has the values in which Node differs from ICU4X's data.

use super::Topic;
use anyhow::{Context, Result};

pub fn of(tag: &str, topic: &str) -> Result<Topic> {
    let heading = format!("\n[{tag} {topic}]\n");
    let Some((_, rest)) = include_str!("corrections.txt").split_once(&heading) else { return Ok(Topic::new()) };
    let items = rest.lines().take_while(|line| !line.is_empty()).flat_map(|line| line.split(" | "));
    let entry = |item: &'static str| {
        let (key, value) = item.split_once('=').context(item)?;
        Ok((key.to_owned(), serde_json::from_str(value).context(item)?))
    };
    items.map(entry).collect()
}
