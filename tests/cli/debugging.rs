//! What tells an author why a job failed or was slow: backtraces, profiles, stand-ins, logs and progress.

use crate::fixture::*;

#[test]
fn a_panic_and_each_limit_say_where_the_guest_was() {
    let pool = pool(1);
    let metered = pool.plugin(guest("probe")).limits(Limits::default().fuel(u64::MAX)).load().unwrap();
    for (step, limits, status) in [
        (json!({"panic": "x"}), Limits::default(), Status::Panic),
        (json!("spin"), timeout(300), Status::Timeout),
        (json!({"sleep_ms": 3_600_000}), timeout(300), Status::Timeout),
        (json!("spin"), Limits::default().cpu_time(ms(20)), Status::CpuLimit),
        (json!("spin"), Limits::default().fuel(1_000_000), Status::FuelLimit),
        (json!({"hog": 64}), Limits::default().memory(16 << 20), Status::MemoryLimit),
    ] {
        let outcome = act(&metered).job(&json!([step])).limits(limits).run();
        assert_eq!(outcome.status(), status);
        let frames = outcome.backtrace().unwrap_or_else(|| panic!("{status} has no backtrace"));
        assert!(frames.contains("act") && !frames.contains("panicking"), "{status}:\n{frames}");
    }
    assert_eq!(act(&metered).job(&json!([{"fail": "x"}])).run().backtrace(), None);

    let folder = folder();
    let module =
        write(&folder, "m.wat", r#"(module (func $slow (loop (br 0))) (func $main (export "_start") (call $slow)))"#);
    let run = || wexec(&["run", &module, "--timeout", "200ms"]);
    assert_mentions(run().finish().exits(124).stderr, &["0: slow\n", "1: main"]);
    assert_eq!(run().arg("--json").finish().line()["backtrace"], "  0: slow\n  1: main");
}

#[test]
fn a_profile_has_samples_of_the_slow_function_even_after_a_timeout() {
    let folder = folder();
    let module =
        write(&folder, "m.wat", r#"(module (func $slow (loop (br 0))) (func $main (export "_start") (call $slow)))"#);
    let run = |path: &str| wexec(&["run", &module, "--cpu-time", "100ms", "--profile", path]).finish();
    run(&write(&folder, "profile.json", "old")).exits(124);
    let profile: Value = serde_json::from_str(&read(&folder, "profile.json")).unwrap();
    let thread = &profile["threads"][0];
    assert!(profile["meta"]["preprocessedProfileVersion"].is_u64() && thread["samples"]["length"].as_u64() > Some(0));
    assert_mentions(&thread["stringArray"], &["slow", "main"]);
    assert_mentions(run(&module).exits(2).stderr, &["it is the module"]);
    assert_mentions(run("/nowhere/profile.json").exits(2).stderr, &["cannot write"]);

    let act = act(&probe(&pool(1)));
    assert!(act.job(&json!([])).run().profile().is_none() && act.job(&json!([])).profile().run().profile().is_some());
}

#[test]
fn a_flag_stands_in_for_a_host_function() {
    let run = |flags: &[&str]| wexec(&["run", &guest("caller"), "-f", "ask", "-i", "\"k\""]).args(flags).finish();
    assert_mentions(run(&[]).exits(126).stderr, &["lookup", "--host-fn"]);
    assert_eq!(run(&["--host-fn", "lookup=\"a=b\"", "--host-fn", "repeat=null"]).exits(0).line(), "a=b");
    assert_mentions(run(&["--host-fn", "lookup=text"]).exits(2).stderr, &["not JSON", "quotes"]);
}

#[test]
fn log_lines_name_their_record_and_the_summary_names_the_slowest() {
    let input = "[]\n\n[{\"log\": \"hello\"}, {\"sleep_ms\": 1000}]\n[]\n";
    let stderr = map_in(&folder(), "act", "-v").feed(input).exits(0).stderr;
    assert_mentions(stderr.lines().find(|line| line.contains("hello")).unwrap(), &["index=1", "line=3"]);
    assert_mentions(stderr, &["the slowest was line 3"]);
    // Its plugin is loaded after the line has been read.
    let job = json!({"id": "first", "module": guest("probe"), "function": "act", "input": [{"log": "hello"}]});
    let stderr = wexec(&["batch", "-v"]).feed(job.to_string()).exits(0).stderr;
    assert_mentions(stderr.lines().find(|line| line.contains("hello")).unwrap(), &["line=1", "first"]);
}

#[test]
#[cfg_attr(no_script, ignore = "needs script")]
fn the_bar_counts_an_earlier_run_and_says_which_line_it_waits_for() {
    let stage = Stage::new();
    write(&stage.0, "in", "[]\n[{\"fail\": \"x\"}]\n");
    let flags = "in -o out --resume --dir .::/";
    map_in(&stage.0, "act", flags).finish().exits(1);
    write(&stage.0, "in", read(&stage.0, "in") + "[]\n[{\"await\": \"/go\"}]\n[]\n");
    let line = format!("wexec map {} -f act {flags}", guest("probe"));
    let mut running = on_terminal(&stage.0, &line).start();
    let mut shown = Vec::new();
    while !String::from_utf8_lossy(&shown).contains("3 done, 1 failed, waiting for line 4") {
        assert!(std::io::BufRead::read_until(running.stdout.as_mut().unwrap(), b'\r', &mut shown).unwrap() > 0);
    }
    assert_mentions(String::from_utf8_lossy(&shown), &["60%"]);
    stage.touch("go");
    running.finish().exits(1);
}

#[test]
#[cfg_attr(no_script, ignore = "needs script")]
fn a_terminal_gets_no_bar_from_a_quiet_run_or_a_co_process_and_a_hint_when_it_is_read() {
    let (folder, probe) = (folder(), guest("probe"));
    map_in(&folder, "act", "").feed("[]").exits(0);
    write(&folder, "in", "[{\"sleep_ms\": 300}]\n");
    write(&folder, "jobs", json!({"module": probe, "function": "act", "input": [{"sleep_ms": 300}]}).to_string());
    let shown = |line: &str| on_terminal(&folder, line).finish().exits(0).stdout;
    assert_mentions(shown("wexec batch jobs > /dev/null"), &["0 done"]);
    assert!(!shown("cat jobs | wexec batch | cat > /dev/null").contains("done"));
    assert!(!shown(&format!("wexec map {probe} -f act in --quiet > /dev/null")).contains(['%', ':']));
    assert_mentions(shown(&format!("wexec map {probe} -f act")), &["Ctrl-D"]);
}

#[test]
fn an_interrupted_batch_answers_every_line_that_it_has_started() {
    let stage = Stage::new();
    let mut batch = wexec(&["batch", "-j", "2", "--dir-rw", &within(&stage.0, "::/")]).start();
    // The third only starts once the second has ended.
    for (id, steps) in
        [json!([{"touch": "/a"}, "spin"]), json!([]), json!([{"touch": "/b"}, "spin"])].iter().enumerate()
    {
        batch.send(json!({"id": id, "module": guest("probe"), "function": "act", "input": steps}));
    }
    ["a", "b"].iter().for_each(|name| stage.await_file(name));
    signal(batch.pid(), Signal::SIGINT);
    let finished = batch.finish().exits(130);
    assert_eq!(finished.statuses(), ["cancelled", "ok", "cancelled"]);
    assert_eq!(finished.lines()[2]["id"], 2);
}
