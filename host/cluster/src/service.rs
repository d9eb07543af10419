//! A serving machine: pulls chunks as its pool has room, runs them, stores their outcomes, and only then acks.

use crate::chunks::size_of_outcome;
use crate::message::format1::{self, Chunk, Offer, Part};
use crate::message::{self, CHUNK_HEADER, FORMAT, FORMAT_HEADER, FORMAT_WITH_TENANTS, REFUSAL_HEADER, Refusal, header};
use crate::store::{PING, Store, module_object, outcomes_subject};
use crate::{Access, Error, Result, runtime};
use async_nats::HeaderMap;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::context::ConsumerInfoErrorKind;
use async_nats::jetstream::{AckKind, Message};
use bytes::Bytes;
use futures_util::StreamExt;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use wexec_core::registry::{Intake, Registry};
use wexec_core::spec::{JobSpec, Target, check_record, escape_line, limit_table};
use wexec_core::{JobError, LoadError};

/// How often a chunk is run before it is taken to be what kills its machines.
const MAX_DELIVERIES: i64 = 4;
/// How often the server hears that a chunk is in progress. The shortest ack deadline is a second.
const HEARTBEAT: Duration = Duration::from_millis(300);
/// How long outcomes wait for others of their chunk.
const LINGER: Duration = Duration::from_millis(200);
const MODULE_BUDGET: usize = 256 << 20;
/// Jobs that have waited this long for a load keep no other chunk away, while the machine holds no more than this.
const SLOW_LOAD: Duration = Duration::from_millis(500);
const MAX_CHUNKS: usize = 1024;
const MAX_CHUNK_BYTES: usize = 256 << 20;

struct Service {
    store: Store,
    /// Its limits are the most that a client may ask for.
    registry: Arc<Registry>,
    modules: tokio::sync::Mutex<HashMap<[u8; 32], Bytes>>,
    load: watch::Sender<Load>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    chunks: usize,
    bytes: usize,
    /// The jobs that keep workers busy or soon will, and how many chunks they are from. A chunk counts as one job until
    /// it has been read.
    jobs: usize,
    active_chunks: usize,
    served: u64,
}

impl Load {
    fn has_room(&self, workers: usize) -> bool {
        // A chunk has more jobs than there are workers only if they are short, and then the next should be here.
        self.jobs < workers || self.active_chunks == 1 && self.jobs > workers
    }
}

/// One chunk's share of the load.
struct Share {
    load: watch::Sender<Load>,
    jobs: usize,
    bytes: usize,
}

impl Share {
    fn new(load: &watch::Sender<Load>) -> Self {
        load.send_modify(|load| load.chunks += 1);
        let mut share = Self { load: load.clone(), jobs: 0, bytes: 0 };
        share.set_jobs(1);
        share
    }

    fn set_jobs(&mut self, jobs: usize) {
        let before = std::mem::replace(&mut self.jobs, jobs);
        self.load.send_modify(|load| {
            load.jobs = load.jobs + jobs - before;
            load.active_chunks = load.active_chunks + usize::from(jobs > 0) - usize::from(before > 0);
        });
    }

    fn add_bytes(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.load.send_modify(|load| load.bytes += bytes);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set_jobs(0);
        self.load.send_modify(|load| (load.chunks, load.bytes) = (load.chunks - 1, load.bytes - self.bytes));
    }
}

/// A machine that is connected, and ready to serve.
pub struct Server {
    runtime: tokio::runtime::Runtime,
    service: Arc<Service>,
}

impl Server {
    /// The limits of `registry` are the most that a client may ask for.
    pub fn connect(access: &Access, registry: Arc<Registry>) -> Result<Self, Error> {
        let runtime = runtime()?;
        let store = runtime.block_on(Store::open(access))?;
        let service =
            Service { store, registry, modules: tokio::sync::Mutex::default(), load: watch::Sender::default() };
        Ok(Self { runtime, service: Arc::new(service) })
    }

    /// Serves until `is_stopped`, and then until the chunks that it holds are done. `say` gets a line at each stage.
    ///
    /// A machine that is silent for `ack_wait` loses its jobs to another.
    pub fn serve(self, ack_wait: Duration, is_stopped: fn() -> bool, say: fn(&str)) -> Result<(), Error> {
        let result = self.runtime.block_on(self.service.run(ack_wait, is_stopped, say));
        result.map_err(|error| Error::failed(format_args!("cannot serve on {}: {error}", self.service.store.name)))
    }
}

