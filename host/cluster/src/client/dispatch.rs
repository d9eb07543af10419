//! A client's run on the server: publishes chunks, takes in outcomes, and notices when nothing can happen.

use super::chunks::{Chunks, Open};
use super::run::Run;
use crate::error::{Error, Result};
use crate::machines::ping;
use crate::message::{
    self, CHUNK_HEADER, COPY_HEADER, FORMAT, FORMAT_HEADER, REFUSAL_HEADER, Refusal, VERSION_HEADER, header,
};
use crate::message::{format1, missing};
use crate::nats::names::{jobs_subject, module_object, outcomes_subject};
use crate::nats::setup::MAX_AGE;
use crate::nats::store::{Outgoing, Store};
use crate::nats::trouble::{is_missing, is_no_room};
use crate::unique::unique_name;
use async_nats::HeaderMap;
use async_nats::jetstream;
use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::{LastRawMessageErrorKind, Stream};
use futures_util::StreamExt;
use futures_util::future::join_all;
use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use wexec_core::{JobError, Outcome, Status};
use wexec_front::ceilings;
use wexec_front::spec::{self, JobSpec, Value, escape_line};

/// How long nothing may arrive before the client asks why.
const QUIET: Duration = Duration::from_secs(1);
/// How long the server keeps the consumer of a client that has gone. Serving machines then drop its jobs.
const ABANDONED: Duration = Duration::from_secs(60);
/// How long a chunk waits for more jobs.
const LINGER: Duration = Duration::from_millis(1);
/// How many messages one pull asks for, unless the server allows fewer.
const PULL_BATCH: i64 = 32;
/// How often a chunk is sent again because a machine found a part of it missing.
const MAX_MISSES: u32 = 3;
const NOBODY: &str = "nobody is serving; start `wexec serve` with the same `--nats`";
const UPGRADE: &str = "upgrade wexec on the serving machine";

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
    /// How many bytes of chunks it has on the server at most. It shrinks when the store is full, and grows back.
    window: usize,
    /// Set when the store had no room for a chunk, until outcomes arrive or the run has been quiet.
    no_room: Option<String>,
    /// When the run's consumer was made.
    subscribed: Option<SystemTime>,
    /// Whether outcomes were on the server the last time that none arrived.
    had_unread: bool,
}

impl Dispatch {
    /// Refuses limits that every job would be refused for.
    pub(crate) async fn start(store: Store, settings: Run) -> Result<Self, Error> {
        let asked = async { Ok(ping(&store.client, "", Duration::ZERO).await.unwrap_or_default()) };
        let offer = store.monitor.unless_denied(asked).await?.into_iter().next().map(|(offer, _)| offer);
        if let Some(excess) = offer.as_ref().and_then(|it| ceilings::first_above(&settings.limits, &it.ceilings)) {
            return Err(Error::usage(format_args!("cannot start the run: {}", message::above_ceiling(&excess))));
        }
        Ok(Self {
            window: store.window(),
            store,
            run: unique_name(),
            workers: offer.map_or(1, |offer| offer.workers.clamp(1, 1 << 16)),
            settings,
            stuck_since: None,
            modules: HashMap::new(),
            no_room: None,
            subscribed: None,
            had_unread: false,
        })
    }

