//! The client on a network that exists only in memory, so that no test can dial anything.

use super::{Access, Client, MAX_OPEN};
use crate::account::{Account, Allowance};
use crate::settings::Settings;
use crate::transport::{Dialling, Network, Stream};
use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder};
use std::collections::VecDeque;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use wexec_wire::http::{RequestHead, write_head};

const PATIENCE: Duration = Duration::from_secs(60);
const ALLOWANCE: Allowance = Allowance { requests: 1000, response: 1000, memory: 0 };
const OK: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

/// It gives its lists of addresses and its responses in turn. An empty response closes the connection, and once none is
/// left it is silent. Addresses that end in 9 refuse connections.
#[derive(Default)]
struct Script {
    addresses: Mutex<VecDeque<&'static str>>,
    responses: Mutex<VecDeque<Vec<u8>>>,
    log: Mutex<Vec<String>>,
}

impl Network for Arc<Script> {
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.log.lock().unwrap().push(format!("resolve {name}"));
        let found = self.addresses.lock().unwrap().pop_front().ok_or(io::ErrorKind::NotFound)?;
        Ok(found.split(' ').map(|address| address.parse().unwrap()).collect())
    }

    fn dial(&self, address: SocketAddr) -> Dialling {
        self.log.lock().unwrap().push(format!("dial {address}"));
        let (own, other) = tokio::io::duplex(1 << 16);
        tokio::spawn(self.clone().serve(BufReader::new(other)));
        let stream = Box::new(own) as Box<dyn Stream>;
        let is_refused = address.ip().to_string().ends_with('9');
        Box::pin(async move { if is_refused { Err(io::ErrorKind::ConnectionRefused.into()) } else { Ok(stream) } })
    }
}

impl Script {
    fn new(addresses: &[&'static str], responses: &[&[u8]]) -> Arc<Self> {
        let responses = Mutex::new(responses.iter().map(|response| response.to_vec()).collect());
        Arc::new(Self { addresses: Mutex::new(addresses.iter().copied().collect()), responses, ..Self::default() })
    }

    async fn serve(self: Arc<Self>, mut stream: BufReader<DuplexStream>) -> io::Result<()> {
        let mut head = String::new();
        while stream.read_line(&mut head).await? > 0 {
            if head.ends_with("\r\n\r\n") {
                self.log.lock().unwrap().push(std::mem::take(&mut head).trim_end().replace("\r\n", "; "));
                let response = self.responses.lock().unwrap().pop_front();
                if response.as_ref().is_some_and(Vec::is_empty) {
                    break;
                }
                stream.write_all(&response.unwrap_or_default()).await?;
            }
        }
        Ok(())
    }

    fn access(self: &Arc<Self>, change: impl FnOnce(&mut Settings)) -> Access {
        let mut settings = Settings { hosts: vec!["*.example".into(), "localhost".into()], ..Settings::default() };
        change(&mut settings);
        Client::on(Arc::new(self.clone())).grant(None, &settings).unwrap()
    }

    fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }
}

/// The receiver gets the body, or the error.
fn start(access: &Access, method: &str, url: &str, account: &Arc<Account>) -> Receiver<Result<bytes::Bytes, String>> {
    let head = RequestHead { method: method.into(), url: url.into(), follow: true, ..RequestHead::default() };
    let (sender, receiver) = channel();
    access.start(write_head(&head).into(), account.clone(), std::future::pending(), move |(reply, _)| {
        _ = sender.send(reply.map(|parts| parts[1].clone()));
    });
    receiver
}

fn send(access: &Access, method: &str, url: &str) -> String {
    let reply = start(access, method, url, &Account::new(ALLOWANCE)).recv_timeout(PATIENCE).unwrap();
    reply.map_or_else(|error| error, |body| String::from_utf8_lossy(&body).into_owned())
}

