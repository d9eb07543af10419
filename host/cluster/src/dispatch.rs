//! A client's run on the server: publishes chunks, takes in outcomes, and notices when nothing can happen.

use crate::chunks::Chunks;
use crate::client::Run;
use crate::message::format1::{self, Offer};
use crate::message::{self, CHUNK_HEADER, FORMAT, FORMAT_HEADER, OBJECT_HEADER, REFUSAL_HEADER, Refusal, header};
use crate::store::{MAX_AGE, PING, Store, Stored, jobs_subject, outcomes_subject};
use crate::{Error, Result, unique_name};
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, stream::LastRawMessageErrorKind};
use async_nats::{HeaderMap, RequestErrorKind};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::join_all;
use std::collections::HashMap;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use wexec_core::spec::{JobSpec, Value, escape_line, limit_table};
use wexec_core::{JobError, Outcome};

/// How long nothing may arrive before the client asks why.
const QUIET: Duration = Duration::from_secs(1);
/// How long the server keeps the consumer of a client that has gone. Serving machines then drop its jobs.
const ABANDONED: Duration = Duration::from_secs(60);
/// How long a chunk waits for more jobs.
const LINGER: Duration = Duration::from_millis(1);
const NOBODY: &str = "nobody is serving; start `wexec serve` with the same `--nats`";

pub(crate) type Queued<T> = (T, Result<JobSpec, JobError>);
pub(crate) type Ready<T> = Vec<(T, Outcome<Value>)>;

pub(crate) struct Dispatch {
    store: Store,
    run: String,
    workers: usize,
    settings: Run,
    /// Since when the run has been unable to get on.
    stuck_since: Option<Instant>,
    /// When each module was last seen to be in the store.
    modules: HashMap<[u8; 32], Instant>,
}

/// Returns what one serving machine offers, or `None` if there is none.
async fn ping(store: &Store) -> Result<Option<Offer>> {
    match store.client.send_request(PING, async_nats::Request::new().timeout(Some(2 * QUIET))).await {
        Ok(reply) => match header(reply.headers.as_ref(), FORMAT_HEADER) {
            Some(FORMAT) => Ok(Some(Offer::decode(&reply.payload)?)),
            other => Err(format!("a serving machine speaks format {other:?}, but this wexec speaks {FORMAT}").into()),
        },
        Err(error) if error.kind() == RequestErrorKind::NoResponders => Ok(None),
        Err(error) => Err(error.into()),
    }
}

impl Dispatch {
    /// Refuses limits that every job would be refused for.
    pub(crate) async fn start(store: Store, settings: Run) -> Result<Self, Error> {
        let offer = ping(&store).await.ok().flatten();
        if let Some(flag) = offer.as_ref().and_then(|offer| limit_table::first_above(&settings.limits, &offer.ceilings))
        {
            return Err(Error::usage(format_args!("cannot start the run: {}", message::above_ceiling(&flag))));
        }
        let workers = offer.map_or(1, |offer| offer.workers.clamp(1, 1 << 16));
        Ok(Self { store, run: unique_name(), workers, settings, stuck_since: None, modules: HashMap::new() })
    }

