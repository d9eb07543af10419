//! The shapes in which `--values` writes results, and warnings about flags.

use crate::fixture::*;

#[test]
fn flatten_lets_a_plugin_drop_and_split_records() {
    let finished =
        map_in(&folder(), "verbatim", "--values --flatten").feed("[1, {\"b\":[2]}]\nnull\n[]\n\"x\"\n[null]\n");
    assert_eq!(finished.exits(0).stdout, "1\n{\"b\":[2]}\n\"x\"\nnull\n");
}

#[test]
fn a_table_has_the_keys_of_the_first_result_and_what_does_not_fit_fails_by_name() {
    let folder = folder();
    let results = [
        r#"[{"q":1},7]"#,
        r#"{"z":1.10,"a":"x,\"y\"\nz","=k":null}"#,
        r#"[{"a":[1,2],"z":-5,"=k":true},{"a":"-12.5"}]"#,
        r#"[{"z":1},{"z":2,"extra":3}]"#,
        r#"{"z":"=1+1","a":" @SUM(A1)","=k":"-2+3"}"#,
    ];
    let finished =
        map_in(&folder, "verbatim", "--values --flatten --output-format csv --failed f -q").feed(results.join("\n"));
    let finished = finished.exits(1);
    assert_eq!(
        finished.stdout,
        "z,a,'=k\n1.10,\"x,\"\"y\"\"\nz\",\n-5,\"[1,2]\",true\n,-12.5,\n'=1+1,' @SUM(A1),'-2+3\n"
    );
    let failures = json_lines(&finished.stderr);
    assert_mentions(&failures[0], &["invalid_output", "a number"]);
    assert_mentions(&failures[1], &["invalid_output", "`extra`", "\"line\":4"]);
    assert_eq!(read(&folder, "f"), format!("{}\n{}\n", results[0], results[3]));

    assert_eq!(
        map_in(&folder, "verbatim", "--values --output-format tsv").feed(r#"{"a":1,"b":2}"#).stdout,
        "a\tb\n1\t2\n"
    );
    let input = "[]\n".repeat(100_000);
    let stopped = map_in(&folder, "verbatim", "--values --output-format csv --max-failures 1").feed(input).exits(3);
    assert_mentions(stopped.stderr, &["--flatten"]);
}

#[test]
fn a_flag_without_effect_and_a_misleading_extension_get_a_warning() {
    let folder = folder();
    write(&folder, "in", "{\"a\":1}\n");
    let stderr = |flags: &str| map_in(&folder, "value", &format!("in -q --overwrite {flags}")).finish().exits(0).stderr;
    for (flags, warning) in [
        ("--flatten", "`--flatten` has no effect"),
        ("--output-format csv", "`--output-format` has no effect"),
        ("--types a=number", "`--types` has no effect"),
        ("--id /b", "`--id` has no effect"),
        ("--values --usage", "`--usage` has no effect"),
        ("--host-fn f=1", "`--host-fn f` has no effect"),
        ("-o out.csv", "gets JSON Lines"),
        ("-o out.jsonl --values --output-format csv", "gets CSV"),
        ("-o out.jsonl.gz", "not compressed"),
    ] {
        assert_mentions(stderr(flags), &["warning", warning]);
    }
    for flags in ["-o out.jsonl --id /a", "-o out.CSV --values --flatten --output-format csv", "-o out"] {
        assert_eq!(stderr(flags), "");
    }
}