    /// Ends when all is done, when it is stopped, or when nobody reads `ready`. In any case it then withdraws the run,
    /// and returns the outcomes that are left. `unfit` has an item for each result that the reader counts as a failure.
    pub(crate) async fn run<T>(
        mut self,
        queue: mpsc::Receiver<Queued<T>>,
        ready: mpsc::Sender<Ready<T>>,
        unfit: mpsc::UnboundedReceiver<()>,
    ) -> Result<Ready<T>, Error> {
        let (mut chunks, is_stopped) = (Chunks::new(&self.settings, self.workers), self.settings.is_stopped);
        let stopped = async {
            while !is_stopped() {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let monitor = self.store.monitor.clone();
        let exchange = async { self.exchange(&mut chunks, queue, &ready, unfit).await.map_err(Error::failed) };
        let result = tokio::select! {
            result = monitor.unless_denied(exchange) => result,
            () = stopped => Ok(()),
            () = ready.closed() => Ok(()),
        };
        // If the server cannot be reached, serving machines see to this later.
        let _ = timeout(2 * QUIET, self.withdraw(&chunks)).await;
        result.map(|()| chunks.cancel_rest())
    }

    async fn withdraw<T>(&self, chunks: &Chunks<T>) {
        let Self { store, run, .. } = self;
        let _ = store.outcomes.delete_consumer(run).await;
        join_all(chunks.open().filter_map(|open| open.copy.as_ref()).map(|copy| store.withdraw(copy))).await;
        store.delete_outcomes(run).await;
        store.objects.clean_up().await;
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

    /// The outer error ends the run. The inner one is one that trying again would not mend: a full store or a missing
    /// object.
    async fn keep_trying<T>(&mut self, mut attempt: impl AsyncFnMut(&Store) -> Result<T>) -> Result<Result<T>> {
        loop {
            match attempt(&self.store).await {
                Err(error) if !is_no_room(&*error) && !is_missing(&*error) => self.note_hold_up(error)?,
                result => return Ok(result),
            }
            sleep(QUIET / 4).await;
            self.store.repair().await;
        }
    }

    /// The run's consumer is also how serving machines know that it is still wanted. If it has to be made again, they
    /// or the server have dropped the chunks.
    async fn subscribe<T>(&mut self, chunks: &mut Chunks<T>) -> Result<pull::Stream> {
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
            // The server has put its own limits in there.
            let info = consumer.cached_info();
            let batch =
                Some(info.config.max_batch).filter(|&most| most > 0).map_or(PULL_BATCH, |most| most.min(PULL_BATCH));
            let pulls = consumer.stream().max_messages_per_batch(batch as usize).expires(5 * QUIET);
            Ok((pulls.messages().await?, SystemTime::from(info.created)))
        };
        let (outcomes, created) = self.keep_trying(subscribe).await??;
        // Replicas differ a little in the time that they give.
        let is_new = |before| created.duration_since(before).is_ok_and(|later| later > QUIET / 4);
        if self.subscribed.replace(created).is_some_and(is_new) {
            self.send_all_again(chunks);
        }
        Ok(outcomes)
    }

    fn send_all_again<T>(&mut self, chunks: &mut Chunks<T>) {
        self.modules.clear();
        chunks.forget_copies();
    }

    async fn exchange<T>(
        &mut self,
        chunks: &mut Chunks<T>,
        mut queue: mpsc::Receiver<Queued<T>>,
        ready: &mpsc::Sender<Ready<T>>,
        mut unfit: mpsc::UnboundedReceiver<()>,
    ) -> Result<()> {
        let (mut outcomes, mut has_more) = (self.subscribe(chunks).await?, true);
        let mut quiet = std::pin::pin!(sleep(QUIET));
        while has_more && !chunks.is_closed() || !chunks.is_empty() {
            let unsent = chunks.next_to_send(self.window).filter(|_| self.no_room.is_none());
            tokio::select! {
                biased;
                Some(()) = unfit.recv() => chunks.count_failure(),
                room = ready.reserve(), if chunks.has_ready() => room?.send(chunks.take_ready()),
                message = outcomes.next() => match message {
                    Some(Ok(message)) => {
                        self.take_in(&message, chunks).await?;
                        (self.stuck_since, self.no_room, self.had_unread) = (None, None, false);
                        self.window = self.window.saturating_add(self.window / 32 + 1024).min(self.store.window());
                        quiet.as_mut().reset(tokio::time::Instant::now() + QUIET);
                    }
                    ended => {
                        let why = ended.and_then(Result::err).map_or("it has ended".to_owned(), |error| error.to_string());
                        self.note_hold_up(format_args!("cannot pull outcomes: {why}"))?;
                        sleep(QUIET / 4).await;
                        outcomes = self.subscribe(chunks).await?;
                        quiet.as_mut().reset(tokio::time::Instant::now() + QUIET);
                    }
                },
                Some(chunk) = std::future::ready(unsent) => self.publish(chunk, chunks).await?,
                first = queue.recv(), if has_more && chunks.has_room() => {
                    has_more = first.is_some();
                    let (mut next, max_body) = (first, self.store.max_body().min(self.window / 2));
                    while let Some((tag, job)) = next.take() {
                        if !chunks.add(tag, job, max_body) && chunks.has_room() {
                            next = timeout(LINGER, queue.recv()).await.ok().flatten();
                        }
                    }
                    chunks.seal();
                }
                () = &mut quiet => {
                    if self.investigate(chunks).await? {
                        outcomes = self.subscribe(chunks).await?;
                    }
                    quiet.as_mut().reset(tokio::time::Instant::now() + QUIET);
                }
            }
        }
        Ok(())
    }

    /// It does not wait for room: only taking in outcomes makes any.
    async fn publish<T>(&mut self, chunk: u64, chunks: &mut Chunks<T>) -> Result<()> {
        let Some(open) = chunks.get(chunk) else { return Ok(()) };
        let (id, mut headers) = (unique_name(), HeaderMap::new());
        // With this, the server drops a second try if the first arrived after all.
        headers.insert(async_nats::header::NATS_MESSAGE_ID, id.as_str());
        if open.chunk.has_engines() {
            headers.insert(FORMAT_HEADER, message::LATEST_FORMAT);
        } else if open.chunk.needs_later_release() {
            headers.insert(FORMAT_HEADER, message::SECOND_FORMAT);
        }
        let message =
            Outgoing { subject: jobs_subject(&self.run), chunk, id, headers, body: open.chunk.encode()?.into() };
        let is_due = |digest| self.modules.get(digest).is_none_or(|seen: &Instant| seen.elapsed() > MAX_AGE / 8);
        let modules: Vec<_> = open.modules.iter().filter(|&(digest, _)| is_due(digest)).collect();
        let send = async |store: &Store| {
            for &(&digest, bytes) in &modules {
                store.objects.put(&module_object(digest), bytes, store.max_body(), MAX_AGE / 2).await?;
            }
            store.publish(&message).await
        };
        match self.keep_trying(send).await? {
            Ok(copy) => {
                self.modules.extend(modules.iter().map(|&(&digest, _)| (digest, copy.sent)));
                open.copy = Some(copy);
            }
            Err(error) => {
                let bytes = message.body.len() + modules.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
                self.no_room =
                    Some(format!("it has no room for {} of jobs: {error}", bytesize::ByteSize(bytes as u64)));
                self.make_room(chunks).await;
            }
        }
        Ok(())
    }

    /// Takes back the later half of its chunks, so that the outcomes of the others can be stored.
    async fn make_room<T>(&mut self, chunks: &mut Chunks<T>) {
        self.window = self.window.min(chunks.stored_bytes() / 2);
        join_all(chunks.recall(self.window).iter().map(|copy| self.store.withdraw(copy))).await;
    }

    async fn take_in<T>(&mut self, message: &jetstream::Message, chunks: &mut Chunks<T>) -> Result<()> {
        let field = |name| header(message.headers.as_ref(), name).unwrap_or_default();
        let (chunk, is_first_release) =
            (field(CHUNK_HEADER).parse().unwrap_or(u64::MAX), field(VERSION_HEADER).is_empty());
        let unreadable =
            |why: &str| JobError::Internal(format!("a serving machine cannot take part: {}", escape_line(why)));
        match field(REFUSAL_HEADER).split_once(' ') {
            Some((word, why)) if word == Refusal::Lost.word() => {
                chunks.fail(chunk, &JobError::Crashed(escape_line(why)))
            }
            Some((word, why)) if word == Refusal::Missing.word() => {
                if !self.send_again(chunks.get(chunk), field(COPY_HEADER), why).await {
                    chunks.fail(chunk, &unreadable(why));
                }
            }
            Some((_, why)) if is_first_release => chunks.fail(chunk, &unreadable(&format!("{why}; {UPGRADE}"))),
            Some((_, why)) => chunks.fail(chunk, &unreadable(why)),
            None if field(FORMAT_HEADER) != FORMAT => {
                chunks.fail(chunk, &unreadable("its outcomes are of another format; upgrade wexec on the client"));
            }
            None => match self
                .keep_trying(async |store| store.body(message).await)
                .await?
                .map(|it| format1::decode_part(&it))
            {
                Ok(Some(part)) => {
                    for (job, outcome) in part {
                        chunks.accept(job, if is_first_release { suggest_upgrade(outcome) } else { outcome });
                    }
                }
                Ok(None) => chunks.fail(chunk, &unreadable("its outcomes are malformed")),
                // Either it has been read before, or its chunk will be seen to be lost.
                Err(_) => {}
            },
        }
        let _ = message.ack().await;
        self.store.discard_body(message).await;
        Ok(())
    }

    /// A machine has found a part of the message `copy` missing. Returns `false` if that has happened too often.
    async fn send_again(&mut self, open: Option<&mut Open>, copy: &str, why: &str) -> bool {
        // Any other copy has been taken back.
        let Some((open, sent)) = open.and_then(|open| open.copy.take_if(|it| it.id == copy).map(|it| (open, it.sent)))
        else {
            return true;
        };
        let module = open.modules.keys().find(|&&digest| missing::is_about(why, &module_object(digest)));
        if module.is_some_and(|digest| self.modules.get(digest).is_none_or(|&stored| stored > sent)) {
            // Another chunk has missed it first.
            return true;
        }
        if let Some(digest) = module {
            // What is left of it would pass for all of it.
            self.modules.remove(digest);
            self.store.objects.delete(&module_object(*digest)).await;
        }
        open.misses += 1;
        open.misses <= MAX_MISSES
    }

    /// Nothing has arrived for a while. The jobs may be slow, or nobody may be serving, or the store may be full, or the
    /// server may have lost them. Returns whether to subscribe again.
    async fn investigate<T>(&mut self, chunks: &mut Chunks<T>) -> Result<bool> {
        let no_room = self.no_room.take();
        if chunks.stored_bytes() == 0 {
            return self.go_on_unless(no_room).map(|()| false);
        }
        let Self { store, run, .. } = &*self;
        let look = async {
            // In this order: a chunk only leaves the queue after its outcomes have been stored.
            let has_jobs = has_message(&store.jobs, &jobs_subject(run)).await?;
            let has_unread = has_message(&store.outcomes, &outcomes_subject(run)).await?;
            let machines: Vec<_> = ping(&store.client, run, QUIET / 10).await?.into_iter().map(|(_, it)| it).collect();
            Result::<_>::Ok((has_jobs, has_unread, machines))
        };
        let (has_jobs, has_unread, machines) = match look.await {
            Ok(found) => found,
            Err(why) => {
                self.note_hold_up(why)?;
                self.store.repair().await;
                return Ok(false);
            }
        };
        let is_deaf = std::mem::replace(&mut self.had_unread, has_unread) && has_unread;
        if machines.iter().any(|machine| machine.needs_room) {
            self.make_room(chunks).await;
        }
        let held_up = machines.iter().find_map(|machine| machine.held_up.as_ref());
        let cannot_pull = machines.iter().map(|machine| machine.cannot_pull.as_ref()).collect::<Option<Vec<_>>>();
        self.go_on_unless(match (held_up, cannot_pull.as_deref()) {
            _ if is_deaf => Some("outcomes are on the server, but pulling gives none".to_owned()),
            (Some(why), _) => Some(format!("a serving machine {why}")),
            (_, Some([])) => Some(NOBODY.to_owned()),
            (_, Some([why, ..])) => Some(format!("no serving machine can get jobs: {why}")),
            (None, None) => None,
        })?;
        let is_lost = !has_jobs && !has_unread;
        if is_lost {
            self.send_all_again(chunks);
        }
        Ok(is_lost || is_deaf)
    }

    fn go_on_unless(&mut self, hold_up: Option<String>) -> Result<()> {
        match hold_up {
            Some(why) => return self.note_hold_up(why),
            None => self.stuck_since = None,
        }
        Ok(())
    }
}

/// It asks for the first: a 2.9 server loses track of the last when it removes that one.
async fn has_message(stream: &Stream, subject: &str) -> Result<bool> {
    match stream.get_next_raw_message_by_subject(subject).await {
        Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(false),
        found => Ok(found.map(|_| true)?),
    }
}

/// The first release takes a script, an Extism plugin or a component's functions for a module that cannot be loaded.
fn suggest_upgrade(outcome: Outcome<Value>) -> Outcome<Value> {
    match outcome.status() {
        Status::LoadError => spec::advise(outcome, &format!("if the module runs without `--nats`, {UPGRADE}")),
        _ => outcome,
    }
}
