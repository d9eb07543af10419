//! The pool as a service uses it: handles, streams, tenants and instances.

use crate::fixture::*;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use wexec::PoolError;

fn ended(pool: &Pool, status: Status) -> u64 {
    pool.stats().outcomes.iter().find(|(other, _)| *other == status).map_or(0, |(_, count)| *count)
}

#[test]
fn cancelling_stops_a_running_job_and_spares_a_queued_one_the_start() {
    let (pool, stage) = (pool(1), Stage::new());
    let act = stage.act(&pool);
    let running = act.submit(&json!([{"print": "up"}, {"touch": "/stage/up"}, "spin"]));
    let queued = act.submit(&json!([{"mark": "/stage/ran"}]));
    stage.await_file("up");
    let stats = pool.stats();
    assert_eq!((stats.busy, stats.queued), (1, 1));
    queued.cancel();
    let canceller = running.canceller();
    std::thread::spawn(move || canceller.cancel());
    let [running, queued] = [running.wait(), queued.wait()];
    assert_eq!([running.status(), queued.status()], [Status::Cancelled; 2]);
    assert_eq!((running.stdout(), queued.attempts(), stage.marks("ran")), (&b"up\n"[..], 0, 0));
}

#[test]
fn dropping_a_handle_or_a_map_cancels_its_jobs() {
    let pool = builder(1).limits(Limits::default().timeout(Limit::Unlimited)).build().unwrap();
    let act = act(&probe(&pool));
    drop(act.submit(&json!(["spin"])));
    let mut map = act.map([json!([]), json!(["spin"]), json!(["spin"])]);
    assert_eq!(map.next().unwrap().status(), Status::Ok);
    drop(map);
    eventually("all to be cancelled", || pool.stats().busy + pool.stats().queued == 0);
    assert!(ended(&pool, Status::Cancelled) >= 2);
}

#[test]
fn map_is_lazy_ordered_and_bounded_behind_a_stalled_job() {
    let (pool, stage, taken) = (pool(2), Stage::new(), Arc::new(AtomicUsize::new(0)));
    let counter = taken.clone();
    let inputs = (0_u64..).map(move |n| {
        counter.fetch_add(1, Ordering::SeqCst);
        if n == 0 { json!([{"await": "/stage/go"}, {"return": 0}]) } else { json!([{"return": n}]) }
    });
    let map = stage.act(&pool).map(inputs);
    assert_eq!(taken.load(Ordering::SeqCst), 0);
    let reader = std::thread::spawn(|| {
        map.take(5000).map(|outcome| outcome.into_result().unwrap()).eq((0..5000).map(Value::from))
    });
    eventually("the window to fill", || ended(&pool, Status::Ok) >= 500 && pool.stats().queued == 0);
    assert!(taken.load(Ordering::SeqCst) <= 1024);
    stage.touch("go");
    assert!(reader.join().unwrap());
}

#[test]
fn outcomes_that_turn_out_large_do_not_pile_up_behind_a_stalled_job() {
    let (pool, stage) = (pool(2), Stage::new());
    let (act, zeros) = (stage.act(&pool), pool.plugin(guest("crew")).dir_rw(stage.0.path(), "/stage").load().unwrap());
    let zeros = zeros.function::<usize, Bytes>("zeros").unwrap();
    let (mut jobs, mut outcomes) = pool.stream();
    // Small outcomes open the window, and both workers are kept busy until it is full.
    for _ in 0..500 {
        jobs.send((), zeros.job(&1)).unwrap();
        assert_eq!(outcomes.next().unwrap().unwrap().1.status(), Status::Ok);
    }
    jobs.send((), act.job(&json!([{"touch": "/stage/a"}, {"await": "/stage/last"}]))).unwrap();
    let gate = act.submit(&json!([{"touch": "/stage/b"}, {"await": "/stage/first"}]));
    ["a", "b"].iter().for_each(|name| stage.await_file(name));
    (0..100).for_each(|_| jobs.send((), zeros.job(&(16 << 20))).unwrap());
    drop(jobs);
    stage.touch("first");
    gate.wait().into_result().unwrap();
    eventually("the window to fill", || ended(&pool, Status::Ok) > 508 && pool.stats().busy == 1);
    // A call gets its turn behind whatever is still allowed to run.
    (0..30).for_each(|_| drop(act.call(&json!([])).unwrap()));
    assert!(pool.stats().queued >= 80, "{:?}", pool.stats());
    stage.touch("last");
    assert_eq!(outcomes.filter(|next| next.as_ref().unwrap().1.status() == Status::Ok).count(), 101);
}

