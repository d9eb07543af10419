//! Runs a plugin's `init` in a worker of its own, and makes the snapshot that jobs start from.

use super::loader::Secrecy;
use super::{Loaded, Recipe, Source};
use crate::spec::{JobError, Limits, LoadError, Outcome, Payload};
use crate::supervisor::{Artifact, Attendance, Event, JobId, Order, Recipient, Traffic};
use bytes::Bytes;
use std::sync::Arc;
use tokio::sync::oneshot;
use wexec_wire::message::{Entry, Seat};
use wexec_wire::text::{clip_start, escape_controls};

impl Recipe {
    /// Returns the plugin that jobs start from.
    pub(super) async fn initialize(
        &self,
        plugin: Arc<Loaded>,
        module: Bytes,
        init: &mut Option<Outcome<()>>,
    ) -> Result<Arc<Loaded>, LoadError> {
        let (name, events) = (&self.settings.name, &self.pool.supervisor.events);
        let obstacle = plugin.spec.artifact.description.snapshot_obstacle.clone();
        let (entry, input) =
            if obstacle.is_some() { (Entry::Instantiate, Bytes::new()) } else { (Entry::Snapshot, module) };
        let Outcome { result, usage, attempts, worker_pid, captured } = run_alone(&plugin, entry, input).await;
        let init = init.insert(Outcome { result: Ok(()), usage, attempts, worker_pid, captured });
        events.send(printed_text(init).map(|text| Event::InitPrinted { module: name.clone(), text }));
        let snapshot = result.map_err(|error| match error {
            JobError::Load(error) => error,
            JobError::Pool(error) => error.into(),
            error => LoadError::Init { module: name.clone(), error: Box::new(error) },
        })?;
        let artifact = match obstacle {
            Some(obstacle) => Err(obstacle),
            None => self.compile_snapshot(&plugin, snapshot.bytes.into()).await?,
        };
        match artifact {
            Ok(artifact) => Ok(plugin.variant(|spec| spec.artifact = artifact)),
            Err(obstacle) => {
                events.send([Event::NoSnapshot { module: name.clone(), obstacle }]);
                Ok(plugin)
            }
        }
    }

    /// The inner error says why the plugin has to do without a snapshot.
    async fn compile_snapshot(
        &self,
        plugin: &Loaded,
        snapshot: Bytes,
    ) -> Result<Result<Arc<Artifact>, String>, LoadError> {
        match self.compile(Source::Bytes(snapshot), Secrecy::Secret, None).await {
            // The worker that made it is not trusted to have left the rest of the module alone.
            Ok((_, artifact)) if artifact.description.info.kind == plugin.info.kind && artifact.len > 0 => {
                Ok(Ok(artifact))
            }
            Ok(_) => Ok(Err("its snapshot is not a plugin".to_owned())),
            Err(error @ (LoadError::Pool(_) | LoadError::Interrupted(_))) => Err(error),
            Err(error) => Ok(Err(error.to_string())),
        }
    }
}

/// Runs one job in a worker that ends with it, or when the future is dropped.
async fn run_alone(plugin: &Loaded, entry: Entry, input: Bytes) -> Outcome<Payload> {
    let (alone, supervisor) = (plugin.variant(|spec| spec.seat = Some(Seat::ALONE)), plugin.supervisor());
    let (sender, outcome) = oneshot::channel();
    supervisor.submit([Box::new(Order {
        id: JobId(supervisor.next_id()),
        spec: alone.spec.clone(),
        entry,
        input,
        limits: alone.spec.limits.or(Limits::BUILT_IN).for_worker(),
        options: None,
        traffic: Traffic::Single,
        attendance: Attendance::Background,
        recipient: Recipient::One(sender),
    })]);
    outcome.await.unwrap_or_else(|_| JobError::Cancelled.into())
}

/// The end of what `init` printed, fit for a message.
pub(crate) fn printed_text(init: &Outcome<()>) -> Option<String> {
    let streams = [init.stdout(), init.stderr()].map(|bytes| escape_controls(clip_start(bytes).trim_end()));
    Some(streams.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}
