//! A cluster at one moment.

use crate::error::{Error, Result};
use crate::machines::{self, Machine};
use crate::nats::connect::Access;
use crate::nats::monitor::Monitor;
use crate::nats::setup;
use crate::nats::store::{is_wanted, runs_in};
use crate::runtime::runtime;
use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::jetstream::{self, Context};
use serde::Serialize;
use std::sync::Arc;
use std::time::Duration;
use wexec_front::spec::escape_line;

/// How long the other machines get to answer after the first.
const LINGER: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(5);

/// The machines that serve, and the runs that wait for them.
#[derive(Serialize)]
pub struct Status {
    /// Sorted by name.
    pub machines: Vec<Machine>,
    /// Those that have chunks on the server.
    pub runs: Vec<RunStatus>,
}

/// A run that has chunks on the server.
#[derive(Serialize)]
pub struct RunStatus {
    /// The last part of its subjects.
    pub id: String,
    /// How many of its chunks are waiting or running.
    pub chunks: usize,
    /// Whether its client is known to have gone. Machines then drop its chunks.
    pub abandoned: bool,
}

impl Status {
    /// It changes nothing on the server.
    pub fn ask(access: &Access) -> Result<Self, Error> {
        runtime()?.block_on(async {
            let monitor = Monitor::new(Arc::default());
            let (client, name) = access.connect(monitor.clone()).await?;
            let context = jetstream::new(client.clone());
            let ask = async {
                setup::patiently(&name, Some(PATIENCE), async || setup::account(&context).await).await?;
                let failed = |error| Error::failed(format_args!("cannot get the status of {name}: {error}"));
                let answers = machines::ping(&client, "", LINGER).await.map_err(failed)?;
                let mut machines: Vec<_> = answers.into_iter().map(|(_, machine)| machine).collect();
                machines.sort_by(|a, b| a.name.cmp(&b.name));
                Ok(Self { machines, runs: runs(&context).await.map_err(failed)? })
            };
            monitor.unless_denied(ask).await
        })
    }
}

async fn runs(context: &Context) -> Result<Vec<RunStatus>> {
    let jobs = match context.get_stream(setup::JOBS).await {
        Err(error) if matches!(error.kind(), GetStreamErrorKind::JetStream(it) if it.code() == 404) => {
            return Ok(Vec::new());
        }
        jobs => jobs?,
    };
    let (outcomes, mut runs) = (context.get_stream(setup::OUTCOMES).await?, Vec::new());
    for (id, chunks) in runs_in(&jobs).await? {
        runs.push(RunStatus { abandoned: !is_wanted(&outcomes, &id).await, id: escape_line(&id), chunks });
    }
    runs.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(runs)
}