    /// Ends when all is done, when it is stopped, or when nobody reads `ready`. In any case it then withdraws the run,
    /// and returns the outcomes that are left.
    pub(crate) async fn run<T>(
        mut self,

        queue: mpsc::Receiver<Queued<T>>,
        ready: mpsc::Sender<Ready<T>>,
    ) -> Result<Ready<T>, Error> {
        let (mut chunks, is_stopped) = (Chunks::new(&self.settings, self.workers), self.settings.is_stopped);
        let stopped = async {
            while !is_stopped() {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let result = tokio::select! {
            result = self.exchange(&mut chunks, queue, &ready) => result.map_err(Error::failed),
            () = stopped => Ok(()),
            () = ready.closed() => Ok(()),
        };
        // If the server cannot be reached, all of this expires.
        let _ = timeout(2 * QUIET, self.withdraw(&chunks)).await;
        result.map(|()| chunks.cancel_rest())
    }

    /// It deletes messages one by one. Purging a subject makes a 2.9 server skip the queued chunks of other runs.
    async fn withdraw<T>(&self, chunks: &Chunks<T>) {
        let Self { store, run, .. } = self;
        let _ = store.outcomes.delete_consumer(run).await;
        let delete = async |copy: &Stored| {
            let _ = store.jobs.delete_message(copy.sequence).await;
            store.delete(copy.object.as_deref().unwrap_or_default()).await;
        };
        join_all(chunks.open().flat_map(|(_, open)| &open.copies).map(delete)).await;
        while let Ok(unread) = store.outcomes.get_last_raw_message_by_subject(&outcomes_subject(run)).await {
            let _ = store.outcomes.delete_message(unread.sequence).await;
            store.delete(header(Some(&unread.headers), OBJECT_HEADER).unwrap_or_default()).await;
        }
        let _ = store.client.flush().await;
    }

    /// Warns that the run is held up, and fails if it has been for too long.
    fn note_hold_up(&mut self, why: impl std::fmt::Display) -> Result<()> {
        let name = &self.store.name;
        let since = self.stuck_since.get_or_insert_with(|| {
            tracing::warn!("waiting on {name}: {why}");
            Instant::now()
        });
        match self.settings.patience.filter(|&patience| since.elapsed() > patience) {
            Some(patience) => {
                Err(format!("gave up on {name} after {}: {why}", humantime::format_duration(patience)).into())
            }
            None => Ok(()),
        }
    }

    async fn keep_trying<T>(&mut self, mut attempt: impl AsyncFnMut(&Store) -> Result<T>) -> Result<T> {
        loop {
            match attempt(&self.store).await {
                Ok(value) => return Ok(value),
                Err(error) => self.note_hold_up(error)?,
            }
            sleep(QUIET / 4).await;
        }
    }

    /// The run's consumer is also how serving machines know that it is still wanted.
    async fn subscribe(&mut self) -> Result<pull::Stream> {
        let run = self.run.clone();
        let subscribe = async |store: &Store| {
            let (durable_name, filter_subject) = (Some(run.clone()), outcomes_subject(&run));
            let config = pull::Config {
                durable_name,
                filter_subject,
                ack_wait: 5 * QUIET,
                inactive_threshold: ABANDONED,
                ..Default::default()
            };
            let consumer: PullConsumer = store.outcomes.get_or_create_consumer(&run, config).await?;
            Ok(consumer.stream().max_messages_per_batch(32).expires(5 * QUIET).messages().await?)
        };
        self.keep_trying(subscribe).await
    }

    async fn exchange<T>(
        &mut self,
        chunks: &mut Chunks<T>,
        mut queue: mpsc::Receiver<Queued<T>>,
        ready: &mpsc::Sender<Ready<T>>,
    ) -> Result<()> {
        let (mut outcomes, mut has_more) = (self.subscribe().await?, true);
        let mut quiet = std::pin::pin!(sleep(QUIET));
        while has_more && !chunks.is_closed() || !chunks.is_empty() {
            tokio::select! {
                biased;
                room = ready.reserve(), if chunks.has_ready() => room?.send(chunks.take_ready()),
                message = outcomes.next() => match message {
                    Some(Ok(message)) => {
                        self.take_in(&message, chunks).await;
                        self.stuck_since = None;
                        quiet.as_mut().reset(tokio::time::Instant::now() + QUIET);
                    }
                    _ => {
                        sleep(QUIET / 4).await;
                        outcomes = self.subscribe().await?;
                    }
                },
                first = queue.recv(), if has_more && chunks.has_room() => {
                    has_more = first.is_some();
                    let (mut next, max_body) = (first, self.store.max_body());
                    while let Some((tag, job)) = next.take() {
                        if !chunks.add(tag, job, max_body) && chunks.has_room() {
                            next = timeout(LINGER, queue.recv()).await.ok().flatten();
                        }
                    }
                    if let Some(chunk) = chunks.seal() {
                        self.publish(chunk, chunks).await?;
                    }
                }
                () = &mut quiet => {
                    self.investigate(chunks, &mut outcomes).await?;
                    quiet.as_mut().reset(tokio::time::Instant::now() + QUIET);
                }
            }
        }
        Ok(())
    }

    async fn publish<T>(&mut self, chunk: u64, chunks: &mut Chunks<T>) -> Result<()> {
        let Some(open) = chunks.get(chunk) else { return Ok(()) };
        for (&digest, bytes) in &open.modules {
            if self.modules.get(&digest).is_none_or(|seen| seen.elapsed() > MAX_AGE / 8) {
                self.keep_trying(async |store| store.put_module(digest, bytes).await).await?;
                self.modules.insert(digest, Instant::now());
            }
        }
        let (subject, body) = (jobs_subject(&self.run), Bytes::from(open.chunk.encode()?));
        // With this, the server drops a second try if the first arrived after all.
        let mut headers = HeaderMap::new();
        headers.insert(async_nats::header::NATS_MESSAGE_ID, unique_name());
        if open.chunk.has_tenants() {
            headers.insert(FORMAT_HEADER, message::FORMAT_WITH_TENANTS);
        }
        let stored =
            self.keep_trying(async |store| store.publish(subject.clone(), chunk, headers.clone(), body.clone()).await);
        open.copies.push(stored.await?);
        Ok(())
    }

    async fn take_in<T>(&self, message: &jetstream::Message, chunks: &mut Chunks<T>) {
        let field = |name| header(message.headers.as_ref(), name).unwrap_or_default();
        let chunk = field(CHUNK_HEADER).parse().unwrap_or(u64::MAX);
        let unreadable =
            |why: &str| JobError::Internal(format!("a serving machine cannot take part: {}", escape_line(why)));
        match field(REFUSAL_HEADER).split_once(' ') {
            Some((word, why)) if word == Refusal::Lost.word() => {
                chunks.fail(chunk, &JobError::Crashed(escape_line(why)))
            }
            Some((_, why)) => chunks.fail(chunk, &unreadable(why)),
            None => match self.store.body(message).await.map(|body| format1::decode_part(&body)) {
                Ok(Some(part)) if field(FORMAT_HEADER) == FORMAT => {
                    part.into_iter().for_each(|(job, outcome)| chunks.accept(job, outcome));
                }
                Ok(_) => chunks.fail(chunk, &unreadable("its outcomes are malformed")),
                // It is delivered again. If its object is gone for good, the chunk will be seen to be lost.
                Err(_) if message.info().is_ok_and(|info| info.delivered < 3) => return,
                Err(_) => {}
            },
        }
        let _ = message.ack().await;
        self.store.discard_body(message).await;
    }

    /// Nothing has arrived for a while. The jobs may be slow, or nobody may be serving, or the server may have lost them.
    async fn investigate<T>(&mut self, chunks: &mut Chunks<T>, outcomes: &mut pull::Stream) -> Result<()> {
        if chunks.open().next().is_none() {
            return Ok(());
        }
        let Self { store, run, .. } = &*self;
        let look = async {
            if ping(store).await?.is_none() {
                return Err(NOBODY.into());
            }
            // In this order: a chunk only leaves the queue after its outcomes have been stored.
            for (stream, subject) in [(&store.jobs, jobs_subject(run)), (&store.outcomes, outcomes_subject(run))] {
                match stream.get_last_raw_message_by_subject(&subject).await {
                    Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => {}
                    found => return found.map(|_| false).map_err(Into::into),
                }
            }
            Result::<_>::Ok(true)
        };
        let is_lost = match look.await {
            Ok(is_lost) => is_lost,
            Err(why) => return self.note_hold_up(why),
        };
        self.stuck_since = None;
        if is_lost {
            *outcomes = self.subscribe().await?;
            self.modules.clear();
            for chunk in chunks.open().map(|(number, _)| number).collect::<Vec<_>>() {
                self.publish(chunk, chunks).await?;
            }
        }
        Ok(())
    }
}
