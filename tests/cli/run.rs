//! `wexec run`.

use crate::fixture::*;

#[test]
fn the_example_plugins_do_their_work() {
    let count = ["run", &guest("wordcount"), "-i", r#"{"text": "to be or not to be"}"#, "--config", "top=1"];
    assert_eq!(wexec(&count).finish().exits(0).stdout, "{\"words\":6,\"top\":[[\"be\",2]]}\n");
    assert_eq!(wexec(&["run", &guest("markdown"), "--text"]).feed("# Hi").exits(0).line(), "<h1>Hi</h1>\n");
    assert_eq!(wexec(&["run", &guest("redact")]).feed(r#"["a@b.org"]"#).exits(0).line(), json!(["[redacted]"]));
}

#[test]
fn a_plugin_has_stdout_for_its_result_alone() {
    let act = |steps: Value| wexec(&["run", &guest("probe"), "-f", "act", "-i", &steps.to_string()]).finish();
    let finished = act(json!([{"print": "noise"}, {"return": 7}])).exits(0);
    assert_eq!((&*finished.stdout, &*finished.stderr), ("7\n", "noise\n"));
    assert_eq!(act(json!([{"fail": "no"}])).exits(1).stderr, "wexec: error: it was told to fail: no\n");
    assert_mentions(act(json!([{"panic": "ouch"}])).exits(134).stderr, &["panic", "lib.rs:", "ouch"]);
    assert_mentions(act(json!(["trap"])).exits(134).stderr, &["abort_on_purpose"]);
}

#[test]
fn raw_bytes_pass_as_they_are() {
    let echo = ["run", &guest("probe"), "-f", "echo"];
    assert_eq!(wexec(&echo).feed("\u{feff}not json\r\n").exits(0).stdout, "\u{feff}not json\r\n");
    assert_eq!(wexec(&echo).arg("--json").feed([0xff, 0]).exits(0).line()["output_base64"], "/wA=");
}

#[test]
fn stdin_is_left_alone_when_the_function_takes_none() {
    let finished =
        shell(r#"wexec run "$1" -f count; wexec run "$2" -- say hi; cat"#, &[&guest("probe"), &guest("tool")])
            .feed("rest");
    assert_eq!(finished.exits(0).stdout, "1\nhi\nrest");
}

#[test]
fn a_command_streams_in_both_directions() {
    let mut running =
        wexec(&["run", &guest("tool"), "--", "say", "ready", "line", "warn", "careful", "exit", "3"]).start();
    assert_eq!(running.read_line(), "ready\n");
    running.send("ping");
    assert_eq!(running.read_line(), "ping\n");
    assert_eq!(running.finish().exits(3).stderr, "careful\n");

    let large = "0123456789\n".repeat(500_000);
    assert!(wexec(&["run", &guest("tool"), "--", "cat"]).feed(&large).exits(0).stdout == format!("{large}[5500000]\n"));
}

#[test]
fn bad_input_gets_one_line_that_names_the_cause() {
    let (folder, count) = (folder(), guest("wordcount"));
    let module = std::fs::read(&count).unwrap();
    let file = |name, contents: &[u8]| write(&folder, name, contents);
    let cases: [(&[&str], i32, &[&str]); 20] = [
        (&["missing.wasm"], 127, &["`missing.wasm` does not exist", "check the path"]),
        (&[&file("empty.wasm", b"")], 126, &["is empty", "again"]),
        (&[&file("cut.wasm", &module[..module.len() / 2])], 126, &["ends too early", "again"]),
        (&[&file("stub.wasm", &module[..6])], 126, &["ends too early"]),
        (&[&file("page.wasm", b"\n<!DOCTYPE html><html>")], 126, &["HTML", "raw file"]),
        (&[&file("lfs.wasm", b"version https://git-lfs.github.com/spec/v1\n")], 126, &["Git LFS", "git lfs pull"]),
        (&[&file("bad.wat", b"(module\n (func oops))")], 126, &["wasm text", "line 2 column 8"]),
        (&[&within(&folder, "")], 126, &["is a folder", ".wasm"]),
        (&[&count, "-f", "cuont"], 127, &["no function `cuont`", "`count`"]),
        (&[&guest("probe")], 2, &["`act`", "`echo`", "-f"]),
        (&[&count, "-i", "{\n  text: 1}"], 1, &["line 2 column 3", "--text"]),
        (&[&count, "-i", r#"{"text": 1}"#], 1, &["invalid_input", "field `text`", "expected a string"]),
        (&[&count], 1, &["empty", "-i"]),
        (&[&count, "--input-file", "nowhere.json"], 2, &["nowhere.json"]),
        (&[&count, "--timeout", "banana"], 2, &["banana", "--timeout", "500ms"]),
        (&[&count, "--memory", "lots"], 2, &["lots", "64MiB"]),
        (&[&count, "--dir", "nowhere"], 2, &["cannot grant `nowhere`"]),
        (&[&count, "{}"], 2, &["`-i`", "`--`"]),
        (&[&count, "--stack", "2GiB"], 126, &["at most 1 GiB"]),
        (&[&count, "--", "argument"], 2, &["only a command"]),
    ];
    for (arguments, code, parts) in cases {
        let finished = wexec(&["run"]).args(arguments).finish().exits(code);
        assert_eq!((finished.stderr.lines().count(), &*finished.stdout), (1, ""), "{finished:?}");
        assert_mentions(finished.stderr, parts);
    }
}

#[test]
fn an_input_file_is_read_however_it_was_saved() {
    let (folder, text) = (folder(), "{\r\n  \"text\": \"één twee\"\r\n}");
    let run = |contents: &[u8]| {
        wexec(&["run", &guest("wordcount"), "--input-file", &write(&folder, "in.json", contents)]).finish()
    };
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in [text.as_bytes(), format!("\u{feff}{text}").as_bytes(), &utf16] {
        assert_eq!(run(contents).exits(0).line()["top"], json!([["twee", 1], ["één", 1]]));
    }
    assert_mentions(run(b"\x1f\x8b\x08\0\0").exits(1).stderr, &["gzip"]);
    assert_mentions(run(b"a,b\n1,2\n").exits(1).stderr, &["CSV"]);
    assert_mentions(run(b"{}\n{}\n").exits(1).stderr, &["wexec map"]);
    assert_mentions(
        run(format!("{}{}", "[".repeat(100_000), "]".repeat(100_000)).as_bytes()).exits(1).stderr,
        &["nested"],
    );
}

#[test]
fn one_signal_stops_the_guest_and_leaves_no_worker() {
    for (sent, code) in [
        (Signal::SIGINT, 130),
        (Signal::SIGTERM, 143),
        #[cfg(windows)]
        (Signal::SIGBREAK, 130),
    ] {
        for blocked in [&["sleep", "3600000"][..], &["line"]] {
            let mut running =
                wexec(&["run", &guest("tool"), "--timeout", "none", "--", "say", "up"]).args(blocked).start();
            running.read_line();
            let workers = children(running.pid());
            signal(running.pid(), sent);
            assert_mentions(
                running.finish().exits(code).stderr,
                &["cancelled", if code == 130 { "SIGINT" } else { "SIGTERM" }],
            );
            assert!(!workers.is_empty() && workers.iter().all(|&pid| !is_alive(pid)));
        }
    }
}

#[test]
fn a_closed_stdout_ends_the_run_quietly() {
    let finished =
        shell(r#"wexec run "$1" --timeout none | head -c 1; exit "${PIPESTATUS[0]}""#, &[&wat("flood")]).finish();
    assert_eq!(finished.exits(141).stderr, "");
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let finished = shell(r#"wexec run "$1" -- say hi > /dev/full"#, &[&guest("tool")]).finish();
    assert_mentions(finished.exits(125).stderr, &["No space left"]);
}

#[test]
fn text_from_a_guest_cannot_carry_terminal_escapes() {
    for step in ["fail", "panic", "log"] {
        let steps = json!([{step: "a\u{1b}[2J\u{9b}b"}]).to_string();
        let stderr = wexec(&["run", &guest("probe"), "-v", "-f", "act", "-i", &steps]).finish().stderr;
        assert_mentions(stderr, &[r"a\u{1b}[2J\u{9b}b"]);
    }
    let folder = folder();
    let named = write(&folder, "named.wat", r#"(module (import "\1b[1m" "x" (func)) (func (export "\1b[2J")))"#);
    for subcommand in ["run", "inspect"] {
        let finished = wexec(&[subcommand, &named]).finish();
        assert_mentions(finished.stdout.clone() + &finished.stderr, &[r"\u{1b}[1m"]);
        assert!(!(finished.stdout + &finished.stderr).contains('\x1b'));
    }
}

#[test]
fn log_records_reach_stderr_only_on_request() {
    let log = ["run", &guest("probe"), "-f", "act", "-i", r#"[{"log": "a record"}]"#];
    assert_eq!(wexec(&log).finish().exits(0).stderr, "");
    assert_mentions(wexec(&log).arg("-v").finish().exits(0).stderr, &["INFO", "a record", "a worker started"]);
}

#[test]
fn a_worker_that_is_started_by_hand_prints_its_usage() {
    assert_mentions(
        shell("exec -a wexec-worker wexec 0 one", &[]).finish().exits(2).stderr,
        &["usage: wexec-worker <worker_id>"],
    );
}
