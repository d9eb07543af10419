//! A server to test, and a client that can also be slow, or wrong.

use crate::fixture::nats::await_stderr;
use crate::fixture::*;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

pub const JSON: &str = "Content-Type: application/json";

pub struct Server {
    pub running: Running,
    pub address: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: Vec<u8>,
}

pub struct Connection(pub BufReader<TcpStream>);

impl Server {
    pub fn start(flags: &[&str]) -> Self {
        Self::of(wexec(&["serve", "--http", "0"]).args(flags))
    }

    pub fn of(command: &mut std::process::Command) -> Self {
        let mut running = command.start();
        let line = await_stderr(&mut running, "serving with");
        let address = line.split("http://").nth(1).unwrap().split([' ', ';', '\n', '"']).next().unwrap().to_owned();
        Self { running, address }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn connect(&self) -> Connection {
        let stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(2 * PATIENCE)).unwrap();
        Connection(BufReader::new(stream))
    }

    /// Sends a request, and does not wait for its reply. `route` is a method and a path.
    pub fn send(&self, route: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Connection {
        let (mut connection, length) = (self.connect(), format!("Content-Length: {}", body.as_ref().len()));
        connection.write([head(route, &[headers, &[&length]].concat()).as_bytes(), body.as_ref()].concat());
        connection
    }

    pub fn ask(&self, route: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
        self.send(route, headers, body).reply()
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.ask(&format!("POST {path}"), &[JSON], body.to_string())
    }

    pub fn metric(&self, name: &str, headers: &[&str]) -> u64 {
        let text = self.ask("GET /metrics", headers, "").text();
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap()
    }

    pub fn await_metric(&self, name: &str, value: u64) {
        eventually(&format!("{name} to be {value}"), || self.metric(name, &[]) == value);
    }
}

pub fn head(route: &str, headers: &[&str]) -> String {
    let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some("Host: localhost");
    let lines: String = headers.iter().copied().chain(host).flat_map(|header| [header, "\r\n"]).collect();
    format!("{route} HTTP/1.1\r\n{lines}\r\n")
}

impl Connection {
    /// The server may have refused already.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.0.get_mut().write_all(bytes.as_ref());
    }

    pub fn write_chunk(&mut self, text: &str) {
        self.write(format!("{:x}\r\n{text}\r\n", text.len()));
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line
    }

    fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        self.0.read_exact(&mut bytes).unwrap();
        bytes
    }

    pub fn head(&mut self) -> String {
        std::iter::repeat_with(|| self.line().to_lowercase()).take_while(|line| !line.trim().is_empty()).collect()
    }

    /// It is empty at the end.
    pub fn chunk(&mut self) -> Vec<u8> {
        let len = usize::from_str_radix(self.line().trim(), 16).unwrap();
        (self.bytes(len), self.line()).0
    }

    pub fn reply(&mut self) -> Reply {
        let head = self.head();
        let body = if head.contains("transfer-encoding: chunked") {
            std::iter::repeat_with(|| self.chunk()).take_while(|chunk| !chunk.is_empty()).flatten().collect()
        } else {
            self.bytes(head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap_or(0))
        };
        Reply { status: head.split(' ').nth(1).expect("there is no reply").parse().unwrap(), head, body }
    }

    /// Waits until the server has closed it.
    pub fn await_close(mut self) {
        let end = std::io::copy(&mut self.0, &mut std::io::sink());
        assert!(!end.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock));
    }
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text());
        serde_json::from_slice(&self.body).unwrap()
    }

    #[track_caller]
    pub fn is_refusal(&self, status: u16, parts: &[&str]) {
        assert_eq!(self.status, status, "{}", self.text());
        let refusal: Value = serde_json::from_slice(&self.body).unwrap();
        assert!(refusal["cause"].is_string());
        assert_mentions(refusal["error"].as_str().unwrap(), parts);
    }
}

/// Returns a folder for `--modules` that has `probe.wasm`.
pub fn modules() -> tempfile::TempDir {
    let folder = folder();
    std::fs::copy(guest("probe"), folder.path().join("probe.wasm")).unwrap();
    folder
}

pub fn acting(steps: Value) -> Value {
    json!({"module": "probe", "function": "act", "input": steps})
}
