//! Quotes, titles and columns, in the tables that `map` and `batch` read and write.

use crate::fixture::*;

const DIALOGUE: &str = "id\ttext\n1\t\"Good morning.\n2\tCome in.\n3\tSit down.\"\n";

/// Runs a function that returns its record, in a folder that has `text` in the file `name`.
fn same(name: &str, text: &str, flags: &str) -> Finished {
    let folder = folder();
    write(&folder, name, text);
    map_in(&folder, "verbatim", &format!("{name} --values -q {flags}")).finish()
}

fn column(finished: &Finished, name: &str) -> Vec<String> {
    finished.lines().iter().map(|row| row[name].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_quote_that_may_swallow_rows_is_refused_before_any_job() {
    for (text, line) in [
        (DIALOGUE.to_owned(), 2),
        (DIALOGUE.replace('\n', "\r\n"), 2),
        (DIALOGUE.replace('\t', "|").replace("down.\"", "down.\"\n4|a\n5|b"), 2),
        (DIALOGUE.replace(".\n", ".\t\n").replace("\"\n", "\"\t\n").replace("text", "text\t"), 2),
        ("id\ttext\n1\ta\n2\t\"never closed\n3\tb\n\n".to_owned(), 3),
        ("id\ttext\n1\t\"a\nragged\n3\tsay \"b\" twice\n".to_owned(), 2),
        ("a\tb\n\"1\t2\n3\t4\"\n".to_owned(), 2),
        ("id\t\"text\n1\t5\"\n2\tb\n".to_owned(), 1),
        ("text\n\"Good morning.\nSit down.\"\n".to_owned(), 2),
    ] {
        let name = if text.contains('|') { "in.csv" } else { "in.tsv" };
        let refused = same(name, &text, "").exits(2);
        assert_mentions(&refused.stderr, &[name, &format!("line {line} "), "--quoting none", "--quoting double"]);
        assert_eq!(refused.stdout, "", "{text:?}");
    }
    let piped = map_in(&folder(), "verbatim", "--input-format tsv").feed(DIALOGUE);
    assert_mentions(piped.exits(2).stderr, &["stdin", "--quoting none"]);
}

#[test]
fn quoting_says_which_reading_is_meant() {
    for (name, text) in [("in.tsv", DIALOGUE.to_owned()), ("in.csv", DIALOGUE.replace('\t', ","))] {
        let plain = same(name, &text, "--quoting none").exits(0);
        assert_eq!(column(&plain, "text"), ["\"Good morning.", "Come in.", "Sit down.\""]);
        let quoted = same(name, &text, "--quoting double").exits(0);
        assert_eq!((column(&quoted, "id"), &*quoted.stderr), (vec!["1".to_owned()], ""));
    }
    let plain = same("in.tsv", "\"a\"\tb\n\"\"\t\"x\"\"y\"\n", "--quoting none").exits(0);
    assert_eq!(plain.line(), json!({"\"a\"": "\"\"", "b": "\"x\"\"y\""}));
}

#[test]
fn csv_follows_its_standard_and_warns_once_of_a_doubt() {
    let finished = same("in.csv", "id,to\n1,\"1 Main St\nSalem, OR\"\n2,\"2 High St\nBend, OR\"\n", "").exits(0);
    assert_eq!(column(&finished, "to"), ["1 Main St\nSalem, OR", "2 High St\nBend, OR"]);
    assert_mentions(&finished.stderr, &["warning", "`in.csv`", "line 2", "--quoting none"]);
    assert_eq!(finished.stderr.lines().count(), 1);
}

#[test]
fn a_quoted_tsv_with_line_breaks_needs_no_flag() {
    let text = "a\tb\r\n1\t\"x\ny\"\r\n\"x\n\ny\"\t2\r\n\"x\ny\"\t\"p\n\"\"q\"\"\"\r\n3\t\"x\ny\tz\nw\"\r\n";
    let finished = same("in.tsv", text, "").exits(0);
    assert_eq!(column(&finished, "a"), ["1", "x\n\ny", "x\ny", "3"]);
    assert_eq!(column(&finished, "b"), ["x\ny", "2", "p\n\"q\"", "x\ny\tz\nw"]);
    assert_eq!(finished.stderr, "");
}

#[test]
fn a_row_that_a_quote_has_broken_fails_and_names_the_flag() {
    for text in ["a\tb\n1\t2\n3\t\"open\n", "a\tb\n1\t2\n\"x\ty\"\n"] {
        let finished = same("in.tsv", text, "").exits(1);
        assert_eq!(column(&finished, "a"), ["1"]);
        assert_mentions(finished.stderr, &["invalid_input", "line 3", "--quoting none"]);
    }
}

#[test]
fn a_doubt_far_into_a_file_stops_the_run_until_it_is_settled() {
    let folder = folder();
    let rows = format!("0\t{}\n", "x".repeat(60_000)).repeat(20);
    write(&folder, "in.tsv", DIALOGUE.replacen('\n', &format!("\n{rows}"), 1));
    let run = |flags: &str| map_in(&folder, "verbatim", &format!("in.tsv --values -o out {flags}")).finish();
    assert_mentions(run("").exits(2).stderr, &["line 22", "--quoting none"]);
    assert_eq!(read(&folder, "out").lines().count(), 20);
    assert_mentions(run("--resume --quoting none").exits(2).stderr, &["`--quoting` is not as it was"]);
    run("--resume --quoting double").exits(0);
    assert_eq!(read(&folder, "out").lines().count(), 21);

    // What the quote swallows is more than a record may be.
    write(&folder, "in.tsv", format!("id\ttext\n1\t\"open\n{rows}"));
    assert_mentions(run("--overwrite --max-input 100000").exits(2).stderr, &["line 2", "--quoting none"]);
}

#[test]
fn without_quoting_cells_are_written_as_they_are_or_fail() {
    let (text, flags) = ("id\titem\n1\ta 27\" screen\n2\t\"b\n", "--quoting none --output-format tsv");
    assert_eq!(same("in.tsv", text, flags).exits(0).stdout, text);
    let results = [r#"{"a\tb":1}"#, r#"{"a":"x\ty"}"#, r#"{"a":["x","y"]}"#, r#"{"a":"x\ny"}"#, r#"{"a":""}"#];
    let finished = same("in", &results.join("\n"), flags).exits(1);
    assert_eq!(finished.stdout, "a\n[\"x\",\"y\"]\n\n");
    let failures = json_lines(&finished.stderr);
    assert_eq!(failures.len(), 3);
    for (failure, cause) in failures.iter().zip(["a tab", "a tab", "a line break"]) {
        assert_mentions(failure, &["invalid_output", cause, "--quoting none"]);
    }
    assert_mentions(same("in", results[2], "--quoting none --output-format csv").exits(1).stderr, &["a comma"]);
}

#[test]
fn a_title_is_refused_with_the_number_of_lines_to_skip() {
    for end in ["\n", "\r\n", "\r"] {
        let text = "Orders\nExported,today\n\na,b,c\n1,2,3\n4,5\n6,7,8\n9,10,11\n".replace('\n', end);
        for flags in ["", "--skip-lines 1"] {
            assert_mentions(same("in.csv", &text, flags).exits(2).stderr, &["title", "`--skip-lines 3`"]);
        }
        let finished = same("in.csv", &text, "--skip-lines 3").exits(1);
        assert_eq!(column(&finished, "a"), ["1", "6", "9"]);
        assert_mentions(finished.stderr, &["\"line\":6", "the row on line 6"]);
        assert_mentions(same("in.csv", &text, "--skip-lines 9").exits(2).stderr, &["ends on line 8"]);
    }
}

#[test]
fn lines_are_skipped_in_each_input_whatever_they_hold() {
    let folder = folder();
    write(&folder, "a.csv", b"\"Caf\xe9\nk\nv\n");
    write(&folder, "empty.csv", "");
    let lines = map_in(&folder, "verbatim", "a.csv empty.csv - --skip-lines 1").feed("# log\n7\n{\n").exits(1).lines();
    assert_eq!((&lines[0]["output"], &lines[1]["output"]), (&json!({"k": "v"}), &json!(7)));
    assert_eq!(lines[2]["line"], 3);
    assert_mentions(map_in(&folder, "echo", "--files . --skip-lines 1").finish().exits(2).stderr, &["--skip-lines"]);
}

#[test]
fn failed_rows_run_again_with_the_same_flags_and_without_the_title() {
    let folder = folder();
    write(&folder, "in.tsv", "Title\nn\ttext\nx\t\"a\n1\tb\ny\tc\"\n");
    let run = |flags: &str| map_in(&folder, "verbatim", &format!("--values --quoting none {flags}")).finish();
    run("in.tsv --skip-lines 1 --types n=number --failed f.tsv").exits(1);
    for flags in ["f.tsv --skip-lines 1", "f.tsv"] {
        assert_eq!(column(&run(flags).exits(0), "text"), ["\"a", "c\""]);
    }
}

#[test]
fn columns_chooses_and_orders_the_keys() {
    let results = "{\"a\":1}\n{\"a\":2,\"b\":3,\"c\":4}\n";
    let table = |results, flags: &str| same("in", results, &format!("--output-format csv {flags}"));
    assert_mentions(table(results, "").exits(1).stderr, &["`b`", "--columns"]);
    for (results, expected) in [(results, "b,a\n,1\n3,2\n"), ("", "b,a\n")] {
        let finished = table(results, "--columns b,a").exits(0);
        assert_eq!((&*finished.stdout, &*finished.stderr), (expected, ""));
    }
    assert_mentions(table(results, "--columns a,B").exits(0).stderr, &["warning", "`B`", "no result"]);
    assert_mentions(table(results, "--columns a,b,a").exits(2).stderr, &["`a`", "repeated"]);
    for flag in ["--columns a", "--no-formula-guard", "--quoting none"] {
        assert_mentions(same("in", results, flag).exits(0).stderr, &["has no effect"]);
    }
}

#[test]
fn the_formula_guard_can_be_turned_off() {
    let text = "amount,phone,-change\n-5.00,+44 20 7946 0000,-3%\n";
    assert_eq!(same("in.csv", text, "--output-format csv --no-formula-guard").exits(0).stdout, text);
}

#[test]
fn a_table_is_resumed_and_redone_under_the_flags_that_began_it() {
    let folder = folder();
    let rows: String = (1..3000).map(|n| format!("{n}\t\"{n}\n")).collect();
    write(&folder, "in.tsv", format!("Title\n=n\ttext\nx\ta\n{rows}"));
    let flags = ["--skip-lines 1", "--quoting none", "--columns text,=n", "--no-formula-guard"];
    let run = |flags: &[&str], more: &str| {
        let flags = format!("in.tsv --values --output-format tsv -o out.tsv {} {more}", flags.join(" "));
        map_in(&folder, "verbatim", &flags).finish()
    };
    run(&flags, "--types =n=number --max-failures 1").exits(3);
    for (index, other) in ["--skip-lines 2", "--quoting double", "--columns text", ""].into_iter().enumerate() {
        let mut changed = flags;
        let name = std::mem::replace(&mut changed[index], other).split(' ').next().unwrap();
        assert_mentions(run(&changed, "--redo-failed").exits(2).stderr, &[&format!("`{name}` is not as it was")]);
    }
    let written: String = (1..3000).map(|n| format!("\"{n}\t{n}\n")).collect();
    run(&flags, "--types =n=number --resume").exits(1);
    assert_eq!(read(&folder, "out.tsv"), format!("text\t=n\n{written}"));
    run(&flags, "--redo-failed").exits(0);
    assert_eq!(read(&folder, "out.tsv"), format!("text\t=n\na\tx\n{written}"));
}

#[test]
fn batch_takes_the_same_flags() {
    let job = json!({"module": guest("probe"), "function": "verbatim", "input": {"a": "=\"", "b": 1, "c": 2}});
    let flags = "batch --values --output-format tsv --skip-lines 1 --quoting none --columns b,a --no-formula-guard";
    let finished = wexec(&Vec::from_iter(flags.split(' '))).feed(format!("jobs\n{job}\n"));
    assert_eq!(finished.exits(0).stdout, "b\ta\n1\t=\"\n");
}

#[test]
fn types_finds_a_column_in_any_case_if_only_one_fits() {
    let text = "Größe,id,ID\n1,2,3\n";
    let typed = same("in.csv", text, "--types GRÖßE=number,ID=number").exits(0);
    assert_eq!(typed.line(), json!({"Größe": 1, "id": "2", "ID": 3}));
    assert_mentions(same("in.csv", text, "--types Id=number").exits(2).stderr, &["`Id`", "`id`, `ID`"]);
}
