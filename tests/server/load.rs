//! Full queues, clients that are slow or go away, workers that die, and signals.

use super::http::*;
use crate::fixture::nats::await_stderr;
use crate::fixture::*;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

fn with_probe(flags: &[&str]) -> (Server, tempfile::TempDir) {
    let modules = modules();
    (Server::start(&[&["--modules", &within(&modules, "")], flags].concat()), modules)
}

#[test]
fn a_full_queue_refuses_and_a_client_that_goes_away_cancels_its_job() {
    build_engine(Language::Python);
    let (server, _modules) = with_probe(&["--max-queue", "1", "--timeout", "none", "--queue-timeout", "2s"]);
    for route in ["POST /v1/run", "POST /v1/batch"] {
        let endless = server.send(route, &[JSON], acting(json!(["spin"])).to_string());
        server.await_metric("wexec_workers_busy", 1);
        let refusal = server.post("/v1/run", acting(json!([])));
        refusal.is_refusal(429, &["the queue is full"]);
        assert_mentions(refusal.head, &["retry-after: 1"]);
        drop(endless);
        server.await_metric("wexec_workers_busy", 0);
        eventually("its place to be free", || server.post("/v1/run", acting(json!([]))).status == 200);
    }

    let _endless = server.send("POST /v1/run", &[JSON], acting(json!(["spin"])).to_string());
    server.await_metric("wexec_workers_busy", 1);
    server.post("/run_code", json!({"code": "", "language": "python"})).is_refusal(504, &["stayed full"]);
    let dify = server.post("/v1/sandbox/run", json!({"code": "", "language": "python3"}));
    assert_eq!((dify.status, dify.text().contains(r#""code":-503"#)), (503, true));
}

#[test]
fn workers_that_are_killed_under_load_lose_no_request() {
    build_engine(Language::Python);
    let (server, done) = (Server::start(&["-j", "2"]), AtomicUsize::new(0));
    let run = |n: usize| {
        let code = format!("import time; time.sleep(0.005); print({n})");
        let answer = server.post("/run_code", json!({"code": code, "language": "python"})).json();
        assert_eq!(answer["run_result"]["stdout"], format!("{n}\n"), "{answer}");
    };
    run(0);
    std::thread::scope(|scope| {
        let client = |first: usize| (first..400).step_by(16).for_each(|n| (done.fetch_add(1, SeqCst), run(n)).1);
        let clients: Vec<_> = (0..16).map(|first| scope.spawn(move || client(first))).collect();
        // A request gets four tries.
        for round in 1..=3 {
            eventually("progress", || done.load(SeqCst) > 80 * round || clients.iter().all(|it| it.is_finished()));
            children(server.running.pid()).into_iter().for_each(|pid| _ = try_signal(pid, Signal::SIGKILL));
        }
    });
    assert!(server.metric("wexec_worker_restarts_total", &[]) >= 3);
}

#[test]
fn huge_slow_and_malformed_requests_are_refused_in_level_memory() {
    let (server, _modules) = with_probe(&["--max-body", "1MiB", "--client-timeout", "1s"]);
    let begin = |headers: &[&str]| {
        let mut connection = server.connect();
        connection.write(head("POST /v1/run", &[&[JSON], headers].concat()));
        connection
    };
    let round = || {
        begin(&["Content-Length: 1000000000000"]).reply().is_refusal(413, &["--max-body"]);
        let mut endless = begin(&["Transfer-Encoding: chunked"]);
        (0..17).for_each(|_| endless.write_chunk(&"[".repeat(1 << 16)));
        endless.await_close();
        server.ask("POST /v1/run", &[JSON], "[".repeat(1 << 20)).is_refusal(400, &[]);
        server.ask("POST /run_code", &[JSON], b"{\"code\": \"\xff\"}").is_refusal(422, &["code"]);
        begin(&[&format!("X-Long: {}", "a".repeat(1 << 17))]).await_close();
        let mut nonsense = server.connect();
        nonsense.write(b"\x16\x03\x01 this is no HTTP\r\n\r\n");
        assert_eq!(nonsense.reply().status, 400);
    };
    (0..5).for_each(|_| round());
    let before = kibibytes(server.running.pid(), "RssAnon");
    (0..40).for_each(|_| round());
    assert!(kibibytes(server.running.pid(), "RssAnon") < before + (16 << 10));

    let (silent, mut unfinished, mut stalled) = (server.connect(), server.connect(), begin(&["Content-Length: 100"]));
    unfinished.write("POST /v1/run HTTP/1.1\r\nHost:");
    stalled.write("{");
    assert_eq!(server.metric("wexec_workers_busy", &[]), 0);
    stalled.reply().is_refusal(408, &["--client-timeout"]);
    [silent, unfinished].into_iter().for_each(Connection::await_close);
}

#[test]
fn a_client_that_does_not_read_holds_no_worker_and_is_dropped() {
    let (server, _modules) = with_probe(&["-j", "1", "--client-timeout", "1s"]);
    let line = format!("{}\n", acting(json!([{"print": "a".repeat(1 << 20)}])));
    let deaf = server.send("POST /v1/batch", &[JSON], line.repeat(24));
    assert_eq!(server.post("/v1/run", acting(json!([]))).json()["status"], "ok");
    // Writing fails once the other end is closed, and unlike reading does not let the server go on.
    eventually("the server to give up", || deaf.0.get_ref().write_all(b"\n").is_err());
}

#[test]
fn sigterm_lets_the_jobs_in_hand_finish() {
    let stage = Stage::new();
    let (mut server, _modules) = with_probe(&["--dir-rw", &format!("{}::/stage", stage.0.path().display())]);
    let job = acting(json!([{"touch": "/stage/begun"}, {"await": "/stage/go"}, {"return": 1}]));
    let (mut in_hand, idle) = (server.send("POST /v1/run", &[JSON], job.to_string()), server.connect());
    stage.await_file("begun");
    signal(server.running.pid(), Signal::SIGTERM);
    await_stderr(&mut server.running, "in hand");
    idle.await_close();
    eventually("it to stop listening", || std::net::TcpStream::connect(&server.address).is_err());
    stage.touch("go");
    assert_eq!(in_hand.reply().json()["output"], 1);
    server.running.finish().exits(0);
}
