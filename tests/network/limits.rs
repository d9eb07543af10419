//! Requests overlap, give up their job's place, and end with their job.

use super::clients::*;
use crate::fixture::web::WebServer;
use crate::fixture::*;
use wexec::Snippet;

/// The server answers none until 64 have come. The others wait in the guest until there is room.
fn orders(server: &WebServer) -> Vec<Value> {
    vec![get(server.url("/meet/64")); 80]
}

fn check_overlap(kind: Kind, function: &str) {
    let server = WebServer::plain();
    let plugin = kind.builder(&pool(1)).allow_host(&server.host).load().unwrap();
    let responses: Vec<Value> = plugin.call(function, &orders(&server)).unwrap();
    assert!(responses.len() == 80 && responses.iter().all(|response| response["status"] == 200));
    assert_eq!(server.connections(), 64);
}

#[test]
fn fetch_has_64_requests_open_at_once() {
    check_overlap(Kind::Fetch, "allAtOnce");
}

#[test]
#[cfg_attr(no_pip, ignore = "needs python3 with pip")]
fn httpx_has_64_requests_open_at_once() {
    check_overlap(Kind::Python("with_async_httpx"), "all_at_once");
}

#[test]
#[cfg_attr(no_wasip2, ignore = "needs the target wasm32-wasip2")]
fn a_component_has_64_requests_open_at_once_and_gives_up_its_place() {
    let (server, pool) = (WebServer::plain(), builder(1).max_waiting(1).build().unwrap());
    let plugin = Kind::Component.builder(&pool).allow_host(&server.host).load().unwrap();
    let outcome = plugin.command().stdin(orders(&server).iter().map(Value::to_string).collect::<String>()).run();
    assert_eq!(String::from_utf8_lossy(outcome.stdout()).matches(r#""status":200"#).count(), 80);
    assert_eq!(server.connections(), 64);

    let jobs = [(); 2].map(|()| plugin.command().stdin(get(server.url("/meet/2")).to_string()).submit());
    for job in jobs {
        assert_mentions(String::from_utf8_lossy(job.wait().stdout()), &[r#""status":200"#]);
    }
}

#[test]
fn a_job_that_waits_for_a_response_gives_up_its_place() {
    for (kind, function) in [(Kind::Sdk, "fetch"), (Kind::Fetch, "withFetch")] {
        let (server, pool) = (WebServer::plain(), builder(1).max_waiting(3).build().unwrap());
        let fetch = kind.builder(&pool).allow_host(&server.host).load().unwrap().function::<Value, Value>(function);
        let jobs = [(); 4].map(|()| fetch.as_ref().unwrap().submit(&get(server.url("/meet/4"))));
        assert_eq!(jobs.map(|job| job.wait().into_result().unwrap()["status"].clone()), [200; 4], "{kind:?}");
    }
}

#[test]
fn a_request_ends_when_its_job_is_cancelled_and_still_counts() {
    let (server, pool) = (WebServer::plain(), pool(1));
    let plugin = Kind::Sdk.builder(&pool).allow_host(&server.host).load().unwrap();
    let job = plugin.function::<Value, Value>("fetch").unwrap().submit(&get(server.url("/silent")));
    server.await_requests(1);
    job.cancel();
    let outcome = job.wait();
    assert_eq!((outcome.status(), outcome.usage().requests), (Status::Cancelled, 1));
    server.await_hang_ups();
}

#[test]
fn max_requests_counts_each_job_by_itself_and_ends_a_circle_of_redirects() {
    let (server, pool) = (WebServer::plain(), pool(1));
    let client = Kind::Sdk.load(Kind::Sdk.builder(&pool).allow_host(&server.host).reuse_instances(true));
    let repeat = client.plugin.function::<(String, u32), usize>("repeat").unwrap();
    let run = |count| repeat.job(&(server.url("/echo"), count)).limits(Limits::default().max_requests(3)).run();
    assert_eq!([3, 3, 4].map(|count| run(count).status()), [Status::Ok, Status::Ok, Status::Error]);
    assert_eq!(server.requests().len(), 9);
    // An empty location is the same URL.
    assert_mentions(client.refusal(get(server.url("/redirect/307?")), Limits::default()), &["more than 20 times"]);
    assert_eq!(server.requests().len(), 9 + 21);
}

#[test]
#[cfg_attr(no_pip, ignore = "needs python3 with pip")]
fn a_request_that_a_step_gives_up_is_closed_while_the_step_goes_on() {
    let steps = [
        "import asyncio, httpx
task = asyncio.create_task(httpx.AsyncClient(timeout=None).get(url + '/silent'))
await httpx.AsyncClient(timeout=None).get(url + '/meet/2')
task.cancel()
await asyncio.sleep(0)
hung_up()",
        "const stop = new AbortController();
fetch(url + '/silent', { signal: stop.signal }).catch(() => {});
await fetch(url + '/meet/2');
stop.abort();
hung_up()",
    ];
    for (language, step) in in_each_language(steps) {
        let (server, pool) = (std::sync::Arc::new(WebServer::plain()), pool(1));
        let builder = pool.interpreter(language).allow_host(&server.host).limits(timeout(120_000));
        let watched = server.clone();
        let builder = builder.host_fn("hung_up", move |_, (): ()| {
            watched.await_hang_ups();
            Ok(true)
        });
        let session = builder.packages(python_clients()).load().unwrap().session().unwrap();
        let job = session.job(&Snippet::new(step).input("url", &server.url(""))).submit();
        server.await_requests(2);
        Kind::Sdk.load(Kind::Sdk.builder(&pool).allow_host(&server.host)).fetch(get(server.url("/meet/2")));
        assert_eq!(wexec::Step::from(job.wait()).output::<bool>().ok(), Some(true), "{language}");
        assert_mentions(session.describe(), &[&format!("only to {}", server.host)]);
    }
}

#[test]
fn a_request_that_a_function_leaves_open_ends_with_its_job_and_harms_no_later_one() {
    build_engine(Language::JavaScript);
    let source = "let left;
        export async function leave(url) { left = fetch(`${url}/silent`); await fetch(`${url}/echo`); }
        export const later = (url) => left.catch(async (error) => [error.message, (await fetch(`${url}/echo`)).status]);";
    let (server, pool) = (WebServer::plain(), pool(1));
    let mut instance =
        pool.script(Language::JavaScript, source).allow_host(&server.host).load().unwrap().instance().unwrap();
    let outcome = instance.function::<String, ()>("leave").unwrap().job(&server.url("")).run();
    assert_mentions(String::from_utf8_lossy(outcome.stderr()), &["dropped a request that was still open"]);
    server.await_hang_ups();
    let later: Value = instance.call("later", &server.url("")).unwrap();
    assert_eq!(later, json!(["fetch failed: the job that made the request has ended", 200]));
}

#[test]
fn a_top_level_has_the_network_and_preloaded_modules_do_not() {
    build_engine(Language::Python);
    let (server, pool, packages) = (WebServer::plain(), pool(1), folder());
    let fetches = format!("import urllib.request\nstatus = urllib.request.urlopen('{}').status\n", server.url("/echo"));
    let script = pool.script(Language::Python, format!("{fetches}def f(): return status")).allow_host(&server.host);
    assert_eq!(script.clone().load().unwrap().call::<_, u16>("f", &()).unwrap(), 200);
    write(&packages, "fetches.py", fetches);
    assert_mentions(script.packages(packages.path()).preload(["fetches"]).load().unwrap_err(), &["no network"]);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn tenants_share_no_connection() {
    let (server, pool) = (WebServer::plain(), pool(1));
    for (tenant, connections) in [("a", 1), ("a", 1), ("b", 2)] {
        Kind::Sdk
            .load(Kind::Sdk.builder(&pool).allow_host(&server.host).tenant(tenant))
            .fetch(get(server.url("/echo")));
        assert_eq!(server.connections(), connections);
    }
}
