//! How tenants share a pool: warm workers, equal time, quotas, and waiting.

use crate::fixture::*;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use wexec::{Job, JobError, PoolError, Quota};

fn empty(pool: &Pool, tenant: impl ToString) -> Plugin {
    pool.plugin_bytes(command("")).tenant(tenant.to_string()).load().unwrap()
}

fn spinning(pool: &Pool, tenant: &str) -> Plugin {
    pool.plugin(wat("spin")).tenant(tenant).limits(Limits::default().timeout(Limit::Unlimited)).load().unwrap()
}

fn worker_of(plugin: &Plugin) -> u32 {
    let outcome = plugin.command().run();
    assert_eq!(outcome.status(), Status::Ok);
    outcome.worker_pid().unwrap()
}

fn submit(plugin: &Plugin, count: usize) -> Vec<Job<wexec::Exited>> {
    (0..count).map(|_| plugin.command().submit()).collect()
}

fn all_succeed(jobs: Vec<Job<wexec::Exited>>) -> bool {
    jobs.into_iter().all(|job| job.wait().status() == Status::Ok)
}

/// Holds host functions until it is opened, and counts those that have come.
#[derive(Clone, Default)]
struct Gate(Arc<(AtomicUsize, Mutex<bool>, Condvar)>);

impl Gate {
    fn plugin(&self, pool: &Pool, tenant: &str) -> Plugin {
        let gate = self.0.clone();
        calling(pool, tenant, move || {
            gate.0.fetch_add(1, SeqCst);
            drop(gate.2.wait_while(gate.1.lock().unwrap(), |is_open| !*is_open));
        })
    }

    fn entered(&self) -> usize {
        self.0.0.load(SeqCst)
    }

    fn open(&self) {
        *self.0.1.lock().unwrap() = true;
        self.0.2.notify_all();
    }
}

#[test]
fn tenants_that_take_turns_keep_their_workers() {
    let pool = pool(2);
    let plugins = [0, 1, 2].map(|tenant| empty(&pool, tenant));
    let workers = plugins.each_ref().map(worker_of);
    assert_eq!(BTreeSet::from(workers).len(), 3);
    assert!((0..200).all(|_| plugins.each_ref().map(worker_of) == workers));
    assert_eq!(pool.stats().starts, 3);
}

#[test]
fn the_least_recently_used_worker_goes_at_max_processes() {
    let pool = builder(1).max_processes(3).build().unwrap();
    let plugins = [0, 1, 2, 3].map(|tenant| empty(&pool, tenant));
    let [_, oldest, third, first, fourth] = [0, 1, 2, 0, 3].map(|tenant| worker_of(&plugins[tenant]));
    assert!(!is_alive(oldest));
    assert_eq!(BTreeSet::from_iter(pool.stats().workers), [first, third, fourth].into());

    for (builder, cause) in [
        (builder(4).max_processes(3), "`max_processes` is 3, but must be at least `workers`, which is 4"),
        (Pool::builder().max_processes(0), "`max_processes` must be at least 1"),
        (Pool::builder().tenant_quota(Quota::default().running(0)), "`running` in a quota must be at least 1"),
    ] {
        assert_eq!(builder.build().unwrap_err().to_string(), cause);
    }
}

#[test]
fn many_tenants_start_one_worker_each_even_with_few_descriptors() {
    in_own_process(|| {
        limit_descriptors(256);
        let pool = pool(4);
        let plugins: Vec<_> = (0..200).map(|tenant| empty(&pool, tenant)).collect();
        assert!(all_succeed(plugins.iter().flat_map(|plugin| submit(plugin, 20)).collect()));
        let stats = pool.stats();
        assert!(stats.starts < 400 && stats.workers.len() <= 256 / 14, "{} starts", stats.starts);
        assert!(stats.tenants.len() == 200 && stats.tenants.iter().all(|it| it.outcomes == [(Status::Ok, 20)]));
    });
}

#[test]
fn a_spare_serves_a_new_tenant_and_a_replacement_and_goes_with_the_last_worker() {
    in_own_process(|| {
        let pool = builder(1).idle_timeout(Duration::from_secs(3)).build().unwrap();
        let (first, second) = (empty(&pool, 1), empty(&pool, 2));
        let spare = || {
            let mut others = Vec::new();
            eventually("a spare", || {
                worker_of(&first);
                others = children(std::process::id());
                let workers = pool.stats().workers;
                others.retain(|&pid| is_alive(pid) && !workers.contains(&pid));
                others.len() == 1
            });
            others[0]
        };
        let worker = spare();
        assert_eq!(worker_of(&second), worker);
        assert!(is_confined(worker));

        let replacement = spare();
        signal(worker, Signal::SIGKILL);
        eventually("the loss", || pool.stats().restarts == 1);
        assert_eq!(worker_of(&second), replacement);

        let dead = spare();
        signal(dead, Signal::SIGKILL);
        await_death(&[dead]);
        assert_ne!(worker_of(&empty(&pool, 3)), dead);
        eventually("every process to go", || children(std::process::id()).is_empty());
    });
}

