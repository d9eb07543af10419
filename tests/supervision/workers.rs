//! Workers die, stop and fail to start, and the pool carries on. Nothing is left behind.

use crate::fixture::*;
use std::sync::atomic::{AtomicBool, Ordering};

#[test]
fn a_killed_worker_fails_only_its_running_job() {
    let (pool, stage) = (pool(1), Stage::new());
    let act = stage.act(&pool);
    // Jobs that are known to be short are pipelined.
    assert_eq!(act.map(vec![json!([]); 200]).count(), 200);
    let victim = act.submit(&json!([{"print": "last words"}, {"touch": "/stage/up"}, "spin"]));
    let followers: Vec<_> = (0..20).map(|n| act.submit(&json!([{"mark": format!("/stage/{n}")}]))).collect();
    stage.await_file("up");
    signal(only_worker(&pool), Signal::SIGKILL);
    let outcome = victim.wait();
    assert_eq!((outcome.status(), outcome.stdout()), (Status::Crashed, &b"last words\n"[..]));
    assert!(outcome.usage().memory > 0 && !outcome.usage().wall.is_zero());
    assert_mentions(outcome.into_result().unwrap_err(), &[KILLED]);
    followers.into_iter().for_each(|job| assert_eq!(job.wait().status(), Status::Ok));
    assert!((0..20).all(|n| stage.marks(&n.to_string()) == 1));

    let idle = only_worker(&pool);
    signal(idle, Signal::SIGKILL);
    await_death(&[idle]);
    act.call(&json!([])).unwrap();
    assert_eq!(pool.stats().restarts, 2);
}

#[test]
fn the_outcomes_of_short_jobs_outlive_a_worker_that_dies_in_the_next() {
    let (pool, stage) = (pool(1), Stage::new());
    let act = stage.act(&pool);
    assert_eq!(act.map(vec![json!([]); 200]).count(), 200);
    // A stopped worker finds all of them waiting, and so posts their reports without waking the host.
    let worker = only_worker(&pool);
    signal(worker, Signal::SIGSTOP);
    let earlier: Vec<_> = (0..30).map(|n| act.submit(&json!([{"return": "x".repeat(n * 20)}]))).collect();
    let victim = act.submit(&json!([{"touch": "/stage/up"}, "spin"]));
    signal(worker, Signal::SIGCONT);
    stage.await_file("up");
    signal(only_worker(&pool), Signal::SIGKILL);
    for (n, job) in earlier.into_iter().enumerate() {
        assert_eq!(job.wait().into_result().unwrap(), "x".repeat(n * 20));
    }
    assert_eq!(victim.wait().status(), Status::Crashed);
}

#[test]
fn a_stopped_worker_is_killed_and_its_job_times_out() {
    let (pool, stage) = (pool(1), Stage::new());
    let act = stage.act(&pool);
    let job = act.job(&json!([{"print": "up"}, {"touch": "/stage/up"}, "spin"])).limits(timeout(1000)).submit();
    stage.await_file("up");
    let worker = only_worker(&pool);
    signal(worker, Signal::SIGSTOP);
    let outcome = job.wait();
    assert_eq!((outcome.status(), outcome.stdout()), (Status::Timeout, &b"up\n"[..]));
    await_death(&[worker]);
    act.call(&json!([])).unwrap();
}

