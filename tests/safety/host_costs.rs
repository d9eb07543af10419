//! What a module, a job or a guest makes the host spend has a limit.

use crate::fixture::*;
use wexec::{Cache, LoadError};

#[test]
fn sparse_data_costs_the_host_and_the_cache_no_more_than_the_module_is_long() {
    let component = r#"(component (core module $m (memory 8000) (data (i32.const 0) "a") (data (i32.const 500000000) "b")
            (func (export "run") (result i32) (i32.const 0)))
        (core instance $i (instantiate $m)) (func $run (result (result)) (canon lift (core func $i "run")))
        (instance $cli (export "run" (func $run))) (export "wasi:cli/run@0.2.0" (instance $cli)))"#;
    let memories: String = (0..60)
        .map(|index| format!(r#"(memory 200) (data (memory {index}) (i32.const 0) "a") (data (memory {index}) (i32.const 1000000) "b")"#))
        .collect();
    let folder = folder();
    for module in [
        wat("sparse-data"),
        write(&folder, "component.wat", component),
        write(&folder, "memories.wat", format!(r#"(module {memories} (func (export "f")))"#)),
    ] {
        let cache = Cache::new(within(&folder, "cache"));
        let mut run = wexec(&["run", &module, "--memory", "1MiB", "--json"]);
        assert_eq!(run.env("WEXEC_CACHE_DIR", cache.path()).finish().exits(137).statuses(), ["memory_limit"]);
        assert!((1..2 << 20).contains(&cache.usage().unwrap().bytes), "{module}: {:?}", cache.usage());
        cache.clear().unwrap();
    }
}

#[test]
fn sparse_data_is_all_there() {
    let module = r#"(module (memory 1600) (data (i32.const 0) "a") (data (i32.const 100000000) "b")
        (func (export "at") (param i32) (result i32) (i32.load8_u (local.get 0))))"#;
    let plugin = pool(1).plugin_bytes(module).load().unwrap();
    assert_eq!([0, 1, 100_000_000].map(|at| plugin.call::<_, u8>("at", &at).unwrap()), *b"a\0b");
}

#[test]
fn log_records_stop_at_the_output_limit_with_one_notice_and_change_no_verdict() {
    let flags = ["-f", "flood", "-i", "1", "-v", "--fuel", "100000000", "--max-output", "1MiB"];
    let stderr = wexec(&["run", &wat("log-flood")]).args(flags).finish().exits(124).stderr;
    assert!((1_000_000..1_100_000).contains(&stderr.len()), "{}", stderr.len());
    assert_eq!(stderr.matches("the rest are dropped").count(), 1);

    let steps = json!([{"log": "x".repeat(600)}, {"log": "y".repeat(600)}, {"return": "z".repeat(900)}]).to_string();
    let run = wexec(&["run", &guest("probe"), "-f", "act", "-v", "--max-output", "1000"]).feed(steps).exits(0);
    assert!(run.stderr.contains("xxx") && !run.stderr.contains("yyy"), "{}", run.stderr);
}

#[test]
fn very_many_variables_and_settings_arrive() {
    let pool = pool(1);
    let pairs = || (0..200_000).map(|index| (format!("K{index}"), index.to_string()));
    let plugin = pairs().fold(pool.plugin(guest("probe")), |it, (key, value)| it.env(&key, &value).config(key, value));
    let plugin = plugin.load().unwrap();
    for function in ["variable", "setting"] {
        assert_eq!(plugin.call::<_, String>(function, "K199999").unwrap(), "199999");
    }
    let tool = pairs().fold(pool.plugin(guest("tool")), |it, (key, _)| it.env(key, "old")).load().unwrap();
    let outcome = pairs().fold(tool.command().args(["env"]), |it, (key, value)| it.env(key, value)).run();
    let printed = String::from_utf8_lossy(outcome.stdout());
    assert!(printed.contains(r#"("K199999", "199999")"#) && !printed.contains("old"), "{:?}", outcome.result());
}

#[test]
fn a_module_whose_imports_cannot_be_met_is_not_compiled() {
    let pool = builder(1).cache(None).build().unwrap();
    let load = |module: &str| pool.plugin_bytes(module).load().unwrap_err();
    for unmet in [
        r#"(module (import "env" "f" (func)))"#,
        r#"(module (import "wasi_snapshot_preview1" "fd_write" (func)))"#,
        r#"(component (import "acme:shop/cart" (instance (export "cart" (type (sub resource))) (type (own 0)) (export "f" (func (result 1))))) (core module))"#,
    ] {
        assert!(matches!(load(unmet), LoadError::UnmetImports { .. }), "{unmet}");
    }
    let needs_host = r#"(module (import "wexec_host" "f" (func (param i32 i32) (result i64))))"#;
    assert!(matches!(load(needs_host), LoadError::MissingHostFunctions { .. }));
    assert_eq!(pool.stats().compilations, 0);
    pool.plugin_bytes(needs_host).host_fn("f", |_, (): ()| Ok(())).load().unwrap();
    assert_eq!(pool.stats().compilations, 1);
}

#[test]
fn the_work_of_a_team_call_counts_as_the_jobs_own_cpu_time() {
    let limits = Limits::default().cpu_time(ms(200)).timeout(PATIENCE);
    let plugin = pool(1).plugin(wat("team-call-alone")).limits(limits).load().unwrap();
    let outcome = plugin.function::<(), ()>("hog").unwrap().job(&()).run();
    assert_eq!(outcome.status(), Status::CpuLimit);
    assert_eq!(plugin.team(2).start().unwrap().call::<()>("hog", &()).unwrap_err().status(), Status::CpuLimit);
}

#[test]
fn a_team_of_one_needs_nothing_from_the_host() {
    let flags = ["-i", "1", "--cpu-time", "500ms"];
    let mut run = wexec(&["run", &wat("team-call-alone")]).args(flags).start();
    let mut peak = 0;
    eventually("the job to end", || {
        peak = status_field(run.pid(), "VmHWM").map_or(0, |it| it.trim_end_matches(" kB").parse().unwrap()).max(peak);
        run.child.try_wait().unwrap().is_some()
    });
    assert_mentions(run.finish().exits(124).stderr, &["cpu_limit"]);
    // The argument alone has 64 MiB.
    assert!((1..60 << 10).contains(&peak), "{peak} KiB");
}

#[test]
fn the_next_job_does_not_wait_for_a_full_scratch_folder_to_be_emptied() {
    let temporary = folder();
    let mut batch = wexec(&["batch", "-j1", "--scratch", "/", "-v"]).env("TMPDIR", temporary.path()).start();
    for (function, count) in [("dirs", 5000), ("many", 5000), ("deep", 1000)] {
        let mut call =
            |function| batch.ask(json!({"module": wat("many-folders"), "function": function, "input": count}));
        assert_eq!([call(function), call("nop")].map(|line| line["output"].clone()), [0, 7]);
    }
    drop(batch.child.stdin.take());
    let log = batch.finish().exits(0).stderr;
    // Each full folder was left to the host, and the next job got a new worker.
    assert_eq!(log.matches("a worker started").count(), 4, "{log}");
    assert!(!log.contains("killed") && !log.contains("stopped taking jobs"), "{log}");
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0);
}
