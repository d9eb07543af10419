//! `wexec serve`.

use crate::exit::{Exit, Failure};
use crate::flags::limits;
use crate::flags::nats::NatsFlags;
use crate::flags::service::ServiceFlags;
use crate::flags::{Sandbox, Tenants};
use crate::metrics::{self, Metrics};
use crate::{signals, terminal};
use bytesize::ByteSize;
use clap::ArgGroup;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use wexec::{Limit, Outcome};
use wexec_cluster::{Server, Serving};
use wexec_front::health::Health;
use wexec_front::spec::Value;
use wexec_server::{HttpServer, HttpSettings, Settings};

/// The flags that do nothing without `--http`.
const FOR_HTTP: [&str; 10] = [
    "keys",
    "max_body",
    "client_timeout",
    "modules",
    "tools_from",
    "max_queue",
    "max_sessions",
    "session_idle",
    "session_dir",
    "max_saved_sessions",
];

/// Run the jobs that come over HTTP, or that `map --nats` and `batch --nats` send
///
/// The grants given here are those of every job, and each limit given here is the most that a client may ask for.
/// SIGTERM or Ctrl-C lets the jobs in hand finish.
#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("source").args(["http", "nats"]).required(true).multiple(true),
    group = ArgGroup::new("for_http").args(FOR_HTTP).requires("http").multiple(true),
    mut_arg("host_fn", |flag| flag.hide(true)),
    after_help = "\
Examples:
  wexec serve --http 8080 --timeout 10s
  wexec serve --http 0.0.0.0:8080 --keys keys.json --modules plugins --timeout 10s --memory 1GiB
  wexec serve --nats nats://127.0.0.1:4222 --metrics 9090 --log-format json
  wexec serve --nats tls://nats.example.org --nats-creds worker.creds --timeout 10s --memory 256MiB"
)]
pub(crate) struct Serve {
    /// How many jobs run at once [default: the number of cores]
    #[arg(short = 'j', long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    /// How long a machine may be silent before its jobs go to another; the last one started sets this for all
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = second_to_hour)]
    ack_wait: Duration,
    /// Serve only /metrics, /healthz and /readyz at this address; a bare port is on 127.0.0.1
    #[arg(long, value_name = "ADDR", value_parser = metrics::address)]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    http: HttpFlags,
    #[command(flatten)]
    service: ServiceFlags,
    #[command(flatten)]
    nats: NatsFlags,
    #[command(flatten)]
    sandbox: Sandbox,
    #[command(flatten)]
    tenants: Tenants,
}

#[derive(clap::Args)]
#[command(next_help_heading = "HTTP")]
struct HttpFlags {
    /// Serve jobs, sessions, MCP and the routes of SandboxFusion and Dify; a bare port is on 127.0.0.1
    #[arg(long, value_name = "ADDR", value_parser = metrics::address)]
    http: Option<SocketAddr>,
    /// Let in only those with a key from this file, which names their tenants; SIGHUP reads it again
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// The largest body of a request, or line of a batch
    #[arg(long, value_name = "SIZE", default_value = "32MiB")]
    max_body: ByteSize,
    /// How long a client may keep the server waiting
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = second_to_hour)]
    client_timeout: Duration,
}

fn second_to_hour(text: &str) -> Result<Duration, &'static str> {
    let wait = limits::duration(text).ok().and_then(Limit::value);
    wait.filter(|wait| (1..=3600).contains(&wait.as_secs())).ok_or("write a time from `1s` to `1h`")
}

impl Serve {
    pub(super) fn run(mut self) -> Result<Exit, Failure> {
        let access = self.nats.access();
        if access.is_some() {
            self.sandbox.grants.refuse_host_fn()?;
        }
        let pool = self.sandbox.pool(self.workers, &self.tenants)?;
        self.sandbox.check_grants(&pool)?;
        let health = Arc::new(if access.is_some() { Health::default() } else { Health::without_nats() });
        let (metrics, monitoring) = Metrics::new(pool.clone(), health.clone());
        let metrics_address = self.metrics.map(|address| metrics::serve(address, monitoring.clone())).transpose()?;
        let observe = Box::new(move |outcome: &Outcome<Value>| metrics.observe(outcome));
        let (workers, registry, is_stopped) = (pool.workers(), self.sandbox.registry(pool), signals::has_received);

        let settings = Settings { observe: observe.clone(), ..self.service.settings(&self.sandbox, registry.clone()) };
        let http = signals::fatal_during(|| self.http.bind(settings, monitoring, health.clone()))?;
        let settings = Serving { registry, ack_wait: self.ack_wait, is_stopped, health, observe };
        let nats = access.map(|access| signals::fatal_during(|| Server::connect(&access, settings)));
        let nats = nats.transpose().map_err(Failure::of_serving)?;

        // A signal lets the jobs in hand finish.
        signals::stop_checking();
        let url = http.as_ref().map(|server| format!("http://{}", server.address()));
        let places =
            url.as_deref().into_iter().chain(nats.as_ref().map(Server::name)).collect::<Vec<_>>().join(" and ");
        let at =
            metrics_address.map(|address| format!("; metrics are at http://{address}/metrics")).unwrap_or_default();
        terminal::note(format_args!("serving with {workers} workers on {places}{at}"));
        let http = http.map(|server| std::thread::Builder::new().spawn(|| server.serve()));
        let http = http.transpose().map_err(Failure::no_thread)?;
        nats.map(Server::serve).transpose().map_err(Failure::of_serving)?;
        http.map(|thread| thread.join()).transpose().map_err(|_| Failure::internal("the HTTP server has panicked"))?;
        Ok(Exit::OK)
    }
}

impl HttpFlags {
    /// There is none without `--http`.
    fn bind(
        self,
        settings: Settings,
        monitoring: axum::Router,
        health: Arc<Health>,
    ) -> Result<Option<HttpServer>, Failure> {
        let Self { http: Some(address), keys, max_body, client_timeout } = self else { return Ok(None) };
        let max_body = max_body.as_u64().try_into().unwrap_or(usize::MAX);
        let http = HttpSettings { address, keys, max_body, client_timeout, monitoring, health };
        HttpServer::bind(settings, http).map(Some).map_err(Failure::of_serving)
    }
}
