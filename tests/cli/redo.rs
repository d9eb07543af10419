//! `--redo-failed`: only failures run again, and the file ends as that of a run without them.

use crate::fixture::*;
use std::fs;
use tempfile::TempDir;

/// Every seventh record fails for as long as the guest has no `/stage`, and marks a file there when it runs. Each has its
/// own, since Wine loses some of what two workers append to one file at once.
fn prepare(records: u64) -> TempDir {
    let folder = folder();
    fs::create_dir(folder.path().join("stage")).unwrap();
    let record = |n: u64| {
        let result = json!({"return": vec![json!({"n": n}); (n % 3) as usize]});
        match n {
            10 => json!([{"fail": "always"}]),
            _ if n.is_multiple_of(7) => json!([{"mark": format!("/stage/{n}")}, result]),
            _ => json!([result]),
        }
    };
    write(&folder, "in", (0..records).map(|n| format!("{}\n", record(n))).collect::<String>());
    folder
}

const MENDED: &str = "--dir-rw stage::/stage";
const MODES: [&str; 3] = ["", "--values --flatten", "--values --flatten --output-format csv"];

/// Counts the marks, and removes them.
fn runs(folder: &TempDir) -> usize {
    let take = |file: fs::DirEntry| {
        let count = fs::read(file.path()).unwrap().len();
        fs::remove_file(file.path()).unwrap();
        count
    };
    fs::read_dir(folder.path().join("stage")).unwrap().flatten().map(take).sum()
}

#[test]
fn only_failures_run_again_and_the_rest_of_an_interrupted_run() {
    let folder = prepare(700);
    let run = |flags: String| map_in(&folder, "act", &flags);
    for mode in MODES {
        run(format!("in {mode} {MENDED} -o whole --failed whole-failed --overwrite")).finish().exits(1);
        assert_eq!(runs(&folder), 100);
        for (input, stop, code) in [("in", "", 1), ("in", "--max-failures 30", 3), ("-", "", 1)] {
            let flags = format!("{input} {mode} -o out --failed failed");
            run(format!("{flags} --overwrite {stop}")).feed(read(&folder, "in")).exits(code);
            let redone = run(format!("{flags} --redo-failed {MENDED}")).feed(read(&folder, "in")).exits(1);
            assert_eq!(read(&folder, "out"), read(&folder, "whole"), "{flags}");
            assert_eq!((read(&folder, "failed"), runs(&folder)), (read(&folder, "whole-failed"), 100));
            assert!(code == 3 || redone.stderr.contains("101 jobs"), "{redone:?}");

            // It can be resumed, and redone again.
            for (flag, jobs) in [("--resume", "0 jobs"), ("--redo-failed", "1 job ")] {
                let again = run(format!("{flags} {flag} {MENDED}")).feed(read(&folder, "in")).exits(1);
                assert_mentions(again.stderr, &[jobs]);
                assert_eq!(read(&folder, "out"), read(&folder, "whole"));
            }
        }
    }
    assert!(fs::read_dir(&folder).unwrap().flatten().all(|it| !it.file_name().to_string_lossy().contains("wexec-")));
}

#[test]
fn the_module_may_have_changed_but_not_the_input_or_the_shape_of_lines() {
    let folder = folder();
    let divide = |body: &str| format!("(module (func (export \"f\") (param i32) (result i32) {body}))");
    write(&folder, "m.wat", divide("(i32.div_u (i32.const 6) (local.get 0))"));
    write(&folder, "in", "0\n2\n0\n3\n");
    let run =
        |flags: &str| wexec(&["map", "m.wat", "in", "-o", "out"]).args(flags.split(' ')).current_dir(&folder).finish();
    run("--values").exits(1);
    write(&folder, "m.wat", divide("(i32.const -1)"));
    write(&folder, "mine", "precious");
    assert_mentions(run("--values --resume").exits(2).stderr, &["module has changed", "--redo-failed"]);
    assert_mentions(run("--redo-failed").exits(2).stderr, &["`--values`"]);
    assert_mentions(run("--values --redo-failed --failed mine").exits(2).stderr, &["not empty"]);
    write(&folder, "in", "0\n2\n0\n4\n");
    assert_mentions(run("--values --redo-failed").exits(2).stderr, &["input has changed"]);
    assert_eq!(read(&folder, "out"), "3\n2\n");
    write(&folder, "in", "0\n2\n0\n3\n");
    run("--values --redo-failed").exits(0);
    assert_eq!(read(&folder, "out"), "-1\n3\n-1\n2\n");
}

#[test]
fn a_higher_input_limit_or_an_encoding_may_be_the_mend() {
    let folder = folder();
    write(&folder, "in.csv", [&b"k\r\na\r\n\xe9\r\n"[..], &[b'x'; 50], b"\r\nb\r\n"].concat());
    let run = |flags: &str| {
        map_in(&folder, "value", &format!("in.csv --values --output-format csv -o out.csv {flags}")).finish()
    };
    run("--max-input 20").exits(1);
    run("--redo-failed").exits(1);
    run("--redo-failed --encoding latin1").exits(0);
    run("--resume --encoding latin1").exits(0);
    assert_eq!(read(&folder, "out.csv"), format!("k\na\né\n{}\nb\n", "x".repeat(50)));
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let (folder, mut random) = (prepare(rounds(14_000)), Random(18));
    // The last record holds the run up until it has been killed once.
    write(&folder, "in", read(&folder, "in") + r#"[{"mark": "/stage/ran"}, {"await": "/stage/go"}]"#);
    let go = write(&folder, "stage/go", "");
    let len = |name: &str| folder.path().join(name).metadata().map_or(0, |file| file.len());
    for mode in MODES {
        let run = |flags: &str| map_in(&folder, "act", &format!("in {mode} {flags}"));
        run(&format!("{MENDED} -o whole --failed whole-failed --overwrite")).finish().exits(1);
        run("-o out --failed failed --overwrite").finish().exits(1);
        let (before, whole) = (read(&folder, "out"), read(&folder, "whole"));
        fs::remove_file(&go).unwrap();
        loop {
            let goal = len("out.wexec-redo") + random.below(len("whole") / 4);
            let mut running = run(&format!("{MENDED} -o out --failed failed --redo-failed")).start();
            eventually("progress", || len("out.wexec-redo") > goal || running.child.try_wait().unwrap().is_some());
            kill(&mut running.child);
            let (code, out) = (running.finish().code, read(&folder, "out"));
            assert!(out == before || out == whole, "{mode}");
            if code != -1 {
                break;
            }
            fs::write(&go, "").unwrap();
        }
        assert!(read(&folder, "out") == whole, "{mode}");
        assert_eq!(read(&folder, "failed"), read(&folder, "whole-failed"));
    }
}

#[test]
fn a_swap_that_was_cut_short_is_completed() {
    let folder = prepare(20);
    let run = |flags: &str| map_in(&folder, "act", &format!("in -o out --failed failed {flags}")).finish().exits(1);
    let state = || ["out", "failed", "out.resume"].map(|name| (name, read(&folder, name)));
    run("--overwrite");
    let old = state();
    run(&format!("--redo-failed {MENDED}"));
    let new = state();
    for renamed in 0..3 {
        for ((name, old), (_, new)) in old.iter().zip(&new).skip(renamed) {
            write(&folder, name, old);
            write(&folder, &format!("{name}.wexec-{}", if *name == "out.resume" { "ready" } else { "redo" }), new);
        }
        assert_mentions(run(&format!("--resume {MENDED}")).stderr, &["0 jobs"]);
        assert_eq!(state(), new);
    }
}
