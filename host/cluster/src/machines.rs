//! Asks the serving machines who they are.

use crate::error::Result;
use crate::message::format1::Offer;
use crate::message::{FORMAT, FORMAT_HEADER, MACHINE_HEADER, header};
use async_nats::StatusCode;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use wexec_front::spec::escape_line;

/// A ping's payload is the run that asks, if one does.
pub(crate) const PING: &str = "wexec.ping";
const FIRST_ANSWER: Duration = Duration::from_secs(2);

/// What a serving machine says of itself. Of the first release, only `workers` is known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// Its host's name, and its process id.
    pub name: Option<String>,
    /// That of wexec.
    pub version: Option<String>,
    /// How many jobs it runs at once.
    pub workers: usize,
    /// How many jobs are running.
    pub busy: Option<usize>,
    /// How many more it holds.
    pub queued: Option<usize>,
    /// How many outcomes it has stored.
    pub served: Option<u64>,
    /// Whether it takes no more jobs, and is finishing those in hand.
    pub draining: bool,
    /// Why it cannot get jobs.
    pub cannot_pull: Option<String>,
    /// What keeps it from finishing a chunk of the run that asked, or of any run if none did.
    pub held_up: Option<String>,
    /// Whether that is a store without room.
    pub needs_room: bool,
}

/// Returns the answers that come until `linger` after the first. There are none if nobody is serving.
pub(crate) async fn ping(client: &async_nats::Client, run: &str, linger: Duration) -> Result<Vec<(Offer, Machine)>> {
    let inbox = client.new_inbox();
    let mut replies = client.subscribe(inbox.clone()).await?;
    client.publish_with_reply(PING, inbox, run.to_owned().into()).await?;
    let (mut answers, mut until) = (Vec::new(), Instant::now() + FIRST_ANSWER);
    while let Ok(Some(reply)) = timeout_at(until, replies.next()).await {
        if reply.status == Some(StatusCode::NO_RESPONDERS) {
            return Ok(answers);
        }
        let field = |name| header(reply.headers.as_ref(), name).unwrap_or_default();
        if field(FORMAT_HEADER) != FORMAT {
            let theirs = escape_line(field(FORMAT_HEADER));
            return Err(
                format!("a serving machine speaks format {theirs}, and this wexec {FORMAT}; upgrade this one").into()
            );
        }
        let offer = Offer::decode(&reply.payload)?;
        let mut machine: Machine = serde_json::from_str(field(MACHINE_HEADER)).unwrap_or_default();
        machine.workers = offer.workers;
        let texts = [&mut machine.name, &mut machine.version, &mut machine.cannot_pull, &mut machine.held_up];
        for text in texts.into_iter().flatten() {
            *text = escape_line(text);
        }
        answers.push((offer, machine));
        until = until.min(Instant::now() + linger);
    }
    if answers.is_empty() { Err("no serving machine answers".into()) } else { Ok(answers) }
}
