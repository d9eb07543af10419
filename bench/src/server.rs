//! `wexec serve --http`, beside the library and beside a route that does nothing.

use crate::Bench;
use crate::measure::{Target, compare, mebibytes, per_unit, proc_field, race, state};
use anyhow::{Context, Result, ensure};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use std::cell::Cell;
use std::io::BufRead;
use std::net::SocketAddr;
use std::process::{Child, Stdio};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use wexec::{Language, Plugin};

const CLIENTS: usize = 64;

struct Server(Child, SocketAddr);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn start(bench: &Bench) -> Result<Server> {
    let mut serve = bench.wexec("serve");
    serve.args(["--http", "0", "--require-confinement", "--modules"]).arg(bench.guest("bench_ours").with_file_name(""));
    let mut child = serve.stderr(Stdio::piped()).spawn()?;
    let line = std::io::BufReader::new(child.stderr.as_mut().context("there is no pipe")?).lines().next();
    let line = line.context("the server has ended")??;
    let address = line.split("http://").nth(1).context(line.clone())?.parse()?;
    Ok(Server(child, address))
}

/// The route reads and writes the same JSON, on one thread as the server has it on a small machine.
fn start_bare_route() -> Result<SocketAddr> {
    let echo = async |Json(job): Json<Value>| Json(json!({"status": "ok", "output": job["input"]}));
    serve(Router::new().route("/v1/run", post(echo)))
}

/// Serves on loopback, on a thread of its own.
pub(crate) fn serve(routes: Router) -> Result<SocketAddr> {
    let runtime = runtime()?;
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0"))?;
    let address = listener.local_addr()?;
    std::thread::spawn(move || runtime.block_on(async { axum::serve(listener, routes).await }));
    Ok(address)
}

pub(crate) fn runtime() -> Result<Runtime> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?)
}

async fn ask(stream: &mut BufReader<TcpStream>, path: &str, body: &str) -> Result<String> {
    let headers = format!("Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
    stream.write_all(format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes()).await?;
    let (mut line, mut len) = (String::new(), 0);
    while stream.read_line(&mut line).await? > "\r\n".len() {
        len = line.strip_prefix("content-length: ").map_or(Ok(len), |number| number.trim().parse())?;
        line.clear();
    }
    let mut reply = vec![0; len];
    stream.read_exact(&mut reply).await?;
    Ok(String::from_utf8(reply)?)
}

/// Each of `clients` sends `count` requests on its own connection. `request` gives a body, and a part of the right reply.
fn load(
    address: SocketAddr,
    path: &str,
    [clients, count]: [usize; 2],
    request: impl Fn() -> (String, String),
) -> Result<Duration> {
    let client = async |_| {
        let mut stream = BufReader::new(TcpStream::connect(address).await?);
        for (body, expected) in (0..count).map(|_| request()) {
            let reply = ask(&mut stream, path, &body).await?;
            ensure!(reply.contains(&expected), "a reply is wrong: {reply}");
        }
        Ok(())
    };
    let runtime = runtime()?;
    per_unit(clients * count, || runtime.block_on(try_join_all((0..clients).map(client))).map(drop))
}

pub(crate) fn all(bench: &Bench) -> Result<()> {
    crate::scripts::add_engines(bench, &["python"])?;
    let (server, bare, pool, number) = (start(bench)?, start_bare_route()?, bench.pool(bench.cores)?, Cell::new(0));
    // Each is new, and prints its own number.
    let program = || {
        let n = number.replace(number.get() + 1);
        (format!("def double(n):\n    return 2 * n\nassert double({n}) == {}\nprint({n})", 2 * n), n)
    };
    let run_code = || {
        let (code, n) = program();
        (json!({"code": code, "language": "python"}).to_string(), format!(r#""stdout":"{n}\n""#))
    };
    let in_library = async |_| {
        for (code, n) in (0..8).map(|_| program()) {
            let script: Plugin = pool.script(Language::Python, code).scratch("/").load_async().await?;
            ensure!(script.command().submit().await.stdout() == format!("{n}\n").as_bytes(), "a program is wrong");
        }
        Ok(())
    };
    let runtime = runtime()?;
    let mut library =
        || per_unit(CLIENTS * 8, || runtime.block_on(try_join_all((0..CLIENTS).map(in_library))).map(drop));
    let [ours, library] = race(11, [&mut || load(server.1, "/run_code", [CLIENTS, 8], run_code), &mut library])?;
    compare(
        "distinct Python programs through `/run_code`, 64 clients",
        &ours,
        "the library",
        &library,
        Target::Rate(0.8),
    );

    let input = "a".repeat(64);
    let body = json!({"module": "bench_ours.wasm", "function": "echo", "input": input}).to_string();
    let echo = |address| load(address, "/v1/run", [CLIENTS, 200], || (body.clone(), format!(r#""output":"{input}""#)));
    let [ours, bare] = race(11, [&mut || echo(server.1), &mut || echo(bare)])?;
    compare("a plugin's echo through `/v1/run`, 64 clients", &ours, "a bare axum route", &bare, Target::Rate(0.5));

    let memory_after_a_round = || {
        load(server.1, "/run_code", [1000, 5], run_code)?;
        proc_field(server.0.id(), "status", "RssAnon")
    };
    let (first, _, last) = (memory_after_a_round()?, memory_after_a_round()?, memory_after_a_round()?);
    let figure = format!("none fails; {} after 5,000, and {} after 15,000", mebibytes(first), mebibytes(last));
    state("distinct programs from 1,000 clients", figure, Some(("memory ≤ 1.2×", 5 * last <= 6 * first)));
    Ok(())
}