#[test]
fn one_tenants_full_queue_refuses_no_other_tenants_job() {
    let pool = builder(1).queue_capacity(3).build().unwrap();
    let (greedy, other) = (spinning(&pool, "greedy"), empty(&pool, "other"));
    let running = greedy.command().submit();
    eventually("it to run", || pool.stats().busy == 1);
    let _queued = submit(&greedy, 3);
    assert!(matches!(greedy.command().try_submit(), Err(PoolError::QueueFull)));

    // It goes before the jobs that were queued first, none of which would ever end.
    let job = other.command().try_submit().unwrap();
    eventually("its worker", || pool.stats().workers.len() == 2 && pool.stats().workers.into_iter().all(is_confined));
    std::thread::sleep(ms(100));
    running.cancel();
    let outcome = job.wait();
    assert!(outcome.status() == Status::Ok && outcome.usage().queued >= ms(100), "{outcome:?}");
}

#[test]
fn tenants_share_by_time_and_not_by_jobs_or_plugins() {
    let pool = pool(1);
    let spin = |plugin: &Plugin, millis| plugin.command().limits(timeout(millis)).submit();
    let many: Vec<_> = (0..5).map(|_| spinning(&pool, "many")).collect();
    let one = spinning(&pool, "one");
    let long: Vec<_> = many.iter().cycle().take(500).map(|plugin| spin(plugin, 40)).collect();
    let short: Vec<_> = (0..100).map(|_| spin(&one, 5)).collect();
    let own: Duration = short.into_iter().map(|job| job.wait().usage().wall).sum();
    let other: Duration = long.into_iter().filter(Job::is_finished).map(|job| job.wait().usage().wall).sum();
    // By jobs it would be 8 times as much, and by plugins 40 times.
    assert!(other > own / 4 && other < own * 4, "{other:?} against {own:?}");
}

#[test]
fn a_job_that_does_not_start_in_time_is_a_timeout_that_says_so() {
    let pool = pool(1);
    let (busy, limits) = (spinning(&pool, "busy"), Limits::default().queue_timeout(ms(50)));
    let _running = busy.command().submit();
    eventually("it to run", || pool.stats().busy == 1);
    let outcome = empty(&pool, "late").command().limits(limits).retries(3).run();
    assert_eq!((outcome.status(), outcome.attempts()), (Status::Timeout, 0));
    assert_eq!(outcome.error_message().unwrap(), "did not start within its 50ms queue-timeout limit");
    assert!(outcome.usage().queued >= ms(50) && outcome.usage().wall.is_zero());

    let stats = pool.stats();
    let (busy, late) = (stats.tenant("busy").unwrap(), stats.tenant("late").unwrap());
    assert_eq!((busy.busy, late.busy, late.queued, late.time_queued), (1, 0, 0, outcome.usage().queued));
    assert_eq!(late.outcomes, [(Status::Timeout, 1)]);
}

#[test]
fn the_queue_timeout_ends_no_job_that_has_started() {
    let pool = pool(1);
    let (plugin, limits) = (spinning(&pool, "acme"), timeout(1500).queue_timeout(ms(1000)));
    let warm_up = plugin.command().limits(timeout(1)).run().usage();
    let outcome = plugin.command().limits(limits).run();
    assert!(matches!(outcome.result(), Err(JobError::Timeout { .. })), "{outcome:?}");
    assert_eq!(pool.stats().tenant("acme").unwrap().cpu, warm_up.cpu + outcome.usage().cpu);
}

#[test]
fn jobs_in_host_functions_let_others_start_up_to_max_waiting() {
    let (pool, gate) = (builder(2).max_waiting(3).build().unwrap(), Gate::default());
    let (slow, other) = (gate.plugin(&pool, "slow"), empty(&pool, "other"));
    let mut jobs = submit(&slow, 4);
    eventually("four calls", || gate.entered() == 4);
    worker_of(&other);

    jobs.extend(submit(&slow, 4));
    eventually("five calls", || gate.entered() == 5);
    let refused = other.command().limits(Limits::default().queue_timeout(ms(200))).run();
    assert_eq!((refused.status(), gate.entered()), (Status::Timeout, 5));
    gate.open();
    assert!(all_succeed(jobs));
}

#[test]
fn setting_workers_keeps_its_bound_and_a_map_uses_the_places_for_waiting() {
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(
        (pool(2).max_waiting(), Pool::builder().max_processes(999).build().unwrap().max_waiting()),
        (0, 4 * cores)
    );

    let (pool, gate) = (builder(1).max_waiting(9).build().unwrap(), Gate::default());
    let (plugin, (mut jobs, outcomes)) = (gate.plugin(&pool, "slow"), pool.stream());
    std::thread::spawn(move || (0..30).try_for_each(|_| jobs.send((), plugin.command())));
    let reader = std::thread::spawn(|| outcomes.filter(|it| it.as_ref().unwrap().1.status() == Status::Ok).count());
    eventually("ten calls", || gate.entered() == 10);
    gate.open();
    assert_eq!(reader.join().unwrap(), 30);
}

