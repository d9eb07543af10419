//! `wexec map`.

use crate::fixture::*;
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

fn map(function: &str, flags: &[&str]) -> Command {
    let mut command = wexec(&["map", &guest("probe"), "-f", function]);
    command.args(flags);
    command
}

#[test]
fn each_of_a_hundred_thousand_records_gets_its_own_status() {
    let mut random = Random(5);
    let record = |index: u64| match random.below(10_000) {
        0 => (r#"["spin"]"#.to_owned(), "cpu_limit"),
        1 if index.is_multiple_of(4) => (r#"[{"sleep_ms": 3600000}]"#.to_owned(), "timeout"),
        2..50 => (r#"[{"panic": "x"}]"#.to_owned(), "panic"),
        50..100 => (r#"[{"hog": 64}]"#.to_owned(), "memory_limit"),
        100..150 => (r#"[{"return": "cut"#.to_owned(), "invalid_input"),
        _ => (format!(r#"[{{"return": {index}}}]"#), "ok"),
    };
    let (records, expected): (Vec<_>, Vec<_>) = (0..rounds(100_000)).map(record).unzip();
    let finished =
        map("act", &["--timeout", "2s", "--cpu-time", "200ms", "--memory", "32MiB"]).feed(records.join("\n")).exits(1);
    let lines = finished.lines();
    assert_eq!(lines.len(), expected.len());
    for (index, (line, status)) in lines.iter().zip(&expected).enumerate() {
        assert!(line["index"] == index && line["status"] == *status, "{line}");
        assert!(
            if *status == "ok" {
                line["output"] == index && line.get("line").is_none()
            } else {
                line["line"] == index + 1
            },
            "{line}"
        );
    }
    assert_mentions(&finished.stderr, &[&format!("{} jobs", lines.len()), "/s", "p99"]);
    for status in BTreeSet::from_iter(&expected) {
        let count = expected.iter().filter(|it| *it == status).count();
        assert_mentions(&finished.stderr, &[&format!("{count} {status}")]);
    }
}

#[test]
fn input_as_people_save_it_gives_the_outcomes_of_a_clean_file() {
    let folder = folder();
    let run = |name: &str, contents: &[u8]| map("value", &[&write(&folder, name, contents)]).finish().exits(0).stdout;
    let clean = "{\"a\":\"é𝄞\"}\n{\"b\":[1,2]}\n";
    let expected = run("clean.jsonl", clean.as_bytes());
    assert_eq!(expected.lines().count(), 2);
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |unit: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    for (name, contents) in [
        ("windows.jsonl", windows.as_bytes()),
        ("powershell.jsonl", &utf16(u16::to_le_bytes)),
        ("big-endian.jsonl", &utf16(u16::to_be_bytes)),
        ("blanks.jsonl", format!("\n \n{}", clean.replace('\n', "\n\n")).as_bytes()),
        ("unended.jsonl", clean.trim_end().as_bytes()),
        ("pretty.jsonl", "{\n  \"a\": \"é𝄞\"\n}\n{\n  \"b\": [\n    1,\n    2\n  ]\n}\n".as_bytes()),
        ("array.json", "[{\"a\":\"é𝄞\"},{\"b\":[1,2]}]".as_bytes()),
        ("pretty-array.txt", "[\n  {\"a\": \"é𝄞\"},\n  {\"b\": [1, 2]}\n]\n".as_bytes()),
    ] {
        assert_eq!(run(name, contents), expected, "{name}");
    }
    assert_eq!(map("value", &["--input-format", "json"]).feed("[1,2]").exits(0).lines().len(), 2);
    assert_eq!(
        map("value", &[&write(&folder, "one.json", "[1,2]"), "--input-format", "jsonl"]).finish().line()["output"],
        json!([1, 2])
    );
}

#[test]
fn another_format_gets_one_message() {
    for (input, cause) in [
        ("id,name\n".repeat(1000).into_bytes(), "CSV"),
        (b"\x1f\x8b\x08\0".to_vec(), "gzip"),
        (b"\xfd7zXZ\0".to_vec(), "xz"),
        (b"one\ntwo".to_vec(), "--text"),
    ] {
        let finished = map("value", &[]).feed(input).exits(2);
        assert_eq!((&*finished.stdout, finished.stderr.lines().count()), ("", 1));
        assert_mentions(finished.stderr, &[cause]);
    }
}

#[test]
fn a_broken_deep_or_long_record_costs_only_itself() {
    let folder = folder();
    let bad = [
        "{\"a\":".to_owned(),
        format!("{}{}", "[".repeat(200), "]".repeat(200)),
        format!("\"{}\"", "x".repeat(3 << 20)),
    ];
    let input = format!("{}\n1\n\n{}\n{}\n2\n", bad[0], bad[1], bad[2]);
    let lines =
        map("value", &["--max-input", "1KiB", "--failed", &within(&folder, "failed")]).feed(input).exits(1).lines();
    assert_eq!([&lines[1]["output"], &lines[4]["output"]], [1, 2]);
    for (line, number, cause) in [(&lines[0], 1, "not JSON"), (&lines[2], 4, "nested"), (&lines[3], 5, "max-input")] {
        assert!(line["status"] == "invalid_input" && line["line"] == number, "{line}");
        assert_mentions(&line["error"], &[cause]);
    }
    assert!(fs::read_to_string(folder.path().join("failed")).unwrap() == bad.join("\n") + "\n");
}

#[test]
fn a_line_over_the_limit_is_not_held_in_memory() {
    let mut running = map("value", &["--max-input", "1KiB"]).start();
    running.ask(json!(1));
    let before = kibibytes(running.pid(), "VmHWM");
    running.send("7".repeat(200 << 20));
    assert_mentions(running.read_line(), &["max-input"]);
    assert!(kibibytes(running.pid(), "VmHWM") < before + (32 << 10));
}

#[test]
fn json_survives_an_echo_and_a_guest_cannot_forge_a_record() {
    let planes: String = (0..17).map(|plane| char::from_u32(plane << 16 | 0x1234).unwrap()).collect();
    let record = format!(r#"{{"z":123456789012345678901234567890,"a":1.10,"text":"{planes}\n"}}"#);
    assert_eq!(map("verbatim", &["--values"]).feed(&record).exits(0).stdout, format!("{record}\n"));

    let forge = |function| wexec(&["map", &wat("forger"), "-f", function]).feed("1\n").line();
    assert_eq!(forge("two_records")["status"], "invalid_output");
    assert_eq!(forge("line_breaks"), json!({"index": 0, "status": "ok", "output": [1, 2]}));
    let bytes = wexec(&["map", &wat("forger"), "-f", "as_json"]).feed(b"\"\xff\"\n1,\"x\":2\n").exits(1);
    assert_eq!(bytes.statuses(), ["invalid_output"; 2]);
}

#[test]
fn flags_shape_the_lines() {
    let input = "[{\"return\": {\"id\": 7}}]\n[{\"fail\": \"no\"}]\n";
    let values = map("act", &["--values"]).feed(input).exits(1);
    assert_eq!(values.stdout, "{\"id\":7}\n");
    assert_mentions(values.stderr, &["\"line\":2", "it was told to fail"]);
    let line = &map("act", &["--id", "/0/return/id", "--usage"]).feed(input).lines()[0];
    assert!(line["id"] == 7 && line["usage"]["memory_bytes"].is_u64(), "{line}");
    assert_eq!(map("count", &["--reuse", "-j", "1", "--values"]).feed("0\n0\n").stdout, "1\n2\n");
    assert_eq!(map("value", &["--text", "--values"]).feed("a \"b\"\r\n").stdout, "\"a \\\"b\\\"\"\n");
    let lines = wexec(&["map", &guest("tool"), "--", "cat"]).feed("one\ntwo\n").exits(0).lines();
    assert_eq!(lines[1], json!({"index": 1, "status": "ok", "stdout": "two\n[4]\n"}));
}

#[test]
fn unordered_lines_come_as_jobs_end() {
    let stage = Stage::new();
    let mut running = map("act", &["--unordered", "-j", "2", "--dir", &within(&stage.0, "::/")]).start();
    running.send(json!([{"await": "/go"}]));
    assert_eq!(running.ask(json!([]))["index"], 1);
    stage.touch("go");
    assert_mentions(running.read_line(), &["\"index\":0"]);
}

#[test]
fn only_crashes_and_timeouts_are_retried() {
    let stage = Stage::new();
    let grant = within(&stage.0, "::/");
    let input = [json!([{"mark": "/hang"}, "spin"]), json!([{"mark": "/panic"}, {"panic": ""}])]
        .map(|steps| steps.to_string())
        .join("\n");
    let lines = map("act", &["--retries", "2", "--timeout", "300ms", "--dir-rw", &grant]).feed(input).exits(1).lines();
    assert_eq!([&lines[0]["attempts"], &lines[1]["attempts"]], [3, 1]);
    assert_eq!([stage.marks("hang"), stage.marks("panic")], [3, 1]);

    let mut running = map("act", &["--retries", "1", "--dir-rw", &grant]).start();
    running.send(json!([{"touch": "/up"}, {"await": "/go"}]));
    stage.await_file("up");
    let workers = children(running.pid());
    workers.iter().for_each(|&worker| signal(worker, Signal::SIGKILL));
    await_death(&workers);
    stage.touch("go");
    assert_eq!(json_lines(&running.read_line()), [json!({"index": 0, "status": "ok", "output": null, "attempts": 2})]);
}

#[test]
fn nothing_starts_after_the_last_allowed_failure() {
    let stage = Stage::new();
    let input: String = (0..1000)
        .map(|n| {
            format!("{}\n", json!([{"mark": "/ran"}, if n % 100 == 99 { json!("trap") } else { json!({"return": n}) }]))
        })
        .collect();
    let finished =
        map("act", &["--max-failures", "3", "-j", "1", "--dir-rw", &within(&stage.0, "::/")]).feed(input).exits(3);
    assert_eq!((finished.lines().len(), stage.marks("ran")), (300, 300));
}

#[test]
fn a_reader_that_has_had_enough_ends_the_run_quietly() {
    let mut running = shell(r#"exec wexec map "$1" -f value < <(yes 1)"#, &[&guest("probe")]).start();
    running.read_line();
    let workers: Vec<_> = children(running.pid())
        .into_iter()
        .filter(|&pid| status_field(pid, "Name").is_some_and(|it| it == "wexec-worker"))
        .collect();
    running.stdout = None;
    assert_eq!(running.finish().exits(141).stderr, "");
    assert!(!workers.is_empty() && workers.iter().all(|&pid| !is_alive(pid)));
}

#[test]
#[cfg_attr(no_script, ignore = "needs script")]
fn a_terminal_gets_a_progress_bar() {
    let folder = folder();
    let input = write(&folder, "in", "[{\"sleep_ms\": 50}]\n[\"trap\"]\n".repeat(10));
    let script = r#"script -qec "stty cols 100 rows 24; wexec map '$1' '$2' -f act -j 1 -o '$2.out'" /dev/null"#;
    let screen = |no_color| {
        shell(script, &[&guest("probe"), &input])
            .env("TERM", "xterm")
            .env_remove("NO_COLOR")
            .envs((no_color == "1").then_some(("NO_COLOR", "1")))
            .finish()
            .stdout
    };
    assert_mentions(screen("1"), &["done", "failed", "/s", "ETA"]);
    // Later runs are refused, since the output is there.
    assert_eq!(["", "1"].map(|no_color| screen(no_color).contains("\x1b[31m")), [true, false]);
    // A module that arrives slowly is as good as one that compiles slowly.
    let slow = r#"script -qec "stty cols 100 rows 24; bash -c 'wexec run <(sleep 2; cat $1) -f count'" /dev/null"#;
    assert_mentions(shell(slow, &[&guest("probe")]).env("TERM", "xterm").finish().stdout, &["compiling /dev/fd/"]);
}

#[test]
fn a_line_runs_without_waiting_for_the_rest_of_the_next() {
    let mut running = map("value", &["--values"]).start();
    running.ask(json!(0));
    for (written, answers) in [("1\n2\n\n", "1\n2\n"), ("3\n4", "3\n"), ("\n \n", "4\n")] {
        std::io::Write::write_all(running.child.stdin.as_mut().unwrap(), written.as_bytes()).unwrap();
        assert_eq!(answers.lines().map(|_| running.read_line()).collect::<String>(), answers);
    }
}
