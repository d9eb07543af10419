//! `wexec batch`.

use crate::fixture::*;

#[test]
fn a_batch_is_a_co_process_whose_lines_are_whole_jobs() {
    let (mut batch, probe, tool) = (wexec(&["batch", "--env", "A=flag"]).start(), guest("probe"), guest("tool"));
    let line =
        batch.ask(json!({"id": {"n": 1}, "module": probe, "function": "setting", "input": "k", "config": {"k": "v"}}));
    assert!(line["id"] == json!({"n": 1}) && line["output"] == "v" && line["usage"]["wall_ms"].is_number(), "{line}");
    assert_eq!(batch.ask(json!({"module": probe, "function": "setting", "input": "k"}))["output"], Value::Null);
    assert_eq!(
        batch.ask(json!({"module": probe, "function": "variable", "input": "A", "env": {"A": "line"}}))["output"],
        "line"
    );
    assert_eq!(
        batch.ask(json!({"module": probe, "function": "echo", "input_base64": "/wA="}))["output_base64"],
        "/wA="
    );
    assert_eq!(batch.ask(json!({"module": probe, "function": "echo", "input": "text"}))["output"], "text");
    let line = batch.ask(json!({"module": tool, "args": ["cat", "env"], "stdin": "hi", "env": {"B": "2"}}));
    assert_eq!(line["stdout"], "hi[2]\n[(\"A\", \"flag\"), (\"B\", \"2\")]\n");
    let files = json!({"a": "text", "b": {"base64": "/wA="}});
    let line =
        batch.ask(json!({"module": tool, "args": ["write", "c", "made"], "files": files, "collect": ["b", "c"]}));
    assert_eq!((&line["files"], &line["files_base64"]), (&json!({"c": "made"}), &json!({"b": "/wA="})));
    drop(batch.child.stdin.take());
    batch.finish().exits(0);
}

#[test]
fn a_line_sets_its_limits_up_to_those_of_the_command_line() {
    let (mut batch, probe) = (wexec(&["batch", "--memory", "64MiB"]).start(), guest("probe"));
    let mut act = |steps: Value, limits: Value| {
        batch.ask(json!({"module": probe, "function": "act", "input": steps, "limits": limits}))
    };
    assert_eq!(act(json!(["spin"]), json!({"timeout": 0.05}))["status"], "timeout");
    assert_eq!(act(json!(["spin"]), json!({"fuel": 100_000}))["status"], "fuel_limit");
    assert_eq!(act(json!([{"hog": 20}]), json!({"memory": "16MiB"}))["status"], "memory_limit");
    assert_eq!(act(json!([{"hog": 80}]), json!({}))["status"], "memory_limit");
    // Only a flag that was given is a ceiling.
    assert_eq!(act(json!([{"hog": 20}]), json!({"timeout": "none"}))["status"], "ok");
    for (limits, cause) in [
        (json!({"memory": "1GiB"}), "--memory"),
        (json!({"memory": "none"}), "--memory"),
        (json!({"time": 1}), "`time`"),
        (json!({"timeout": "soon"}), "soon"),
    ] {
        let line = act(json!([]), limits);
        assert_eq!(line["status"], "invalid_input");
        assert_mentions(&line["error"], &[cause]);
    }
    for (job, cause) in [
        (json!({"id": 5, "module": probe, "dir": "/"}), "`dir`"),
        (json!({"id": 5}), "`module`"),
        (json!({"id": 5, "module": probe, "args": 1}), "args"),
    ] {
        let line = batch.ask(job);
        assert!(line["status"] == "invalid_input" && line["id"] == 5, "{line}");
        assert_mentions(&line["error"], &[cause]);
    }
}

#[test]
fn a_wrong_first_line_is_answered_at_once_and_a_pretty_array_is_refused_once() {
    let mut batch = wexec(&["batch"]).start();
    batch.send("hello");
    assert_mentions(batch.read_line(), &["invalid_input"]);
    let folder = folder();
    let jobs = write(&folder, "jobs.json", "[\n  {\n    \"module\": \"a.wasm\"\n  }\n]\n");
    assert_mentions(wexec(&["batch", &jobs]).finish().exits(2).stderr, &["one whole job on each line", "jq -c"]);
}

#[test]
fn a_module_that_is_rewritten_between_lines_is_loaded_afresh() {
    let (folder, mut batch) = (folder(), wexec(&["batch"]).start());
    for n in 1..6 {
        let module =
            write(&folder, "candidate.wat", format!(r#"(module (func (export "n") (result i32) (i32.const {n})))"#));
        assert_eq!(batch.ask(json!({"module": module}))["output"], n);
    }
}

#[test]
fn two_hundred_modules_are_each_compiled_once_and_each_line_is_reported() {
    let folder = folder();
    let module = |n: usize| match n % 20 {
        0 => (within(&folder, &format!("{n}.wat")), "load_error"),
        1 => (write(&folder, &format!("{n}.wat"), format!("(module {n}")), "load_error"),
        2 => (write(&folder, &format!("{n}.wat"), command(&format!("(loop (br_if 0 (i32.const {n})))"))), "cpu_limit"),
        _ => (write(&folder, &format!("{n}.wat"), command(&format!("(drop (i32.const {n}))"))), "ok"),
    };
    let (modules, statuses): (Vec<_>, Vec<_>) = (0..200).map(module).unzip();
    let jobs: String = modules.iter().map(|module| format!("{}\n", json!({"module": module}))).collect();
    let finished = shell("ulimit -n 128; wexec batch -v --no-cache --cpu-time 50ms", &[]).feed(jobs.repeat(2)).exits(1);
    assert_eq!(finished.statuses(), statuses.repeat(2));
    assert_eq!(finished.stderr.matches("a module was compiled").count(), 180);
}

#[test]
#[cfg_attr(no_pip, ignore = "needs python3 with pip")]
fn the_python_example_drives_a_batch() {
    let example = root().join("docs/examples/pipe.py");
    let finished = shell(r#"python3 "$1" "$2""#, &[example.to_str().unwrap(), &guest("wordcount")]).finish().exits(0);
    assert_eq!(finished.stdout, "ok 3\nok 0\n");
}
