//! No value is quietly changed on its way into or out of a script.

use crate::fixture::*;
use wexec::{HostCall, RawJson, Snippet};

fn interpreter(language: Language) -> Plugin {
    pool(1).interpreter(language).host_fn("echo", |_: &HostCall, json: RawJson| Ok(json)).load().unwrap()
}

fn json_of(interpreter: &Plugin, code: &str) -> Result<String, (Status, String)> {
    let result = interpreter.call::<_, RawJson>("eval", &Snippet::new(code));
    result.map(|json| json.as_str().to_owned()).map_err(|error| (error.status(), error.to_string()))
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn what_json_cannot_hold_is_invalid_output_and_a_type_error_for_a_host_function() {
    let python = &[
        ("{1: 5, '1': 7}", "two keys that JSON writes as \"1\""),
        ("[{'a': {'true': 1, 'b': {'}\"': 0}, True: 2}}]", "\"true\""),
        ("{None: 1, 'null': 2}", "\"null\""),
        ("{-1.5: 1, '-1.5': 2}", "\"-1.5\""),
        ("{'\\ud83d\\ude00': 1, '\\U0001f600': 2}", "two keys"),
        ("iter([1])", "list_iterator"),
    ][..];
    let javascript = &[
        ("({ when: new Date('20240309') })", "invalid `Date`"),
        ("new Date(NaN)", "invalid `Date`"),
        ("[[1].values()]", "iterator"),
        ("(function* () {})()", "iterator"),
        ("(async function* () {})()", "iterator"),
        ("({ bytes: Uint8Array.of(1) })", "`Uint8Array`"),
        ("new Float64Array()", "`Float64Array`"),
        ("[new WeakMap()]", "`WeakMap`"),
        ("[new Number(NaN)]", "`NaN`"),
    ][..];
    for (language, cases) in in_each_language([python, javascript]) {
        let interpreter = interpreter(language);
        for (value, cause) in cases {
            let (status, message) = json_of(&interpreter, value).unwrap_err();
            assert_eq!(status, Status::InvalidOutput, "{value}");
            assert_mentions(message, &[cause]);
            assert_mentions(json_of(&interpreter, &format!("echo({value})")).unwrap_err().1, &["TypeError", cause]);
        }
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn what_only_looks_like_that_passes() {
    let python = ("[{1: {1: 1}, 2: '\"1\":'}, {'1': None}]", r#"[{"1":{"1":1},"2":"\"1\":"},{"1":null}]"#);
    let javascript = (
        "[{ 0: null, next() {} }, new Date(0), new (class { a = 1 })()]",
        r#"[{"0":null},"1970-01-01T00:00:00.000Z",{"a":1}]"#,
    );
    for (language, (value, json)) in in_each_language([python, javascript]) {
        assert_eq!(json_of(&interpreter(language), value).unwrap(), json);
    }
}

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn an_integer_that_a_double_cannot_hold_is_a_bigint_and_keeps_every_digit() {
    build_engine(Language::JavaScript);
    let source = "export const tag = (values) => values.map((value) => [typeof value, wexec.echo(value)])";
    let script = pool(1).script(Language::JavaScript, source).host_fn("echo", |_: &HostCall, json: RawJson| Ok(json));
    let tag = script.load().unwrap().function::<RawJson, RawJson>("tag").unwrap();
    let long = format!("-{}", "9".repeat(400));
    for (json, kind) in [
        ("9007199254740991", "number"),
        ("1000000000000000000", "number"),
        ("0.1234567890123456", "number"),
        ("1e+21", "number"),
        (r#""1790000000000000123""#, "string"),
        ("9007199254740993", "bigint"),
        ("1152921504606846976", "bigint"),
        (&long, "bigint"),
        (r#"{"id":1790000000000000123,"none":null}"#, "object"),
    ] {
        let tagged = tag.call(&RawJson::new(format!("[{json}]")).unwrap()).unwrap();
        assert_eq!(tagged.as_str(), format!(r#"[["{kind}",{json}]]"#));
    }
    assert_eq!(json_of(&interpreter(Language::JavaScript), "2n ** 64n").unwrap(), "18446744073709551616");
}
