//! Modules and large bodies, in the layout of a NATS object store.
//!
//! The client library's own reader leaves a consumer behind for each object and may ask a replica that lags, and its
//! writer leaves pieces behind when the store is full. This one asks the leader for each piece, and cleans up. It deletes
//! pieces one by one, since a 2.9 server goes on charging the account for what is purged by subject.

use crate::error::Result;
use crate::message::missing::Missing;
use crate::unique::unique_name;
use async_nats::HeaderMap;
use async_nats::jetstream::Context;
use async_nats::jetstream::stream::{RawMessageErrorKind, Stream};
use base64::prelude::{BASE64_URL_SAFE, Engine};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime};
use wexec_front::bindings::lock;

pub(crate) const STREAM: &str = "OBJ_wexec";
const BUCKET: &str = "wexec";
const MAX_PIECE: usize = 512 << 10;

pub(crate) fn subjects() -> Vec<String> {
    vec![pieces_subject(">"), format!("$O.{BUCKET}.M.>")]
}

fn pieces_subject(id: &str) -> String {
    format!("$O.{BUCKET}.C.{id}")
}

fn info_subject(name: &str) -> String {
    format!("$O.{BUCKET}.M.{}", BASE64_URL_SAFE.encode(name))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Info {
    name: String,
    bucket: String,
    /// Names the subject of its pieces.
    nuid: String,
    size: usize,
    chunks: usize,
    mtime: Option<String>,
    deleted: bool,
    /// Where its pieces are in the stream. Other writers do not say.
    wexec_pieces: Vec<u64>,
    /// Where this is.
    #[serde(skip)]
    sequence: u64,
}

pub(crate) struct Objects {
    context: Context,
    pub(crate) stream: Stream,
    /// Uploads that have failed or been dropped, and whose pieces may still be there.
    abandoned: Mutex<Vec<Info>>,
}

/// Dropping it while it has its description abandons it.
struct Upload<'a>(&'a Objects, Option<Info>);

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.0.abandoned().extend(self.1.take());
    }
}

impl Objects {
    pub(crate) fn new(context: Context, stream: Stream) -> Self {
        Self { context, stream, abandoned: Mutex::default() }
    }

    fn abandoned(&self) -> MutexGuard<'_, Vec<Info>> {
        lock(&self.abandoned)
    }

    /// Deletes the pieces of abandoned uploads. It stops if the server cannot be asked.
    pub(crate) async fn clean_up(&self) {
        loop {
            let mut upload = Upload(self, self.abandoned().pop());
            let Some(info) = &mut upload.1 else { return };
            // Its description may have arrived after all, and must not outlive its pieces.
            let Ok(current) = self.info(&info.name).await else { return };
            if current.is_none_or(|(current, _)| current.nuid != info.nuid) {
                self.delete_pieces(info).await;
                // One more may have arrived without its answer.
                info.wexec_pieces.clear();
                self.delete_pieces(info).await;
            }
            upload.1 = None;
        }
    }

    /// Also returns its age.
    async fn info(&self, name: &str) -> Result<Option<(Info, Duration)>> {
        let message = match self.stream.get_last_raw_message_by_subject(&info_subject(name)).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => return Ok(None),
            message => message?,
        };
        // Whoever may store objects has written this, so its id must not be able to name other subjects.
        let is_sound = |info: &Info| !info.deleted && info.nuid.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let info = serde_json::from_slice(&message.payload).ok().filter(is_sound);
        Ok(info.map(|info| {
            (Info { sequence: message.sequence, ..info }, SystemTime::from(message.time).elapsed().unwrap_or_default())
        }))
    }

    /// Stores `bytes` in pieces of at most `max_body`, unless they are there and younger than `max_age`.
    pub(crate) async fn put(&self, name: &str, bytes: &Bytes, max_body: usize, max_age: Duration) -> Result<()> {
        let earlier = self.info(name).await?;
        if earlier.as_ref().is_some_and(|(info, age)| info.size == bytes.len() && *age < max_age) {
            return Ok(());
        }
        let stored = self.upload(name, bytes, max_body.min(MAX_PIECE)).await;
        if let Some((replaced, _)) = earlier.filter(|_| stored.is_ok()) {
            self.delete_pieces(&replaced).await;
        }
        self.clean_up().await;
        stored
    }

    async fn upload(&self, name: &str, bytes: &Bytes, piece_len: usize) -> Result<()> {
        let (pieces, mut upload) = (bytes.chunks(piece_len), Upload(self, None));
        let info = upload.1.insert(Info {
            name: name.to_owned(),
            bucket: BUCKET.to_owned(),
            nuid: unique_name(),
            size: bytes.len(),
            chunks: pieces.len(),
            mtime: Some(humantime::format_rfc3339(SystemTime::now()).to_string()),
            ..Info::default()
        });
        for piece in pieces {
            let stored = self.context.publish(pieces_subject(&info.nuid), bytes.slice_ref(piece)).await?.await?;
            info.wexec_pieces.push(stored.sequence);
        }
        let mut headers = HeaderMap::new();
        headers.insert("Nats-Rollup", "sub");
        self.context.publish_with_headers(info_subject(name), headers, serde_json::to_vec(info)?.into()).await?.await?;
        upload.1 = None;
        Ok(())
    }

    /// Reads an object. If it is larger than `limit`, it stops at the first piece that shows so.
    pub(crate) async fn get(&self, name: &str, limit: u64) -> Result<Bytes> {
        let missing = || Missing(wexec_front::spec::escape_line(name));
        let (info, _) = self.info(name).await?.ok_or_else(missing)?;
        let (subject, mut bytes, mut sequence) = (pieces_subject(&info.nuid), Vec::new(), 1);
        while bytes.len() < info.size && bytes.len() as u64 <= limit {
            let piece = match self.stream.get_first_raw_message_by_subject(&subject, sequence).await {
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => return Err(missing().into()),
                piece => piece?,
            };
            bytes.extend_from_slice(&piece.payload);
            sequence = piece.sequence + 1;
        }
        Ok(bytes.into())
    }

    /// If this fails, the object expires.
    pub(crate) async fn delete(&self, name: &str) {
        if let Ok(Some((info, _))) = self.info(name).await {
            self.delete_message(info.sequence).await;
            self.delete_pieces(&info).await;
        }
    }

    async fn delete_pieces(&self, info: &Info) {
        for &sequence in &info.wexec_pieces {
            self.delete_message(sequence).await;
        }
        while info.wexec_pieces.is_empty()
            && let Ok(piece) = self.stream.get_next_raw_message_by_subject(pieces_subject(&info.nuid)).await
            && self.delete_message(piece.sequence).await
        {}
    }

    /// Unlike the client library's, it does not have the server overwrite the bytes. Returns whether it succeeded.
    async fn delete_message(&self, sequence: u64) -> bool {
        let request = json!({"seq": sequence, "no_erase": true});
        let answer = self.context.request::<_, _, Value>(format!("STREAM.MSG.DELETE.{STREAM}"), &request).await;
        answer.is_ok_and(|answer| answer["success"] == true)
    }
}
