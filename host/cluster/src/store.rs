//! The streams and the object store on the server, and sending and receiving bodies of any size through them.

use crate::message::{CHUNK_HEADER, FORMAT, FORMAT_HEADER, OBJECT_HEADER, header};
use crate::{Access, Error, Result, unique_name};
use async_nats::jetstream::object_store::{self, InfoErrorKind, ObjectStore};
use async_nats::jetstream::stream::{self, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context};
use async_nats::{HeaderMap, Message};
use bytes::Bytes;
use std::time::{Duration, SystemTime};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

/// The server forgets anything this old, which is what clears up after a client that was killed.
pub(crate) const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
pub(crate) const PING: &str = "wexec.ping";
const BUCKET: &str = "wexec";
/// Room in a message for its headers.
const HEADROOM: usize = 1024;
/// How long a transfer may make no progress.
const STALL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) client: async_nats::Client,
    /// What messages call the server.
    pub(crate) name: String,
    pub(crate) jobs: Stream,
    pub(crate) outcomes: Stream,
    context: Context,
    objects: ObjectStore,
}

/// Where a message is on the server.
pub(crate) struct Stored {
    pub(crate) sequence: u64,
    /// The object that holds its body, if it needed one.
    pub(crate) object: Option<String>,
}

pub(crate) fn jobs_subject(run: &str) -> String {
    format!("wexec.jobs.{run}")
}

pub(crate) fn outcomes_subject(run: &str) -> String {
    format!("wexec.outcomes.{run}")
}

pub(crate) fn module_object(digest: [u8; 32]) -> String {
    format!("module-{}", blake3::Hash::from(digest))
}

impl Store {
    /// Makes whatever is missing. What an operator has made beforehand, say with replicas, is left as it is.
    pub(crate) async fn open(access: &Access) -> Result<Self, Error> {
        let (client, name) = access.connect().await?;
        let context = jetstream::new(client.clone());
        // Not `query_account`, which cannot read the answer of a 2.9 server.
        let account = context.request::<_, _, serde_json::Value>("INFO", &()).await.map_err(|error| error.to_string());
        if let Err(error) =
            account.and_then(|it| it["error"]["description"].as_str().map_or(Ok(()), |why| Err(why.to_owned())))
        {
            return Err(Error::failed(format_args!(
                "{name} has no JetStream for this account ({error}); start it with `-js`"
            )));
        }
        let queue = |name: &str, subject| {
            let (name, subjects) = (name.to_owned(), vec![subject]);
            context.get_or_create_stream(stream::Config {
                name,
                subjects,
                retention: RetentionPolicy::WorkQueue,
                max_age: MAX_AGE,
                ..Default::default()
            })
        };
        let make = async || {
            let (jobs, outcomes) =
                (queue("WEXEC_JOBS", jobs_subject("*")).await?, queue("WEXEC_OUTCOMES", outcomes_subject("*")).await?);
            let config = object_store::Config { bucket: BUCKET.to_owned(), max_age: MAX_AGE, ..Default::default() };
            let objects = match context.get_object_store(BUCKET).await {
                Ok(objects) => objects,
                Err(_) => context.create_object_store(config).await?,
            };
            Result::<_>::Ok((jobs, outcomes, objects))
        };
        // Of two processes that make the same thing at once, the server refuses one, which then finds it there. That
        // can happen for each of the three.
        let mut made = make().await;
        for _ in 0..3 {
            if made.is_err() {
                tokio::time::sleep(Duration::from_millis(100)).await;
                made = make().await;
            }
        }
        let (jobs, outcomes, objects) =
            made.map_err(|error| Error::failed(format_args!("cannot set up the streams on {name}: {error}")))?;
        Ok(Self { client, name, jobs, outcomes, context, objects })
    }

    /// The largest body that fits in a message.
    pub(crate) fn max_body(&self) -> usize {
        self.client.server_info().max_payload.saturating_sub(HEADROOM).max(HEADROOM)
    }

    /// Stores a message about `chunk`.
    pub(crate) async fn publish(
        &self,
        subject: String,
        chunk: u64,
        mut headers: HeaderMap,
        mut body: Bytes,
    ) -> Result<Stored> {
        if headers.get(FORMAT_HEADER).is_none() {
            headers.insert(FORMAT_HEADER, FORMAT);
        }
        headers.insert(CHUNK_HEADER, chunk.to_string());
        let object = (body.len() > self.max_body()).then(|| format!("body-{}", unique_name()));
        if let Some(name) = &object {
            self.put(name, &std::mem::take(&mut body)).await?;
            headers.insert(OBJECT_HEADER, name.as_str());
        }
        let sequence = self.context.publish_with_headers(subject, headers, body).await?.await?.sequence;
        Ok(Stored { sequence, object })
    }

    pub(crate) async fn body(&self, message: &Message) -> Result<Bytes> {
        match header(message.headers.as_ref(), OBJECT_HEADER) {
            Some(name) => self.get(name, u64::MAX).await,
            None => Ok(message.payload.clone()),
        }
    }

    /// Deletes the object of a message that is done with. If that fails, it expires.
    pub(crate) async fn discard_body(&self, message: &Message) {
        if let Some(name) = header(message.headers.as_ref(), OBJECT_HEADER) {
            self.delete(name).await;
        }
    }

    pub(crate) async fn delete(&self, name: &str) {
        if name.starts_with("body-") {
            let _ = self.objects.delete(name).await;
        }
    }

    async fn put(&self, name: &str, mut bytes: &[u8]) -> Result<()> {
        let chunk_size = Some(self.max_body().min(512 << 10));
        self.objects
            .put(object_store::ObjectMetadata { name: name.to_owned(), chunk_size, ..Default::default() }, &mut bytes)
            .await?;
        Ok(())
    }

    /// Puts a module in the store, unless it is there and will be for a good while.
    pub(crate) async fn put_module(&self, digest: [u8; 32], bytes: &[u8]) -> Result<()> {
        let name = module_object(digest);
        let is_young = |stored: SystemTime| stored.elapsed().unwrap_or_default() < MAX_AGE / 2;
        match self.objects.info(&name).await {
            Ok(info)
                if !info.deleted && info.size == bytes.len() && info.modified.is_some_and(|at| is_young(at.into())) =>
            {
                Ok(())
            }
            Err(error) if error.kind() != InfoErrorKind::NotFound => Err(error.into()),
            _ => self.put(&name, bytes).await,
        }
    }

    /// Reads an object, or one byte more than `limit` of it.
    pub(crate) async fn get(&self, name: &str, limit: u64) -> Result<Bytes> {
        let (mut object, mut bytes) =
            (timeout(STALL, self.objects.get(name)).await??.take(limit.saturating_add(1)), Vec::new());
        while timeout(STALL, object.read_buf(&mut bytes)).await?? > 0 {}
        Ok(bytes.into())
    }
}
