//! `map` and `batch` over a real `nats-server`.

use crate::fixture::nats::*;
use crate::fixture::*;
use std::fs;

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn two_machines_give_two_clients_the_output_of_local_runs() {
    let server = Server::start(&["-js"]);
    let machines = [server.serve(&[]), server.serve(&[])];
    std::thread::scope(|scope| {
        for input in [records(0..1000), records(5000..6000)] {
            let mut client = server.map(&[]);
            scope.spawn(move || assert!(client.feed(&input).exits(1).stdout == local(&input)));
        }
    });
    let served = machines.map(drain);
    assert!(served.iter().all(|&jobs| jobs > 0) && served.iter().sum::<u64>() == 1980, "{served:?}");
    server.assert_clean();
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_run_that_ends_leaves_the_queued_work_of_another() {
    let server = Server::start(&["-js"]);
    let [mut stays, mut goes] = [(); 2].map(|()| server.map(&[]).start());
    [&mut stays, &mut goes].into_iter().for_each(|client| client.send("[]"));
    assert_mentions(read_stderr_line(&mut goes), &["nobody is serving"]);
    eventually("both to be queued", || server.state("WEXEC_JOBS").state.messages == 2);
    signal(goes.pid(), Signal::SIGINT);
    goes.finish().exits(130);
    assert_eq!(server.state("WEXEC_JOBS").state.messages, 1);
    let _machine = server.serve(&[]);
    assert_mentions(stays.read_line(), &["\"ok\""]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_batch_is_a_co_process_here_too_and_cannot_raise_the_machines_limits() {
    let server = Server::start(&["-js"]);
    let _machine = server.serve(&["--memory", "64MiB"]);
    let (mut batch, probe) = (wexec(&["batch", "--nats", &server.url(), "--config", "k=v"]).start(), guest("probe"));
    assert_eq!(batch.ask(json!({"module": probe, "function": "setting", "input": "k"}))["output"], "v");
    assert_eq!(batch.ask(json!({"module": guest("tool"), "files": {"a": "b"}, "collect": ["a"]}))["files"]["a"], "b");
    let found = batch.ask(json!({"module": guest("tool"), "files": {"d/a": "b"}, "collect": ["d", "*.x"]}));
    assert_eq!((&found["files"]["d/a"], &found["unmatched"]), (&json!("b"), &json!(["*.x"])));
    assert_eq!(batch.ask(json!({"module": "missing.wasm"}))["status"], "load_error");
    assert_eq!(
        batch.ask(json!({"module": probe, "function": "act", "input": [{"hog": 100}]}))["status"],
        "memory_limit"
    );
    let raised = batch.ask(json!({"module": probe, "function": "count", "limits": {"memory": "1GiB"}}));
    assert_mentions(&raised["error"], &["`--memory` of the serving machine", "1 GiB", "64 MiB"]);
    assert_mentions(server.map(&["--memory", "none"]).finish().exits(2).stderr, &["`--memory` of the serving machine"]);
    assert_mentions(server.map(&["--dir", "."]).finish().exits(2).stderr, &["cannot grant", "wexec serve"]);
    assert_eq!(server.map(&["--max-failures", "3"]).feed(records(0..1000)).exits(3).lines().len(), 102);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn no_record_is_lost_or_doubled_when_a_machine_the_server_or_the_client_dies() {
    let mut server = Server::start(&["-js"]);
    let (folder, input) = (folder(), records(0..5000));
    let (file, out) = (write(&folder, "in", &input), within(&folder, "out"));
    let await_lines =
        |lines| eventually("progress", || fs::read_to_string(&out).unwrap_or_default().lines().count() >= lines);
    let (victim, _survivor) = (server.serve(&[]), server.serve(&[]));
    let client = server.map(&[&file, "-o", &out]).start();
    await_lines(200);
    drop(victim);
    await_lines(600);
    drop(client);
    let client = server.map(&[&file, "-o", &out, "--resume"]).start();
    await_lines(fs::read_to_string(&out).unwrap().lines().count() + 1);
    server.stop();
    server.start_again();
    client.finish().exits(1);
    assert!(fs::read_to_string(&out).unwrap() == local(&input));
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_job_longer_than_the_ack_deadline_runs_once_and_draining_waits_for_it() {
    let server = Server::start(&["-js"]);
    let stage = Stage::new();
    let machines = [(); 2].map(|()| server.serve(&["--dir-rw", &within(&stage.0, "::/")]));
    let mut client = server.map(&[]).start();
    assert_eq!(client.ask(json!([{"mark": "/ran"}, {"sleep_ms": 3500}]))["status"], "ok");
    assert_eq!(stage.marks("ran"), 1);

    client.send(json!([{"touch": "/up"}, {"await": "/go"}]));
    stage.await_file("up");
    let mut machines = machines;
    for machine in &mut machines {
        signal(machine.pid(), Signal::SIGTERM);
        assert_mentions(read_stderr_line(machine), &["draining"]);
    }
    stage.touch("go");
    assert_mentions(client.read_line(), &["\"ok\""]);
    machines.into_iter().for_each(|machine| drop(machine.finish().exits(0)));
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_chunk_that_keeps_being_lost_ends_as_crashed() {
    let server = Server::start(&["-js"]);
    let (stage, mut client) = (Stage::new(), server.map(&[]).start());
    client.send(json!([{"mark": "/ran"}, "spin"]));
    for delivery in 1..=4 {
        let _killed = server.serve(&["--dir-rw", &within(&stage.0, "::/")]);
        eventually("the job to start", || stage.marks("ran") == delivery);
    }
    let _machine = server.serve(&[]);
    assert_mentions(client.read_line(), &["\"crashed\"", "4 times"]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn large_inputs_and_modules_go_through_the_object_store() {
    let server = Server::start(&["-js"]);
    let (_machine, folder, len) = (server.serve(&[]), folder(), 20 << 20);
    // A custom section of 20 MiB.
    let module = write(
        &folder,
        "large.wasm",
        [fs::read(guest("probe")).unwrap(), vec![0, 0x80, 0x80, 0x80, 0x0a], vec![0; len]].concat(),
    );
    let line = "x".repeat(len);
    let finished = wexec(&["map", &module, "-f", "echo", "--values", "--nats", &server.url()]).feed(&line).exits(0);
    assert!(finished.stdout == format!("\"{line}\"\n"));
    server.assert_clean();
    eventually("the bodies to be deleted", || server.state("OBJ_wexec").state.bytes < 30 << 20);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_module_that_does_not_match_its_hash_is_not_run() {
    let server = Server::start(&["-js"]);
    let machine = server.serve(&[]);
    server.map(&[]).feed("[]").exits(0);
    drain(machine);
    let mut module = fs::read(guest("probe")).unwrap();
    let name = format!("module-{}", blake3::hash(&module));
    *module.last_mut().unwrap() ^= 1;
    server.with(async |context| {
        drop(context.get_object_store("wexec").await.unwrap().put(&*name, &mut &*module).await.unwrap())
    });
    let _machine = server.serve(&[]);
    assert_mentions(server.map(&[]).feed("[]").exits(1).stdout, &["load_error", "does not match its hash"]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn ctrl_c_withdraws_the_queued_work() {
    let server = Server::start(&["-js"]);
    let stage = Stage::new();
    let machine = server.serve(&["--dir-rw", &within(&stage.0, "::/")]);
    let mut client = server.map(&["--timeout", "none"]).start();
    (0..20).for_each(|_| client.send(json!([{"mark": "/ran"}, "spin"])));
    eventually("all to be queued", || stage.marks("ran") > 0 && server.state("WEXEC_JOBS").state.messages == 20);
    signal(client.pid(), Signal::SIGINT);
    client.finish().exits(130);
    server.assert_clean();
    // It only pulled the job that it could run, and has dropped that.
    assert_eq!((drain(machine), stage.marks("ran")), (0, 1));
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_slow_compile_holds_up_no_other_client_and_ends_with_its_own() {
    let server = Server::start(&["-js"]);
    let (folder, machine) = (folder(), server.serve(&[]));
    let (slow, mut client) =
        (write(&folder, "slow.wat", slow_to_compile()), wexec(&["batch", "--nats", &server.url()]).start());
    client.send(vec![json!({"module": slow}).to_string(); 5].join("\n"));
    let compiler = freeze_compiler(machine.pid());
    server.map(&[]).feed("[]").exits(0);
    assert!(is_alive(compiler));
    signal(client.pid(), Signal::SIGINT);
    assert_eq!(client.finish().exits(130).statuses(), ["cancelled"; 5]);
    await_death(&[compiler]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn tenants_are_kept_apart_on_a_serving_machine() {
    let server = Server::start(&["-js"]);
    let (_machine, mut batch) = (server.serve(&[]), wexec(&["batch", "--reuse", "--nats", &server.url()]).start());
    let lines = ["a", "b", "a"]
        .map(|tenant| batch.ask(json!({"module": guest("probe"), "function": "count", "tenant": tenant})));
    assert_eq!(lines.each_ref().map(|line| line["output"].as_u64().unwrap()), [1, 1, 2]);
    assert!(lines[0]["usage"]["queued_ms"].as_f64() > Some(0.0));
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_missing_server_jetstream_or_machine_gets_a_clear_message() {
    let (plain, server) = (Server::start(&[]), Server::start(&["-js"]));
    assert_mentions(plain.map(&[]).finish().exits(125).stderr, &["no JetStream", "-js"]);
    assert_mentions(
        server.map(&["--nats-wait", "100ms"]).feed("[]").exits(125).stderr,
        &["nobody is serving", "wexec serve"],
    );
    let (mut client, mut serve) = (plain.map(&[]), wexec(&["serve", "--nats", &plain.url()]));
    drop(plain);
    [&mut client, &mut serve]
        .into_iter()
        .for_each(|it| assert_mentions(it.finish().exits(125).stderr, &["cannot connect", "nats-server -js"]));
}

#[test]
#[cfg_attr(any(no_nats, no_openssl), ignore = "needs nats-server, openssl")]
fn a_user_and_password_work_over_tls_and_are_never_shown() {
    let folder = certificates();
    let [ca, certificate, key] = ["ca.pem", "cert.pem", "key.pem"].map(|name| within(&folder, name));
    let flags = ["-js", "--user", "ann", "--pass", "s3cr@t", "--tls", "--tlscert", &certificate, "--tlskey", &key];
    let server = Server::start(&flags);
    let url = |login: &str| format!("tls://{login}127.0.0.1:{}", server.port);
    let mut serve = wexec(&["serve", "--nats", &url("")]);
    let _machine = serving(serve.env("NATS_CA", &ca).env("NATS_USER", "ann").env("NATS_PASSWORD", "s3cr@t"));

    let map = |login, flags: &[&str]| {
        wexec(&["map", &guest("probe"), "-f", "count", "-vv", "--nats", &url(login)]).args(flags).feed("0")
    };
    let secret_file = write(&folder, "bad.creds", "s3cr");
    for (finished, code, cause) in [
        (map("ann:s3cr%40t@", &["--nats-ca", &ca]), 0, "1 ok"),
        (map("ann:s3crumpet@", &["--nats-ca", &ca]), 125, "authorization"),
        (map("ann:s3cr%40t@", &[]), 125, "--nats-ca"),
        (map("", &["--nats-creds", &secret_file]), 2, "credentials"),
    ] {
        assert!(!finished.stderr.contains("s3cr"), "{finished:?}");
        assert_mentions(finished.exits(code).stderr, &[cause]);
    }
}

#[test]
#[cfg_attr(any(no_nats, no_openssl), ignore = "needs nats-server, openssl")]
fn a_token_or_a_client_certificate_logs_in() {
    let server = Server::start(&["-js", "--auth", "s3cret"]);
    let map = |url: &str| wexec(&["map", &guest("probe"), "-f", "count", "--nats", url]);
    let url = |token: &str| format!("nats://{token}@127.0.0.1:{}", server.port);
    let _machine = serving(&mut wexec(&["serve", "--nats", &url("s3cret")]));
    map(&url("s3cret")).feed("0").exits(0);
    let refused = map(&url("s3crumb")).feed("0").exits(125).stderr;
    assert!(refused.contains("token") && !refused.contains("s3cr"), "{refused}");

    let folder = certificates();
    let [ca, certificate, key] = ["ca.pem", "cert.pem", "key.pem"].map(|name| within(&folder, name));
    let flags = ["-js", "--tlsverify", "--tlscacert", &ca, "--tlscert", &certificate, "--tlskey", &key];
    let server = Server::start(&flags);
    let (url, login) = (format!("tls://127.0.0.1:{}", server.port), ["--nats-cert", &certificate, "--nats-key", &key]);
    let _machine = serving(wexec(&["serve", "--nats", &url, "--nats-ca", &ca]).args(login));
    map(&url).args(["--nats-ca", &ca]).args(login).feed("0").exits(0);
    assert_mentions(map(&url).args(["--nats-ca", &ca]).feed("0").exits(125).stderr, &["--nats-cert"]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_credentials_file_logs_in() {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
    use nkeys::KeyPair;
    let token = |issuer: &KeyPair, subject: &KeyPair, mut claims: Value| {
        claims["version"] = json!(2);
        let body = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "name": subject.public_key(), "iat": 1, "nats": claims});
        let signed =
            [json!({"typ": "JWT", "alg": "ed25519-nkey"}), body].map(|part| BASE64.encode(part.to_string())).join(".");
        format!("{signed}.{}", BASE64.encode(issuer.sign(signed.as_bytes()).unwrap()))
    };
    let (folder, operator, system, account, user) =
        (folder(), KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account(), KeyPair::new_user());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1});
    let accounts = [(&system, json!({"type": "account"})), (&account, json!({"type": "account", "limits": limits}))];
    let accounts =
        accounts.map(|(key, claims)| format!("{}: {:?}", key.public_key(), token(&operator, key, claims))).join("\n");
    let operator = write(&folder, "operator.jwt", token(&operator, &operator, json!({"type": "operator"})));
    let config = format!(
        "operator: {operator:?}\nsystem_account: {}\nresolver: MEMORY\nresolver_preload {{\n{accounts}\n}}\n",
        system.public_key()
    );
    let server = Server::start(&["-js", "-c", &write(&folder, "config", config)]);

    let block = |name: &str, text: String| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n");
    let jwt = token(&account, &user, json!({"type": "user", "subs": -1, "data": -1, "payload": -1}));
    let credentials =
        write(&folder, "user.creds", block("NATS USER JWT", jwt) + &block("USER NKEY SEED", user.seed().unwrap()));
    let _machine = server.serve(&["--nats-creds", &credentials]);
    server.map(&[]).env("NATS_CREDS", &credentials).feed("[]").exits(0);
    assert_mentions(server.map(&[]).finish().exits(125).stderr, &["--nats-creds"]);
}

#[test]
#[cfg_attr(any(no_clang, no_nats), ignore = "needs clang and llvm-ar, nats-server")]
fn scripts_run_on_a_serving_machine_under_the_clients_limit_for_the_top_level() {
    let server = Server::start(&["-js"]);
    let (folder, _serve) = (folder(), server.serve(&[]));
    let sources = [
        ("s.py", "def f(x): return 6 // x", "def f(): pass\nwhile True: pass"),
        ("s.js", "export const f = (x) => Number(6n / BigInt(x))", "export function f() {}\nfor (;;);"),
    ];
    for (_, (name, divide, hang)) in in_each_language(sources) {
        let map = |source| {
            let flags = ["-f", "f", "--init-timeout", "2s", "--nats", &server.url()];
            wexec(&["map", &write(&folder, name, source)]).args(flags).feed("2\n0\n").exits(1).lines()
        };
        let lines = map(divide);
        assert_eq!((&lines[0]["output"], &lines[1]["status"]), (&json!(3), &json!("error")));
        assert_mentions(&lines[1]["backtrace"], &[name]);
        assert_mentions(&map(hang)[1]["error"], &["top level", "its 2s limit"]);
    }
}
