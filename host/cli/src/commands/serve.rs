//! `wexec serve`.

use crate::exit::{Exit, Failure};
use crate::flags::limits;
use crate::flags::nats::NatsFlags;
use crate::flags::{Sandbox, Tenants};
use crate::metrics::{self, Metrics};
use crate::{signals, terminal};
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;
use wexec::{Limit, Outcome};
use wexec_cluster::{Server, Serving};
use wexec_front::health::Health;
use wexec_front::spec::Value;

/// Run the jobs that `map --nats` and `batch --nats` send, on this machine
///
/// The grants given here are those of every job, and each limit given here is the most that a client may ask for.
/// SIGTERM or Ctrl-C lets the jobs in hand finish.
#[derive(clap::Args)]
#[command(mut_arg("nats", |nats| nats.required(true)), mut_arg("host_fn", |flag| flag.hide(true)), after_help = "\
Examples:
  wexec serve --nats nats://127.0.0.1:4222 --metrics 9090 --log-format json
  wexec serve --nats tls://nats.example.org --nats-creds worker.creds --timeout 10s --memory 256MiB")]
pub(crate) struct Serve {
    /// How many jobs run at once [default: the number of cores]
    #[arg(short = 'j', long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    /// How long a machine may be silent before its jobs go to another; the last one started sets this for all
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = ack_wait)]
    ack_wait: Duration,
    /// Serve /metrics, /healthz and /readyz over HTTP; a bare port is on 127.0.0.1
    #[arg(long, value_name = "ADDR", value_parser = metrics::address)]
    metrics: Option<SocketAddr>,
    #[command(flatten)]
    nats: NatsFlags,
    #[command(flatten)]
    sandbox: Sandbox,
    #[command(flatten)]
    tenants: Tenants,
}

fn ack_wait(text: &str) -> Result<Duration, &'static str> {
    let wait = limits::duration(text).ok().and_then(Limit::value);
    wait.filter(|wait| (1..=3600).contains(&wait.as_secs())).ok_or("write a time from `1s` to `1h`")
}

impl Serve {
    pub(super) fn run(mut self) -> Result<Exit, Failure> {
        self.sandbox.grants.refuse_host_fn()?;
        let pool = self.sandbox.host.pool(self.workers, &self.tenants)?;
        self.sandbox.check_grants(&pool)?;
        let access = self.nats.access().ok_or_else(|| Failure::usage("`--nats` is required"))?;
        let (health, workers) = (Arc::<Health>::default(), pool.workers());
        let metrics = self.metrics.map(|address| Metrics::serve(address, pool.clone(), health.clone())).transpose()?;
        let at = metrics
            .as_ref()
            .map(|(_, address)| format!("; metrics are at http://{address}/metrics"))
            .unwrap_or_default();
        let observe = move |outcome: &Outcome<Value>| {
            if let Some((metrics, _)) = &metrics {
                metrics.observe(outcome);
            }
        };
        let settings = Serving {
            registry: self.sandbox.registry(pool),
            ack_wait: self.ack_wait,
            is_stopped: signals::has_received,
            health,
            observe: Box::new(observe),
        };
        let server = signals::fatal_during(|| Server::connect(&access, settings)).map_err(Failure::of_cluster)?;
        // A signal lets the jobs in hand finish.
        signals::stop_checking();
        terminal::note(format_args!("serving with {workers} workers on {}{at}", server.name()));
        server.serve().map_err(Failure::of_cluster)?;
        Ok(Exit::OK)
    }
}
