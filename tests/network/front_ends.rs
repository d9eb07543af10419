//! The flags of the network, on one machine and on those that serve.

use super::clients::*;
use crate::fixture::nats::Server;
use crate::fixture::web::WebServer;
use crate::fixture::*;

fn with_key(url: String) -> Value {
    with(get(url), json!({"headers": {"X-Question": "wexec-secret-KEY-placeholder"}}))
}

#[test]
fn run_takes_a_secret_from_its_variable_and_reports_the_requests() {
    let server = WebServer::plain();
    let run = |flags: &[&str]| {
        let mut run = wexec(&["run", &guest("client"), "-f", "fetch", "--json", "--allow-host", &server.host]);
        run.args(flags).args(["-i", &with_key(server.url("/echo")).to_string()]).env("KEY", "open sesame").finish()
    };
    let line = run(&["--secret", &format!("KEY={}", server.host)]).exits(0).line();
    assert_eq!(server.last()["headers"]["x-question"], "open sesame");
    assert_eq!(line["output"]["answer"], "wexec-secret-KEY-placeholder");
    let usage = ["requests", "sent_bytes", "received_bytes"].map(|key| line["usage"][key].as_u64().unwrap());
    assert_eq!(usage, [1, 0, server.last().to_string().len() as u64]);

    assert_mentions(run(&["--secret", "UNSET=a.example"]).exits(2).stderr, &["`UNSET`, which is not set"]);
    assert_mentions(run(&["--allow-host", "http://a.example"]).exits(2).stderr, &["no scheme or path"]);
}

#[test]
fn a_proxy_in_the_environment_is_not_used() {
    let [server, proxy] = [WebServer::plain(), WebServer::plain()];
    let mut run = wexec(&["run", &guest("client"), "-f", "fetch", "--allow-host", &server.host]);
    run.envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, proxy.url("")))).env_remove("NO_PROXY");
    run.args(["-i", &get(server.url("/echo")).to_string()]).finish().exits(0);
    assert_eq!((server.connections(), proxy.connections()), (1, 0));
}

#[test]
fn map_runs_more_jobs_than_it_has_cores_while_they_wait_and_can_redo_those_that_lacked_a_grant() {
    let (server, folder) = (WebServer::plain(), folder());
    let count = 2 * std::thread::available_parallelism().unwrap().get();
    write(&folder, "in.jsonl", format!("{}\n", get(server.url(&format!("/meet/{count}")))).repeat(count));
    let map = |flags: &[&str]| {
        wexec(&["map", &guest("client"), "in.jsonl", "-f", "fetch", "-o", "out"])
            .args(flags)
            .current_dir(&folder)
            .finish()
    };
    map(&[]).exits(1);
    map(&["--redo-failed", "--allow-host", &server.host]).exits(0);
    let statuses: Vec<_> =
        json_lines(&read(&folder, "out")).iter().map(|line| line["output"]["status"].clone()).collect();
    assert_eq!(statuses, vec![200; count]);
}

#[test]
#[cfg_attr(no_nats, ignore = "needs nats-server")]
fn over_nats_the_serving_machine_grants_and_keeps_its_secrets() {
    let (nats, [granted, other]) = (Server::start(&["-js"]), [WebServer::plain(), WebServer::plain()]);
    let mut serve = wexec(&["serve", "--nats", &nats.url(), "--allow-host", &granted.host]);
    let _serving = nats::serving(serve.args(["--secret", &format!("KEY={}", granted.host)]).env("KEY", "open sesame"));
    let map = |flags: &[&str]| {
        let mut map = wexec(&["map", &guest("client"), "-f", "fetch", "--usage", "--nats", &nats.url()]);
        map.args(flags).feed(format!("{}\n{}\n", with_key(granted.url("/echo")), get(other.url("/echo"))))
    };
    let [allowed, refused] = map(&[]).exits(1).lines().try_into().unwrap();
    assert_eq!(granted.last()["headers"]["x-question"], "open sesame");
    assert!(allowed["usage"]["requests"] == 1 && !allowed.to_string().contains("sesame"), "{allowed}");
    assert_mentions(&refused["error"], &["is not allowed"]);
    assert_mentions(&map(&["--max-requests", "0"]).lines()[0]["error"], &["`--max-requests`"]);
    assert_mentions(map(&["--allow-host", &other.host]).exits(2).stderr, &["to `wexec serve`"]);
    assert_eq!(other.connections(), 0);
}
