//! What shows an operator what a machine is doing.

use crate::fixture::nats::*;
use crate::fixture::*;
use std::io::{Read, Write};

/// Returns the status code and the body.
fn get(address: &str, path: &str) -> (u16, String) {
    let (mut stream, mut response) = (std::net::TcpStream::connect(address).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
    stream.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn metrics_and_health_follow_the_jobs_the_workers_and_the_connection() {
    let mut server = Server::start(&["-js"]);
    let mut machine = wexec(&["serve", "--nats", &server.url(), "-j", "1", "--metrics", "0", "--no-cache"]).start();
    let line = await_stderr(&mut machine, "serving with");
    assert!(line.starts_with("20") && line[..30].contains('T'), "{line}");
    let address = line.split("http://").nth(1).unwrap().split('/').next().unwrap().to_owned();
    assert!(address.starts_with("127.0.0.1:"));
    assert_eq!(["/healthz", "/readyz", "/other"].map(|path| get(&address, path).0), [200, 200, 404]);

    let job = |steps| json!({"module": guest("probe"), "function": "act", "input": steps, "tenant": "secret-name"});
    let mut batch = wexec(&["batch", "--nats", &server.url()]).start();
    for steps in [json!([]), json!([]), json!([{"panic": "x"}])] {
        batch.ask(job(steps));
    }
    let metrics = get(&address, "/metrics").1;
    let expected = [
        "wexec_jobs_total{status=\"ok\"} 2\n",
        "wexec_jobs_total{status=\"panic\"} 1\n",
        "wexec_jobs_total{status=\"timeout\"} 0\n",
        "wexec_job_duration_seconds_count 3\n",
        "wexec_job_queued_seconds_count 3\n",
        "wexec_workers 1\n",
        "wexec_compiles_total 1\n",
        "wexec_cache_hits_total 0\n",
        "wexec_nats_connected 1\n",
    ];
    assert_mentions(&metrics, &expected);
    assert!(!metrics.contains("secret") && !metrics.contains("probe"));

    for child in children(machine.pid()) {
        // The spare may go by itself, once the worker has.
        try_signal(child, Signal::SIGKILL);
    }
    await_stderr(&mut machine, "a worker ");
    eventually("a restart", || !get(&address, "/metrics").1.contains("wexec_worker_restarts_total 0"));
    server.stop();
    eventually("it to notice", || get(&address, "/metrics").1.contains("wexec_nats_connected 0"));
    assert_eq!(get(&address, "/readyz").0, 503);
    assert_eq!(get(&address, "/healthz").0, 200);
    server.start_again();
    await_stderr(&mut machine, "has recovered");
    eventually("it to be ready", || get(&address, "/readyz").0 == 200);
    assert_mentions(get(&address, "/metrics").1, &["wexec_nats_reconnections_total 1"]);
    assert_mentions(
        wexec(&["serve", "--nats", &server.url(), "--metrics", &address]).finish().exits(2).stderr,
        &["in use"],
    );
}

#[test]
fn a_pool_counts_what_it_finds_in_the_cache() {
    let counts = || {
        let pool = pool(1);
        probe(&pool);
        (pool.stats().compilations, pool.stats().cache_hits)
    };
    counts();
    assert_eq!(counts(), (0, 1));
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn with_json_logs_every_line_of_stderr_is_an_object() {
    let server = Server::start(&["-js"]);
    let machine = server.serve(&["--log-format", "json", "-v"]);
    server.map(&[]).feed(json!([{"log": "a \"b\""}]).to_string()).exits(0);
    signal(machine.pid(), Signal::SIGTERM);
    let lines = json_lines(&machine.finish().exits(0).stderr);
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    assert!(
        ["a \"b\"", "served 1 jobs"].iter().all(|text| lines.iter().any(|line| line["message"] == *text)),
        "{lines:?}"
    );
    let failed = json_lines(&wexec(&["run", "missing.wasm", "--log-format", "json"]).finish().exits(127).stderr);
    assert_eq!((&failed[0]["level"], &failed[0]["status"]), (&json!("ERROR"), &json!("load_error")));
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn status_lists_machines_and_waiting_runs() {
    let server = Server::start(&["-js"]);
    let status = |flags: &[&str]| wexec(&["status", "--nats", &server.url()]).args(flags).finish().exits(0);
    assert_eq!(status(&["--json"]).line(), json!({"machines": [], "runs": []}));
    let (machines, mut client) = ([server.serve(&[]), server.serve(&[])], server.map(&["--timeout", "none"]).start());
    (0..3).for_each(|_| client.send(json!([{"sleep_ms": 3_600_000}])));
    eventually("both to be busy", || {
        let report = status(&["--json"]).line();
        report["runs"][0]["chunks"] == 3 && [0, 1].iter().all(|&index| report["machines"][index]["busy"] == 1)
    });
    let [one, other] =
        machines.each_ref().map(|machine| format!(":{}  wexec {}", machine.pid(), env!("CARGO_PKG_VERSION")));
    assert_mentions(status(&[]).stdout, &[&one, &other, "1 of 1 workers busy", "chunks: 3"]);
}

#[test]
fn doctor_and_the_version_name_wasmtime() {
    let report = wexec(&["doctor", "--json"]).finish().line();
    let wasmtime = report["wasmtime"].as_str().unwrap();
    let locked = std::fs::read_to_string(root().join("Cargo.lock")).unwrap();
    assert!(
        locked.contains(&format!("name = \"wasmtime\"\nversion = \"{wasmtime}\""))
            && report["checks"]["test_job"]["ok"] == true
    );
    assert_mentions(wexec(&["--version"]).finish().exits(0).stdout, &[&format!("(wasmtime {wasmtime})")]);
    let line = json!({"module": guest("tool"), "limits": {"timeout": "90s"}}).to_string();
    assert_mentions(wexec(&["batch", "--timeout", "2s"]).feed(line).exits(1).stdout, &["1m 30s", "`--timeout`", "2s"]);
}
