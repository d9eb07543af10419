//! `#[init]` runs once, and every job starts from the state that it left.

use crate::fixture::*;
use wexec::Cache;

fn entry(index: u64) -> u64 {
    index.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[test]
fn init_runs_once_for_ten_thousand_fresh_jobs_that_see_no_writes_of_others() {
    let (pool, stage) = (pool(2), Stage::new());
    let table = pool.plugin(guest("table")).dir_rw(stage.0.path(), "/").config("mark", "/init").load().unwrap();
    // Its worker ran nothing else, and has gone.
    assert!(pool.stats().workers.is_empty());
    let indices: Vec<u64> = (0..rounds(rounds(10_000))).map(|job| job % 7 * 1_000_000).collect();
    let taken = table.function::<u64, u64>("take").unwrap().map(&indices).map(|outcome| outcome.into_result().unwrap());
    assert!(taken.eq(indices.iter().copied().map(entry)));
    assert_eq!(stage.marks("init"), 1);
}

#[test]
fn a_failed_init_is_a_load_error_with_its_message() {
    let pool = pool(1);
    for (trouble, limits, text) in [
        ("error", Limits::default(), "there is no table today"),
        ("panic", Limits::default(), "the table fell over"),
        ("hang", timeout(100), "ran past its 100ms limit"),
        ("none", Limits::default().memory(8 << 20), "8 MiB limit"),
    ] {
        let error = pool.plugin(guest("table")).config("trouble", trouble).limits(limits).load().unwrap_err();
        assert_eq!(error.status(), Status::LoadError);
        assert_mentions(error, &["`init`", text]);
    }
}

#[test]
fn each_configuration_has_its_own_snapshot_and_none_reaches_the_disk() {
    let folder = folder();
    let cache = Cache::new(folder.path());
    let pool = builder(1).cache(cache.clone()).limits(Limits::default().max_output(100)).build().unwrap();
    let load = |len: &str| pool.plugin(guest("table")).config("len", len).config("secret", "hunter2").load().unwrap();
    let (short, long) = (load("1"), load("100"));
    assert_eq!(long.call::<_, u64>("take", &99).unwrap(), entry(99));
    assert_eq!(short.call::<_, u64>("take", &99).unwrap_err().status(), Status::Panic);
    assert_eq!(cache.usage().unwrap().entries, 1);
    shell(r#"grep -r hunter2 "$1""#, &[&within(&folder, "")]).finish().exits(1);
}

#[test]
fn a_module_that_cannot_be_snapshotted_runs_init_in_each_instance() {
    let folder = folder();
    let module = r#"(module (import "wexec" "set_result" (func $result (param i32 i32 i32)))
        (memory (export "memory") 1) (table 1 funcref) (data (i32.const 0) "0")
        (func (export "wexec_abi_1"))
        (func (export "wexec_init")
          (table.set (i32.const 0) (ref.null func))
          (i32.store8 (i32.const 0) (i32.add (i32.load8_u (i32.const 0)) (i32.const 1))))
        (func (export "wexec_fn_inits") (param i32 i32) (call $result (i32.const 0) (i32.const 0) (i32.const 1))))"#;
    let finished = wexec(&["map", &write(&folder, "m.wat", module), "--values"]).feed("0\n0\n0\n").exits(0);
    assert_eq!(finished.stdout, "1\n1\n1\n");
    assert_mentions(finished.stderr, &["cannot be snapshotted", "table.set"]);
}

#[test]
fn a_snapshot_is_not_compiled_again_and_keeps_globals_and_every_memory() {
    let module = r#"(module (import "wexec" "set_result" (func $result (param i32 i32 i32)))
      (import "wexec" "config" (func $config (param i32 i32) (result i64)))
      (memory (export "memory") 1) (memory $other 1) (data (i32.const 0) "[0,0,0,0]n") (data (memory $other) (i32.const 9) "4")
      (global $starts (mut i32) (i32.const 48)) (global $len (mut i64) (i64.const 0)) (global $float (mut f64) (f64.const 0))
      (func $start (global.set $starts (i32.add (global.get $starts) (i32.const 1)))) (start $start)
      (func (export "wexec_abi_1"))
      (func (export "wexec_init")
        (global.set $len (call $config (i32.const 9) (i32.const 1))) (global.set $float (f64.const 55))
        (drop (memory.grow $other (i32.const 1)))
        (i32.store8 $other (i32.const 70000) (i32.load8_u $other (i32.const 9))))
      (func (export "wexec_fn_state") (param i32 i32)
        (i32.store8 (i32.const 1) (global.get $starts))
        (i64.store8 (i32.const 3) (i64.add (global.get $len) (i64.const 48)))
        (i32.store8 (i32.const 5) (i32.trunc_f64_u (global.get $float)))
        (i32.store8 (i32.const 7) (i32.load8_u $other (i32.const 70000)))
        (call $result (i32.const 0) (i32.const 0) (i32.const 9))))"#;
    let pool = builder(1).cache(None).build().unwrap();
    let plugins = ["aa", "bbb"].map(|setting| pool.plugin_bytes(module).config("n", setting).load().unwrap());
    assert_eq!(plugins.map(|plugin| plugin.call::<_, [u8; 4]>("state", &()).unwrap()), [[1, 2, 7, 4], [1, 3, 7, 4]]);
    assert_eq!(pool.stats().compilations, 1);
}

#[test]
fn init_has_a_time_limit_of_its_own_that_a_line_cannot_lift() {
    let hang = ["--config", "trouble=hang", "--timeout", "none", "--init-timeout", "150ms"];
    assert_mentions(
        wexec(&["run", &guest("table"), "-f", "take"]).args(hang).finish().exits(126).stderr,
        &["its 150ms limit"],
    );

    // No `init` is this quick.
    let limits = Limits::default().timeout(Duration::from_nanos(1)).init_timeout(PATIENCE);
    let table = pool(1).plugin(guest("table")).config("len", "9").limits(limits).load().unwrap();
    assert_eq!(table.call::<_, u64>("take", &0).unwrap_err().status(), Status::Timeout);

    let line = json!({"module": guest("table"), "function": "take", "limits": {"init_timeout": "none"}});
    assert_mentions(
        &wexec(&["batch", "--timeout", "9s"]).feed(line.to_string()).exits(1).line()["error"],
        &["--init-timeout"],
    );
}
