//! The HTTP requests of guests, to a server on loopback.

use crate::Bench;
use crate::measure::{Target, compare, per_unit, race, repeated};
use crate::scripts::add_engines;
use anyhow::{Result, anyhow, ensure};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::Request;
use axum::routing::get;
use hyper_util::rt::TokioIo;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpStream;
use wexec::{Language, Limit, Limits};
use wexec_http::{Account, Allowance, Client, Settings};

const BODY: &str = "0123456789abcdef";
const COUNT: usize = 2000;
const FETCHES: &str = "export const all = ([url, length]) =>
    Promise.all(Array.from({ length }, async () => (await fetch(url)).text()));";

fn start_server() -> Result<SocketAddr> {
    let slow = async || {
        tokio::time::sleep(Duration::from_millis(100)).await;
        BODY
    };
    crate::server::serve(Router::new().route("/", get(async || BODY)).route("/slow", get(slow)))
}

pub(crate) fn all(bench: &Bench) -> Result<()> {
    add_engines(bench, &["javascript"])?;
    let (host, pool) = (start_server()?.to_string(), bench.pool(1)?);
    let all = pool.script(Language::JavaScript, FETCHES).allow_host(&host).load()?;
    let slow = |count: usize| {
        per_unit(1, || {
            let bodies: Vec<String> = all.call("all", &(format!("http://{host}/slow"), count))?;
            ensure!(bodies == vec![BODY; count], "a response is wrong");
            Ok(())
        })
    };
    let [many, one] = race(11, [&mut || slow(32), &mut || slow(1)])?;
    compare("32 calls of `fetch` to a server that waits 100 ms", &many, "one", &one, Target::Time(2.0));

    let unlimited = Limits::default().max_requests(Limit::Unlimited);
    let plugin = pool.plugin(bench.guest("client")).allow_host(&host).limits(unlimited).load()?;
    let mut in_guest = || {
        per_unit(COUNT, || {
            let bytes: usize = plugin.call("repeat", &(format!("http://{host}/"), COUNT))?;
            ensure!(bytes == COUNT * BODY.len(), "a response is wrong");
            Ok(())
        })
    };
    let [ours, direct, bare] = race(15, [&mut in_guest, &mut || directly(&host), &mut || with_hyper(&host)])?;
    let work = "a plugin's request on a kept connection";
    compare(work, &ours, "the same client, called directly", &direct, Target::Time(2.0));
    compare(work, &ours, "bare hyper, on the caller's thread", &bare, Target::None);
    Ok(())
}

fn directly(host: &str) -> Result<Duration> {
    let settings = Settings { hosts: vec![host.to_owned()], ..Settings::default() };
    let access = Client::default().grant(None, &settings).map_err(|why| anyhow!(why))?;
    let account = Account::new(Allowance { requests: u64::MAX, response: u64::MAX, memory: u64::MAX });
    let request = Bytes::from(format!("{}\n", serde_json::json!({"method": "GET", "url": format!("http://{host}/")})));
    let (sender, replies) = std::sync::mpsc::channel();
    let once = || {
        let sender = sender.clone();
        access
            .start(request.clone(), account.clone(), std::future::pending(), move |(reply, _)| _ = sender.send(reply));
        ensure!(replies.recv()?.is_ok_and(|parts| parts[1] == BODY), "a response is wrong");
        Ok(())
    };
    once()?;
    repeated(COUNT, once)
}

fn with_hyper(host: &str) -> Result<Duration> {
    let runtime = crate::server::runtime()?;
    let stream = TokioIo::new(runtime.block_on(TcpStream::connect(host))?);
    let (mut sender, connection) = runtime.block_on(hyper::client::conn::http1::handshake(stream))?;
    runtime.spawn(connection);
    let all = async {
        for _ in 0..COUNT {
            sender.ready().await?;
            let response = sender.send_request(Request::get("/").header("host", host).body(Body::empty())?).await?;
            let body = axum::body::to_bytes(Body::new(response.into_body()), usize::MAX).await?;
            ensure!(body == BODY, "a response is wrong");
        }
        Ok(())
    };
    per_unit(COUNT, || runtime.block_on(all))
}
