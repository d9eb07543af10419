//! Loads run side by side, end when nobody waits for them, and only their lasting failures are remembered.

use crate::fixture::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use wexec::HostCall;

#[test]
fn a_slow_compile_holds_up_no_line_of_another_module_and_ends_with_the_batch() {
    let (folder, mut batch) = (folder(), wexec(&["batch", "-j1", "--unordered", "--no-cache"]).start());
    let slow = write(&folder, "slow.wat", slow_to_compile());
    (0..5).for_each(|_| batch.send(json!({"module": slow})));
    let compiler = freeze_compiler(batch.pid());
    for n in 0..3 {
        let quick =
            write(&folder, "quick.wat", format!(r#"(module (func (export "n") (result i32) (i32.const {n})))"#));
        assert_eq!(batch.ask(json!({"module": quick}))["output"], n);
    }
    signal(batch.pid(), Signal::SIGINT);
    batch.finish().exits(130);
    await_death(&[compiler]);
}

#[test]
fn a_slow_top_level_holds_up_no_other_line_and_lines_keep_their_order() {
    build_engine(Language::Python);
    let stage = Stage::new();
    let source = "import os, time\nwhile not os.path.exists('/go'): time.sleep(0.01)\ndef f(x): return x";
    let slow = |n| json!({"source": source, "language": "python", "function": "f", "input": n});
    let opener = json!({"module": guest("probe"), "function": "act", "input": [{"touch": "/go"}, {"return": 2}]});
    let lines = [slow(0), slow(1), opener, slow(3)].map(|line| format!("{line}\n")).concat();
    let finished = wexec(&["batch", "-j1", "--values", "--dir-rw", &within(&stage.0, "::/")]).feed(lines);
    assert_eq!(finished.exits(0).stdout, "0\n1\n2\n3\n");
}

#[test]
fn a_compile_that_died_or_timed_out_is_tried_again() {
    let (folder, mut batch) = (folder(), wexec(&["batch", "--no-cache"]).start());
    let slow = write(&folder, "slow.wat", slow_to_compile());
    for _ in 0..2 {
        batch.send(json!({"module": slow}));
        signal(freeze_compiler(batch.pid()), Signal::SIGKILL);
        assert_mentions(batch.read_line(), &["load_error"]);
    }
    for _ in 0..2 {
        batch.send(json!({"module": slow, "limits": {"compile_timeout": "2s"}}));
        freeze_compiler(batch.pid());
        assert_mentions(batch.read_line(), &["compile-timeout"]);
    }
}

#[test]
fn an_init_that_timed_out_is_tried_again_but_one_that_failed_is_not() {
    for (trouble, lines, inits) in [("error", 3, 1..=1), ("hang", 2, 2..=2), ("hang", 40, 3..=9)] {
        let stage = Stage::new();
        let config = json!({"trouble": trouble, "mark": "/init"});
        let limits = json!({"init_timeout": if trouble == "hang" { "1s" } else { "30s" }});
        let line = json!({"module": guest("table"), "function": "take", "config": config, "limits": limits});
        let finished = wexec(&["batch", "--dir-rw", &within(&stage.0, "::/")]).feed(format!("{line}\n").repeat(lines));
        assert_eq!(finished.exits(1).statuses(), vec!["load_error"; lines]);
        assert!(inits.contains(&stage.marks("init")), "{trouble}: {}", stage.marks("init"));
    }
}

#[test]
fn a_top_level_that_timed_out_runs_again_for_the_next_caller() {
    build_engine(Language::Python);
    let runs = AtomicUsize::new(0);
    let source = "import wexec\nif wexec.runs() == 0:\n    while True: pass\ndef f(): return 1";
    let script = pool(1).script(Language::Python, source).limits(Limits::default().init_timeout(ms(2000)));
    let script = script.host_fn("runs", move |_: &HostCall, (): ()| Ok(runs.fetch_add(1, SeqCst))).load().unwrap();
    assert_mentions(script.call::<_, u8>("f", &()).unwrap_err(), &["top level", "2s limit"]);
    assert_eq!(script.call::<_, u8>("f", &()).unwrap(), 1);
}

#[test]
fn a_queued_line_times_out_and_a_long_map_is_not_sent_too_far_ahead_for_that() {
    let probe = guest("probe");
    let line = |steps: Value, limits: Value| {
        format!("{}\n", json!({"module": probe, "function": "act", "input": steps, "limits": limits}))
    };
    let lines = line(json!(["spin"]), json!({"timeout": "3s"})) + &line(json!([]), json!({"queue_timeout": "100ms"}));
    let late = &wexec(&["batch", "-j1"]).feed(lines).exits(1).lines()[1];
    assert!(late["status"] == "timeout" && late["usage"]["queued_ms"].as_f64() >= Some(100.0), "{late}");
    assert_mentions(&late["error"], &["did not start", "queue-timeout"]);

    // A whole window of these would take 10 s.
    let records = "[{\"sleep_ms\": 20}]\n".repeat(500);
    wexec(&["map", &probe, "-f", "act", "-j1", "--queue-timeout", "4s"]).feed(records).exits(0);
}

#[test]
fn a_flood_of_plugins_unloads_neither_one_in_use_nor_that_of_a_quiet_tenant() {
    let stage = Stage::new();
    let mut batch = wexec(&["batch", "--dir-rw", &within(&stage.0, "::/")]).start();
    let marked = |tenant: &str, mark: &str| {
        let config = json!({"mark": mark, "len": "1"});
        json!({"module": guest("table"), "function": "take", "input": 0, "tenant": tenant, "config": config})
    };
    let [quiet, steady, stale] = [marked("quiet", "/quiet"), marked("noisy", "/steady"), marked("noisy", "/stale")];
    let tiny = write(&stage.0, "tiny.wat", r#"(module (func (export "n") (result i32) (i32.const 1)))"#);
    let call = |batch: &mut Running, job: &Value| assert_eq!(batch.ask(job.clone())["status"], "ok");
    [&quiet, &stale].iter().for_each(|job| call(&mut batch, job));
    for round in 0..42 {
        call(&mut batch, &steady);
        // Each has its own config, and so is a plugin of its own. None has the function, so no worker is started.
        for n in 0..100 {
            batch.send(
                json!({"module": tiny, "function": "f", "tenant": "noisy", "config": {"n": format!("{round}.{n}")}}),
            );
        }
        (0..100).for_each(|_| assert_mentions(batch.read_line(), &["has no function"]));
    }
    [&quiet, &steady, &stale].iter().for_each(|job| call(&mut batch, job));
    assert_eq!(["quiet", "steady", "stale"].map(|name| stage.marks(name)), [1, 1, 2]);
}
