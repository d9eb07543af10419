//! Who may use the server.

use super::http::*;
use crate::fixture::nats::await_stderr;
use crate::fixture::*;

#[test]
fn without_keys_only_a_program_on_this_machine_gets_in() {
    let refused = |flags: &[&str]| wexec(&["serve"]).args(flags).finish().exits(2).stderr;
    assert_mentions(refused(&["--http", "0.0.0.0:0"]), &["--keys"]);
    assert_mentions(refused(&[]), &["--http", "--nats"]);
    assert_mentions(refused(&["--http", "0", "--modules", "/nowhere"]), &["--modules /nowhere"]);

    let server = Server::start(&[]);
    for route in ["POST /v1/run", "POST /run_code", "POST /v1/sandbox/run", "POST /v1/sessions", "POST /mcp"] {
        server.ask(route, &["Content-Type: text/plain; a=application/json"], "{}").is_refusal(415, &[JSON]);
        server.ask(route, &[JSON, "Origin: http://localhost:3000"], "{}").is_refusal(403, &["Origin"]);
        server.ask(route, &[JSON, "Host: localhost.example.org"], "{}").is_refusal(403, &["Host"]);
    }
    server.ask("GET /metrics", &["Host: example.org"], "").is_refusal(403, &["Host"]);
    for host in ["Host: 127.0.0.1:1", "Host: [::1]:80", "Host: LOCALHOST"] {
        assert_eq!(server.ask("GET /readyz", &[host], "").status, 200);
    }
}

#[test]
fn the_key_decides_the_tenant_and_is_in_no_log() {
    let (folder, modules) = (folder(), modules());
    let keys = write(&folder, "keys.json", "\u{feff}[{\"tenant\": \"acme\", \"keys\": [\"first-secret\"]}]\r\n");
    let mut server = Server::start(&["--keys", &keys, "--modules", &within(&modules, ""), "-v"]);
    let run = |server: &Server, header: &str, tenant: Value| {
        let mut job = acting(json!([]));
        job["tenant"] = tenant;
        server.ask("POST /v1/run", &[header, "Host: example.org"], job.to_string())
    };
    // The last is `x:first-secret`.
    for header in
        ["Authorization: Bearer first-secret", "X-Api-Key: first-secret", "Authorization: Basic eDpmaXJzdC1zZWNyZXQ="]
    {
        assert_eq!(run(&server, header, Value::Null).json()["status"], "ok");
    }
    run(&server, "X-Api-Key: first-secret", json!("other")).is_refusal(403, &["the key decides"]);
    for header in ["Authorization: Bearer first-secre", "Authorization: Bearer ", "X-Other: first-secret"] {
        run(&server, header, Value::Null).is_refusal(401, &[]);
    }
    let status = |route| server.ask(route, &[], "").status;
    assert_eq!(
        ["GET /metrics", "POST /mcp", "POST /run_code", "GET /healthz", "GET /v1/ping"].map(status),
        [401, 401, 401, 200, 200]
    );
    let dify = server.ask("POST /v1/sandbox/run", &["X-Api-Key: wrong-secret"], "{}");
    assert_eq!((dify.status, dify.text()), (401, String::new()));

    let mut log = String::new();
    for (text, logged) in [
        (r#"[{"tenant": "acme", "keys": "second-secret"}]"#, "the keys stay as they were"),
        (r#"[{"second-secret": "acme"}]"#, "the keys stay as they were"),
        (r#"[{"tenant": "a", "keys": ["second-secret"]}, {"tenant": "b", "keys": ["second-secret"]}]"#, "entry 2"),
        (r#"[{"tenant": "acme", "keys": ["second-secret"]}]"#, "read the keys again"),
    ] {
        assert_eq!(run(&server, "X-Api-Key: first-secret", Value::Null).status, 200);
        write(&folder, "keys.json", text);
        signal(server.running.pid(), Signal::SIGHUP);
        while !log.ends_with(logged) {
            log += &nats::read_stderr_line(&mut server.running);
            log += if log.lines().last().unwrap().contains(logged) { logged } else { "" };
        }
        log += "\n-\n";
    }
    assert_eq!(
        ["first", "second"].map(|key| run(&server, &format!("X-Api-Key: {key}-secret"), Value::Null).status),
        [401, 200]
    );
    signal(server.running.pid(), Signal::SIGTERM);
    await_stderr(&mut server.running, "in hand");
    assert!(log.contains("acme") && !log.contains("secret"), "{log}");
}
