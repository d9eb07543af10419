//! Every kind of guest makes requests in its own idiom, under the same rules.

use super::clients::*;
use crate::fixture::nats::certificates;
use crate::fixture::web::WebServer;
use crate::fixture::*;

const VALUE: &str = "s3cr3t/+ value";
const PLACEHOLDER: &str = "wexec-secret-TOKEN-placeholder";

fn check(kind: Kind) {
    let (pool, certificates) = (pool(1), certificates());
    let [plain, secure, stranger] = [WebServer::plain(), WebServer::secure(&certificates), WebServer::plain()];
    let builder = kind.builder(&pool).allow_host(&plain.host).allow_host(&secure.host);
    let client =
        kind.load(builder.clone().http_ca(within(&certificates, "ca.pem")).secret("TOKEN", VALUE, [&secure.host]));
    for server in [&plain, &secure] {
        check_requests(&client, server);
    }
    check_redirects_and_secrets(&client, [&plain, &secure, &stranger]);
    check_limits(&client, &plain, kind);

    let none = Limits::default();
    assert_mentions(kind.load(builder).refusal(get(secure.url("/echo")), none), &["certificate", "`--http-ca`"]);
    assert_mentions(client.refusal(get(stranger.url("/echo")), none), &[&format!("`--allow-host {}`", stranger.host)]);
    let without_grant = kind.load(kind.builder(&pool));
    assert_mentions(without_grant.refusal(get(stranger.url("/echo")), none), &["no network", "`--allow-host"]);
    assert_eq!(stranger.connections(), 0);
}

fn check_requests(client: &Client, server: &WebServer) {
    let response = client.fetch(with(get(server.url("/echo?q=a%20b")), json!({"headers": {"X-Question": "why"}})));
    assert_eq!((&response["status"], &response["answer"]), (&json!(200), &json!("why")));
    assert_eq!(echoed(&response), server.last());
    assert_eq!([&server.last()["method"], &server.last()["target"]], ["GET", "/echo?q=a%20b"]);
    assert_eq!(server.last()["headers"]["host"], server.host);

    let text = "é\r\n".repeat(100_000);
    let outcome =
        client.run(&with(get(server.url("/echo")), json!({"method": "POST", "body": text})), Limits::default());
    let (usage, seen) = (outcome.usage(), echoed(&response_of(&outcome)));
    assert!(seen["method"] == "POST" && seen["body"] == text);
    assert_eq!([usage.requests, usage.bytes_sent, usage.bytes_received], [1, 400_000, seen.to_string().len() as u64]);

    for path in ["/gzip", "/deflate", "/chunked"] {
        assert_eq!(echoed(&client.fetch(get(server.url(path))))["target"], path);
    }
    assert_eq!(client.fetch(get(server.url("/status/503"))), json!({"status": 503, "answer": "42", "body": "no luck"}));
    assert_eq!(client.fetch(get(server.url("/status/204")))["body"], "");
    assert_eq!(server.connections(), 1);
}

fn check_redirects_and_secrets(client: &Client, [plain, secure, stranger]: [&WebServer; 3]) {
    let headers = json!({"headers": {"Authorization": "Bearer own", "X-Key": PLACEHOLDER, "X-Question": "why"}});
    let redirect =
        |to: &WebServer| with(get(secure.url(&format!("/redirect/302?{}", to.url("/echo")))), headers.clone());
    let credentials = |request: Value| json!([request["headers"]["authorization"], request["headers"]["x-key"]]);

    let response = client.fetch(redirect(secure));
    assert_eq!(credentials(secure.last()), json!(["Bearer own", VALUE]));
    assert_eq!(credentials(echoed(&response)), json!(["Bearer own", PLACEHOLDER]));

    let outcome = client.run(&redirect(plain), Limits::default());
    assert_eq!((&response_of(&outcome)["answer"], outcome.usage().requests), (&json!("why"), 2));
    assert_eq!(credentials(plain.last()), json!([null, null]));

    assert_mentions(client.refusal(redirect(stranger), Limits::default()), &["is not allowed"]);
    let before = plain.requests().len();
    assert_mentions(client.refusal(with(get(plain.url("/echo")), headers), Limits::default()), &["secret `TOKEN`"]);
    assert_eq!(plain.requests().len(), before);
}

fn check_limits(client: &Client, server: &WebServer, kind: Kind) {
    for path in ["/endless", "/zeros/2000000"] {
        let refusal = client.refusal(get(server.url(path)), Limits::default().max_response(1 << 20));
        assert_mentions(refusal, &["1 MiB", "`--max-response`"]);
    }
    assert_mentions(client.refusal(get(server.url("/echo")), Limits::default().max_requests(0)), &["`--max-requests`"]);
    assert_eq!(client.run(&get(server.url("/silent")), timeout(1000)).status(), Status::Timeout);
    // Extism has no timeout for one request.
    if kind != Kind::Extism {
        let impatient = with(get(server.url("/silent")), json!({"timeout": 0.05}));
        let refusal = client.refusal(impatient, Limits::default()).to_lowercase();
        assert!(refusal.contains("timeout") || refusal.contains("timed out"), "{refusal}");
    }
    server.await_hang_ups();
}

macro_rules! tests {
    ($($(#[$needs:meta])* $name:ident: $kind:expr,)*) => {$(
        #[test]
        #[cfg_attr(no_openssl, ignore = "needs openssl")]
        $(#[$needs])*
        fn $name() {
            check($kind);
        }
    )*};
}

tests! {
    the_sdk_makes_requests: Kind::Sdk,
    an_extism_plugin_makes_requests: Kind::Extism,
    #[cfg_attr(all(no_wasip2, not(no_openssl)), ignore = "needs the target wasm32-wasip2")]
    a_component_makes_requests: Kind::Component,
    fetch_makes_requests: Kind::Fetch,
    urllib_makes_requests: Kind::Python("with_urllib"),
    http_client_makes_requests: Kind::Python("with_http_client"),
    #[cfg_attr(all(no_pip, not(no_openssl)), ignore = "needs python3 with pip")]
    requests_makes_requests: Kind::Python("with_requests"),
    #[cfg_attr(all(no_pip, not(no_openssl)), ignore = "needs python3 with pip")]
    httpx_makes_requests: Kind::Python("with_httpx"),
    #[cfg_attr(all(no_pip, not(no_openssl)), ignore = "needs python3 with pip")]
    async_httpx_makes_requests: Kind::Python("with_async_httpx"),
}

#[test]
fn an_error_that_a_python_script_catches_prints_nothing() {
    build_engine(Language::Python);
    let server = WebServer::plain();
    let script = "import gc, sys, urllib.request
try: urllib.request.urlopen(sys.argv[1], timeout=0.05)
except TimeoutError: print('caught')
gc.collect()";
    let plugin = pool(1).script(Language::Python, script).allow_host(&server.host).load().unwrap();
    let outcome = plugin.command().args([server.url("/silent")]).run();
    assert_eq!((outcome.stdout(), outcome.stderr()), (&b"caught\n"[..], &b""[..]));
}
