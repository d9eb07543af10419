use super::addresses::is_public;
use super::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use proptest::prelude::*;
use std::net::IpAddr;
use wexec_wire::http::RequestHead;

const KEY: &str = "wexec-secret-KEY-placeholder";

fn policy(hosts: &[&str], value: &str, secret_hosts: &[&str]) -> Policy {
    let texts = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect();
    let secrets = [("KEY".to_owned(), (value.to_owned(), texts(secret_hosts)))].into();
    Policy::new(&Settings { hosts: texts(hosts), secrets, ..Settings::default() }).unwrap()
}

fn request(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Result<Request, Error> {
    let headers = headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let head = RequestHead { method: method.into(), url: url.into(), headers, ..RequestHead::default() };
    Request::new(&head, Bytes::copy_from_slice(body.as_bytes()))
}

fn get(url: &str) -> Request {
    request("GET", url, &[], "").unwrap()
}

#[test]
fn a_grant_covers_its_host_and_port_and_nothing_like_them() {
    let cases: [(&str, &[&str], &[&str]); 6] = [
        (
            "API.Example.com",
            &["https://api.example.com", "http://API.example.com./a", "https://a:b@api.example.com:443"],
            &[
                "https://api.example.com:8443",
                "https://x.api.example.com",
                "https://api.example.com.evil.test",
                "https://api.example.com@evil.test",
                "https://evil.test\\@api.example.com",
                "https://evil.test#@api.example.com",
                "https://api.example.com..",
            ],
        ),
        (
            "*.example.org:8443",
            &["https://a.example.org:8443", "http://a.b.example.org:8443"],
            &[
                "https://example.org:8443",
                "https://.example.org:8443",
                "https://aexample.org:8443",
                "https://a.example.org",
            ],
        ),
        ("bücher.example", &["https://xn--bcher-kva.example", "https://BÜCHER.example"], &["https://bucher.example"]),
        ("127.0.0.1:81", &["http://127.0.0.1:81", "http://0x7f.1:81"], &["http://localhost:81", "http://127.0.0.2:81"]),
        ("[::1]:81", &["http://[0:0::1]:81"], &["http://[::1]", "http://[::ffff:127.0.0.1]:81"]),
        ("localhost", &["http://localhost"], &["http://localhost:81", "http://a.localhost", "http://127.0.0.1"]),
    ];
    for (grant, covered, others) in cases {
        let policy = policy(&[grant], "value", &[grant]);
        assert!(covered.iter().all(|url| policy.approve(&get(url)).is_ok()), "{grant}");
        for url in others {
            assert_eq!(policy.approve(&get(url)).err().map(|error| error.kind), Some(Kind::Denied), "{grant} {url}");
        }
    }
    for wrong in
        ["", "*", "*.", "a.*.b", "*a.b", "*.10.0.0.1", "a:0", "a:65536", "a:", "a b", "a@b", "a..b", "http://a"]
    {
        assert!(wrong.parse::<HostPattern>().is_err(), "{wrong}");
    }
}

#[test]
fn only_public_addresses_are_dialled_unless_the_grant_is_the_address_or_localhost() {
    let address = |text: &str| text.parse::<IpAddr>().unwrap();
    let special = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 168.63.129.16 169.254.169.254 172.16.0.1 \
        172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 \
        240.0.0.1 255.255.255.255 :: ::1 ::ffff:8.8.8.8 ::8.8.8.8 64:ff9b::808:808 64:ff9b:1::1 100::1 2001::1 \
        2001:db8::1 2002:808:808:: 3fff::1 5f00::1 fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
    for text in special.split_whitespace() {
        assert!(!is_public(address(text)), "{text}");
    }
    for text in "1.1.1.1 9.255.255.255 100.128.0.0 172.32.0.0 223.255.255.255 2001:200::1 2a00::1".split(' ') {
        assert!(is_public(address(text)), "{text}");
    }
    let dialled = |url, found: &[&str]| {
        let found: Vec<_> = found.iter().map(|text| address(text)).collect();
        to_dial(&get(url).origin, &found).unwrap_or_default().iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(dialled("https://a.example", &["10.0.0.1", "1.1.1.1", "::1"]), ["1.1.1.1:443"]);
    assert_eq!(dialled("http://localhost:81", &["10.0.0.1", "1.1.1.1", "::1"]), ["[::1]:81"]);
    assert_eq!(dialled("http://10.0.0.1", &["10.0.0.1"]), ["10.0.0.1:80"]);
    assert!(dialled("http://a.localhost", &["127.0.0.1"]).is_empty());
}

#[test]
fn a_guest_sets_neither_the_host_nor_the_framing_and_breaks_no_line() {
    let post = |header| request("POST", "https://a.example/", &[header], "abc");
    let refused = [
        ("Host", "b.example"),
        ("Host", "b.example@a.example"),
        ("Content-Length", "2"),
        ("Transfer-Encoding", "chunked"),
        ("Connection", "upgrade"),
        ("Upgrade", "websocket"),
        ("Proxy-Authorization", "x"),
        ("a", "b\r\nc: d"),
        ("a", "b\n"),
        ("a", "\0"),
        ("a\r\nb", "c"),
        ("Host ", "b.example"),
    ];
    for header in refused {
        assert_eq!(post(header).err().map(|error| error.kind), Some(Kind::Invalid), "{header:?}");
    }
    for header in [("Host", "A.example:443"), ("Content-Length", "3"), ("Connection", "close")] {
        let sent = policy(&["a.example"], "value", &["a.example"]).approve(&post(header).unwrap()).unwrap().message;
        assert_eq!(format!("{:?}", sent.headers()), r#"{"host": "a.example", "content-length": "3"}"#);
    }
    assert_eq!(post(("Accept-Encoding", "br, GZIP;q=0.5, zstd")).unwrap().headers[0].1, "GZIP;q=0.5");
    for (method, url) in [("CONNECT", "https://a.example"), ("trace", "https://a.example"), ("GET", "file:///a")] {
        assert!(request(method, url, &[], "").is_err(), "{method} {url}");
    }
}

#[test]
fn a_secret_only_goes_to_its_hosts_and_only_over_https_or_loopback() {
    let hosts = ["a.example", "b.example", "localhost", "10.0.0.1"];
    let policy = policy(&hosts, "a b/c", &["a.example", "localhost", "10.0.0.1"]);
    let basic = |password| format!("Basic {}", BASE64_STANDARD.encode(format!("me:{password}")));
    let each_use = |origin: &str| {
        [
            request("GET", &format!("{origin}/?k={KEY}"), &[], ""),
            request("GET", origin, &[("X-Key", KEY)], ""),
            request("GET", origin, &[("Authorization", &basic(KEY))], ""),
            request("GET", &origin.replace("//", &format!("//me:{KEY}@")), &[], ""),
            request("PUT", &format!("{origin}/{KEY}"), &[], KEY),
        ]
        .map(|request| policy.approve(&request.unwrap()).map(|approved| approved.message))
    };
    for origin in ["https://a.example", "http://localhost"] {
        let [query, header, credentials, in_url, elsewhere] = each_use(origin).map(Result::unwrap);
        assert_eq!(
            (query.uri(), &header.headers()["x-key"]),
            (&"/?k=a%20b%2Fc".parse().unwrap(), &"a b/c".parse().unwrap())
        );
        assert!([credentials, in_url].iter().all(|it| it.headers()["authorization"] == basic("a b/c")));
        assert!(elsewhere.uri() == &*format!("/{KEY}") && elsewhere.body() == KEY);
    }
    for (origin, why) in
        [("https://b.example", "`--secret KEY=b.example`"), ("http://a.example", "HTTPS"), ("http://10.0.0.1", "HTTPS")]
    {
        assert!(
            each_use(origin).iter().all(|it| it.as_ref().is_err_and(|error| error.message.contains(why))),
            "{origin}"
        );
        assert!(policy.approve(&get(origin)).is_ok());
    }
}

#[test]
fn a_redirect_leaves_credentials_at_their_origin() {
    let policy = policy(&["*.a.example"], "value", &["*.a.example"]);
    let headers = [("Authorization", "x"), ("Cookie", "y"), ("X-Key", KEY), ("Accept", "z")];
    let kept = |from, to, follower| {
        let first = request("GET", from, &headers, "").unwrap();
        let next = policy.redirect(&first, StatusCode::FOUND, Some(to), follower).unwrap().unwrap();
        next.headers.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ")
    };
    let (all, from) = ("authorization cookie x-key accept", "https://w.a.example/");
    for follower in [Follower::Host, Follower::Guest] {
        assert_eq!(kept(from, "/other", follower), all);
        assert_eq!(kept(from, "//b.example/", follower), "accept");
    }
    for to in ["https://x.a.example/", "http://w.a.example/", "https://w.a.example:444/"] {
        assert_eq!([kept(from, to, Follower::Host), kept(from, to, Follower::Guest)], ["accept", "cookie accept"]);
    }
    assert_eq!([Follower::Host, Follower::Guest].map(|it| kept("http://w.a.example/", from, it)), ["accept", all]);
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn no_common_form_of_a_value_survives_scrubbing(
        value in "[a-f0-9]{12}[ -~é]{0,12}",
        before in "[ -~]{0,7}",
        after in "[ -~]{0,7}",
    ) {
        let policy = policy(&["a.example"], &value, &["a.example"]);
        let scrub = |text: &str| String::from_utf8(policy.scrubber.as_ref().unwrap().scrubbed(text.as_bytes())).unwrap();
        let text = format!("{before}{value}{after}");
        let sent = policy.approve(&get(&format!("https://a.example/?{KEY}"))).unwrap().message.uri().to_string();
        let forms = [text.clone(), text.to_ascii_uppercase(), serde_json::to_string(&text).unwrap(), sent];
        for form in forms {
            prop_assert!(scrub(&form).contains(KEY) && !scrub(&form).to_lowercase().contains(&value[..12]), "{form}");
        }
        let in_json = serde_json::to_string(&text).unwrap();
        let like_go = in_json.replace('&', "\\u0026").replace('<', "\\u003c").replace('>', "\\u003e");
        let like_dotnet = like_go.replace('+', "\\u002B").replace('\'', "\\u0027").replace('`', "\\u0060");
        for form in [like_go, like_dotnet, text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")] {
            prop_assert!(!scrub(&form).contains(&value[..12]), "{form}");
        }
        let encoded = BASE64_STANDARD.encode(&text);
        let left = scrub(&encoded).replace(KEY, "").trim_end_matches('=').len();
        prop_assert!(left <= ((before.len() + after.len()) * 8).div_ceil(6) + 2, "{encoded}");
    }

    #[test]
    fn no_text_beside_a_value_hides_it_from_the_scrubber(
        value in "[erw][a-f0-9]{12}[erw]",
        pieces in proptest::collection::vec((0..3_usize, 0..40_usize), 1..6),
    ) {
        let policy = policy(&["a.example"], &value, &["a.example"]);
        let header = format!("Basic {KEY}~{}", &value[..1]);
        let sent = request("GET", "https://a.example/", &[("x-a", &header)], "").unwrap();
        let scrubber = policy.approve(&sent).unwrap().scrubber.unwrap();
        let piece = |&(kind, cut): &(usize, usize)| [&value, &KEY[..KEY.len() - cut % 3], "~"][kind];
        let text: String = pieces.iter().map(piece).collect();
        let scrubbed = String::from_utf8(scrubber.scrubbed(text.as_bytes())).unwrap();
        prop_assert!(!scrubbed.contains(&value[1..13]), "{text} became {scrubbed}");
        prop_assert!(text.contains(&value) || scrubbed == text);
    }

    #[test]
    fn whatever_a_guest_writes_goes_to_the_granted_host_or_nowhere(
        url in r"(https?:)?[/\\]{0,3}((a\.example|evil\.test|[@:.#?%/\\\t\n ]|%2e|443|\[::1\]){1,3}){1,3}",
        name in "[a-zA-Z: \r\n-]{0,6}|[Hh]ost",
        value in r"[ -~\r\n\x00é€]{0,12}",
    ) {
        let policy = policy(&["a.example"], "value", &["a.example"]);
        if let Ok(request) = request("GET", &url, &[(&name, &value)], "") && let Ok(approved) = policy.approve(&request) {
            let headers = approved.message.headers();
            prop_assert_eq!(request.origin.host.to_string(), "a.example");
            prop_assert!(headers.get_all("host").iter().eq([request.authority()]));
            prop_assert!(headers.values().all(|value| !value.as_bytes().iter().any(|byte| b"\r\n\0".contains(byte))));
        }
    }
}