#[test]
fn a_job_gets_all_of_its_retries_even_if_each_ends_in_a_kill() {
    let folder = folder();
    make_fifo(within(&folder, "fifo"));
    let tool = pool(1).plugin(guest("tool")).dir(folder.path(), "/").limits(timeout(50)).load().unwrap();
    let outcome = tool.command().args(["read", "/fifo"]).retries(6).run();
    assert_eq!((outcome.status(), outcome.attempts()), (Status::Timeout, 7));
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

#[test]
fn ten_thousand_jobs_under_cancels_timeouts_and_kills_each_end_once() {
    let (pool, stage, is_done) = (pool(3), Stage::new(), AtomicBool::new(false));
    let (act, mut random) = (stage.act(&pool), Random(3));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut random = Random(4);
            while !is_done.load(Ordering::SeqCst) {
                std::thread::sleep(ms(10 + random.below(40)));
                // Only workers that have served are killed: one that keeps failing to start fails its jobs.
                if let Some(pid) = act.job(&json!([])).run().worker_pid() {
                    try_signal(pid, Signal::SIGKILL);
                }
            }
        });
        // The scope waits for that thread, even after a failed assertion.
        let stop = SetOnDrop(&is_done);
        let mut statuses = std::collections::BTreeSet::new();
        // Until a kill has hit a job, which in an emulator may take a while.
        for round in 0.. {
            if round >= rounds(20) && (statuses.contains(&Status::Crashed) || round >= 40) {
                break;
            }
            let submit = |n: u64| {
                let last = if random.below(50) == 0 { json!("spin") } else { json!({"return": n}) };
                let steps = json!([{"mark": format!("/stage/{n}")}, last]);
                (n, act.job(&steps).limits(timeout(10)).submit())
            };
            let jobs: Vec<_> = (round * 500..round * 500 + 500).map(submit).collect();
            jobs.iter().filter(|_| random.below(10) == 0).for_each(|(_, job)| job.cancel());
            for (n, job) in jobs {
                let (outcome, marks) = (job.wait(), stage.marks(&n.to_string()));
                statuses.insert(outcome.status());
                assert!(marks <= outcome.attempts().into() && outcome.attempts() <= 1, "{outcome:?}");
                assert!(outcome.result().map_or(true, |value| *value == n && marks == 1), "{outcome:?}");
            }
        }
        drop(stop);
        assert_eq!(statuses, [Status::Ok, Status::Timeout, Status::Crashed, Status::Cancelled].into());
    });
    assert_eq!((pool.stats().busy, pool.stats().queued), (0, 0));
}

#[test]
fn a_worker_that_is_killed_mid_transfer_hangs_nothing_and_raises_no_sigpipe() {
    in_own_process(|| {
        die_of_broken_pipes();
        let pool = builder(1).limits(Limits::default().max_output(Limit::Unlimited)).build().unwrap();
        let echo = probe(&pool).function::<Bytes, Bytes>("echo").unwrap();
        let large = Bytes::from(vec![1; 200 << 20]);
        let host = std::process::id();
        // The receiving side's memory grows as the bytes arrive.
        for is_outbound in [true, false] {
            let worker = echo.job(&Bytes::default()).run().worker_pid().unwrap();
            let receiver = if is_outbound { worker } else { host };
            let (before, job) = (kibibytes(receiver, "VmRSS"), echo.submit(&large));
            while kibibytes(receiver, "VmRSS") < before + (8 << 10) {}
            signal(worker, Signal::SIGKILL);
            assert_eq!(job.wait().status(), Status::Crashed);
        }
        assert_eq!(&*echo.call(&"after".into()).unwrap(), b"after");
    });
}

#[test]
fn workers_die_with_a_killed_host() {
    let stage = Stage::new();
    let mut host = wexec(&["map", &guest("probe"), "-f", "act", "-j", "2", "--timeout", "none", "--dir-rw"])
        .arg(within(&stage.0, "::/"))
        .start();
    host.send(json!([{"touch": "/a"}, "spin"]));
    host.send(json!([{"touch": "/b"}, {"sleep_ms": 3_600_000}]));
    ["a", "b"].iter().for_each(|name| stage.await_file(name));
    let workers = children(host.pid());
    signal(host.pid(), Signal::SIGKILL);
    await_death(&workers);
}

#[test]
fn a_pool_outlives_the_thread_that_made_it() {
    let run = |act: &Act| act.job(&json!([])).run().worker_pid().unwrap();
    let made = std::thread::spawn(move || {
        let act = act(&probe(&pool(1)));
        (run(&act), act)
    });
    let (worker, act) = made.join().unwrap();
    assert_eq!(run(&act), worker);
}

#[test]
fn workers_respawn_after_the_executable_is_replaced() {
    let copy = store("copies").join("all");
    if !is_in_own_process() {
        // A child copies it, so that no fork of this process can hold it open for writing.
        succeed(
            std::process::Command::new("cp")
                .arg("--remove-destination")
                .arg(std::env::current_exe().unwrap())
                .arg(&copy),
        );
    }
    in_copy_of(&copy, || {
        let probe = probe(&builder(1).max_jobs_per_worker(1).build().unwrap());
        std::fs::remove_file(&copy).unwrap();
        std::fs::write(&copy, "not a program").unwrap();
        assert_eq!(act(&probe).map(vec![json!([]); 3]).filter(|outcome| outcome.status() == Status::Ok).count(), 3);
    });
}

