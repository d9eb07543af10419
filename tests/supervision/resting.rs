//! What a worker does to be quick after a pause changes nothing about the next job.

use crate::fixture::*;

const MODULE: &str = r#"(module (memory 4)
    (func $start (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 100))))
    (start $start)
    (func (export "count") (param $spins i32) (result i32)
        (loop (br_if 0 (local.get $spins)))
        (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1)))
        (i32.load (i32.const 0))))"#;

#[test]
fn a_worker_that_was_pinned_to_the_callers_core_gets_all_cores_back_for_other_work() {
    let pool = pool(1);
    let count = pool.plugin_bytes(MODULE).load().unwrap().function::<i32, i32>("count").unwrap();
    assert_eq!(count.call(&0).unwrap(), 101);
    let cores = |pid| status_field(pid, "Cpus_allowed_list").unwrap();
    let (worker, all) = (only_worker(&pool), cores(std::process::id()));
    let pin = || {
        eventually("the worker to be pinned", || {
            assert_eq!(count.call(&0).unwrap(), 101);
            cores(worker).parse::<usize>().is_ok()
        });
    };

    pin();
    assert!(count.map([0; 100]).all(|outcome| outcome.status() == Status::Ok));
    assert_eq!(cores(worker), all);

    pin();
    assert_eq!(count.submit(&0).wait().status(), Status::Ok);
    assert_eq!(cores(worker), all);

    pin();
    std::thread::sleep(ms(2));
    std::thread::scope(|scope| {
        let taken_for_short = scope.spawn(|| count.job(&1).limits(Limits::default().timeout(2 * PATIENCE)).run());
        eventually("the long job to have all cores", || pool.stats().busy == 1 && cores(worker) == all);
        signal(worker, Signal::SIGKILL);
        assert_eq!(taken_for_short.join().unwrap().status(), Status::Crashed);
    });
}

#[test]
fn a_ready_instance_is_fresh_and_meets_the_limits_of_its_job() {
    let pool = pool(1);
    let load = |module: &str| pool.plugin_bytes(module).load().unwrap().function::<i32, i32>("count").unwrap();
    let (count, other) = (load(MODULE), load(&MODULE.replace("100", "200")));
    let repeat = || {
        for _ in 0..5 {
            let outcome = count.job(&0).run();
            assert_eq!((outcome.usage().memory, outcome.into_result().unwrap()), (4 << 16, 101));
            std::thread::sleep(ms(2));
        }
    };
    let with_memory = |bytes| {
        let outcome = count.job(&0).limits(Limits::default().memory(bytes)).run();
        (outcome.status(), outcome.usage().memory)
    };

    repeat();
    assert_eq!(with_memory((4 << 16) - 1), (Status::MemoryLimit, 0));
    repeat();
    assert_eq!(with_memory(4 << 16), (Status::Ok, 4 << 16));
    repeat();
    assert_eq!(count.job(&1).limits(timeout(20)).run().status(), Status::Timeout);
    repeat();
    assert_eq!(other.call(&0).unwrap(), 201);
}

#[test]
fn jobs_that_fail_before_their_instance_is_made_get_none_made_outside_the_limits() {
    let module = r#"(module (type $bytes (array i8)) (func (export "_start"))
        (global (ref $bytes) (array.new $bytes (i32.const 1) (i32.const 200000000))))"#;
    let pool = builder(1).limits(Limits::default().memory(1 << 20)).build().unwrap();
    let plugin = pool.plugin_bytes(module).scratch("/work").load().unwrap();
    for _ in 0..5 {
        assert_eq!(plugin.command().file("a", "").file("a/b", "").run().status(), Status::InvalidInput);
        std::thread::sleep(ms(2));
    }
    assert_eq!(plugin.command().run().status(), Status::MemoryLimit);
    assert_eq!(pool.stats().restarts, 0);
    assert!(kibibytes(only_worker(&pool), "VmHWM") < 128 << 10);
}
