//! Every limit holds, wherever the guest is.

use crate::fixture::*;

#[test]
fn the_timeout_holds_while_the_guest_is_blocked() {
    let (folder, tool) = (folder(), guest("tool"));
    // A sleep, a stdin that never closes, and a FIFO, which only the kill can end.
    for blocked in [&["sleep", "3600000"][..], &["line"], &["read", "/fifo"]] {
        match blocked {
            ["read", _] if cfg!(windows) => continue,
            ["read", _] => make_fifo(within(&folder, "fifo")),
            _ => {}
        }
        let flags =
            ["run", &tool, "--json", "--timeout", "300ms", "--dir", &within(&folder, "::/"), "--", "say", "first"];
        let line = wexec(&flags).args(blocked).start().finish().exits(124).line();
        assert_eq!((&line["status"], &line["stdout"]), (&json!("timeout"), &json!("first\n")));
        assert!(line["usage"]["wall_ms"].as_f64() >= Some(300.0), "{line}");
    }
    let mut unread = wexec(&["run", &wat("flood"), "--timeout", "300ms"]).start();
    unread.await_exit();
    assert_mentions(unread.finish().exits(124).stderr, &["timeout"]);
}

#[test]
fn the_timeout_holds_in_bulk_operations_and_atomic_waits_are_refused() {
    let pool = builder(1).limits(timeout(200)).build().unwrap();
    let fill = "(drop (memory.grow (i32.const 8000))) (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 500000000)) (br 0))";
    assert_eq!(pool.plugin_bytes(command(fill)).load().unwrap().command().run().status(), Status::Timeout);
    let wait = "(drop (memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const -1)))";
    assert_mentions(
        pool.plugin_bytes(command(wait).replace(") 1)", ") 1 1 shared)")).load().unwrap_err(),
        &["shared memory"],
    );
    assert_eq!(pool.plugin_bytes(command(wait)).load().unwrap().command().run().status(), Status::Trap);
}

#[test]
fn cpu_time_charges_neither_sleep_nor_the_load_of_others() {
    let act = act(&pool(12).plugin(guest("probe")).limits(Limits::default().cpu_time(ms(200))).load().unwrap());
    assert_eq!(act.job(&json!([{"sleep_ms": 500}])).run().status(), Status::Ok);
    // However they share the cores, each gets its own 200 ms.
    for job in [(); 12].map(|()| act.submit(&json!(["spin"]))) {
        let outcome = job.wait();
        assert!(outcome.status() == Status::CpuLimit && outcome.usage().cpu >= ms(199), "{outcome:?}");
    }
}

#[test]
fn fuel_gives_the_same_count_on_every_run() {
    let run =
        |fuel: &str| wexec(&["run", &guest("markdown"), "--text", "--json", "--fuel", fuel, "-i", "[a](b)"]).finish();
    let fuel = |finished: Finished| finished.line()["usage"]["fuel"].as_u64().unwrap();
    let count = |_| {
        fuel(wexec(&["run", &guest("wordcount"), "--json", "--fuel", "1000000000", "-i", r#"{"text":"a b"}"#]).finish())
    };
    let counts = [0, 1, 2].map(count);
    assert!(counts[0] > 1000 && counts == [counts[0]; 3], "{counts:?}");
    assert_eq!(fuel(run("500").exits(124)), 500);
    assert!(run("none").exits(0).line()["usage"].get("fuel").is_none());

    let unmetered = act(&probe(&pool(1))).job(&json!([])).limits(Limits::default().fuel(1)).run();
    assert_mentions(unmetered.into_result().unwrap_err(), &["loaded with a fuel limit"]);
}

#[test]
fn a_job_inherits_each_limit_that_it_does_not_set() {
    let pool = builder(1).limits(Limits::default().max_output(1000)).build().unwrap();
    let act = act(&pool.plugin(guest("probe")).limits(Limits::default().memory(16 << 20)).load().unwrap());
    let status = |steps: Value, limits| act.job(&steps).limits(limits).run().status();
    assert_eq!(status(json!([{"hog": 32}]), timeout(10_000)), Status::MemoryLimit);
    assert_eq!(status(json!([{"hog": 32}]), Limits::default().memory(Limit::Unlimited)), Status::Ok);
    assert_eq!(status(json!([{"print": "a".repeat(600)}, {"return": "b".repeat(300)}]), timeout(10_000)), Status::Ok);
    assert_eq!(
        status(json!([{"print": "a".repeat(600)}, {"return": "b".repeat(600)}]), timeout(10_000)),
        Status::OutputLimit
    );
    assert_eq!(status(json!([{"return": "long"}]), Limits::default().max_input(10)), Status::InvalidInput);
}

#[test]
fn the_memory_limit_covers_initial_memory_tables_and_the_gc_heap() {
    let pool = builder(1).limits(Limits::default().memory(4 << 20)).build().unwrap();
    for module in [
        r#"(module (memory 100) (func (export "_start")))"#,
        r#"(module (memory 40) (memory 40) (func (export "_start")))"#,
        // A growth that fails must not earn back one that succeeded.
        r#"(module (memory 1) (table i64 1 funcref) (func (export "_start") (loop
            (if (i32.lt_s (memory.grow (i32.const 16)) (i32.const 0)) (then unreachable))
            (drop (table.grow (ref.null func) (i64.const -1)))
            (br_if 0 (i32.lt_u (memory.size) (i32.const 200))))))"#,
        r#"(module (table 900000 funcref) (func (export "_start")))"#,
        r#"(module (type $bytes (array (mut i8))) (func (export "_start") (drop (array.new_default $bytes (i32.const 9000000)))))"#,
    ] {
        assert_eq!(pool.plugin_bytes(module).load().unwrap().command().run().status(), Status::MemoryLimit, "{module}");
    }
}

