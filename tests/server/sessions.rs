//! Sessions over HTTP.

use super::http::*;
use crate::fixture::*;

/// Returns its path.
fn start(server: &Server, key: &str) -> String {
    let started = server.ask("POST /v1/sessions", &[JSON, key], r#"{"language": "python"}"#).json();
    format!("/v1/sessions/{}", started["id"].as_str().unwrap())
}

fn send_step(server: &Server, session: &str, key: &str, code: &str) -> Connection {
    server.send(&format!("POST {session}/run"), &[JSON, key], json!({"code": code}).to_string())
}

const NO_KEY: &str = "X-Unused: 1";

#[test]
fn a_session_keeps_its_variables_and_files_until_it_is_deleted() {
    build_engine(Language::Python);
    let server = Server::start(&["--max-disk", "1MiB"]);
    let session = start(&server, NO_KEY);
    let run = |step| server.post(&format!("{session}/run"), step).json();
    assert_eq!(server.ask(&format!("PUT {session}/files/in/n%C3%A9.bin"), &[], b"\xff").status, 204);
    let step =
        run(json!({"code": "x = open('in/né.bin', 'rb').read() * n; print('read'); {len(x)}", "inputs": {"n": 2}}));
    assert_eq!((&step["display"], &step["text"]), (&json!("{2}"), &json!("read\n{2}")));
    assert_eq!(step["output"], json!({"$wexec": "set", "value": [2]}));
    assert_eq!(run(json!({"code": "x = 0\nwhile True: pass", "limits": {"timeout": 0.2}}))["status"], "timeout");
    run(json!({"code": "open('out', 'wb').write(x)"}));

    assert_eq!(server.ask(&format!("GET {session}/files"), &[], "").json(), json!({"files": ["in/né.bin", "out"]}));
    assert_eq!(server.ask(&format!("GET {session}/files/out"), &[], "").body, b"\xff\xff");
    server.ask(&format!("GET {session}/files/other"), &[], "").is_refusal(404, &["no file `other`"]);
    server.ask(&format!("PUT {session}/files/..%2Fout"), &[], "").is_refusal(400, &["../out"]);
    server.ask(&format!("PUT {session}/files/%FF"), &[], "").is_refusal(400, &["UTF-8"]);
    server.ask(&format!("PUT {session}/files/large"), &[], vec![0; 2 << 20]).is_refusal(413, &["1 MiB"]);
    server.post("/v1/sessions", json!({"language": "ruby"})).is_refusal(400, &["`python`"]);

    let mut endless = send_step(&server, &session, NO_KEY, "while True: pass");
    server.await_metric("wexec_workers_busy", 1);
    assert_eq!(server.ask(&format!("DELETE {session}"), &[], "").status, 204);
    assert_eq!(endless.reply().json()["status"], "cancelled");
    server.post(&format!("{session}/run"), json!({"code": "1"})).is_refusal(404, &["no such session"]);
}

#[test]
fn a_tenant_cannot_see_use_or_starve_the_sessions_of_another() {
    build_engine(Language::Python);
    let (folder, [greedy, quiet]) = (folder(), ["X-Api-Key: greedy", "X-Api-Key: quiet"]);
    let keys =
        r#"[{"tenant": "a", "keys": ["greedy"], "sessions": 2, "queued": 2}, {"tenant": "b", "keys": ["quiet"]}]"#;
    let server = Server::start(&["--keys", &write(&folder, "keys.json", keys), "-j", "1", "--timeout", "none"]);
    let sessions = [(); 2].map(|()| start(&server, greedy));
    let third = server.ask("POST /v1/sessions", &[greedy], r#"{"language": "python"}"#);
    third.is_refusal(429, &["at most 2 sessions"]);
    let _endless = sessions.each_ref().map(|session| send_step(&server, session, greedy, "while True: pass"));
    eventually("the steps to start", || server.metric("wexec_workers_busy", &[quiet]) == 2);
    send_step(&server, &sessions[0], greedy, "1").reply().is_refusal(429, &["the queue is full"]);

    let own = start(&server, quiet);
    assert_eq!(send_step(&server, &own, quiet, "1 + 1").reply().json()["output"], 2);
    for route in
        ["POST @/run", "DELETE @", "GET @/export", "POST @/fork", "GET @/files", "GET @/files/a", "PUT @/files/a"]
    {
        let ask = |session: &str| server.ask(&route.replace('@', session), &[quiet], r#"{"code": "1"}"#);
        ask(&sessions[0]).is_refusal(404, &["no such session"]);
        assert_eq!(ask(&sessions[0]).body, ask("/v1/sessions/0").body);
    }
}

#[test]
fn an_idle_session_ends_but_not_in_the_middle_of_a_step() {
    build_engine(Language::Python);
    let server = Server::start(&["--session-idle", "2s", "--max-sessions", "1"]);
    let session = start(&server, NO_KEY);
    assert_eq!(send_step(&server, &session, NO_KEY, "import time; time.sleep(2.5)").reply().json()["status"], "ok");
    assert_eq!(server.ask(&format!("GET {session}/files"), &[], "").status, 200);
    eventually("its place to be free", || server.post("/v1/sessions", json!({"language": "python"})).status == 200);
    assert_eq!(server.ask(&format!("GET {session}/files"), &[], "").status, 404);
}

#[test]
fn routes_export_import_and_fork_a_session() {
    build_engine(Language::Python);
    let server = Server::start(&["--max-sessions", "4"]);
    let session = start(&server, NO_KEY);
    let run = |session: &str| send_step(&server, session, NO_KEY, "x += 1; x").reply().json()["output"].clone();
    let path = |started: Reply| format!("/v1/sessions/{}", started.json()["id"].as_str().unwrap());
    let import =
        |state: &[u8]| server.ask("POST /v1/sessions/import", &["Content-Type: application/octet-stream"], state);
    send_step(&server, &session, NO_KEY, "x = 1").reply();
    let [whole, thin] =
        ["", "?thin=true"].map(|query| server.ask(&format!("GET {session}/export{query}"), &[], "").body);
    assert!(thin.len() < whole.len() / 10);
    import(&thin[..100]).is_refusal(400, &["cut short"]);
    let instance = pool(1).plugin_bytes("(module)").load().unwrap().instance().unwrap().save().unwrap();
    import(&instance).is_refusal(400, &["not that of a session"]);
    server.ask("POST /v1/sessions/import", &["Content-Type: text/plain"], "").is_refusal(415, &["octet-stream"]);

    let fork = || server.post(&format!("{session}/fork"), json!({}));
    for copy in [path(import(&whole)), path(import(&thin)), path(fork()), session.clone()] {
        assert_eq!(run(&copy), 2);
    }
    fork().is_refusal(429, &["at most 4 sessions"]);
}

#[test]
fn an_idle_session_is_saved_and_comes_back_also_after_a_restart() {
    build_engine(Language::Python);
    let (folder, [own, other]) = (folder(), ["X-Api-Key: own", "X-Api-Key: other"]);
    let keys = write(&folder, "keys", r#"[{"tenant": "../a", "keys": ["own"]}, {"tenant": "b", "keys": ["other"]}]"#);
    let shelf = within(&folder, "shelf");
    let serve = |idle| {
        Server::start(&["--keys", &keys, "--session-dir", &shelf, "--session-idle", idle, "--max-saved-sessions", "2"])
    };
    let saved =
        || files_under(&shelf).iter().filter(|path| path.extension().is_some_and(|it| it == "wexec-state")).count();
    let run =
        |server: &Server, session: &str, code| send_step(server, session, own, code).reply().json()["output"].clone();

    let server = serve("20ms");
    let session = start(&server, own);
    run(&server, &session, "n = 0; open('kept', 'w').write('yes')");
    // Requests come before, while and after it is saved.
    for n in 1..=12 {
        std::thread::sleep(ms(n * 25));
        assert_eq!(run(&server, &session, "n += 1; n"), n);
    }
    eventually("the session to be saved", || saved() == 1);
    send_step(&server, &session, other, "n").reply().is_refusal(404, &["no such session"]);
    signal(server.running.pid(), Signal::SIGKILL);

    let server = serve("none");
    let steps = [(); 3].map(|()| send_step(&server, &session, own, "n += 1; open('kept').read()"));
    assert_eq!(steps.map(|mut step| step.reply().json()["output"].clone()), ["yes"; 3]);
    assert_eq!(saved(), 0);
    signal(server.running.pid(), Signal::SIGTERM);
    server.running.finish();

    let server = serve("20ms");
    assert_eq!(run(&server, &session, "n"), 15);
    eventually("the session to be saved again", || saved() == 1);
    assert_eq!(server.ask(&format!("DELETE {session}"), &[own], "").status, 204);
    eventually("its file to go", || saved() == 0);
    send_step(&server, &session, own, "n").reply().is_refusal(404, &["no such session"]);

    let oldest = start(&server, own);
    eventually("the oldest to be saved", || saved() == 1);
    let [_, newest] = [(); 2].map(|()| start(&server, own));
    signal(server.running.pid(), Signal::SIGTERM);
    server.running.finish();
    let server = serve("none");
    send_step(&server, &oldest, own, "1").reply().is_refusal(404, &["made room"]);
    assert_eq!((saved(), run(&server, &newest, "1")), (2, json!(1)));
}

#[test]
fn a_session_whose_steps_have_raised_a_limit_is_forked_and_restored() {
    build_engine(Language::Python);
    let server = Server::start(&[]);
    let run = |session: &str, code, memory| {
        server.post(&format!("{session}/run"), json!({"code": code, "limits": {"memory": memory}})).json()
    };
    let session = start(&server, NO_KEY);
    assert_eq!(run(&session, "data = bytes(520 << 20)", "1GiB")["status"], "ok");
    let state = server.ask(&format!("GET {session}/export?thin=true"), &[], "").body;
    let imported = server.ask("POST /v1/sessions/import", &["Content-Type: application/octet-stream"], state);
    for copy in [imported, server.post(&format!("{session}/fork"), json!({}))] {
        let copy = format!("/v1/sessions/{}", copy.json()["id"].as_str().unwrap());
        assert_eq!(run(&copy, "len(data) >> 20", "1GiB")["output"], 520);
        assert_eq!(send_step(&server, &copy, NO_KEY, "1").reply().json()["status"], "memory_limit");
    }
}
