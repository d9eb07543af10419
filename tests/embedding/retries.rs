//! Cancelling and retrying are exact.

use crate::fixture::*;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use wexec::{HostCall, Snippet};

#[test]
#[cfg_attr(no_clang, ignore = "needs clang and llvm-ar")]
fn a_cancel_during_a_host_call_cannot_be_caught_and_is_undone() {
    let python = "x = 'half done'\ntry:\n while True: tool()\nexcept BaseException: pass";
    let javascript = "x = 'half done'; try { for (;;) tool() } catch {}";
    for (language, endless) in in_each_language([python, javascript]) {
        let calls = Arc::new(AtomicU32::new(0));
        let counted = calls.clone();
        let builder = pool(1).interpreter(language).host_fn("tool", move |_, (): ()| Ok(counted.fetch_add(1, SeqCst)));
        let repl =
            builder.load().unwrap().instance().unwrap().rollback(true).function::<Snippet, Value>("eval").unwrap();
        repl.call(&Snippet::new("x = 'before'")).unwrap();
        for _ in 0..rounds(100) {
            let before = calls.load(SeqCst);
            let job = repl.submit(&Snippet::new(endless));
            eventually("a call", || calls.load(SeqCst) > before + 1);
            job.cancel();
            assert_eq!(job.wait().status(), Status::Cancelled);
            assert_eq!(repl.call(&Snippet::new("x")).unwrap(), "before");
        }
    }
}

#[test]
fn a_job_that_has_used_a_stream_is_not_retried_and_says_why() {
    let tool = pool(1).plugin(guest("tool")).limits(timeout(500)).load().unwrap();
    let job = |first: &[&str]| tool.command().args(first.iter().copied()).args(["sleep", "600000"]).retries(1);
    let folder = folder();
    let file = std::fs::File::open(write(&folder, "input", "text")).unwrap();
    for (job, attempts, ending) in [
        (job(&["cat"]).stream_stdin(&b"text"[..]), 1, "not retried, because it had read from its stdin stream"),
        (
            job(&["say", "hi"]).stream_stdout(std::io::sink()),
            1,
            "not retried, because it had written to its output stream",
        ),
        (job(&[]).stream_stdin(&b"text"[..]).stream_stdout(std::io::sink()), 2, "limit"),
        (job(&["say", "hi"]).stream_stderr(std::io::sink()), 2, "limit"),
    ] {
        let outcome = job.run();
        assert_eq!((outcome.status(), outcome.attempts()), (Status::Timeout, attempts), "{ending}");
        assert!(outcome.error_message().unwrap().ends_with(ending), "{:?}", outcome.error_message());
    }
    let outcome = job(&["cat"]).stdin_file(file).run();
    assert_eq!((outcome.attempts(), outcome.stdout()), (2, &b"text[4]\n"[..]));
}

#[test]
fn a_late_reply_belongs_to_its_own_attempt() {
    build_engine(Language::Python);
    let ((second_began, await_second), (first_ended, await_first)) = (mpsc::channel(), mpsc::channel());
    let (attempts, waits) = (AtomicU32::new(0), [await_second, await_first].map(Mutex::new));
    // The first attempt's call returns while the second attempt waits for its own.
    let attempt = move |_: &HostCall, (): ()| {
        let attempt = attempts.fetch_add(1, SeqCst);
        if attempt == 0 {
            waits[0].lock().unwrap().recv_timeout(PATIENCE).unwrap();
            first_ended.send(()).unwrap();
        } else {
            second_began.send(()).unwrap();
            waits[1].lock().unwrap().recv_timeout(PATIENCE).unwrap();
            std::thread::sleep(ms(20));
        }
        Ok(attempt)
    };
    let interpreter = pool(1).interpreter(Language::Python).host_fn("attempt", attempt).load().unwrap();
    let job = interpreter.function::<Snippet, u32>("eval").unwrap().job(&Snippet::new("attempt()"));
    let outcome = job.limits(timeout(3000)).retries(1).run();
    assert_eq!((outcome.attempts(), outcome.into_result().unwrap()), (2, 1));
}

#[test]
fn a_stopped_spare_does_not_hold_a_job_up() {
    in_own_process(|| {
        let pool = pool(1);
        let load = |tenant| pool.plugin_bytes(command("")).tenant(tenant).load().unwrap();
        let (first, second) = (load("first"), load("second"));
        let mut spare = None;
        eventually("a spare", || {
            let worker = first.command().run().worker_pid();
            spare = children(std::process::id()).into_iter().find(|&pid| is_alive(pid) && Some(pid) != worker);
            spare.is_some()
        });
        signal(spare.unwrap(), Signal::SIGSTOP);
        // A worker that is starting gets 10 s.
        let outcome = second.command().limits(Limits::default().queue_timeout(ms(8000))).run();
        assert_eq!(outcome.status(), Status::Ok);
        await_death(&[spare.unwrap()]);
    });
}
