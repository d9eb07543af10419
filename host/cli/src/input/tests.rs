use super::*;
use std::io::{Seek, Write};

/// Returns each record with its line, or why the input was refused.
fn split(extension: &str, bytes: &[u8]) -> Result<Vec<(u64, String)>, String> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file.rewind().unwrap();
    let source = Source { metadata: file.metadata().unwrap(), file, name: String::new(), extension: extension.into() };
    let mut records = Records::open(source, Wanted::AnyJson, 40, false).map_err(|error| error.to_string())?;
    let describe = |record: Record| match record.body {
        Body::Held(bytes) => (record.line, String::from_utf8_lossy(&bytes).split_whitespace().collect()),
        Body::TooLong { .. } => (record.line, "too long".to_owned()),
        Body::Unclosed => (record.line, "unclosed".to_owned()),
    };
    Ok(std::iter::from_fn(|| records.next().unwrap()).map(describe).collect())
}

#[track_caller]
fn assert_splits(extension: &str, text: &str, expected: &[(u64, &str)]) {
    let expected: Vec<_> = expected.iter().map(|&(line, text)| (line, text.to_owned())).collect();
    assert_eq!(split(extension, text.as_bytes()), Ok(expected));
}

#[test]
fn a_cut_line_never_swallows_the_next() {
    for cut in ["{", "{\"a\":", "{\"a\":1,", "{\"a", "[", "[1,", "nonsense"] {
        assert_splits("", &format!("{cut}\n{{\"a\":2}}\n"), &[(1, cut), (2, "{\"a\":2}")]);
        assert_splits("", &format!("{cut}\n{{}}\n\n{cut}\n[3]"), &[(1, cut), (2, "{}"), (4, cut), (5, "[3]")]);
    }
}

#[test]
fn an_array_is_unwrapped_only_where_it_is_the_whole_document() {
    assert_splits("json", r#"[1,"a,]",[2], {"b":3}]"#, &[(1, "1"), (1, r#""a,]""#), (1, "[2]"), (1, r#"{"b":3}"#)]);
    assert_splits("", "[\n  1,\n  2\n]\n", &[(2, "1"), (3, "2")]);
    assert_splits("jsonl", "[1,2]\n", &[(1, "[1,2]")]);
    assert_splits("json", "[1,2]\n[3,4]\n", &[(1, "[1,2]"), (2, "[3,4]")]);
    assert_splits("", "[\n  1\n]\n[\n  2\n]\n", &[(1, "[1]"), (4, "[2]")]);
    assert_splits("json", "[]", &[]);
}

#[test]
fn a_cut_document_keeps_its_whole_records_and_tells_of_the_cut() {
    assert_splits("json", "[{},\n{},\n", &[(1, "{}"), (2, "{}"), (3, "unclosed")]);
    assert_splits("json", "[{},\n{\"a", &[(1, "{}"), (2, "{\"a")]);
    assert_splits("", "{\n  \"a\": 1,\n{\n  \"a\": 2\n}\n", &[(1, "{\"a\":1,"), (3, "{\"a\":2}")]);
}

#[test]
fn a_broken_element_does_not_swallow_the_rest_of_its_array() {
    assert_splits("json", "[\n{\"a\":\"5\" tall\"},\n{},\n{}\n]", &[(2, "{\"a\":\"5\"tall\"},"), (3, "{}"), (4, "{}")]);
    assert_splits("json", "[\n  {\n    \"a\": 1,\n  {\n    \"a\": {}\n  }\n]", &[(2, "{\"a\":1,"), (4, "{\"a\":{}}")]);
    // Python's `indent=0`.
    assert_splits("json", "[\n{\n\"a\": [\n{},\n{}\n]\n}\n]", &[(2, "{\"a\":[{},{}]}")]);
}

#[test]
fn line_endings_and_marks_are_not_part_of_a_record() {
    for text in ["1\r\n2\r\n", "1\r2\r", "\u{feff}1\n\u{feff}2"] {
        assert_splits("", text, &[(1, "1"), (2, "2")]);
    }
}

#[test]
fn only_a_record_over_the_limit_is_too_long() {
    let [fits, over] = [40, 41].map(|len| "1".repeat(len));
    assert_splits("", &format!("{fits}\r\n{over}\n2"), &[(1, &fits), (2, "too long"), (3, "2")]);
}

#[test]
fn other_formats_are_named() {
    assert!(split("", b"name,age\nann,3\n").unwrap_err().contains("CSV"));
    assert!(split("", b"\x1f\x8b\x08\0").unwrap_err().contains("gzip"));
    assert!(split("", b"one\ntwo\n").unwrap_err().contains("--text"));
}