#[test]
fn wasi_allocates_only_so_much_for_a_guest() {
    let pool = pool(1);
    let greedy = |imports: &str, body: &str| {
        let module = command(body).replace("(module", &format!("(module {imports}")).replace(") 1)", ") 512)");
        pool.plugin_bytes(module).scratch("/").load().unwrap().command().run().into_result()
    };
    let random = r#"(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))"#;
    let fill = |len: u32| greedy(random, &format!("(drop (call $random (i32.const 0) (i32.const {len})))"));
    fill(16 << 20).unwrap();
    assert_eq!(fill((16 << 20) + 1).unwrap_err().status(), Status::Trap);
    let open = r#"(import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))"#;
    // It exits with the hundreds of descriptors that it got.
    let until_refused = "(i32.store8 (i32.const 0) (i32.const 46)) (loop (br_if 0 (i32.eqz (call $open (i32.const 3) (i32.const 0) \
        (i32.const 0) (i32.const 1) (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 8))))) \
        (call $exit (i32.div_u (i32.load (i32.const 8)) (i32.const 100)))";
    let refused = greedy(open, until_refused).unwrap_err();
    assert!(matches!(refused, wexec::JobError::Exit { code: 9 | 10 }), "{refused}");
    assert!(kibibytes(only_worker(&pool), "VmHWM") < 256 << 10);
    assert_eq!(pool.stats().restarts, 0);
}

#[test]
fn a_module_over_a_compile_limit_is_a_load_error_while_other_jobs_carry_on() {
    let pool = builder(1).cache(None).build().unwrap();
    let quick = pool.plugin_bytes(command("")).load().unwrap();
    for (limits, name) in [
        (Limits::default().compile_timeout(ms(50)), "compile-timeout limit of 50ms"),
        (Limits::default().compile_memory(12 << 20), "compile-memory limit of 12 MiB"),
        (Limits::default().max_module(1000), "max-module limit"),
    ] {
        let builder = pool.plugin(guest("redact")).limits(limits);
        let loading = std::thread::spawn(|| builder.load());
        while !loading.is_finished() {
            assert_eq!(quick.command().run().status(), Status::Ok);
        }
        let error = loading.join().unwrap().unwrap_err();
        assert_eq!(error.status(), Status::LoadError);
        assert_mentions(error, &[name]);
    }
}

#[test]
fn the_compile_timeout_holds_behind_another_load_of_the_same_module() {
    in_own_process(|| {
        let pool = builder(1).cache(None).build().unwrap();
        let patient = pool.plugin(guest("redact"));
        let patient = std::thread::spawn(|| patient.inspect());
        eventually("the compiler", || !children(std::process::id()).is_empty());
        let compiler = children(std::process::id())[0];
        signal(compiler, Signal::SIGSTOP);
        let hasty = pool.plugin(guest("redact")).limits(Limits::default().compile_timeout(ms(50))).inspect();
        assert_mentions(hasty.unwrap_err(), &["compile-timeout"]);
        signal(compiler, Signal::SIGCONT);
        patient.join().unwrap().unwrap();
    });
}

#[test]
fn jobs_run_with_little_address_space() {
    let script = r#"ulimit -v 3000000; wexec run "$1" -f act -i '[{"hog": 100}, {"return": 1}]'"#;
    assert_eq!(shell(script, &[&guest("probe")]).finish().exits(0).stdout, "1\n");
}
