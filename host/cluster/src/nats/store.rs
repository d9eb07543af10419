//! The streams and the object store on the server, and sending and receiving bodies of any size through them.

use super::connect::Access;
use super::monitor::Monitor;
use super::names::outcomes_subject;
use super::objects::Objects;
use super::setup::{self, MAX_AGE, Streams};
use super::trouble::is_no_room;
use crate::error::{Error, Result};
use crate::message::{CHUNK_HEADER, FORMAT, FORMAT_HEADER, OBJECT_HEADER, header};
use async_nats::jetstream::context::ConsumerInfoErrorKind;
use async_nats::jetstream::stream::Stream;
use async_nats::jetstream::{self, Context};
use async_nats::{HeaderMap, Message};
use bytes::Bytes;
use futures_util::TryStreamExt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use wexec_front::health::Health;

/// Room in a message for its headers.
const HEADROOM: usize = 1024;

pub(crate) struct Store {
    pub(crate) client: async_nats::Client,
    pub(crate) monitor: Arc<Monitor>,
    /// What messages call the server.
    pub(crate) name: String,
    pub(crate) jobs: Stream,
    pub(crate) outcomes: Stream,
    pub(crate) objects: Objects,
    context: Context,
    quota: Option<u64>,
}

/// A message about a chunk. Sending it again reuses its object.
pub(crate) struct Outgoing {
    pub(crate) subject: String,
    pub(crate) chunk: u64,
    /// No other message has it.
    pub(crate) id: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

/// Where a message is on the server.
pub(crate) struct Stored {
    pub(crate) sequence: u64,
    /// The object that holds its body, if it needed one.
    pub(crate) object: Option<String>,
    pub(crate) bytes: usize,
    pub(crate) id: String,
    pub(crate) sent: Instant,
}

/// The runs that have messages in one of the two queues, and how many.
pub(crate) async fn runs_in(stream: &Stream) -> Result<Vec<(String, usize)>> {
    let counts: Vec<(String, usize)> = stream.info_with_subjects("wexec.>").await?.try_collect().await?;
    Ok(counts
        .into_iter()
        .filter_map(|(subject, count)| Some((subject.rsplit_once('.')?.1.to_owned(), count)))
        .collect())
}

/// A run's consumer is how others know that it is still wanted. In doubt, it is.
pub(crate) async fn is_wanted(outcomes: &Stream, run: &str) -> bool {
    !outcomes.consumer_info(run).await.is_err_and(|error| error.kind() == ConsumerInfoErrorKind::NotFound)
}

impl Store {
    /// Makes whatever is missing. It waits for JetStream to be ready, for at most `patience`.
    pub(crate) async fn open(access: &Access, health: Arc<Health>, patience: Option<Duration>) -> Result<Self, Error> {
        let monitor = Monitor::new(health);
        let (client, name) = access.connect(monitor.clone()).await?;
        let context = jetstream::new(client.clone());
        let made = setup::patiently(&name, patience, async || setup::make_streams(&context).await);
        let Streams { jobs, outcomes, objects, quota } = monitor.unless_denied(made).await?;
        let objects = Objects::new(context.clone(), objects);
        Ok(Self { client, monitor, name, jobs, outcomes, objects, context, quota })
    }

    /// Makes the streams again, in case the server has come back without them.
    pub(crate) async fn repair(&self) {
        if self.monitor.health.is_connected() {
            let _ = setup::make_streams(&self.context).await;
        }
    }

    /// The largest body that fits in a message.
    pub(crate) fn max_body(&self) -> usize {
        let streams = [&self.jobs, &self.outcomes, &self.objects.stream];
        let own =
            streams.iter().filter_map(|stream| usize::try_from(stream.cached_info().config.max_message_size).ok());
        let most = own.filter(|&bytes| bytes > 0).fold(self.client.server_info().max_payload, usize::min);
        most.saturating_sub(HEADROOM).max(HEADROOM)
    }

    /// How many bytes of chunks one run should have on the server. The rest is for outcomes, modules and other runs.
    pub(crate) fn window(&self) -> usize {
        let config =
            |stream: &'_ Stream| (stream.cached_info().config.max_bytes, stream.cached_info().config.num_replicas);
        let [(jobs, replicas), (objects, _)] = [&self.jobs, &self.objects.stream].map(config);
        let own = [(jobs, 2), (objects, 4)]
            .into_iter()
            .filter(|&(bytes, _)| bytes > 0)
            .map(|(bytes, share)| bytes as usize / share);
        own.chain(self.quota.map(|quota| quota as usize / replicas.max(1) / 4)).min().unwrap_or(usize::MAX)
    }

    pub(crate) async fn publish(&self, message: &Outgoing) -> Result<Stored> {
        let (mut headers, mut body) = (message.headers.clone(), message.body.clone());
        if headers.get(FORMAT_HEADER).is_none() {
            headers.insert(FORMAT_HEADER, FORMAT);
        }
        headers.insert(CHUNK_HEADER, message.chunk.to_string());
        let object = (body.len() > self.max_body()).then(|| format!("body-{}", message.id));
        if let Some(name) = &object {
            self.objects.put(name, &std::mem::take(&mut body), self.max_body(), MAX_AGE / 2).await?;
            headers.insert(OBJECT_HEADER, name.as_str());
        }
        let sent =
            async { Ok(self.context.publish_with_headers(message.subject.clone(), headers, body).await?.await?) };
        let sent: Result<_> = sent.await;
        if sent.as_ref().is_err_and(|error| is_no_room(&**error)) {
            self.delete_body(object.as_deref()).await;
        }
        Ok(Stored {
            sequence: sent?.sequence,
            object,
            bytes: message.body.len() + HEADROOM,
            id: message.id.clone(),
            sent: Instant::now(),
        })
    }

    pub(crate) async fn body(&self, message: &Message) -> Result<Bytes> {
        match header(message.headers.as_ref(), OBJECT_HEADER) {
            Some(name) => self.objects.get(name, u64::MAX).await,
            None => Ok(message.payload.clone()),
        }
    }

    /// Deletes the object of a message that is done with.
    pub(crate) async fn discard_body(&self, message: &Message) {
        self.delete_body(header(message.headers.as_ref(), OBJECT_HEADER)).await;
    }

    async fn delete_body(&self, name: Option<&str>) {
        if let Some(name) = name.filter(|name| name.starts_with("body-")) {
            self.objects.delete(name).await;
        }
    }

    /// Takes a chunk off the server.
    pub(crate) async fn withdraw(&self, copy: &Stored) {
        let _ = self.jobs.delete_message(copy.sequence).await;
        self.delete_body(copy.object.as_deref()).await;
    }

    /// It deletes messages one by one. Purging a subject makes a 2.9 server skip the queued messages of other runs.
    pub(crate) async fn delete_outcomes(&self, run: &str) {
        while let Ok(unread) = self.outcomes.get_next_raw_message_by_subject(outcomes_subject(run)).await
            && self.outcomes.delete_message(unread.sequence).await.is_ok()
        {
            self.delete_body(header(Some(&unread.headers), OBJECT_HEADER)).await;
        }
    }
}
