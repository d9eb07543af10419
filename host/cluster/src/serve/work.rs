//! One chunk on a serving machine: reads it, runs it, stores its outcomes, and only then acks.
//!
//! A request that fails is tried again in place. Giving the chunk back would use up one of its deliveries, which are
//! for chunks that kill their machines.

use super::load::{Load, Share};
use super::state::{HEARTBEAT, HoldUp, Service};
use crate::error::Result;
use crate::message::format1::{self, Chunk, Part};
use crate::message::{
    self, CHUNK_HEADER, FORMAT, FORMAT_HEADER, LATEST_FORMAT, REFUSAL_HEADER, Refusal, SECOND_FORMAT, header,
    size_of_outcome,
};
use crate::nats::names::{module_object, outcomes_subject};
use crate::nats::store::{Outgoing, is_wanted};
use crate::nats::trouble::{Failure, is_missing, is_no_room};
use crate::unique::unique_name;
use async_nats::HeaderMap;
use async_nats::jetstream::{AckKind, Message};
use bytes::Bytes;
use bytesize::ByteSize;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use wexec_core::{JobError, LoadError};
use wexec_front::ceilings;
use wexec_front::registry::{Intake, Registry};
use wexec_front::spec::{JobSpec, Target, check_record, escape_line};

/// How often a chunk is run before it is taken to be what kills its machines.
const MAX_DELIVERIES: i64 = 4;
/// How long outcomes wait for others of their chunk.
const LINGER: Duration = Duration::from_millis(200);
/// Jobs that have waited this long for a load keep no other chunk away, while the machine holds no more than this.
const SLOW_LOAD: Duration = Duration::from_millis(500);
const MAX_CHUNKS: usize = 1024;
const MAX_CHUNK_BYTES: usize = 256 << 20;
/// How long an object may be missing, a large outcome may find no room, and a draining machine may be held up.
const WAIT_FOR_OBJECT: Duration = Duration::from_secs(2);
const WAIT_FOR_ROOM: Duration = Duration::from_secs(15);
const WAIT_WHILE_DRAINING: Duration = Duration::from_secs(30);
/// After this, the chunk is left to be delivered again.
const WAIT_TO_ACK: Duration = Duration::from_secs(10);

/// Whether to stop repeating a request after this error, and so long a time.
type GivesUp = fn(&Failure, Duration) -> bool;
const NEVER: GivesUp = |_, _| false;

struct Work<'a> {
    service: &'a Service,
    /// Its run, and the id of its message.
    key: (String, String),
    number: u64,
}

impl Service {
    pub(crate) async fn attend(self: Arc<Self>, message: Message, mut share: Share) {
        let field = |name| header(message.headers.as_ref(), name);
        let run = message.subject.rsplit('.').next().unwrap_or_default();
        let key = (run.to_owned(), field("Nats-Msg-Id").map_or_else(unique_name, str::to_owned));
        // While the server was away, it heard of no progress, and it may now deliver what is here already.
        if self.state().held.contains_key(&key) {
            return;
        }
        self.state().held.insert(key.clone(), None);
        let work = Work {
            service: &self,
            key,
            number: field(CHUNK_HEADER).and_then(|it| it.parse().ok()).unwrap_or(u64::MAX),
        };
        let extend = async {
            loop {
                sleep(HEARTBEAT).await;
                let _ = message.ack_with(AckKind::Progress).await;
            }
        };
        let withdrawn = async {
            sleep(HEARTBEAT).await;
            while is_wanted(&self.store.outcomes, run).await {
                sleep(HEARTBEAT).await;
            }
        };
        let answer = async {
            if is_wanted(&self.store.outcomes, run).await { work.answer(&message, &mut share).await } else { Ok(()) }
        };
        let result = tokio::select! {
            result = answer => result,
            () = withdrawn => Ok(()),
            () = extend => Ok(()),
        };
        share.set_jobs(0);
        match result {
            Ok(()) if work.ack(&message).await.is_ok() => self.store.discard_body(&message).await,
            Ok(()) => {}
            Err(error) => {
                tracing::warn!("giving a chunk back: {error}");
                let _ = message.ack_with(AckKind::Nak(Some(HEARTBEAT))).await;
            }
        }
        self.state().held.remove(&work.key);
    }
}

