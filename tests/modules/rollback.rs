//! An instance that rolls back is, after a call that fails, as it was before that call.

use crate::fixture::*;
use wexec::Instance;

/// Each function but `state` counts in a global and in memory, and grows the memory, before it does its harm.
const COUNTER: &str = r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory 1) (data (i32.const 8) "\07") (global $count (mut i64) (i64.const 0)) (global $starts (mut i32) (i32.const 0))
  (func $start (global.set $starts (i32.add (global.get $starts) (i32.const 1)))) (start $start)
  (func $count (export "count")
    (global.set $count (i64.add (global.get $count) (i64.const 1)))
    (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 10)))
    (i32.store (i32.const 8) (i32.const 0))
    (i32.store (i32.shl (memory.grow (i32.const 1)) (i32.const 16)) (i32.load (i32.const 0))))
  (func (export "state") (result i64 i32 i32 i32 i32 i32)
    (global.get $count) (global.get $starts) (memory.size) (i32.load (i32.const 0)) (i32.load (i32.const 8))
    (i32.load (i32.shl (i32.sub (memory.size) (i32.const 1)) (i32.const 16))))
  (func (export "trap") (call $count) unreachable)
  (func (export "exit") (call $count) (call $exit (i32.const 3)))
  (func (export "spin") (call $count) (loop (br 0)))
  (func $recurse (export "recurse") (global.set $count (i64.const -1)) (call $recurse) (call $count))
  (func (export "hog") (call $count) (loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) unreachable))"#;

fn state(instance: &mut Instance) -> [i64; 6] {
    instance.call("state", &()).unwrap()
}

#[test]
fn every_kind_of_failure_is_undone() {
    for fuel in [Limit::Unlimited, Limit::Value(u64::MAX)] {
        let limits = timeout(200).memory(4 << 20).fuel(fuel);
        let plugin = pool(1).plugin_bytes(COUNTER).limits(limits).load().unwrap();
        let mut instance = plugin.instance().unwrap().rollback(true);
        assert_eq!(instance.call::<_, ()>("trap", &()).unwrap_err().status(), Status::Trap);
        assert_eq!(state(&mut instance), [0, 1, 1, 0, 7, 0]);
        let failures = [
            ("trap", Status::Trap),
            ("exit", Status::Exit),
            ("spin", Status::Timeout),
            ("recurse", Status::StackOverflow),
            ("hog", Status::MemoryLimit),
        ];
        for (count, (function, status)) in (1..).zip(failures) {
            instance.call::<_, ()>("count", &()).unwrap();
            for _ in 0..2 {
                assert_eq!(instance.call::<_, ()>(function, &()).unwrap_err().status(), status);
            }
            assert_eq!(state(&mut instance), [count, 1, 1 + count, 10 * count, 0, 10 * count], "{function}");
        }
    }
}

#[test]
fn a_cancelled_call_is_undone_and_the_instance_keeps_its_grants() {
    let (pool, stage) = (pool(1), Stage::new());
    let mut instance = stage.probe(&pool).load().unwrap().instance().unwrap().rollback(true);
    let act = instance.function::<Value, Value>("act").unwrap();
    assert_eq!(instance.call::<_, u64>("count", &()).unwrap(), 1);
    let job = act.submit(&json!([{"mark": "/stage/started"}, "spin"]));
    eventually("the mark", || stage.marks("started") == 1);
    job.cancel();
    assert_eq!(job.wait().status(), Status::Cancelled);
    act.call(&json!([{"mark": "/stage/started"}])).unwrap();
    assert_eq!((instance.call::<_, u64>("count", &()).unwrap(), stage.marks("started")), (2, 2));
}

#[test]
fn turning_it_on_late_keeps_the_state_and_turning_it_off_loses_it() {
    let mut instance = pool(1).plugin_bytes(COUNTER).load().unwrap().instance().unwrap().rollback(true);
    for is_on in [true, false, false] {
        instance = instance.rollback(is_on);
        instance.call::<_, ()>("count", &()).unwrap();
    }
    instance = instance.rollback(true);
    instance.call::<_, ()>("trap", &()).unwrap_err();
    assert_eq!(state(&mut instance)[0], 3);
    instance = instance.rollback(false);
    instance.call::<_, ()>("trap", &()).unwrap_err();
    assert_eq!(instance.call::<_, Value>("state", &()).unwrap_err().status(), Status::StateLost);
}

#[test]
fn a_module_whose_state_cannot_be_copied_says_so_and_keeps_its_state() {
    let module = r#"(module (table 1 funcref) (func (export "f") (table.set (i32.const 0) (ref.null func))))"#;
    let mut instance = pool(1).plugin_bytes(module).load().unwrap().instance().unwrap().rollback(true);
    assert_mentions(instance.call::<_, ()>("f", &()).unwrap_err(), &["cannot be rolled back", "table.set"]);
    instance.rollback(false).call::<_, ()>("f", &()).unwrap();
}
