//! `-o FILE --resume`: every record is there exactly once, and nothing is lost.

use crate::fixture::*;
use std::fs;
use std::process::Command;
use tempfile::TempDir;

struct Run(TempDir);

impl Run {
    fn new(records: u64) -> Self {
        let folder = folder();
        let record =
            |n| if n % 97 == 0 { format!("[{{\"fail\": \"{n}\"}}]\n") } else { format!("[{{\"return\": {n}}}]\n") };
        write(&folder, "in", (0..records).map(record).collect::<String>());
        fs::copy(guest("probe"), folder.path().join("module.wasm")).unwrap();
        Self(folder)
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = wexec(&["map", "module.wasm", "in", "-f", "act"]);
        command.args(flags.split(' ')).current_dir(&self.0);
        command
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap_or_default()
    }

    fn len(&self, name: &str) -> u64 {
        self.0.path().join(name).metadata().map_or(0, |file| file.len())
    }
}

#[test]
fn a_run_that_is_killed_and_resumed_equals_an_unbroken_one() {
    let (run, mut random) = (Run::new(rounds(30_000)), Random(6));
    for mode in ["-j2", "--values", "--unordered"] {
        run.command(&format!("-o whole --failed whole-failed --overwrite {mode}")).finish().exits(1);
        ["out", "out.resume", "failed"].iter().for_each(|name| drop(fs::remove_file(run.0.path().join(name))));
        let mut kills = 0;
        let last = loop {
            let goal = run.len("out") + random.below(run.len("whole") / 5);
            let mut running = run.command(&format!("-o out --failed failed --resume {mode}")).start();
            // Failures go to stderr, which must not fill up.
            drop(running.child.stderr.take());
            eventually("progress", || run.len("out") > goal || running.child.try_wait().unwrap().is_some());
            kill(&mut running.child);
            match running.finish().code {
                -1 => kills += 1,
                code => break code,
            }
            // As if the kill had come in the middle of a write.
            let file = fs::File::options().write(true).open(run.0.path().join("out")).unwrap();
            file.set_len(run.len("out").saturating_sub(random.below(30))).unwrap();
        };
        assert!(last == 1 && kills >= 2, "exit {last} after {kills} kills");
        let contents = |name| {
            let mut lines: Vec<_> = run.read(name).split_inclusive('\n').map(str::to_owned).collect();
            lines.sort_by_key(|line| (mode == "--unordered").then(|| line.clone()));
            lines
        };
        assert!(contents("out") == contents("whole") && contents("failed") == contents("whole-failed"), "{mode}");
    }
}

#[test]
fn ctrl_c_leaves_whole_lines_and_says_how_to_resume() {
    let run = Run::new(200);
    write(&run.0, "in", run.read("in") + "[{\"await\": \"/go\"}, {\"return\": \"late\"}]\n[]\n");
    let running = run.command("-o out --dir .::/").start();
    eventually("the first lines", || run.read("out").lines().count() == 200);
    assert_mentions(run.command("-o out --resume").finish().exits(2).stderr, &["another run"]);
    signal(running.pid(), Signal::SIGINT);
    assert_mentions(running.finish().exits(130).stderr, &["--resume"]);
    assert_eq!(json_lines(&run.read("out")).len(), 200);

    write(&run.0, "go", "");
    write(&run.0, "out", run.read("out") + "{\"index\":200,\"sta");
    assert_mentions(run.command("-o out --dir .::/ --resume").finish().exits(1).stderr, &["2 jobs", "200 more"]);
    assert_eq!(json_lines(&run.read("out"))[200], json!({"index": 200, "status": "ok", "output": "late"}));
}

#[test]
fn a_run_continues_after_the_disk_was_full() {
    let run = Run::new(40_000);
    let limited = shell("ulimit -f 1200; wexec map module.wasm in -f act -o out", &[]).current_dir(&run.0).finish();
    assert_mentions(limited.exits(125).stderr, &["cannot write to `out`", "--resume"]);
    assert!((1..40_000).contains(&json_lines(&run.read("out")).len()));
    run.command("-o out --resume").finish().exits(1);
    assert!(run.read("out") == run.command("-j2").finish().stdout);
}