impl Work<'_> {
    fn registry(&self) -> &Arc<Registry> {
        &self.service.settings.registry
    }

    /// Repeats a request until it succeeds or `gives_up`. Meanwhile, whoever pings is told that the machine cannot do
    /// `what`.
    async fn keep_trying<T, F: Future<Output = Result<T>>>(
        &self,
        what: &str,
        gives_up: GivesUp,
        request: impl Fn() -> F,
    ) -> Result<T> {
        let (service, began) = (self.service, Instant::now());
        let note = |hold_up| service.state().held.insert(self.key.clone(), hold_up).flatten();
        loop {
            let result = request().await;
            let is_late = (service.settings.is_stopped)() && began.elapsed() > WAIT_WHILE_DRAINING;
            let Some(error) = result.as_ref().err().filter(|error| !is_late && !gives_up(&***error, began.elapsed()))
            else {
                note(None);
                return result;
            };
            let hold_up = HoldUp { why: format!("cannot {what}: {error}"), needs_room: is_no_room(&**error) };
            if note(Some(hold_up.clone())).is_none() {
                tracing::warn!("{}; it will keep trying", hold_up.why);
            }
            // At random, so that machines which have filled the store together do not do so again.
            sleep(HEARTBEAT * (RandomState::new().hash_one(0) % 16 + 1) as u32 / 8).await;
        }
    }

    async fn read<F: Future<Output = Result<Bytes>>>(&self, what: &str, request: impl Fn() -> F) -> Result<Bytes> {
        self.keep_trying(what, |error, waited| is_missing(error) && waited > WAIT_FOR_OBJECT, request).await
    }

    fn reply(&self, body: Bytes) -> Outgoing {
        let mut headers = HeaderMap::new();
        headers.insert(message::VERSION_HEADER, message::VERSION);
        headers.insert(message::COPY_HEADER, self.key.1.as_str());
        Outgoing { subject: outcomes_subject(&self.key.0), chunk: self.number, id: unique_name(), headers, body }
    }

    async fn publish(&self, reply: &Outgoing, gives_up: GivesUp) -> Result<()> {
        self.keep_trying("store outcomes", gives_up, || self.service.store.publish(reply)).await.map(drop)
    }

    /// The client library's own takes "no responders" for an answer.
    async fn ack(&self, message: &Message) -> Result<()> {
        let subject = message.reply.as_ref().ok_or("the chunk cannot be acked")?;
        let request = || async { Ok(self.service.store.client.request(subject.clone(), "+ACK".into()).await?) };
        self.keep_trying("ack a chunk", |_, waited| waited > WAIT_TO_ACK, request).await.map(drop)
    }

    async fn answer(&self, message: &Message, share: &mut Share) -> Result<()> {
        let (refusal, why) = match self.read_and_run(message, share).await {
            Ok(None) => return Ok(()),
            Ok(Some(refusal)) => refusal,
            Err(error) if is_missing(&*error) => (Refusal::Missing, error.to_string()),
            Err(error) => return Err(error),
        };
        let mut reply = self.reply(Bytes::new());
        reply.headers.insert(REFUSAL_HEADER, format!("{} {why}", refusal.word()));
        self.publish(&reply, NEVER).await
    }

    /// Says why, if the chunk will not be run.
    async fn read_and_run(&self, message: &Message, share: &mut Share) -> Result<Option<(Refusal, String)>> {
        let format = header(message.headers.as_ref(), FORMAT_HEADER).unwrap_or_default();
        if ![FORMAT, SECOND_FORMAT, LATEST_FORMAT].contains(&format) {
            let why = format!(
                "it speaks formats up to {LATEST_FORMAT}, and the client format {}; upgrade wexec on the serving machine",
                escape_line(format)
            );
            return Ok(Some((Refusal::Unreadable, why)));
        }
        if message.info()?.delivered > MAX_DELIVERIES {
            return Ok(Some((Refusal::Lost, format!("was lost with its machine, {MAX_DELIVERIES} times over"))));
        }
        let body = self.read("read a chunk", || self.service.store.body(message)).await?;
        share.add_bytes(body.len());
        let Some(chunk) = Chunk::decode(&body) else {
            return Ok(Some((Refusal::Unreadable, "the chunk is malformed".to_owned())));
        };
        drop(body);
        self.run(chunk, share).await.map(|()| None)
    }

    async fn run(&self, Chunk { targets, jobs }: Chunk, share: &mut Share) -> Result<()> {
        let left = watch::Sender::new(jobs.len());
        share.set_jobs(jobs.len());
        let mut modules = Vec::new();
        for target in &targets {
            modules.push(self.admit(target).await?);
        }
        let (stream, outcomes) = self.registry().pool().stream();
        let (mut intake, mut outcomes) = (Intake::new(Arc::clone(self.registry()), stream), outcomes.unordered());
        let loads = intake.loads();
        let send = async move {
            for (number, index, input) in jobs {
                let job = modules[index].clone().map(|module| JobSpec {
                    target: targets[index].clone(),
                    module,
                    input,
                    index: 0,
                });
                intake.send_async(number, job).await?;
            }
            Result::<_>::Ok(())
        };
        let store = async {
            while *left.borrow() > 0 {
                let (mut part, mut bytes, mut due) = (Part::new(), 0, None);
                while *left.borrow() > 0 && bytes < self.service.store.max_body() / 2 {
                    let next = match due {
                        None => outcomes.next_async().await,
                        Some(due) => timeout_at(due, outcomes.next_async()).await.ok().flatten(),
                    };
                    let Some((number, outcome)) = next else { break };
                    let outcome = check_record(outcome)?;
                    (self.service.settings.observe)(&outcome);
                    bytes += size_of_outcome(&outcome);
                    due.get_or_insert_with(|| Instant::now() + LINGER);
                    part.push((number, outcome));
                    left.send_modify(|left| *left -= 1);
                }
                let count = part.len() as u64;
                self.store_part(part).await?;
                self.service.load.send_modify(|load| load.served += count);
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
        let Load { chunks, bytes, .. } = *self.service.load.borrow();
        chunks < MAX_CHUNKS && bytes < MAX_CHUNK_BYTES && self.registry().longest_load() > SLOW_LOAD
    }

    /// The jobs have run, so it is worth waiting out a restart of the server, or a store that is full.
    async fn store_part(&self, part: Part) -> Result<()> {
        let store = &self.service.store;
        let is_large = |outcome: &_| size_of_outcome(outcome) > store.max_body() / 2;
        // What to send if there is never room for the large outcomes.
        let others: Option<Vec<_>> = part.iter().any(|(_, outcome)| is_large(outcome)).then(|| {
            let or_size =
                |outcome| if is_large(outcome) { Err(size_of_outcome(outcome)) } else { Ok(Clone::clone(outcome)) };
            part.iter().map(|(job, outcome)| (*job, or_size(outcome))).collect()
        });
        let reply = self.reply(format1::encode_part(part)?.into());
        let Some(others) = others else { return self.publish(&reply, NEVER).await };
        let _turn = self.service.upload_turn.lock().await;
        let error = match self.publish(&reply, |error, waited| is_no_room(error) && waited > WAIT_FOR_ROOM).await {
            Err(error) if is_no_room(&*error) => error,
            stored => return stored,
        };
        let too_large = |bytes| {
            let size = ByteSize(bytes as u64);
            JobError::Internal(format!("its outcome of {size} finds no room on the NATS server: {error}")).into()
        };
        let part = others.into_iter().map(|(job, outcome)| (job, outcome.unwrap_or_else(too_large)));
        self.publish(&self.reply(format1::encode_part(part.collect())?.into()), NEVER).await
    }

    /// Returns the module of a target that may run here, checked against its hash.
    async fn admit(&self, target: &Target) -> Result<Result<Bytes, JobError>> {
        let most = self.registry().limits();
        if let Some(excess) = ceilings::excess_of(target, &most) {
            return Ok(Err(JobError::InvalidInput(message::above_ceiling(&excess))));
        }
        if let Some(bytes) = self.service.state().modules.get(&target.digest) {
            return Ok(Ok(bytes.clone()));
        }
        let (module, name) = (target.name.clone(), module_object(target.digest));
        let limit = ceilings::module_bytes(target, &most);
        let bytes = self.read("read a module", || self.service.store.objects.get(&name, limit)).await?;
        if bytes.len() as u64 > limit {
            return Ok(Err(LoadError::TooLarge { module, limit }.into()));
        }
        if blake3::hash(&bytes) != target.digest {
            let reason = "the copy on the NATS server does not match its hash".to_owned();
            return Ok(Err(LoadError::Invalid { module, reason }.into()));
        }
        self.service.state().modules.insert(target.digest, bytes.clone(), target.tenant.clone(), bytes.len());
        Ok(Ok(bytes))
    }
}
