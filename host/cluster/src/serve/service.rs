//! A serving machine: pulls chunks as its pool has room, answers pings, and clears up after clients that have gone.

use super::load::Share;
use super::state::{HEARTBEAT, Service, Serving};
use crate::error::{Error, Result};
use crate::machines::{Machine, PING};
use crate::message::format1::Offer;
use crate::message::{FORMAT, FORMAT_HEADER, MACHINE_HEADER, VERSION};
use crate::nats::connect::Access;
use crate::nats::setup::{self, Obstacle};
use crate::nats::store::{Store, is_wanted, runs_in};
use crate::runtime::runtime;
use async_nats::HeaderMap;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::ConsumerErrorKind;
use bytes::Bytes;
use futures_util::StreamExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{sleep, timeout};
use wexec_front::NOTICE;

/// How often a machine looks for outcomes that nobody will read.
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);
const CONSUMER: &str = "serve";

/// A machine that is connected, and ready to serve.
pub struct Server {
    runtime: tokio::runtime::Runtime,
    service: Arc<Service>,
    consumer: PullConsumer,
}

impl Server {
    /// It waits for as long as JetStream may yet become ready.
    pub fn connect(access: &Access, settings: Serving) -> Result<Self, Error> {
        let runtime = runtime()?;
        let store = runtime.block_on(Store::open(access, settings.health.clone(), None))?;
        let service = Arc::new(Service::new(store, settings));
        let consumer = runtime.block_on(service.store.monitor.unless_denied(service.start()))?;
        Ok(Self { runtime, service, consumer })
    }

    /// What messages call the NATS server.
    pub fn name(&self) -> &str {
        &self.service.store.name
    }

    /// Serves until it is stopped, and then until the chunks that it holds are done.
    pub fn serve(self) -> Result<(), Error> {
        self.runtime.block_on(self.service.store.monitor.unless_denied(async {
            self.service.run(&self.consumer).await;
            Ok(())
        }))
    }
}

impl Service {
    fn consumer_config(&self) -> pull::Config {
        let (durable_name, ack_wait) = (Some(CONSUMER.to_owned()), self.settings.ack_wait);
        pull::Config { durable_name, ack_wait, max_ack_pending: -1, ..Default::default() }
    }

    async fn start(self: &Arc<Self>) -> Result<PullConsumer, Error> {
        let Store { client, name, jobs, .. } = &self.store;
        let pings = client.subscribe(PING).await.map_err(Error::failed)?;
        tokio::spawn(self.clone().answer(pings));
        let create = async || {
            jobs.create_consumer(self.consumer_config()).await.map_err(|error| match error.kind() {
                ConsumerErrorKind::JetStream(it) if it.code() != 503 => {
                    Obstacle::Lasting(format!("cannot set up the consumer `{CONSUMER}`: {it}"))
                }
                _ => setup::not_ready(error),
            })
        };
        let consumer = setup::patiently(name, None, create).await?;
        self.settings.health.set_taking_jobs(true);
        Ok(consumer)
    }

    async fn run(self: &Arc<Self>, consumer: &PullConsumer) {
        tokio::spawn(self.clone().sweep());
        let (workers, mut load) = (self.settings.registry.pool().workers(), self.load.subscribe());
        while !(self.settings.is_stopped)() {
            if timeout(HEARTBEAT, load.wait_for(|load| load.has_room(workers))).await.is_err() {
                continue;
            }
            // More outcomes would only pile up here.
            if self.state().held.values().flatten().any(|hold_up| hold_up.needs_room) {
                sleep(HEARTBEAT / 10).await;
                continue;
            }
            let pull = async {
                consumer.batch().max_messages(1).expires(2 * HEARTBEAT).messages().await?.next().await.transpose()
            };
            let pulled = timeout(10 * HEARTBEAT, pull).await.unwrap_or_else(|_| Err("a request got no answer".into()));
            self.note_pull(pulled.as_ref().err().map(ToString::to_string));
            match pulled {
                Ok(None) => {}
                Ok(Some(message)) => drop(tokio::spawn(self.clone().attend(message, Share::new(&self.load)))),
                Err(_) => {
                    sleep(HEARTBEAT).await;
                    let repair = async {
                        self.store.repair().await;
                        self.store.jobs.get_or_create_consumer(CONSUMER, self.consumer_config()).await
                    };
                    let _ = timeout(10 * HEARTBEAT, repair).await;
                }
            }
        }
        self.settings.health.set_taking_jobs(false);
        tracing::info!(target: NOTICE, "draining; another signal stops at once");
        let served = load.wait_for(|load| load.chunks == 0).await.map_or(0, |load| load.served);
        let _ = timeout(10 * HEARTBEAT, self.store.client.flush()).await;
        tracing::info!(target: NOTICE, "served {served} jobs");
    }

    fn note_pull(&self, error: Option<String>) {
        self.settings.health.set_taking_jobs(error.is_none());
        let (before, name) = (std::mem::replace(&mut self.state().cannot_pull, error.clone()), &self.store.name);
        match (before, error) {
            (None, Some(error)) => tracing::warn!("cannot get jobs from {name}, and will keep trying: {error}"),
            (Some(_), None) => tracing::info!(target: NOTICE, "getting jobs from {name} again"),
            _ => {}
        }
    }

    async fn answer(self: Arc<Self>, mut pings: async_nats::Subscriber) -> Result<()> {
        let registry = &self.settings.registry;
        let offer = Bytes::from(Offer { workers: registry.pool().workers(), ceilings: registry.limits() }.encode()?);
        let name = format!("{}:{}", wexec_sys::process::machine_name(), std::process::id());
        while let Some(ping) = pings.next().await {
            let mut headers = HeaderMap::new();
            headers.insert(FORMAT_HEADER, FORMAT);
            headers.insert(MACHINE_HEADER, serde_json::to_string(&self.describe(name.clone(), &ping.payload))?);
            if let Some(reply) = ping.reply {
                let _ = self.store.client.publish_with_headers(reply, headers, offer.clone()).await;
            }
        }
        Ok(())
    }

    fn describe(&self, name: String, run: &[u8]) -> Machine {
        let pool = self.settings.registry.pool();
        let (stats, state) = (pool.stats(), self.state());
        let of_run = state.held.iter().filter(|((held, _), _)| run.is_empty() || held.as_bytes() == run);
        let hold_up = of_run.filter_map(|(_, hold_up)| hold_up.clone()).max_by_key(|hold_up| hold_up.needs_room);
        Machine {
            name: Some(name),
            version: Some(VERSION.to_owned()),
            workers: pool.workers(),
            busy: Some(stats.busy),
            queued: Some(stats.queued),
            served: Some(self.load.borrow().served),
            draining: (self.settings.is_stopped)(),
            cannot_pull: state.cannot_pull.clone(),
            needs_room: hold_up.as_ref().is_some_and(|hold_up| hold_up.needs_room),
            held_up: hold_up.map(|hold_up| hold_up.why),
        }
    }

    /// The outcomes of a client that was killed would take up the account's room until they expire.
    async fn sweep(self: Arc<Self>) {
        loop {
            sleep(SWEEP_INTERVAL).await;
            self.store.objects.clean_up().await;
            for (run, _) in runs_in(&self.store.outcomes).await.unwrap_or_default() {
                if !is_wanted(&self.store.outcomes, &run).await {
                    self.store.delete_outcomes(&run).await;
                }
            }
        }
    }
}
