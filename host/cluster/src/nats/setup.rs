//! Makes the streams, within the limits of the account. What an operator has made beforehand is left as it is.

use super::names::{jobs_subject, outcomes_subject};
use super::objects;
use super::trouble::says_no_room;
use crate::error::Error;
use async_nats::jetstream::Context;
use async_nats::jetstream::context::{CreateStreamError, CreateStreamErrorKind, RequestErrorKind};
use async_nats::jetstream::stream::{Config, DiscardPolicy, RetentionPolicy, Stream};
use serde_json::Value;
use std::time::{Duration, Instant};

/// The server forgets anything this old.
pub(crate) const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);
pub(crate) const JOBS: &str = "WEXEC_JOBS";
pub(crate) const OUTCOMES: &str = "WEXEC_OUTCOMES";
/// The most that a stream reserves where it has to: an eighth of this for each queue, and half for the objects.
const MAX_RESERVED: u64 = 2 << 30;
const MIN_RESERVED: i64 = 1 << 20;
/// The numbers of JetStream's errors for a server or an account without it.
const NOT_ENABLED: [u64; 2] = [10039, 10076];
/// Those for a cluster with too few servers up, and for a stream that another process has just made.
const MAY_PASS: [u64; 3] = [10005, 10058, 10065];

pub(crate) struct Streams {
    pub(crate) jobs: Stream,
    pub(crate) outcomes: Stream,
    pub(crate) objects: Stream,
    /// How many bytes of messages the account may store, if it says.
    pub(crate) quota: Option<u64>,
}

/// Why a step of setting up has failed.
pub(crate) enum Obstacle {
    /// It is worth waiting, as for a cluster to elect its leader.
    Passing(String),
    /// It completes the name of the server.
    Lasting(String),
}

/// Repeats `step` for as long as that may help, or for `patience`.
pub(crate) async fn patiently<T>(
    name: &str,
    patience: Option<Duration>,
    mut step: impl AsyncFnMut() -> Result<T, Obstacle>,
) -> Result<T, Error> {
    let began = Instant::now();
    for tries in 1_u64.. {
        match step().await {
            Ok(value) => return Ok(value),
            // Of two processes that make the same thing at once, the server refuses one, which then finds it there.
            Err(_) if tries < 4 && began.elapsed() < Duration::from_secs(1) => {}
            Err(Obstacle::Lasting(why)) => return Err(Error::failed(format_args!("{name} {why}"))),
            Err(Obstacle::Passing(why)) if patience.is_some_and(|patience| began.elapsed() > patience) => {
                return Err(Error::failed(format_args!("gave up on {name}: {why}")));
            }
            Err(Obstacle::Passing(why)) if tries.is_power_of_two() && (tries <= 4 || tries > 100) => {
                tracing::warn!("waiting on {name}: {why}");
            }
            Err(Obstacle::Passing(_)) => {}
        }
        tokio::time::sleep(Duration::from_millis(100) * tries.min(5) as u32).await;
    }
    Err(Error::failed(format_args!("gave up on {name}")))
}

pub(crate) fn not_ready(cause: impl std::fmt::Display) -> Obstacle {
    Obstacle::Passing(format!("JetStream is not ready, as when a cluster has no leader yet ({cause})"))
}

/// Returns the limits of the account.
pub(crate) async fn account(context: &Context) -> Result<Value, Obstacle> {
    let absent = |why: &dyn std::fmt::Display| {
        Obstacle::Lasting(format!(
            "has no JetStream for this account ({why}); start it with `-js`, or enable it for the account"
        ))
    };
    // Not `query_account`, which cannot read the answer of a 2.9 server.
    let mut info: Value = context.request("INFO", &()).await.map_err(|error| {
        let server = context.client().server_info();
        let may_have_it = server.jetstream || server.cluster.is_some();
        if error.kind() == RequestErrorKind::NoResponders && !may_have_it { absent(&error) } else { not_ready(error) }
    })?;
    match (info["error"]["description"].as_str(), info["error"]["err_code"].as_u64()) {
        (Some(why), Some(code)) if NOT_ENABLED.contains(&code) => Err(absent(&why)),
        (Some(why), _) => Err(not_ready(why)),
        // A hosted account has limits for each number of replicas.
        (None, _) => Ok(match info["tiers"].as_object().and_then(|tiers| tiers.iter().next()) {
            Some((tier, it)) => serde_json::json!({"tier": tier, "limits": it["limits"]}),
            None => serde_json::json!({"limits": info["limits"].take()}),
        }),
    }
}

pub(crate) async fn make_streams(context: &Context) -> Result<Streams, Obstacle> {
    let account = account(context).await?;
    let limit = |name: &str| account["limits"][name].as_u64().filter(|&bytes| bytes > 0);
    let replicas = account["tier"].as_str().and_then(|tier| tier.strip_prefix('R')?.parse().ok()).unwrap_or(1);
    let make = async |name: &str, subjects: Vec<String>, share: u64, rest: Config| {
        let mut max_bytes = 0;
        if account["limits"]["max_bytes_required"] == true {
            let most = limit("max_storage").map_or(MAX_RESERVED, |quota| (quota / replicas as u64).min(MAX_RESERVED));
            max_bytes = (most / share).min(limit("storage_max_stream_bytes").unwrap_or(u64::MAX)) as i64;
        }
        let (name, discard) = (name.to_owned(), DiscardPolicy::New);
        make_stream(
            context,
            Config { name, subjects, max_bytes, max_age: MAX_AGE, discard, num_replicas: replicas, ..rest },
        )
        .await
    };
    let queue = || Config { retention: RetentionPolicy::WorkQueue, ..Config::default() };
    let bucket = Config { allow_rollup: true, allow_direct: true, ..Config::default() };
    Ok(Streams {
        jobs: make(JOBS, vec![jobs_subject("*")], 8, queue()).await?,
        outcomes: make(OUTCOMES, vec![outcomes_subject("*")], 8, queue()).await?,
        objects: make(objects::STREAM, objects::subjects(), 2, bucket).await?,
        quota: limit("max_storage"),
    })
}

/// Reserves less if other streams have taken the room.
async fn make_stream(context: &Context, mut config: Config) -> Result<Stream, Obstacle> {
    loop {
        let error: CreateStreamError = match context.get_or_create_stream(config.clone()).await {
            Ok(stream) => return Ok(stream),
            Err(error) => error,
        };
        match error.kind() {
            CreateStreamErrorKind::JetStream(it) if says_no_room(&it) && config.max_bytes > MIN_RESERVED => {
                config.max_bytes /= 2
            }
            CreateStreamErrorKind::JetStream(it)
                if says_no_room(&it) || it.code() != 503 && !MAY_PASS.contains(&it.error_code().0) =>
            {
                return Err(Obstacle::Lasting(format!("cannot set up the stream `{}`: {it}", config.name)));
            }
            _ => return Err(not_ready(error)),
        }
    }
}
