//! The Prometheus metrics and health checks of `serve`. No label comes from a job.

use crate::exit::Failure;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, text};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use wexec::{Outcome, Pool};
use wexec_front::health::Health;
use wexec_front::spec::STATUSES;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Reads the value of `--metrics` or `--http`. A bare port is on loopback.
pub(crate) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix(':').unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text
            .to_socket_addrs()
            .ok()
            .and_then(|mut all| all.next())
            .ok_or("write a port, or an address such as `0.0.0.0:9090`"),
    }
}

/// What is counted for each job.
#[derive(Clone)]
pub(crate) struct Metrics {
    jobs: Family<[(&'static str, &'static str); 1], Counter>,
    duration: Histogram,
    queued: Histogram,
}

impl Metrics {
    /// Also returns the routes that show them.
    pub(crate) fn new(pool: Pool, health: Arc<Health>) -> (Self, Router) {
        // From 10 µs to about three minutes.
        let times = || Histogram::new(exponential_buckets(1e-5, 4.0, 13));
        let metrics = Self { jobs: Family::default(), duration: times(), queued: times() };
        // A series that appears with its first job hides that job from `rate`.
        for status in STATUSES {
            drop(metrics.jobs.get_or_create(&[("status", status.as_str())]));
        }
        let mut registry = Registry::default();
        registry.register("wexec_jobs", "Jobs that have ended", metrics.jobs.clone());
        registry.register("wexec_job_duration_seconds", "How long jobs ran", metrics.duration.clone());
        registry.register("wexec_job_queued_seconds", "How long jobs waited for a worker here", metrics.queued.clone());
        registry.register_collector(Box::new(Machine { pool, health: health.clone() }));
        (metrics, routes(registry, health))
    }

    pub(crate) fn observe<T>(&self, outcome: &Outcome<T>) {
        self.jobs.get_or_create(&[("status", outcome.status().as_str())]).inc();
        if outcome.attempts() > 0 {
            self.duration.observe(outcome.usage().wall.as_secs_f64());
            self.queued.observe(outcome.usage().queued.as_secs_f64());
        }
    }
}

/// Starts to serve `routes` on their own, and returns where.
pub(crate) fn serve(address: SocketAddr, routes: Router) -> Result<SocketAddr, Failure> {
    let refuse = |error| Failure::usage(format_args!("cannot serve `--metrics` on {address}: {error}"));
    let listener = TcpListener::bind(address).map_err(refuse)?;
    let bound = listener.local_addr().map_err(refuse)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(refuse)?;
    listener.set_nonblocking(true).map_err(refuse)?;
    let serve = async move { axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).await };
    std::thread::Builder::new().spawn(move || runtime.block_on(serve)).map_err(Failure::no_thread)?;
    Ok(bound)
}

fn routes(registry: Registry, health: Arc<Health>) -> Router {
    let registry = Arc::new(registry);
    let metrics = async move || {
        let mut body = String::new();
        let encoded = text::encode(&mut body, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        encoded.map(|()| ([(header::CONTENT_TYPE, CONTENT_TYPE)], body))
    };
    let readiness = async move || match health.is_ready() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not taking jobs\n"),
    };
    Router::new().route("/metrics", get(metrics)).route("/healthz", get("ok\n")).route("/readyz", get(readiness))
}

/// What is read at each scrape.
struct Machine {
    pool: Pool,
    health: Arc<Health>,
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine").finish_non_exhaustive()
    }
}

impl Collector for Machine {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let stats = self.pool.stats();
        let gauge = |value: usize| Box::new(ConstGauge::new(value as i64)) as Box<dyn EncodeMetric>;
        let counter = |value: u64| Box::new(ConstCounter::new(value)) as Box<dyn EncodeMetric>;
        for (name, help, metric) in [
            ("wexec_workers", "Worker processes that are alive.", gauge(stats.workers.len())),
            ("wexec_workers_busy", "Workers that have a job.", gauge(stats.busy)),
            ("wexec_workers_limit", "How many jobs may run at once.", gauge(self.pool.workers())),
            ("wexec_jobs_queued", "Jobs that wait for a worker here.", gauge(stats.queued)),
            ("wexec_worker_starts", "Workers that have been started.", counter(stats.starts)),
            ("wexec_worker_restarts", "Workers that died or had to be killed.", counter(stats.restarts)),
            ("wexec_compiles", "Modules that have been compiled.", counter(stats.compilations)),
            ("wexec_cache_hits", "Modules that were found in the compile cache.", counter(stats.cache_hits)),
            ("wexec_nats_connected", "Whether a NATS server is connected.", gauge(self.health.is_connected().into())),
            (
                "wexec_nats_reconnections",
                "How often the connection has come back.",
                counter(self.health.reconnections()),
            ),
        ] {
            metric.encode(encoder.encode_descriptor(name, help, None, metric.metric_type())?)?;
        }
        Ok(())
    }
}
