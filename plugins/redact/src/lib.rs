//! Blanks personal data out of JSON records. The patterns are compiled once, not for each job.

use anyhow::Context;
use regex::Regex;
use serde_json::Value;
use std::sync::OnceLock;
use wexec_guest::{export, init};

const EMAIL: &str = r"[\w.+-]+@[\w-]+(\.[\w-]+)+";
const CARD: &str = r"\b([0-9]{4}[ -]?){3}[0-9]{4}\b";

static SECRETS: OnceLock<Regex> = OnceLock::new();

/// The setting `pattern` adds a regular expression to the built-in ones.
#[init]
fn compile() -> anyhow::Result<()> {
    let extra = wexec_guest::config("pattern").map(|pattern| format!("|{pattern}")).unwrap_or_default();
    let secrets = Regex::new(&format!("{EMAIL}|{CARD}{extra}")).context("the setting `pattern` is wrong")?;
    // Matching builds tables as it goes. What is built here is in the snapshot, for every job.
    secrets.replace_all("Write to ada@example.org, or pay with 4111 1111 1111 1111.", "");
    SECRETS.get_or_init(|| secrets);
    Ok(())
}

/// Replaces e-mail addresses and card numbers, in every string of a record.
#[export]
fn redact(mut record: Value) -> anyhow::Result<Value> {
    blank(&mut record, SECRETS.get().context("`init` has not run")?);
    Ok(record)
}

fn blank(value: &mut Value, secrets: &Regex) {
    match value {
        Value::String(text) => *text = secrets.replace_all(text, "[redacted]").into_owned(),
        Value::Array(values) => values.iter_mut().for_each(|value| blank(value, secrets)),
        Value::Object(fields) => fields.values_mut().for_each(|value| blank(value, secrets)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn nested_strings_are_redacted() {
        super::compile().unwrap();
        let record = super::redact(json!({"to": ["a@b.org", 7], "note": "card 4111-1111-1111-1111."})).unwrap();
        assert_eq!(record, json!({"to": ["[redacted]", 7], "note": "card [redacted]."}));
    }
}