#[test]
fn resuming_is_refused_when_anything_that_counted_has_changed() {
    type Change = fn(&Run) -> &'static str;
    let changes: [(Change, &str); 10] = [
        (
            |run| {
                (
                    write(&run.0, "module.wasm", [fs::read(guest("probe")).unwrap(), b"\0\x02\x01a".to_vec()].concat()),
                    "-j2",
                )
                    .1
            },
            "module has changed",
        ),
        (|run| (write(&run.0, "in", run.read("in").replace(": 5}", ": 6}")), "-j2").1, "input has changed"),
        (|run| (write(&run.0, "in", "[]\n"), "-j2").1, "shorter"),
        (|run| (write(&run.0, "out", run.read("out").replace(":5}", ":6}")), "-j2").1, "lines have been changed"),
        (|run| (write(&run.0, "out", run.read("out") + "mine\n"), "-j2").1, "added"),
        (|run| (write(&run.0, "out.resume", ""), "-j2").1, "`out.resume` is missing"),
        (|run| (write(&run.0, "out", "my notes\n"), "-j2").1, "lines have been changed"),
        (|run| (write(&run.0, "mine", "precious"), "--failed mine").1, "--failed"),
        (|_| "--dir .", "--dir"),
        (|_| "--config a=b", "--config"),
    ];
    for (change, cause) in changes {
        let run = Run::new(10);
        run.command("-o out").finish().exits(1);
        let flags = change(&run);
        let before = run.read("out");
        assert_mentions(
            run.command(&format!("-o out --resume {flags}")).finish().exits(2).stderr,
            &["cannot resume", cause],
        );
        assert_eq!(run.read("out"), before);
    }
}

#[test]
fn resuming_is_refused_when_failed_records_have_been_lost() {
    let run = Run::new(10);
    run.command("-o out --failed failed").finish().exits(1);
    write(&run.0, "failed", "");
    assert_mentions(
        run.command("-o out --failed failed --resume").finish().exits(2).stderr,
        &["`failed` has lost records"],
    );
}

#[test]
fn failed_records_can_be_piped_back_into_their_own_file() {
    let run = Run::new(0);
    let records = "[\"trap\", \"with a field that is wrong, and long enough to fill a pipe\"]\n".repeat(10_000);
    write(&run.0, "failed", &records);
    shell("cat failed | wexec map module.wasm -f act --failed failed --overwrite", &[])
        .current_dir(&run.0)
        .finish()
        .exits(1);
    assert!(run.read("failed") == records);
}

#[test]
fn records_for_which_no_worker_starts_are_left_for_the_resume() {
    let run = Run::new(10);
    assert_mentions(
        run.command("-o out --scratch /")
            .envs([("TMPDIR", "/nowhere"), ("TMP", "/nowhere")])
            .finish()
            .exits(125)
            .stderr,
        &["cannot start a worker"],
    );
    run.command("-o out --scratch / --resume").finish().exits(1);
    assert!(run.read("out") == run.command("-j2").finish().stdout);
}

#[test]
fn a_batch_is_not_resumed_with_a_changed_module() {
    let folder = folder();
    let module = write(&folder, "a.wat", command(""));
    let jobs = format!("{}\n", json!({"module": module}));
    let resume = |jobs: &str| wexec(&["batch", "-o", &within(&folder, "out"), "--resume"]).feed(jobs);
    resume(&jobs).exits(0);
    assert_mentions(resume(&jobs.repeat(3)).exits(0).stderr, &["2 jobs"]);
    write(&folder, "a.wat", command("nop"));
    assert_mentions(resume(&jobs.repeat(4)).exits(2).stderr, &["a.wat` has changed"]);
}

#[test]
fn no_file_is_overwritten_unasked_and_the_input_never_is() {
    let run = Run::new(10);
    let input = run.read("in");
    write(&run.0, "mine", "precious");
    write(&run.0, "other.resume", "precious");
    fs::hard_link(run.0.path().join("in"), run.0.path().join("alias")).unwrap();
    for (flags, cause) in [
        ("-o mine", "--overwrite"),
        ("--failed mine", "--overwrite"),
        ("-o new --resume --failed mine", "--overwrite"),
        ("-o other", "`other.resume` is not empty"),
        ("-o in --overwrite", "the input"),
        ("-o alias --resume", "the input"),
        ("-o mine --overwrite --failed in", "the input"),
        ("-o module.wasm --overwrite", "the module"),
    ] {
        assert_mentions(run.command(flags).finish().exits(2).stderr, &[cause]);
    }
    for script in ["wexec map module.wasm -f act -o in --overwrite < in", "wexec map module.wasm in -f act >> in"] {
        assert_mentions(shell(script, &[]).current_dir(&run.0).finish().exits(2).stderr, &["the input"]);
    }
    assert_eq!((run.read("in"), run.read("mine")), (input, "precious".to_owned()));
    run.command("-o mine --overwrite").finish().exits(1);
    assert_eq!(json_lines(&run.read("mine")).len(), 10);
}

/// These files were written by format 1. Every later release has to resume them, so never change them.
#[test]
fn resume_state_of_format_1_is_picked_up() {
    let folder = folder();
    for name in ["double.wat", "in.jsonl", "out.jsonl", "out.jsonl.resume"] {
        fs::copy(root().join("tests/data/resume-1").join(name), folder.path().join(name)).unwrap();
    }
    let finished =
        wexec(&["map", "double.wat", "in.jsonl", "-o", "out.jsonl", "--resume"]).current_dir(&folder).finish();
    assert_mentions(finished.exits(1).stderr, &["2 jobs", "3 more were done before resuming, of which 1 failed"]);
    assert_eq!(json_lines(&fs::read_to_string(folder.path().join("out.jsonl")).unwrap())[4]["output"], 10);
}
