//! Signals to the host: the embedder's check, storms, and being suspended.

use crate::fixture::*;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use wexec::{JobError, LoadError};

#[derive(Debug, PartialEq)]
struct KeyboardInterrupt(u8);

impl std::fmt::Display for KeyboardInterrupt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("keyboard interrupt")
    }
}

impl std::error::Error for KeyboardInterrupt {}

#[test]
fn the_signal_check_runs_on_the_blocked_thread_and_its_error_reaches_the_caller() {
    let (checks_left, thread) = (Arc::new(AtomicUsize::new(usize::MAX)), std::thread::current().id());
    let left = checks_left.clone();
    let check = move || {
        assert_eq!(std::thread::current().id(), thread);
        if left.fetch_sub(1, SeqCst) == 1 { Err(KeyboardInterrupt(7).into()) } else { Ok(()) }
    };
    let pool = builder(1).signal_check(check).limits(Limits::default().timeout(Limit::Unlimited)).build().unwrap();
    let act = act(&probe(&pool));
    act.call(&json!([{"sleep_ms": 150}])).unwrap();

    checks_left.store(10, SeqCst);
    let outcome = act.job(&json!([{"print": "up"}, "spin"])).run();
    assert_eq!((outcome.status(), outcome.stdout()), (Status::Cancelled, &b"up\n"[..]));
    let Err(JobError::Interrupted(interrupted)) = outcome.into_result() else { panic!() };
    assert_eq!(interrupted.downcast::<KeyboardInterrupt>().unwrap(), KeyboardInterrupt(7));

    checks_left.store(3, SeqCst);
    let [last] = act.map(std::iter::repeat(json!(["spin"]))).collect::<Vec<_>>().try_into().unwrap();
    assert_eq!(last.into_result().unwrap_err().downcast_ref(), Some(&KeyboardInterrupt(7)));

    checks_left.store(3, SeqCst);
    let hanging = pool.plugin(guest("table")).config("trouble", "hang").load();
    assert!(matches!(hanging, Err(LoadError::Interrupted(it)) if it.downcast_ref() == Some(&KeyboardInterrupt(7))));
    act.call(&json!([])).unwrap();
}

#[test]
#[cfg(unix)]
fn a_storm_of_harmless_signals_fails_no_job() {
    use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, sigaction};
    use std::sync::atomic::AtomicBool;
    in_own_process(|| {
        extern "C" fn ignore(_: i32) {}
        // Without `SA_RESTART`, every blocking call sees `EINTR`.
        let action = SigAction::new(SigHandler::Handler(ignore), SaFlags::empty(), SigSet::empty());
        // SAFETY: the handler does nothing.
        unsafe { sigaction(Signal::SIGUSR1, &action) }.unwrap();
        let (pool, is_done) = (builder(2).cache(None).signal_check(|| Ok(())).build().unwrap(), AtomicBool::new(false));
        let results = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(SeqCst) {
                    // A signal to a thread's id goes to that thread if it can.
                    for task in std::fs::read_dir("/proc/self/task").unwrap().flatten() {
                        let task = nix::unistd::Pid::from_raw(task.file_name().to_str().unwrap().parse().unwrap());
                        let _ = nix::sys::signal::kill(task, Signal::SIGUSR1);
                    }
                    pool.stats().workers.into_iter().for_each(|worker| signal(worker, Signal::SIGWINCH));
                    std::thread::sleep(Duration::from_micros(200));
                }
            });
            let inputs: Vec<_> =
                (0..2000).map(|n| Bytes::from(vec![n as u8; if n % 100 == 0 { 3 << 20 } else { 10 }])).collect();
            let echo = pool.load(guest("probe")).and_then(|plugin| plugin.function::<Bytes, Bytes>("echo"));
            let intact = echo.map(|echo| {
                echo.map(&inputs).zip(&inputs).filter(|(outcome, input)| outcome.result().ok() == Some(input)).count()
            });
            is_done.store(true, SeqCst);
            intact
        });
        assert_eq!((results.unwrap(), pool.stats().restarts), (2000, 0));
    });
}

#[test]
#[cfg(unix)]
fn ctrl_z_stops_the_workers_too_and_that_time_counts_against_no_job() {
    use std::os::unix::process::CommandExt;
    let stage = Stage::new();
    let steps = json!([{"touch": "/up"}, {"await": "/go"}, {"print": "late"}, {"return": "in time"}]).to_string();
    let mut command = wexec(&["run", &guest("probe"), "-f", "act", "-i", &steps, "--timeout", "3s"]);
    // The kernel ignores Ctrl-Z in a group that has no parent in another, as the test's own may not.
    let host = command.args(["--dir-rw", &within(&stage.0, "::/")]).process_group(0).start();
    stage.await_file("up");
    let family = [children(host.pid()), vec![host.pid()]].concat();
    let count_stopped =
        || family.iter().filter(|&&pid| status_field(pid, "State").is_some_and(|it| it.starts_with('T'))).count();
    for pause in [ms(1), ms(3200)] {
        signal(host.pid(), Signal::SIGTSTP);
        eventually("all to stop", || count_stopped() == 2);
        // The passing of the deadline is the event.
        std::thread::sleep(pause);
        signal(host.pid(), Signal::SIGCONT);
        eventually("all to go on", || count_stopped() == 0);
    }
    stage.touch("go");
    let finished = host.finish().exits(0);
    assert_eq!((finished.line(), &*finished.stderr), (json!("in time"), "late\n"));
}

#[test]
fn suspending_the_host_does_not_turn_a_finished_job_into_a_timeout() {
    let stage = Stage::new();
    let steps = json!([{"touch": "/up"}, {"await": "/go"}, {"return": "in time"}]).to_string();
    let host = wexec(&[
        "run",
        &guest("probe"),
        "-f",
        "act",
        "-i",
        &steps,
        "--timeout",
        "1s",
        "--dir-rw",
        &within(&stage.0, "::/"),
    ])
    .start();
    stage.await_file("up");
    signal(host.pid(), Signal::SIGSTOP);
    stage.touch("go");
    // The passing of the deadline is the event.
    std::thread::sleep(ms(1500));
    signal(host.pid(), Signal::SIGCONT);
    assert_eq!(host.finish().exits(0).line(), "in time");
}
