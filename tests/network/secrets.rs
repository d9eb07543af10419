//! The value of a secret reaches its server, and nothing of the guest's.

use super::clients::*;
use crate::fixture::web::WebServer;
use crate::fixture::*;
use base64::prelude::{BASE64_STANDARD, Engine};

const VALUE: &str = "sk-9f8e7d6c/5b4a+3210";

#[test]
fn a_secret_goes_into_headers_basic_credentials_and_the_query_and_comes_back_as_its_placeholder() {
    let (server, pool) = (WebServer::plain(), pool(1));
    let client = Kind::Sdk.load(Kind::Sdk.builder(&pool).allow_host(&server.host).secret("KEY", VALUE, [&server.host]));
    let order = |path: &str, key: &str, in_query: &str| {
        let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("me:{key}")));
        let headers = json!({"authorization": basic, "x-question": format!("<{key}>")});
        with(get(server.url(&format!("{path}?key={in_query}"))), json!({"headers": headers}))
    };
    let as_seen = |request: &Value| {
        let headers = &request["headers"];
        let headers = json!({"authorization": headers["authorization"], "x-question": headers["x-question"]});
        with(get(server.url(request["target"].as_str().unwrap())), json!({"headers": headers}))
    };
    let placeholder = "wexec-secret-KEY-placeholder";
    for path in ["/echo", "/gzip", "/deflate", "/chunked"] {
        let own = order(path, placeholder, placeholder);
        let response = client.fetch(own.clone());
        assert_eq!(as_seen(&server.last()), order(path, VALUE, "sk-9f8e7d6c%2F5b4a%2B3210"));
        assert_eq!((as_seen(&echoed(&response)), &response["answer"]), (own, &json!(format!("<{placeholder}>"))));
    }
    client.fetch(with(get(server.url(&format!("/{placeholder}"))), json!({"method": "POST", "body": placeholder})));
    assert!(!server.last().to_string().contains("sk-9f"));
}

/// All that a worker is sent, and its arguments and variables, pass through system calls that strace shows.
#[test]
#[cfg_attr(no_strace, ignore = "needs strace")]
fn no_worker_file_or_log_of_a_run_has_the_value() {
    build_engine(Language::Python);
    let (server, folder) = (WebServer::plain(), folder());
    let script = "import os, urllib.request
def fetch(url):
    return urllib.request.urlopen(urllib.request.Request(url, headers={'X-Question': os.environ['KEY']})).read().decode()
at_top_level = fetch(os.environ['URL'])";
    write(&folder, "step.py", script);
    write(&folder, "in.jsonl", json!(server.url("/echo")).to_string());
    let run = r#"strace -f -v -Y -s 100000 -e trace=read,readv,recvfrom,recvmsg,execve -o calls \
        wexec -vvv map step.py in.jsonl -f fetch -o out --allow-host "$1" --secret KEY="$1" --env URL="http://$1/echo""#;
    let finished = shell(run, &[&server.host]).env("KEY", VALUE).current_dir(&folder).finish().exits(0);
    assert_eq!(server.requests().iter().filter(|request| request["headers"]["x-question"] == VALUE).count(), 2);

    let calls = String::from_utf8_lossy(&std::fs::read(within(&folder, "calls")).unwrap()).into_owned();
    let thread = |line: &str| line.split('<').next().unwrap().trim().to_owned();
    let workers: Vec<_> = calls.lines().filter(|line| line.contains(r#"["wexec-worker""#)).map(thread).collect();
    let of_workers: String = calls.lines().filter(|line| workers.contains(&thread(line))).collect();
    assert!(calls.contains(VALUE));
    for text in [&of_workers, &read(&folder, "out")] {
        assert_mentions(text, &["x-question", "wexec-secret-KEY-placeholder"]);
    }
    for text in [of_workers, finished.stderr, read(&folder, "out"), read(&folder, "out.resume")] {
        assert!(!text.is_empty() && !text.contains("9f8e7d6c"));
    }
}

#[test]
fn a_grant_or_a_secret_that_cannot_work_fails_the_load_and_shows_no_value() {
    let (pool, folder) = (pool(1), folder());
    let plugin = || pool.plugin_bytes(command(""));
    let cases = [
        (plugin().allow_host("https://a.example/"), "no scheme or path"),
        (plugin().allow_host("*"), "invalid host `*`"),
        (plugin().secret("KEY", format!("{VALUE}\n"), ["a.example"]), "line break"),
        (plugin().secret("KEY", "", ["a.example"]), "is empty"),
        (plugin().secret("KEY", VALUE, [VALUE]), "in place of its hosts"),
        (plugin().secret("KEY", VALUE, [""; 0]), "has no host"),
        (plugin().secret("KEY", VALUE, ["a.example"]).env("KEY", "x"), "both a variable and a secret"),
        (plugin().http_ca(write(&folder, "ca.pem", "no certificate")), "BEGIN CERTIFICATE"),
        (plugin().http_proxy(format!("socks5://me:{}@a.example", &VALUE[..11])), "a proxy must have a URL"),
    ];
    for (builder, why) in cases {
        let text = format!("{builder:?} {}", builder.clone().load().unwrap_err());
        assert!(text.contains(why) && !text.contains("9f8e7d6c"), "{text}");
    }
}