#[test]
fn a_panic_in_a_value_or_a_writer_of_the_embedder_costs_only_its_job() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            assert!(std::thread::panicking(), "on purpose");
        }
    }
    impl std::io::Write for Bomb {
        fn write(&mut self, _: &[u8]) -> std::io::Result<usize> {
            panic!("on purpose")
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let pool = pool(1);
    let act = act(&probe(&pool));
    let job = act.job(&json!([])).data(Bomb).submit();
    eventually("the background thread to end it", || job.is_finished());
    let streamed = act.job(&json!([{"print": "a"}])).stream_stdout(Bomb).run();
    assert_mentions(streamed.into_result().unwrap_err(), &["the writer panicked"]);
    pool.shutdown().unwrap();
}

#[test]
fn a_stream_mixes_plugins_and_can_yield_in_the_order_of_ending() {
    let (pool, stage) = (pool(2), Stage::new());
    let (mut jobs, outcomes) = pool.stream();
    let mut outcomes = outcomes.unordered().map(Result::unwrap);
    jobs.send("slow", stage.act(&pool).job(&json!([{"await": "/stage/go"}, {"return": 1}]))).unwrap();
    jobs.send("command", pool.load(guest("tool")).unwrap().command().args(["say", "hi"])).unwrap();
    drop(jobs);
    let (tag, outcome) = outcomes.next().unwrap();
    assert_eq!((tag, outcome.stdout()), ("command", &b"hi\n"[..]));
    stage.touch("go");
    let (tag, outcome) = outcomes.next().unwrap();
    assert_eq!((tag, outcome.decode::<u8>().into_result().unwrap()), ("slow", 1));
    assert!(outcomes.next().is_none());
}

#[test]
fn try_submit_refuses_when_the_queue_is_full() {
    let (pool, stage) = (builder(1).queue_capacity(2).build().unwrap(), Stage::new());
    let act = stage.act(&pool);
    let first = act.submit(&json!([{"touch": "/stage/up"}, {"await": "/stage/go"}]));
    stage.await_file("up");
    let queued = [(); 2].map(|()| act.job(&json!([])).try_submit().unwrap());
    assert!(matches!(act.job(&json!([])).try_submit(), Err(PoolError::QueueFull)));
    stage.touch("go");
    assert!(queued.into_iter().chain([first]).all(|job| job.wait().status() == Status::Ok));
}

#[test]
fn shutdown_lets_running_and_queued_jobs_finish() {
    let pool = pool(1);
    let act = act(&probe(&pool));
    let jobs: Vec<_> = (0..5).map(|_| act.submit(&json!([{"sleep_ms": 20}]))).collect();
    pool.shutdown().unwrap();
    for job in jobs {
        assert!(job.is_finished());
        let outcome = job.wait();
        assert!(outcome.status() == Status::Ok && !is_alive(outcome.worker_pid().unwrap()));
    }
    assert_eq!(act.call(&json!([])).unwrap_err().status(), Status::Cancelled);
}

#[test]
fn the_pool_ends_with_its_last_handle() {
    let (pool, stage) = (pool(1), Stage::new());
    let job = stage.act(&pool).submit(&json!([{"touch": "/stage/up"}, "spin"]));
    stage.await_file("up");
    let worker = only_worker(&pool);
    drop(pool);
    assert!(is_alive(worker) && !job.is_finished());
    drop(job);
    assert_eq!(status_field(worker, "State"), None);
}

#[test]
fn a_long_map_does_not_starve_a_call() {
    let pool = pool(1);
    let busy = act(&probe(&pool));
    let calls = [busy.clone(), act(&probe(&pool)), act(&pool.plugin(guest("probe")).tenant("other").load().unwrap())];
    let mut endless = busy.map(std::iter::repeat(json!([])));
    endless.nth(2000).unwrap().into_result().unwrap();
    let caller = std::thread::spawn(move || calls.map(|act| act.call(&json!([{"return": 1}])).unwrap()));
    assert!(
        endless.take_while(|_| !caller.is_finished()).take(10_000_000).all(|outcome| outcome.status() == Status::Ok)
    );
    assert!(caller.is_finished());
}

#[test]
fn waiting_for_a_worker_is_not_charged() {
    let act = act(&pool(1).plugin(guest("probe")).limits(timeout(300)).load().unwrap());
    let jobs: Vec<_> = (0..20).map(|_| act.submit(&json!([{"sleep_ms": 100}]))).collect();
    jobs.into_iter().for_each(|job| assert_eq!(job.wait().status(), Status::Ok));
}

#[test]
fn jobs_behind_a_slow_one_move_to_a_free_worker() {
    let (pool, stage) = (pool(2), Stage::new());
    let act = stage.act(&pool);
    assert_eq!(act.map(vec![json!([]); 500]).count(), 500);
    let mut jobs: Vec<_> =
        (0..400).map(|n| act.submit(&if n == 100 { json!([{"await": "/stage/go"}]) } else { json!([]) })).collect();
    let slow = jobs.remove(100);
    jobs.into_iter().for_each(|job| assert_eq!(job.wait().status(), Status::Ok));
    assert!(!slow.is_finished());
}

#[test]
fn fifty_tenants_share_four_places_and_never_a_process() {
    let pool = builder(4).max_processes(4).build().unwrap();
    let tenants: Vec<_> =
        (0..50).map(|n| act(&pool.plugin(guest("probe")).tenant(n.to_string()).load().unwrap())).collect();
    let jobs: Vec<_> = (0..200).map(|n| (n % 50, tenants[n % 50].submit(&json!([])))).collect();
    let mut owners = HashMap::new();
    for (tenant, job) in jobs {
        assert!(pool.stats().workers.len() <= 4);
        assert_eq!(*owners.entry(job.wait().worker_pid().unwrap()).or_insert(tenant), tenant);
    }
    assert_eq!(ended(&pool, Status::Ok), 200);
}

#[test]
fn workers_start_on_demand_are_recycled_and_retire() {
    let pool = builder(1).max_jobs_per_worker(2).build().unwrap();
    let act = act(&probe(&pool));
    assert!(pool.stats().workers.is_empty());
    let pids: BTreeSet<_> = act.map(vec![json!([]); 10]).map(|outcome| outcome.worker_pid().unwrap()).collect();
    assert_eq!((pids.len(), ended(&pool, Status::Ok), pool.stats().restarts), (5, 10, 0));

    let pool = builder(1).idle_timeout(ms(50)).build().unwrap();
    let probe = probe(&pool);
    await_death(&[crate::fixture::act(&probe).job(&json!([])).run().worker_pid().unwrap()]);
    assert_eq!(probe.call::<_, u64>("count", &()).unwrap(), 1);
}

#[test]
fn an_instance_is_fresh_unless_reused_and_is_discarded_after_a_trap() {
    let pool = pool(1);
    let count = |plugin: &Plugin| plugin.call::<_, u64>("count", &()).unwrap();
    let (fresh, reused) = (probe(&pool), pool.plugin(guest("probe")).reuse_instances(true).load().unwrap());
    assert_eq!([count(&fresh), count(&reused), count(&fresh), count(&reused)], [1, 1, 1, 2]);
    act(&reused).call(&json!([{"fail": ""}])).unwrap_err();
    assert_eq!(count(&reused), 3);
    act(&reused).call(&json!(["trap"])).unwrap_err();
    assert_eq!(count(&reused), 1);
}

#[test]
fn more_plugins_than_a_worker_has_room_for_all_run() {
    let pool = pool(1);
    let module = r#"(module (memory 1) (func (export "one") (result i32) (i32.const 1)))"#;
    let plugins: Vec<_> =
        (0..150).map(|_| pool.plugin_bytes(module).reuse_instances(true).prestart(true).load().unwrap()).collect();
    eventually("a worker, with no job", || !pool.stats().workers.is_empty());
    let worker = only_worker(&pool);
    assert!(plugins.iter().cycle().take(400).all(|plugin| plugin.call::<_, u8>("one", &()).unwrap() == 1));
    assert_eq!(only_worker(&pool), worker);
}

#[test]
fn a_lasting_instance_keeps_its_state_or_says_that_it_is_gone() {
    let pool = pool(1);
    let probe = probe(&pool);
    let mut instances = [(); 3].map(|()| probe.instance().unwrap());
    for instance in &mut instances {
        assert_eq!([(); 2].map(|()| instance.call::<_, u64>("count", &()).unwrap()), [1, 2]);
    }
    // They take no place from the pool.
    assert_eq!(probe.call::<_, u64>("count", &()).unwrap(), 1);

    let [mut trapped, mut killed, spared] = instances;
    assert_eq!(trapped.call::<_, ()>("act", &["trap"]).unwrap_err().status(), Status::Trap);
    let pid = killed.function::<(), u64>("count").unwrap().job(&()).run().worker_pid().unwrap();
    signal(pid, Signal::SIGKILL);
    await_death(&[pid]);
    for (instance, cause) in [(&mut trapped, "trap"), (&mut killed, KILLED)] {
        for _ in 0..2 {
            let error = instance.call::<_, u64>("count", &()).unwrap_err();
            assert_eq!(error.status(), Status::StateLost);
            assert_mentions(error, &[cause]);
        }
    }
    let last = spared.function::<(), u64>("count").unwrap().job(&()).run();
    assert_eq!(last.result().unwrap(), &3);
    drop(spared);
    await_death(&[last.worker_pid().unwrap()]);
}

#[tokio::test(flavor = "current_thread")]
async fn no_async_call_blocks_its_runtime() {
    let (pool, stage) = (pool(2), Stage::new());
    // The module comes through a FIFO that another task fills, so loading must yield too.
    let fifo = within(&stage.0, "module");
    make_fifo(&fifo);
    let module = std::fs::read(guest("probe")).unwrap();
    let load = tokio::spawn(pool.plugin(&fifo).dir_rw(stage.0.path(), "/stage").load_async());
    tokio::task::yield_now().await;
    tokio::fs::write(&fifo, module).await.unwrap();
    let plugin = load.await.unwrap().unwrap();

    let wait = json!([{"await": "/stage/go"}, {"return": 1}]);
    let mut instance = plugin.instance_async().await.unwrap();
    let (mut jobs, mut outcomes) = pool.stream();
    jobs.send_async((), act(&plugin).job(&wait)).await.unwrap();
    let (called, lasting, streamed, ()) = tokio::join!(
        plugin.call_async::<_, u8>("act", &wait),
        instance.call_async::<_, u8>("act", &wait),
        outcomes.next_async(),
        async { stage.touch("go") },
    );
    assert_eq!((called.unwrap(), lasting.unwrap(), streamed.unwrap().1.status()), (1, 1, Status::Ok));
    pool.shutdown_async().await;
}