#[test]
#[cfg(unix)]
fn a_host_that_ignores_sigchld_still_works() {
    in_own_process(|| {
        // SAFETY: ignoring a signal installs no code.
        unsafe { nix::sys::signal::signal(Signal::SIGCHLD, nix::sys::signal::SigHandler::SigIgn) }.unwrap();
        let (pool, stage) = (pool(1), Stage::new());
        let act = stage.act(&pool);
        let job = act.submit(&json!([{"touch": "/stage/up"}, "spin"]));
        stage.await_file("up");
        signal(only_worker(&pool), Signal::SIGKILL);
        assert_eq!(job.wait().status(), Status::Crashed);
        act.call(&json!([])).unwrap();
    });
}

#[cfg(unix)]
#[test]
fn a_worker_costs_no_more_descriptors_once_bulk_has_moved_it_to_its_socket() {
    in_own_process(|| {
        let pool = pool(1);
        let echo = probe(&pool).function::<Bytes, Bytes>("echo").unwrap();
        let [after_little, after_bulk] = [1, 1 << 20].map(|len| {
            assert_eq!(echo.call(&vec![1; len].into()).unwrap().len(), len);
            count_handles()
        });
        assert_eq!(after_bulk, after_little);
    });
}

#[test]
fn a_thousand_kills_leave_no_zombie_or_descriptor() {
    in_own_process(|| {
        limit_descriptors(128);
        // The first pool has the system make some handles that last.
        assert_eq!(pool(1).plugin_bytes(command("")).load().unwrap().command().run().status(), Status::Ok);
        let before = count_handles();
        let pool = pool(2);
        let plugin = pool.plugin_bytes(command("")).load().unwrap();
        let (mut kills, mut killed) = (0, std::collections::HashSet::new());
        while kills < rounds(1000) {
            let outcome = plugin.command().run();
            assert!(matches!(outcome.status(), Status::Ok | Status::Crashed), "{outcome:?}");
            if let Some(pid) = outcome.worker_pid().filter(|&pid| outcome.status() == Status::Ok && killed.insert(pid))
            {
                signal(pid, Signal::SIGKILL);
                kills += 1;
                // Windows soon gives the same id to another.
                if cfg!(windows) {
                    eventually("the loss to be noticed", || pool.stats().restarts == kills);
                    killed.clear();
                }
            }
        }
        drop((plugin, pool));
        assert_eq!(children(std::process::id()), [0; 0]);
        eventually("every handle to be closed", || count_handles() <= before);
    });
}

#[test]
fn loading_and_dropping_modules_leaves_memory_level() {
    in_own_process(|| {
        limit_descriptors(128);
        let pool = builder(1).cache(None).build().unwrap();
        let cycle = |numbers: std::ops::Range<u32>| {
            for n in numbers {
                let module = format!(
                    r#"(module (memory 1) (data (i32.const 0) "{n:>20000}") (func (export "n") (result i32) (i32.const {n})))"#
                );
                assert_eq!(pool.plugin_bytes(module).load().unwrap().call::<_, u32>("n", &()).unwrap(), n);
            }
            [std::process::id(), only_worker(&pool)].map(|pid| kibibytes(pid, "VmRSS"))
        };
        let (early, late) = (cycle(0..200), cycle(200..2000));
        assert!(late[0] < early[0] + 4096 && late[1] < early[1] + 4096, "{early:?} KiB, and then {late:?}");
    });
}

#[test]
fn an_idle_pool_does_not_wake_up() {
    in_own_process(|| {
        let pool = pool(1);
        let probe = probe(&pool);
        probe.call::<_, u64>("count", &()).unwrap();
        let switches = || -> Vec<_> {
            let tasks = [std::process::id(), only_worker(&pool)]
                .map(|pid| std::fs::read_dir(format!("/proc/{pid}/task")).unwrap());
            let tasks =
                tasks.into_iter().flatten().map(|task| task.unwrap().file_name().to_str().unwrap().parse().unwrap());
            let ours = tasks.filter(|&task| status_field(task, "Name").is_some_and(|name| name.starts_with("wexec")));
            ours.map(|task| status_field(task, "voluntary_ctxt_switches")).collect()
        };
        eventually("half a second without a wake-up", || {
            let before = switches();
            std::thread::sleep(ms(500));
            before.len() >= 3 && switches() == before
        });
    });
}
