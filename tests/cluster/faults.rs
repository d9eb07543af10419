//! NATS servers with limits and permissions, and ones that lose their store or their leader.

use crate::fixture::nats::*;
use crate::fixture::*;
use std::net::TcpListener;

/// A server whose only account has these limits, and needs no login.
fn with_account(limits: &str) -> Server {
    Server::configured(&format!(
        "accounts {{ A {{ jetstream {{ {limits} }}, users [{{user: a, password: a}}] }} }}\nno_auth_user: a"
    ))
}

/// Sends `count` records of `len` bytes there and back.
#[track_caller]
fn echo(server: &Server, count: usize, len: usize) {
    let lines: Vec<_> = (0..count).map(|n| format!("{n:04}{}", "x".repeat(len))).collect();
    let flags = ["map", &guest("probe"), "-f", "echo", "--values", "--nats", &server.url()];
    let finished = wexec(&flags).feed(lines.join("\n")).exits(0);
    assert!(finished.stdout.lines().map(|line| line.trim_matches('"')).eq(&lines));
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn large_bodies_need_no_consumers_and_leave_nothing_behind() {
    let server = with_account("max_consumers: 2");
    let _machine = server.serve(&[]);
    echo(&server, 12, 1_100_000);
    server.assert_clean();
    // The pieces of the module, and its description.
    let module = std::fs::metadata(guest("probe")).unwrap().len().div_ceil(512 << 10) + 1;
    eventually("the bodies to be deleted", || server.state("OBJ_wexec").state.messages == module);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_run_that_is_larger_than_the_quota_gets_through() {
    let quotas: [fn() -> Server; 3] = [
        || with_account("max_file: 8MB"),
        || with_account("max_file: 20MB, max_bytes_required: true"),
        // No account tells of this limit.
        || Server::configured("jetstream { max_file_store: 8MB }"),
    ];
    for server in quotas.iter().map(|start| start()) {
        let _machines = [server.serve(&[]), server.serve(&[])];
        echo(&server, 250, 100_000);
        echo(&server, 15, 1_100_000);
        server.assert_clean();
    }
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn what_can_never_fit_gets_the_servers_reason() {
    let server = with_account("max_file: 3MB");
    let (_machine, folder) = (server.serve(&[]), folder());
    let large = json!([{"return": "x".repeat(4 << 20)}]).to_string();
    let refused = server.map(&["--nats-wait", "1s"]).feed(large).exits(125);
    assert_mentions(refused.stderr, &["no room", "resource limits exceeded"]);

    let print =
        "(memory (export \"memory\") 80) (func (export \"_start\") (i32.store (i32.const 4) (i32.const 5000000))
        (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))";
    let import = "(import \"wasi_snapshot_preview1\" \"fd_write\" (func $write (param i32 i32 i32 i32) (result i32)))";
    let module = write(&folder, "print.wat", format!("(module {import} {print})"));
    let line = wexec(&["map", &module, "--nats", &server.url(), "--nats-wait", "none"]).feed("a").exits(1).line();
    assert_mentions(line, &["internal_error", "no room", "resource limits exceeded"]);
    echo(&server, 2, 1_100_000);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn pulls_keep_to_the_servers_batch_size_and_a_lasting_error_is_reported() {
    let server = Server::configured("jetstream { limits { max_request_batch: 25 } }");
    let _machine = server.serve(&[]);
    assert!(server.map(&[]).feed(records(0..300)).exits(1).stdout == local(&records(0..300)));

    // An operator allows the run's consumer only pulls that are shorter than the client's.
    let mut client = server.map(&["--nats-wait", "1s"]).start();
    client.ask(json!([]));
    server.with(async |context| {
        let stream = context.get_stream("WEXEC_OUTCOMES").await.unwrap();
        let mut config = futures_util::StreamExt::next(&mut stream.consumers()).await.unwrap().unwrap().config;
        config.max_expires = ms(10);
        stream.create_consumer(config).await.unwrap();
    });
    assert_mentions(client.finish().exits(125).stderr, &["gave up", "MaxRequestExpires"]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_module_that_has_gone_from_the_server_is_sent_again() {
    let server = Server::start(&["-js"]);
    let mut client = server.map(&[]).start();
    client.send("[]");
    await_stderr(&mut client, "nobody is serving");
    server.with(async |context| context.get_stream("OBJ_wexec").await.unwrap().purge().await.unwrap());
    let _machine = server.serve(&[]);
    assert_mentions(client.read_line(), &["\"ok\""]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_machine_that_cannot_store_outcomes_runs_the_job_once_and_tells_the_client_why() {
    let server = Server::start(&["-js"]);
    let stage = Stage::new();
    let _machine = server.serve(&["--dir-rw", &within(&stage.0, "::/")]);
    let limit_outcomes = |max_bytes| {
        let config = async_nats::jetstream::stream::Config { max_bytes, ..server.state("WEXEC_OUTCOMES").config };
        server.with(async |context| context.update_stream(config).await.unwrap())
    };
    let mut client = server.map(&["--nats-wait", "none"]).start();
    client.ask(json!([]));
    limit_outcomes(10);
    client.send(json!([{"mark": "/ran"}]));
    assert_mentions(await_stderr(&mut client, "waiting on"), &["cannot store outcomes", "maximum bytes"]);
    limit_outcomes(-1);
    assert_mentions(client.read_line(), &["\"ok\""]);
    assert_eq!(stage.marks("ran"), 1);
}

/// The subjects in a row of the manual's table, by who may publish or subscribe to them.
fn subjects_in_manual(column: usize, verb: &str) -> Vec<String> {
    let manual = std::fs::read_to_string(root().join("docs/cluster.md")).unwrap();
    let rows = manual.lines().map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let rows = rows.filter(|cells| cells.len() == 5 && cells[column].contains(verb));
    rows.flat_map(|cells| cells[1].split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>()).collect()
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn the_subjects_in_the_manual_are_enough_and_one_that_is_refused_is_named() {
    let user = |name: &str, column, denied: &str| {
        let [publish, subscribe] = ["publish", "subscribe"].map(|verb| subjects_in_manual(column, verb));
        let permissions = format!("publish {{ allow: {publish:?}, deny: [{denied:?}] }}, subscribe: {subscribe:?}");
        format!("{{user: {name}, password: x, permissions {{ {permissions} }} }}")
    };
    let users = [
        user("client", 2, "none"),
        user("machine", 3, "none"),
        user("info", 2, "$JS.API.INFO"),
        user("jobs", 2, "wexec.jobs.*"),
    ];
    let server = Server::configured(&format!("authorization {{ users [{}] }}", users.join(",")));
    let url = |user| format!("nats://{user}:x@127.0.0.1:{}", server.port);
    let machine = serving(&mut wexec(&["serve", "--nats", &url("machine")]));
    let map = |user| wexec(&["map", &guest("probe"), "-f", "act", "--nats", &url(user)]);
    let input = json!([{"sleep_ms": 1500}, {"return": "x".repeat(2 << 20)}]).to_string();
    map("client").feed(&input).exits(0);
    wexec(&["status", "--nats", &url("client")]).finish().exits(0);
    drain(machine);
    assert!(!server.log().contains("Violation"), "{}", server.log());

    for (user, subject) in [("info", "\"$JS.API.INFO\""), ("jobs", "\"wexec.jobs.")] {
        let stderr = map(user).feed("[]").exits(125).stderr;
        assert!(stderr.contains(subject) && !stderr.contains("no JetStream"), "{stderr}");
    }
    assert_mentions(wexec(&["serve", "--nats", &url("client")]).finish().exits(125).stderr, &["refused a subject"]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_run_goes_on_when_the_server_comes_back_with_an_empty_store() {
    let mut server = Server::start(&["-js"]);
    let (folder, input) = (folder(), records(0..3000));
    let mut machine = server.serve(&[]);
    let client = server.map(&[&write(&folder, "in", &input), "-o", &within(&folder, "out")]).start();
    eventually("progress", || read(&folder, "out").lines().count() > 200);
    server.stop();
    server.lose_store();
    server.start_again();
    client.finish().exits(1);
    assert!(read(&folder, "out") == local(&input));
    await_stderr(&mut machine, "has recovered");

    // With no machine to make the streams first.
    drain(machine);
    let mut client = server.map(&[]).start();
    client.send("[]");
    await_stderr(&mut client, "nobody is serving");
    server.stop();
    server.lose_store();
    server.start_again();
    let count = async |context: async_nats::jetstream::Context| {
        Some(context.get_stream("WEXEC_JOBS").await.ok()?.cached_info().state.messages)
    };
    eventually("the chunk to be sent again", || server.with(count) == Some(1));
    let _machine = server.serve(&[]);
    assert_mentions(client.read_line(), &["\"ok\""]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn machines_clear_up_after_a_client_that_was_killed() {
    let server = Server::start(&["-js"]);
    let stage = Stage::new();
    let _machine = server.serve(&["--dir-rw", &within(&stage.0, "::/")]);
    let mut client = server.map(&["--timeout", "none"]).start();
    client.send(json!([{"touch": "/up"}, {"await": "/go"}, {"return": "x".repeat(2 << 20)}]));
    (0..3).for_each(|_| client.send(json!(["spin"])));
    stage.await_file("up");
    eventually("all to be queued", || server.state("WEXEC_JOBS").state.messages == 4);
    drop(client);
    stage.touch("go");
    eventually("an outcome that nobody reads", || server.state("WEXEC_OUTCOMES").state.messages == 1);
    // The server removes the consumer when it has been idle for this long. The test has it do so sooner.
    server.with(async |context| {
        let stream = context.get_stream("WEXEC_OUTCOMES").await.unwrap();
        let consumer = futures_util::StreamExt::next(&mut stream.consumers()).await.unwrap().unwrap();
        assert_eq!(consumer.config.inactive_threshold, Duration::from_secs(60));
        stream.delete_consumer(&consumer.name).await.unwrap();
    });
    server.assert_clean();
    eventually("the bodies to be deleted", || server.state("OBJ_wexec").state.bytes < 1 << 20);
    server.map(&[]).feed("[]").exits(0);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn a_cluster_is_awaited_while_it_has_no_leader_and_survives_the_loss_of_one() {
    // On addresses of their own, so that no other test takes the ports in between.
    let routes = [2, 3, 4].map(|host| TcpListener::bind(format!("127.0.0.{host}:0")).unwrap().local_addr().unwrap());
    let node = |index: usize| {
        let all = routes.map(|route| format!("nats://{route}")).join(",");
        let (name, own) = (format!("n{index}"), format!("nats://{}", routes[index]));
        Server::start(&["-js", "--name", &name, "--cluster_name", "c", "--cluster", &own, "--routes", &all])
    };
    let first = node(0);
    let stderr = first.map(&["--nats-wait", "1s"]).finish().exits(125).stderr;
    assert!(stderr.contains("leader") && !stderr.contains("no JetStream"), "{stderr}");
    let mut early = wexec(&["serve", "--nats", &first.url()]).start();
    await_stderr(&mut early, "leader");
    let mut nodes = vec![first, node(1), node(2)];
    await_stderr(&mut early, "serving with");
    drain(early);

    for name in ["WEXEC_JOBS", "WEXEC_OUTCOMES", "OBJ_wexec"] {
        let config = async_nats::jetstream::stream::Config { num_replicas: 3, ..nodes[0].state(name).config };
        nodes[0].with(async |context| context.delete_stream(name).await.unwrap());
        eventually("a replicated stream", || {
            nodes[0].with(async |context| context.create_stream(&config).await.is_ok())
        });
    }
    let url = nodes.iter().map(Server::url).collect::<Vec<_>>().join(",");
    let _machines = [(); 2].map(|()| serving(&mut wexec(&["serve", "--nats", &url, "-j", "1", "--ack-wait", "5s"])));
    let (folder, input) = (folder(), records(0..6000));
    let (file, out) = (write(&folder, "in", &input), within(&folder, "out"));
    let client =
        wexec(&["map", &guest("probe"), "-f", "act", &file, "-o", &out, "--nats", &url, "--nats-wait", "2m"]).start();
    eventually("progress", || read(&folder, "out").lines().count() > 200);
    let leader = nodes[0].state("WEXEC_JOBS").cluster.unwrap().leader.unwrap();
    drop(nodes.remove(leader[1..].parse().unwrap()));
    assert!(read(&folder, "out").lines().count() < 6000);
    client.finish().exits(1);
    assert!(read(&folder, "out") == local(&input));
}