#[test]
fn a_quota_bounds_running_and_queued_jobs_and_can_be_changed() {
    let pool = builder(4).tenant_quota(Quota::default().running(1).queued(2)).build().unwrap();
    let gate = Gate::default();
    let plugin = gate.plugin(&pool, "acme");
    let jobs = submit(&plugin, 3);
    assert!(matches!(plugin.command().try_submit(), Err(PoolError::QueueFull)));
    assert!(matches!(plugin.command().run().result(), Err(JobError::Pool(PoolError::QueueFull))));
    eventually("one call", || gate.entered() == 1);
    worker_of(&empty(&pool, "other"));
    let acme = pool.stats().tenant("acme").unwrap().clone();
    assert_eq!((acme.busy, acme.queued), (1, 2));

    pool.set_quota("acme", Quota::default().running(Limit::Unlimited)).unwrap();
    eventually("three calls", || gate.entered() == 3);
    gate.open();
    assert!(all_succeed(jobs));
    let echo = pool.plugin(guest("probe")).load().unwrap().function::<[u8], Bytes>("echo").unwrap();
    assert!(echo.map([&b"x"[..]; 1000]).all(|outcome| outcome.status() == Status::Ok));
}

#[test]
fn a_quota_bounds_the_threads_that_host_functions_block() {
    let (pool, gate) = (pool(2), Gate::default());
    pool.set_quota("stuck", Quota::default().host_threads(2)).unwrap();
    let stuck = gate.plugin(&pool, "stuck");
    let time_out = || assert_eq!(stuck.command().limits(timeout(20)).run().status(), Status::Timeout);
    eventually("two calls", || {
        time_out();
        gate.entered() == 2
    });
    (0..5).for_each(|_| time_out());
    worker_of(&calling(&pool, "other", || ()));
    gate.open();
    worker_of(&stuck);
    assert_eq!(gate.entered(), 3);
}

#[test]
fn events_and_log_records_name_their_tenant_plugin_and_job() {
    in_own_process(|| {
        let log = tempfile::NamedTempFile::new().unwrap();
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(log.reopen().unwrap()).init();
        let pool = pool(1);
        let plugin = pool.plugin(guest("probe")).name("rules").tenant("acme").load().unwrap();
        let job = act(&plugin).submit(&json!([{"log": "hello"}]));
        let fields = format!(r#"tenant="acme" module="rules" job={}"#, job.id());
        job.wait().into_result().unwrap();
        pool.shutdown().unwrap();
        let text = std::fs::read_to_string(log.path()).unwrap();
        assert_mentions(
            text,
            &[&format!("hello {fields}"), &format!("a job ended {fields}"), r#"a worker started tenant="acme""#],
        );
    });
}

#[test]
fn a_worker_reserves_little_and_a_table_can_still_grow() {
    let pool = pool(1);
    let worker = worker_of(&empty(&pool, "acme"));
    assert!(kibibytes(worker, "VmData") < 32 << 10, "{} KiB", kibibytes(worker, "VmData"));
    let growing = r#"(module (table 1 funcref) (func (export "grow") (param i32) (result i32) (table.grow (ref.null func) (local.get 0))))"#;
    assert_eq!(pool.plugin_bytes(growing).load().unwrap().call::<_, i32>("grow", &900_000).unwrap(), 1);
}

#[test]
fn a_batch_line_names_its_tenant() {
    let (folder, mut batch) = (folder(), wexec(&["batch", "--max-processes=2", "--tenant-workers=1"]).start());
    let counter = r#"(module (global $n (mut i32) (i32.const 0)) (func (export "next") (result i32)
        (global.set $n (i32.add (global.get $n) (i32.const 1))) (global.get $n)))"#;
    let module = write(&folder, "counter.wat", counter);
    assert_mentions(
        &batch.ask(json!({"module": module, "tenant": "x".repeat(257)}))["error"],
        &["`tenant`", "256 bytes"],
    );

    let lines = ["a", "b", "a", "a", "b"].map(|tenant| format!("{}\n", json!({"module": module, "tenant": tenant})));
    let finished = wexec(&["batch", "-j1", "--reuse", "-v"]).feed(lines.concat()).exits(0);
    assert_eq!(
        finished.lines().iter().map(|line| line["output"].as_u64().unwrap()).collect::<Vec<_>>(),
        [1, 1, 2, 3, 2]
    );
    assert_mentions(finished.stderr, &[r#"a worker started tenant="a""#, r#"a worker started tenant="b""#]);
}
