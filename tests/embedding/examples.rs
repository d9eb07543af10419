//! The examples of the `wexec` crate do what they say. Cargo builds them with its tests.

use crate::fixture::*;
use std::io::{Read, Write};
use std::process::Command;

fn example(name: &str) -> Command {
    let mut command = Command::new(binary().with_file_name("examples").join(name));
    command.env("WEXEC_CACHE_DIR", shared_cache());
    command
}

#[test]
fn the_call_renders() {
    assert_eq!(example("call").arg(guest("markdown")).finish().exits(0).stdout, "<h1>Hello</h1>\n");
}

#[test]
fn the_autotuner_keeps_the_best_among_hangs_and_crashes() {
    assert_mentions(
        example("autotune").finish().exits(0).stdout,
        &["cpu_limit", "trap", "wrong sum", "candidates: unroll 25,"],
    );
}

#[test]
fn the_service_reloads_one_tenant_and_keeps_the_others() {
    let mut service = example("service").arg("127.0.0.1:0").start();
    let address = service.read_line().trim().replace("listening on ", "");
    let request = |line: &str, body: &[u8]| {
        let (mut socket, mut reply) = (std::net::TcpStream::connect(&address).unwrap(), String::new());
        let head = format!("{line} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", body.len());
        socket.write_all(&[head.as_bytes(), body].concat()).and_then(|()| socket.read_to_string(&mut reply)).unwrap();
        reply.split_once("\r\n\r\n").unwrap().1.to_owned()
    };
    let deploy = |tenant: &str, body: &str| {
        request(&format!("PUT /{tenant}"), format!(r#"(module (func (export "f") (result i32) {body}))"#).as_bytes())
    };
    let call = |tenant: &str| request(&format!("POST /{tenant}/f"), b"null");
    assert_eq!(
        [deploy("a", "i32.const 1"), deploy("b", "i32.const 2"), call("a"), call("b")],
        ["deployed\n", "deployed\n", "1\n", "2\n"]
    );
    deploy("a", "(loop (br 0)) unreachable");
    assert_mentions(deploy("b", "nonsense") + &call("a"), &["load_error", "timeout"]);
    assert_eq!(call("b"), "2\n");
}
