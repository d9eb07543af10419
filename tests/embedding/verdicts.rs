//! A verdict names the real cause, and keeps what the guest printed.

use crate::fixture::*;
use std::fs;

fn verdict(module: &str, flags: &[&str], code: i32) -> Value {
    wexec(&["run", module, "--json"]).args(flags).finish().exits(code).line()
}

#[test]
fn a_maximum_in_the_module_is_not_blamed_on_the_memory_limit() {
    let folder = folder();
    let table = r#"(module (table 1 5 funcref) (func (export "_start") (drop (table.grow (ref.null func) (i32.const 9))) unreachable))"#;
    for (module, cause) in
        [(wat("own-maximum"), "own maximum of 256 KiB"), (write(&folder, "t.wat", table), "5 elements")]
    {
        let line = verdict(&module, &["--memory", "1GiB"], 137);
        assert_eq!(line["status"], "memory_limit");
        assert_mentions(&line["error"], &[cause]);
        assert!(!line["error"].to_string().contains("1 GiB"));
    }
    assert_mentions(&verdict(&wat("own-maximum"), &["--memory", "128KiB"], 137)["error"], &["its 128 KiB limit"]);
}

#[test]
fn an_exit_after_a_refusal_of_memory_says_so() {
    let (module, cause) = (wat("refused-then-exit"), ["refused memory at its 8 MiB limit"]);
    let mapped = wexec(&["map", &module, "--memory", "8MiB"]).feed("x\n").exits(1).line();
    for line in [verdict(&module, &["--memory", "8MiB"], 2), mapped] {
        assert_eq!((&line["status"], &line["exit_code"]), (&json!("exit"), &json!(2)));
        assert_mentions(&line["error"], &cause);
    }
    assert_mentions(wexec(&["run", &module, "--memory", "8MiB"]).finish().exits(2).stderr, &cause);
}

#[test]
fn a_number_that_json_cannot_hold_is_named_and_not_turned_into_null() {
    for (module, function) in [(wat("not-finite"), "ratio"), (guest("probe"), "ratio")] {
        for (input, name) in [("[1, 0]", "`inf`"), ("[-1, 0]", "`-inf`"), ("[0, 0]", "`NaN`")] {
            let line = verdict(&module, &["-f", function, "-i", input], 1);
            assert_eq!(line["status"], "invalid_output");
            assert_mentions(&line["error"], &[name]);
        }
    }
    let probe = probe(&pool(1));
    assert_eq!(probe.call::<_, Value>("value", &[Some(f32::NAN)]).unwrap_err().status(), Status::InvalidInput);
    let exact = probe.function::<(f64, f64), Vec<f64>>("ratio").unwrap().postcard();
    assert_eq!(exact.call(&(1.0, 0.0)).unwrap(), [f64::INFINITY]);
}

#[test]
fn text_that_a_limit_cuts_inside_a_character_stays_text() {
    for limit in ["9", "10", "11"] {
        let line = verdict(&wat("cut-character"), &["--max-output", limit], 137);
        assert_eq!((&line["status"], &line["stdout"]), (&json!("output_limit"), &json!("€€€")));
    }
    // A guest that finished has printed exactly these bytes.
    let line = verdict(&guest("probe"), &["-f", "act", "-i", r#"[{"print_bytes": [97, 226]}]"#], 0);
    assert_eq!(line["stderr_base64"], "YeI=");
}

#[test]
fn what_init_printed_comes_with_its_failure() {
    let module = wat("init-prints-and-traps");
    let batch = wexec(&["batch"]).feed(json!({"module": module}).to_string()).exits(1).line();
    for line in [verdict(&module, &["-i", "null"], 126), batch] {
        assert_eq!((&line["status"], &line["stderr"]), (&json!("load_error"), &json!("bad row 17\n")));
        assert_mentions(&line["backtrace"], &["read_table"]);
    }
    for command in ["run", "map"] {
        assert_mentions(wexec(&[command, &module]).feed("null").exits(126).stderr, &["bad row 17", "read_table"]);
    }
    assert_mentions(pool(1).load(&module).unwrap_err(), &["bad row 17"]);
}

#[test]
fn max_failures_counts_results_that_are_not_json() {
    let flags = ["-f", "two_records", "--max-failures", "3", "-j1"];
    let finished = wexec(&["map", &wat("forger")]).args(flags).feed("1\n".repeat(1000)).exits(3);
    assert_eq!(finished.statuses(), ["invalid_output"; 3]);
}

#[test]
fn a_disk_that_takes_no_more_is_not_blamed_on_the_record() {
    // Past `ulimit -f`, a write fails as it does on a full disk.
    let job = |path: &str| json!({"module": guest("tool"), "files": {path: "x".repeat(9 << 20), "a": ""}}).to_string();
    let status = |path| shell("ulimit -f 8192; wexec batch", &[]).feed(job(path)).exits(1).line();
    assert_eq!(status("large")["status"], "internal_error");
    assert_mentions(&status("large")["error"], &["cannot put `large` in the scratch folder"]);
    assert_eq!(status("a/b")["status"], "invalid_input");
}

#[test]
fn too_low_a_limit_on_processes_is_an_error_and_no_panic() {
    let folder = folder();
    succeed(std::process::Command::new("cp").arg(binary()).arg(wat("copy-stdin")).arg(folder.path()));
    let_everyone_write(folder.path());
    let mut codes = Vec::new();
    for limit in 1..=12 {
        let mut map = shell("ulimit -u $1; exec ./wexec map copy-stdin.wat", &[&limit.to_string()]);
        // The limit does not hold for root.
        leave_root(&mut map, 60_000 + std::process::id() % 5000);
        let finished = map.current_dir(&folder).env("WEXEC_CACHE_DIR", within(&folder, "cache")).feed("a\nb\n");
        assert!([0, 125].contains(&finished.code) && !finished.stderr.contains("panicked"), "{limit}: {finished:?}");
        codes.push(finished.code);
    }
    assert_eq!(codes[0], 125);
}

#[test]
fn resuming_warns_when_a_read_only_grant_has_changed() {
    let folder = folder();
    fs::create_dir_all(folder.path().join("tables/deep")).unwrap();
    write(&folder, "tables/deep/rates", "1");
    let resume = |records: &str, grant: &str| {
        write(&folder, "in.jsonl", records);
        let flags = ["-f", "value", "in.jsonl", "-o", &format!("{}.jsonl", grant.len()), "--resume", "--dir", grant];
        wexec(&["map", &guest("probe")]).args(flags).current_dir(&folder).finish().exits(0).stderr
    };
    // The second grant holds the run's own input and output.
    for grant in ["tables", "."] {
        resume("1\n", grant);
        assert!(!resume("1\n2\n", grant).contains("warning"), "{grant}");
        write(&folder, "tables/deep/rates", grant.repeat(2));
        assert_mentions(resume("1\n2\n3\n", grant), &["warning", &format!("`{grant}` have changed")]);
    }
}