fn encoded(coding: &str, body: &[u8]) -> Vec<u8> {
    [
        format!("HTTP/1.1 200 OK\r\nContent-Encoding: {coding}\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(),
        body,
    ]
    .concat()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_name_is_resolved_once_and_only_its_public_addresses_are_dialled() {
    let network = Script::new(&["10.0.0.1 1.1.1.9 1.1.1.1", "127.0.0.1"], &[OK, OK]);
    let access = network.access(|_| {});
    assert_eq!([(); 2].map(|()| send(&access, "GET", "http://a.example/")), ["ok"; 2]);
    let request = "GET / HTTP/1.1; Host: a.example";
    assert_eq!(network.log(), ["resolve a.example", "dial 1.1.1.9:80", "dial 1.1.1.1:80", request, request]);
}

#[test]
fn nothing_is_resolved_without_a_grant_and_each_redirect_is_checked_again() {
    for (location, why, lookups) in [
        ("http://b.example/", "its address is not public", 2),
        ("http://b.test/", "`--allow-host b.test`", 1),
        ("http://169.254.169.254/", "`--allow-host 169.254.169.254`", 1),
        ("http://a.example:22/", "`--allow-host a.example:22`", 1),
        ("file:///etc/passwd", "neither http nor https", 1),
    ] {
        let redirect = format!("HTTP/1.1 302 Found\r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n");
        let network = Script::new(&["1.1.1.1", "169.254.169.254"], &[redirect.as_bytes(), OK]);
        let error = send(&network.access(|_| {}), "GET", "http://a.example/");
        let count = |word| network.log().iter().filter(|line| line.starts_with(word)).count();
        assert!(error.contains(why), "{error}");
        assert_eq!([count("resolve"), count("dial"), count("GET")], [lookups, 1, 1], "{location}");
    }
}

#[test]
fn each_failure_of_the_network_has_its_kind() {
    let cut = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n";
    let network = Script::new(&["1.1.1.9", "1.1.1.1", "1.1.1.1", "1.1.1.1"], &[b"SSH-2.0\r\n", cut, b""]);
    let access = network.access(|_| {});
    let kinds = [(); 5].map(|()| send(&access, "GET", "http://a.example/").split(':').next().unwrap().to_owned());
    assert_eq!(kinds, ["connect", "broken", "broken", "broken", "resolve"]);
}

#[test]
fn only_what_is_safe_to_repeat_is_sent_again_when_a_kept_connection_closes() {
    for (method, result, sent) in [("GET", "ok", 2), ("POST", "broken", 1)] {
        let network = Script::new(&["1.1.1.1"; 2], &[OK, b"", OK]);
        let access = network.access(|_| {});
        send(&access, "PUT", "http://a.example/");
        assert!(send(&access, method, "http://a.example/").starts_with(result));
        assert_eq!(network.log().iter().filter(|line| line.starts_with(method)).count(), sent);
    }
}

#[test]
fn a_proxy_gets_the_checked_address_and_never_loopback() {
    let network = Script::new(&["1.1.1.1", "10.0.0.1", "10.0.0.2", "127.0.0.1"], &[b"HTTP/1.1 200 OK\r\n\r\n", OK, OK]);
    let access = network.access(|settings| settings.proxy = Some("http://me:pass@proxy.internal:3128".into()));
    let results = ["http://a.example/", "http://b.example/", "http://localhost/"].map(|url| send(&access, "GET", url));
    assert!(results[0] == "ok" && results[1].contains("not public") && results[2] == "ok", "{results:?}");
    let expected = [
        "resolve a.example",
        "resolve proxy.internal",
        "dial 10.0.0.1:3128",
        "CONNECT 1.1.1.1:80 HTTP/1.1; host: 1.1.1.1:80; proxy-authorization: Basic bWU6cGFzcw==",
        "GET / HTTP/1.1; Host: a.example",
        "resolve b.example",
        "resolve localhost",
        "dial 127.0.0.1:80",
        "GET / HTTP/1.1; Host: localhost",
    ];
    assert_eq!(network.log(), expected);
}

#[test]
fn a_body_is_measured_and_searched_once_it_is_decoded() {
    let mut bare = DeflateEncoder::new(Vec::new(), Compression::fast());
    bare.write_all(b"a hunter2").unwrap();
    let cases = [
        (encoded("GZIP", &[gzip("hun"), gzip("ter2"), b"\0\0".to_vec()].concat()), "wexec-secret-KEY-placeholder"),
        (encoded("deflate", &bare.finish().unwrap()), "a wexec-secret-KEY-placeholder"),
        (encoded("gzip", &gzip(&"x".repeat(1001))), "limit: "),
        (encoded("identity", "hunter2".repeat(100).as_bytes()), "limit: "),
        (encoded("gzip", &gzip("hunter2")[..12]), "broken: cannot decompress"),
        (encoded("br", b"?"), "broken: the response has the coding `br`"),
        (encoded("gzip, gzip", b"?"), "broken: the response has the coding `gzip, gzip`"),
    ];
    for (response, start) in cases {
        let secret = ("KEY".to_owned(), ("hunter2".to_owned(), vec!["a.example".to_owned()]));
        let access = Script::new(&["1.1.1.1"], &[&response]).access(|settings| settings.secrets.extend([secret]));
        let result = send(&access, "GET", "http://b.example/");
        assert!(result.starts_with(start), "{result}");
    }
}

#[test]
fn the_responses_that_a_job_has_not_taken_count_together() {
    let response = encoded("identity", &[0; 1000]);
    let (access, account) = (Script::new(&["1.1.1.1"; 2], &[&*response; 5]).access(|_| {}), Account::new(ALLOWANCE));
    let get = || start(&access, "GET", "http://a.example/", &account).recv_timeout(PATIENCE).unwrap();
    let held = [get().unwrap(), get().unwrap(), get().unwrap()];
    assert!(get().unwrap_err().contains("`--memory`"));
    drop(held);
    assert!(get().is_ok());
}

#[test]
fn a_tenant_has_a_bounded_number_of_requests_open_and_holds_up_no_other() {
    let network = Script::new(&[], &[]);
    let (client, account) = (Client::on(Arc::new(network.clone())), Account::new(ALLOWANCE));
    let settings = Settings { hosts: vec!["1.1.1.1".into()], ..Settings::default() };
    let [first, second, other] = ["a", "a", "b"].map(|tenant| client.grant(Some(tenant.into()), &settings).unwrap());
    for access in [&first, &second].repeat(MAX_OPEN) {
        start(access, "GET", "http://1.1.1.1/", &account);
    }
    // Tasks start in their order, so all that can have been sent by the time that this one is.
    start(&other, "PUT", "http://1.1.1.1/", &account);
    let (began, count) = (Instant::now(), |word| network.log().iter().filter(|line| line.starts_with(word)).count());
    while count("PUT") == 0 || count("GET") < MAX_OPEN {
        assert!(began.elapsed() < PATIENCE);
        std::thread::yield_now();
    }
    assert_eq!(account.traffic().requests, MAX_OPEN as u64 + 1);
}
