use super::*;

/// Returns each record with its line, or why the input was refused.
fn split(extension: &str, bytes: &[u8]) -> Result<Vec<(u64, String)>, String> {
    let file = tempfile::Builder::new().prefix("in").suffix(&format!(".{extension}")).tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let options = Options {
        wanted: Wanted::Any,
        takes_files: false,
        encoding: None,
        types: Vec::new(),
        quoting: None,
        skip_lines: 0,
        max_len: 40,
        spools: false,
    };
    let mut records = Inputs::find(&[file.path().to_owned()], options)?.open(&[])?;
    let describe = |record: Record| match record.body {
        Body::Held(bytes) => (record.place.line, String::from_utf8_lossy(&bytes).split_whitespace().collect()),
        Body::Row { object, flaw, .. } => {
            (record.place.line, flaw.unwrap_or_else(|| String::from_utf8_lossy(&object.unwrap()).into_owned()))
        }
        Body::TooLong { .. } => (record.place.line, "too long".to_owned()),
        Body::Missing(_) => (record.place.line, "unclosed".to_owned()),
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

#[test]
fn a_table_gives_the_same_rows_however_it_was_saved() {
    let objects = |extension, text: &str| split(extension, text.as_bytes()).unwrap().into_iter().map(|(_, it)| it);
    let expected = [r#"{"a":"1","b":"x,;\n\"y"}"#, r#"{"a":"2","b":""}"#];
    for separator in [",", ";", "\t", ", "] {
        let clean = "a|b\n1|\"x,;~\"\"y\"\n2|\n".to_owned();
        for text in [
            clean.clone(),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "\r"),
            clean.replace('\n', "|\n"),
            format!("\u{feff}\n|\n{}|\n", clean.replace('\n', "\n\n  \n")),
            clean.replace("a|b", "\"a\"|\"b \"").trim_end().to_owned(),
        ] {
            let text = text.replace('|', separator).replace('~', "\n");
            for extension in ["csv", "TSV"] {
                assert_eq!(objects(extension, &text).collect::<Vec<_>>(), expected, "{text:?}");
            }
        }
    }
}

#[test]
fn the_separator_is_the_one_that_fits_the_rows() {
    assert_splits("csv", "a;b, c\n1,5;2\n3;4\n", &[(2, r#"{"a":"1,5","b, c":"2"}"#), (3, r#"{"a":"3","b, c":"4"}"#)]);
    assert_splits("csv", "sep=|\na|b\n1|2,3\n", &[(3, r#"{"a":"1","b":"2,3"}"#)]);
    assert_splits("tsv", "a\nx,y\nz,w\n", &[(2, r#"{"a":"x,y"}"#), (3, r#"{"a":"z,w"}"#)]);
    assert_splits("csv", "a\nx;y\nz\n", &[(2, r#"{"a":"x;y"}"#), (3, r#"{"a":"z"}"#)]);
    assert_splits("csv", "price\n12,5\n3\n", &[(2, r#"{"price":"12,5"}"#), (3, r#"{"price":"3"}"#)]);
    assert_splits("csv", "id,ids\n1,2;3\n", &[(2, r#"{"id":"1","ids":"2;3"}"#)]);
    assert_splits("csv", "a|b\n1|2\n", &[(2, r#"{"a":"1","b":"2"}"#)]);
    assert_splits("csv", ",a\n0,x\n", &[(2, r#"{"":"0","a":"x"}"#)]);
    assert_splits("csv", "[a],b\n0,x\n", &[(2, r#"{"[a]":"0","b":"x"}"#)]);
    assert_splits("csv", "{\"a\":1,\"b\":2}\n", &[(1, r#"{"a":1,"b":2}"#)]);
    for empty in ["", "a,b\n", ",,\n"] {
        assert_splits("csv", empty, &[]);
    }
}

#[test]
fn a_bad_row_fails_alone_and_says_why() {
    let text = format!("a,b\n1\n1,2,3\n\"x\" y,2\n{},2\n1,2\n1,\"2\n3,4\n5,\"6\"\n1,2\n7,\"8\n9,0\n", "1".repeat(50));
    let expected = [
        (2, "the row on line 2 has 1 cell, but the header has 2 columns"),
        (3, "the row on line 3 has 3 cells, but the header has 2 columns"),
        (4, r#"{"a":"\"x\" y","b":"2"}"#),
        (5, "too long"),
        (6, r#"{"a":"1","b":"2"}"#),
        (
            7,
            "a quote that opens on line 7 is not closed, and swallows the lines after it; if quotes are just text in this file, use `--quoting none`",
        ),
        (10, r#"{"a":"1","b":"2"}"#),
        (
            11,
            "a quote that opens on line 11 is never closed; if quotes are just text in this file, use `--quoting none`",
        ),
    ];
    assert_splits("csv", &text, &expected);
}

#[test]
fn a_header_that_cannot_be_used_is_named() {
    for (text, cause) in [
        (&b"Orders\n\na,b\n1,2\n"[..], "line 1 (`Orders`) looks like a title"),
        (b"Orders,,\na,b,c\n1,2,3\n", "title"),
        (b"Orders, 2024\na;b;c\n1;2;3\n4;5;6\n", "title"),
        (b"Orders, May\nid;name;price\n1;a;2,5\n2;b;3,5\n3;c;4,5\n", "title"),
        (b"Orders,\nid,note\n1,\n2,\n3,x\n4,\n", "title"),
        (b"a,b, a\n1,2,3\n", "`a` is repeated on line 1, in columns 1 and 3"),
        (b"a,\"b\n1,2\n", "never closed"),
        (b"a,\xe9\n1,2\n", "--encoding"),
    ] {
        let message = split("csv", text).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}
