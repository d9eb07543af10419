//! JSON as text. Values are checked and copied, never rebuilt, so key order and digits survive.

use super::serde_json_messages::without_position;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// serde_json, which guests decode with, refuses anything deeper.
const MAX_DEPTH: usize = 127;

/// Checks that `bytes` is one value. The error's line counts from `first_line`.
pub fn check(bytes: &[u8], first_line: u64) -> Result<(), String> {
    if let Err(error) = serde_json::from_slice::<&RawValue>(bytes) {
        let problem = without_position(&error);
        let line = first_line + error.line().saturating_sub(1) as u64;
        let (column, cause) = (error.column(), likely_cause(bytes, &error));
        return Err(format!("not JSON: {problem} at line {line} column {column}{cause}"));
    }
    if memchr::memchr2_iter(b'[', b'{', bytes).nth(MAX_DEPTH).is_some() && depth(bytes) > MAX_DEPTH {
        return Err(format!("the JSON is nested more than {MAX_DEPTH} levels deep"));
    }
    Ok(())
}

/// Names what people and other languages write that JSON lacks, if that is where `error` is.
fn likely_cause(bytes: &[u8], error: &serde_json::Error) -> &'static str {
    let line = bytes.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let (before, rest) = line.split_at(error.column().saturating_sub(1).min(line.len()));
    match rest {
        [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => " (JSON has no NaN or Infinity)",
        [b'/', b'/' | b'*', ..] | [b'#', ..] => " (JSON has no comments)",
        [b'`', b'`', b'`', ..] => " (that is a Markdown fence)",
        [b'\'', ..] => " (JSON's strings have double quotes)",
        [b'}' | b']', ..] if before.trim_ascii_end().ends_with(b",") => " (a comma comes before the end)",
        _ => "",
    }
}

/// Whether `bytes` is one value.
pub fn is_valid(bytes: &[u8]) -> bool {
    serde_json::from_slice::<&RawValue>(bytes).is_ok()
}

/// Follows strings and brackets through JSON, a byte at a time.
#[derive(Default)]
pub struct Scanner {
    /// How many brackets are open.
    pub depth: usize,
    /// Whether a string is open.
    pub is_in_string: bool,
    is_escaped: bool,
}

impl Scanner {
    /// Takes the next byte.
    pub fn feed(&mut self, byte: u8) {
        match (self.is_in_string, byte) {
            // No string spans lines, so one that was cut ends here.
            (true, b'\n') => (self.is_in_string, self.is_escaped) = (false, false),
            (true, _) if self.is_escaped => self.is_escaped = false,
            (true, b'\\') => self.is_escaped = true,
            (_, b'"') => self.is_in_string = !self.is_in_string,
            (false, b'[' | b'{') => self.depth += 1,
            (false, b']' | b'}') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

fn depth(json: &[u8]) -> usize {
    let mut scanner = Scanner::default();
    json.iter().fold(0, |deepest, &byte| {
        scanner.feed(byte);
        deepest.max(scanner.depth)
    })
}

/// Appends `json` on one line. White space is only dropped if there is a line break in it.
pub fn push_on_one_line(out: &mut Vec<u8>, json: &[u8]) {
    if memchr::memchr2(b'\n', b'\r', json).is_none() {
        return out.extend_from_slice(json);
    }
    let mut scanner = Scanner::default();
    out.extend(json.iter().filter(|&&byte| {
        scanner.feed(byte);
        scanner.is_in_string || !byte.is_ascii_whitespace()
    }));
}

/// Appends `value` as JSON.
pub fn push(out: &mut Vec<u8>, value: &(impl serde::Serialize + ?Sized)) {
    // Only strings and numbers come here, and a vector takes any write.
    let _ = serde_json::to_writer(out, value);
}

/// Follows an RFC 6901 pointer.
pub fn point<'a>(json: &'a [u8], pointer: &str) -> Option<&'a RawValue> {
    pointer.split('/').skip(1).try_fold(serde_json::from_slice::<&RawValue>(json).ok()?, |value, step| {
        let text = value.get();
        if text.starts_with('[') {
            serde_json::from_str::<Vec<&RawValue>>(text).ok()?.get(step.parse::<usize>().ok()?).copied()
        } else {
            serde_json::from_str::<BTreeMap<String, &RawValue>>(text)
                .ok()?
                .remove(&step.replace("~1", "/").replace("~0", "~"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_lines_keeps_strings_and_digits() {
        let mut out = Vec::new();
        push_on_one_line(&mut out, b"{\r\n  \"b \\\" c\": 1.10,\n  \"a\": [ 1 ]\n}\n");
        assert_eq!(out, br#"{"b \" c":1.10,"a":[1]}"#);
    }

    #[test]
    fn an_error_names_what_json_lacks() {
        for (text, cause) in [
            ("[NaN]", "NaN"),
            ("[-Infinity]", "NaN"),
            ("# a", "comments"),
            ("{\"a\":1, }", "comma"),
            ("{'a':1}", "quotes"),
        ] {
            assert!(check(text.as_bytes(), 1).unwrap_err().contains(cause), "{text}");
        }
    }

    #[test]
    fn pointers_reach_into_objects_and_arrays() {
        let json = br#"{"a/b": [0, {"id": 123456789012345678901234567890}]}"#;
        assert_eq!(point(json, "/a~1b/1/id").map(RawValue::get), Some("123456789012345678901234567890"));
        assert!(point(json, "/a~1b/2").is_none());
    }
}