impl Service {
    async fn run(self: &Arc<Self>, ack_wait: Duration, is_stopped: fn() -> bool, say: fn(&str)) -> Result<()> {
        let config = pull::Config {
            durable_name: Some("serve".to_owned()),
            ack_wait,
            max_ack_pending: -1,
            ..Default::default()
        };
        let consumer: PullConsumer = self.store.jobs.create_consumer(config.clone()).await?;
        tokio::spawn(self.clone().answer_pings(self.store.client.subscribe(PING).await?));
        self.store.client.flush().await?;
        let (workers, mut load, mut is_troubled) = (self.registry.pool().workers(), self.load.subscribe(), false);
        say(&format!("serving with {workers} workers on {}", self.store.name));

        while !is_stopped() {
            let has_room = load.wait_for(|load| load.has_room(workers));
            if timeout(HEARTBEAT, has_room).await.is_err() {
                continue;
            }
            let pull = async {
                consumer.batch().max_messages(1).expires(2 * HEARTBEAT).messages().await?.next().await.transpose()
            };
            match timeout(10 * HEARTBEAT, pull).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
                Ok(None) => is_troubled = false,
                Ok(Some(message)) => drop(tokio::spawn(self.clone().attend(message, Share::new(&self.load)))),
                Err(error) => {
                    if !std::mem::replace(&mut is_troubled, true) {
                        tracing::warn!("cannot get jobs from {}, and will keep trying: {error}", self.store.name);
                    }
                    sleep(HEARTBEAT).await;
                    let _ = timeout(HEARTBEAT, self.store.jobs.get_or_create_consumer("serve", config.clone())).await;
                }
            }
        }
        say(" draining; another signal stops at once");
        let served = load.wait_for(|load| load.chunks == 0).await?.served;
        let _ = timeout(10 * HEARTBEAT, self.store.client.flush()).await;
        say(&format!("served {served} jobs"));
        Ok(())
    }

    async fn answer_pings(self: Arc<Self>, mut pings: async_nats::Subscriber) -> Result<()> {
        let offer =
            Bytes::from(Offer { workers: self.registry.pool().workers(), ceilings: self.registry.limits() }.encode()?);
        let mut headers = HeaderMap::new();
        headers.insert(FORMAT_HEADER, FORMAT);
        while let Some(ping) = pings.next().await {
            if let Some(reply) = ping.reply {
                self.store.client.publish_with_headers(reply, headers.clone(), offer.clone()).await?;
            }
        }
        Ok(())
    }

    async fn attend(self: Arc<Self>, message: Message, mut share: Share) {
        let run = message.subject.rsplit('.').next().unwrap_or_default();
        let is_wanted = async || {
            !self.store.outcomes.consumer_info(run).await.is_err_and(|it| it.kind() == ConsumerInfoErrorKind::NotFound)
        };
        let extend = async {
            loop {
                sleep(HEARTBEAT).await;
                let _ = message.ack_with(AckKind::Progress).await;
            }
        };
        let withdrawn = async {
            sleep(HEARTBEAT).await;
            while is_wanted().await {
                sleep(HEARTBEAT).await;
            }
        };
        let work = async { if is_wanted().await { self.work(&message, run, &mut share).await } else { Ok(()) } };
        let result = tokio::select! {
            result = work => result,
            () = withdrawn => Ok(()),
            () = extend => Ok(()),
        };
        share.set_jobs(0);
        match result {
            Ok(()) if message.double_ack().await.is_ok() => self.store.discard_body(&message).await,
            Ok(()) => {}
            Err(error) => {
                tracing::warn!("giving a chunk back: {error}");
                let _ = message.ack_with(AckKind::Nak(Some(HEARTBEAT))).await;
            }
        }
    }

    async fn work(self: &Arc<Self>, message: &Message, run: &str, share: &mut Share) -> Result<()> {
        let field = |name| header(message.headers.as_ref(), name).unwrap_or_default();
        let number = field(CHUNK_HEADER).parse().unwrap_or(u64::MAX);
        let refuse = async |refusal: Refusal, why: String| {
            let mut headers = HeaderMap::new();
            headers.insert(REFUSAL_HEADER, format!("{} {why}", refusal.word()));
            self.store.publish(outcomes_subject(run), number, headers, Bytes::new()).await.map(drop)
        };
        if ![FORMAT, FORMAT_WITH_TENANTS].contains(&field(FORMAT_HEADER)) {
            let theirs = escape_line(field(FORMAT_HEADER));
            return refuse(Refusal::Unreadable, format!("it speaks format {FORMAT}, and the client format {theirs}"))
                .await;
        }
        if message.info()?.delivered > MAX_DELIVERIES {
            return refuse(Refusal::Lost, format!("was lost with its machine, {MAX_DELIVERIES} times over")).await;
        }
        let body = self.store.body(message).await?;
        share.add_bytes(body.len());
        let Some(chunk) = Chunk::decode(&body) else {
            return refuse(Refusal::Unreadable, "the chunk is malformed".to_owned()).await;
        };
        drop(body);
        self.run_chunk(chunk, run, number, share).await
    }

    async fn run_chunk(&self, Chunk { targets, jobs }: Chunk, run: &str, number: u64, share: &mut Share) -> Result<()> {
        let left = watch::Sender::new(jobs.len());
        share.set_jobs(jobs.len());
        let mut modules = Vec::new();
        for target in &targets {
            modules.push(self.admit(target).await?);
        }
        let (stream, outcomes) = self.registry.pool().stream();
        let (mut intake, mut outcomes) = (Intake::new(self.registry.clone(), stream), outcomes.unordered());
        let loads = intake.loads();
        let send = async move {
            for (number, index, input) in jobs {
                let job =
                    modules[index].clone().map(|module| JobSpec { target: targets[index].clone(), module, input });
                intake.send_async(number, job).await?;
            }
            Result::<_>::Ok(())
        };
        let store = async {
            while *left.borrow() > 0 {
                let (mut part, mut bytes, mut due) = (Part::new(), 0, None);
                while *left.borrow() > 0 && bytes < self.store.max_body() / 2 {
                    let next = match due {
                        None => outcomes.next_async().await,
                        Some(due) => timeout_at(due, outcomes.next_async()).await.ok().flatten(),
                    };
                    let Some((number, outcome)) = next else { break };
                    let outcome = check_record(outcome)?;
                    bytes += size_of_outcome(&outcome);
                    due.get_or_insert_with(|| Instant::now() + LINGER);
                    part.push((number, outcome));
                    left.send_modify(|left| *left -= 1);
                }
                self.store_part(run, number, part).await?;
            }
            Ok(())
        };
        let count = async {
            let mut left = left.subscribe();
            while *left.borrow_and_update() > 0 {
                let stalled = if self.may_look_past_loads() { loads.waiting_jobs() } else { 0 };
                share.set_jobs(left.borrow().saturating_sub(stalled));
                let _ = timeout(SLOW_LOAD / 5, left.changed()).await;
            }
            share.set_jobs(0);
            Ok(())
        };
        tokio::try_join!(biased; send, store, count).map(drop)
    }

    /// A machine that takes other chunks during every short load would keep them from other machines.
    fn may_look_past_loads(&self) -> bool {
        let Load { chunks, bytes, .. } = *self.load.borrow();
        chunks < MAX_CHUNKS && bytes < MAX_CHUNK_BYTES && self.registry.longest_load() > SLOW_LOAD
    }

    /// The jobs have run, so it is worth waiting out a restart of the server.
    async fn store_part(&self, run: &str, chunk: u64, part: Part) -> Result<()> {
        let count = part.len() as u64;
        let (body, give_up) = (Bytes::from(format1::encode_part(part)?), Instant::now() + 100 * HEARTBEAT);
        while let Err(error) = self.store.publish(outcomes_subject(run), chunk, HeaderMap::new(), body.clone()).await {
            if Instant::now() > give_up {
                return Err(error);
            }
            sleep(HEARTBEAT).await;
        }
        self.load.send_modify(|load| load.served += count);
        Ok(())
    }

    /// Returns the module of a target that may run here, checked against its hash.
    async fn admit(&self, target: &Target) -> Result<Result<Bytes, JobError>> {
        if let Some(flag) = [target.limits, target.plugin_limits]
            .iter()
            .find_map(|limits| limit_table::first_above(limits, &self.registry.limits()))
        {
            return Ok(Err(JobError::InvalidInput(message::above_ceiling(&flag))));
        }
        let module = target.name.clone();
        if let Some(bytes) = self.modules.lock().await.get(&target.digest) {
            return Ok(Ok(bytes.clone()));
        }
        let limit = limit_table::module_bytes(target.limits.or(target.plugin_limits).or(self.registry.limits()));
        let bytes = self.store.get(&module_object(target.digest), limit).await?;
        if bytes.len() as u64 > limit {
            return Ok(Err(LoadError::TooLarge { module, limit }.into()));
        }
        if blake3::hash(&bytes) != target.digest {
            return Ok(Err(LoadError::Invalid {
                module,
                reason: "the copy on the NATS server does not match its hash".to_owned(),
            }
            .into()));
        }
        let mut modules = self.modules.lock().await;
        if modules.values().map(Bytes::len).sum::<usize>() > MODULE_BUDGET {
            modules.clear();
        }
        modules.insert(target.digest, bytes.clone());
        Ok(Ok(bytes))
    }
}
