//! What one tenant blocks, or a subscriber does, holds up no other job.

use crate::fixture::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, RwLock};
use std::task::{Context, Waker};

#[test]
fn blocked_host_functions_hold_up_no_other_tenant_and_queued_ones_never_run() {
    let (pool, gate, entered) = (pool(8), Arc::new(RwLock::new(())), Arc::new(AtomicUsize::new(0)));
    let closed = gate.write().unwrap();
    let stuck = calling(&pool, "stuck", {
        let (gate, entered) = (gate.clone(), entered.clone());
        move || {
            entered.fetch_add(1, SeqCst);
            drop(gate.read());
        }
    });
    let time_out = |count| {
        let jobs: Vec<_> = (0..count).map(|_| stuck.command().limits(timeout(20)).submit()).collect();
        assert!(jobs.into_iter().all(|job| job.wait().status() == Status::Timeout));
    };
    eventually("all threads to be taken", || {
        time_out(64);
        entered.load(SeqCst) >= 512
    });
    time_out(100);
    assert_eq!(calling(&pool, "other", || ()).command().run().status(), Status::Ok);

    let tool = pool.plugin(guest("tool")).tenant("stuck").load().unwrap();
    assert_eq!(tool.command().args(["cat"]).stream_stdin(&b"text"[..]).run().stdout(), b"text[4]\n");

    drop(closed);
    assert_eq!(stuck.command().run().status(), Status::Ok);
    assert_eq!(entered.load(SeqCst), 513);
}

#[test]
fn loads_that_are_stuck_hold_up_no_host_function_and_no_other_tenants_load() {
    let (pool, folder) = (pool(1), folder());
    let fifo = within(&folder, "fifo.wasm");
    make_fifo(&fifo);
    let own = calling(&pool, "loader", || ());
    let mut loads: Vec<_> = (0..800).map(|_| Box::pin(pool.plugin(&fifo).tenant("loader").load_async())).collect();
    for load in &mut loads {
        assert!(load.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    }
    assert_eq!(own.command().run().status(), Status::Ok);
    assert_eq!(calling(&pool, "other", || ()).command().run().status(), Status::Ok);
    drop(loads);
    drop(std::fs::File::options().read(true).write(true).open(fifo));
}

#[test]
fn a_subscriber_that_blocks_delays_no_kill() {
    in_own_process(|| {
        let block = || -> std::io::Sink {
            loop {
                std::thread::park();
            }
        };
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(block).init();
        let (pool, folder) = (pool(1), folder());
        make_fifo(within(&folder, "fifo"));
        let (done, statuses) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            let tool = pool.plugin(guest("tool")).dir(folder.path(), "/").limits(timeout(50)).load().unwrap();
            let logger = pool.plugin(wat("log-flood")).limits(timeout(50)).load().unwrap();
            let killed = tool.command().args(["read", "/fifo"]).run().status();
            let logging = logger.call::<_, ()>("flood", &()).unwrap_err().status();
            drop((tool, logger, pool));
            done.send([killed, logging])
        });
        assert_eq!(statuses.recv_timeout(PATIENCE), Ok([Status::Timeout; 2]));
    });
}
