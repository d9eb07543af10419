//! Runs a plugin's `init` in a worker of its own, and makes the snapshot that jobs start from.

use super::Loaded;
use super::loader::{Input, Request};
use crate::spec::{JobError, Limits, LoadError, Outcome, Payload};
use crate::supervisor::{Artifact, Attendance, Event, JobId, Options, Order, Recipient, Subject, Traffic};
use bytes::Bytes;
use std::sync::Arc;
use tokio::sync::oneshot;
use wexec_wire::message::{Entry, Seat};
use wexec_wire::text::{clip_start, escape_controls};

impl Loaded {
    /// Returns the plugin that jobs start from. What `init` printed and used is left in `init`.
    pub(super) async fn initialize(self: Arc<Self>, init: &mut Option<Outcome<()>>) -> Result<Arc<Self>, LoadError> {
        let state = self.run_init(init).await?;
        let obstacle = match self.spec.artifact.description.snapshot_obstacle.clone() {
            Some(obstacle) => obstacle,
            None => match self.compile_image(state).await {
                Ok(image) => {
                    return Ok(self.variant(|spec| {
                        spec.setup.holdings.clone_from(&image.description.holdings);
                        (spec.image, spec.setup.has_image, spec.setup.runs_init) = (Some(image), true, false);
                    }));
                }
                Err(error @ (LoadError::Pool(_) | LoadError::Interrupted(_))) => return Err(error),
                Err(error) => error.to_string(),
            },
        };
        self.supervisor().events.send([Event::NoSnapshot { subject: self.subject(), obstacle }]);
        Ok(self)
    }

    /// Returns the state that `init` left, if that can be snapshotted.
    pub(super) async fn run_init(&self, init: &mut Option<Outcome<()>>) -> Result<Bytes, LoadError> {
        let (name, limits) = (&self.spec.name, self.spec.limits.or(Limits::BUILT_IN));
        let entry = if self.spec.artifact.description.snapshot_obstacle.is_some() {
            Entry::Instantiate
        } else {
            Entry::Snapshot
        };
        // Its worker ends when this is dropped, even in the middle of the job.
        let alone = self.variant(|spec| spec.seat = Some(Seat::ALONE));
        let Outcome { result, usage, attempts, worker_pid, captured } =
            alone.run(entry, Bytes::new(), limits.timeout(limits.init_timeout.or(limits.timeout))).await;
        let init = init.insert(Outcome { result: Ok(()), usage, attempts, worker_pid, captured });
        self.supervisor()
            .events
            .send(printed_text(init).map(|text| Event::InitPrinted { subject: self.subject(), text }));
        result.map(|state| state.bytes.into()).map_err(|error| match error {
            JobError::Load(error) => error,
            JobError::Pool(error) => error.into(),
            error => LoadError::Init { module: name.clone(), error: Box::new(error) },
        })
    }

    fn subject(&self) -> Subject {
        Subject::plugin(&self.spec.tenancy.tenant, &self.spec.name)
    }

    pub(super) async fn compile_image(&self, state: Bytes) -> Result<Arc<Artifact>, LoadError> {
        let (name, tenant) = (self.spec.name.clone(), &self.spec.tenancy.tenant);
        let limits = self.spec.limits.or(Limits::BUILT_IN);
        let is_repeatable = self.spec.setup.settings.is_repeatable;
        let request =
            Request { name, tenant: tenant.clone(), limits, is_image: true, is_repeatable, host_functions: None };
        self.pool
            .loader
            .on_helper_thread(tenant, |loader, abandoned| loader.artifact(request, &Input::Bytes(state), abandoned))
            .await
    }

    /// Runs a job of the load's own. A limit that is unset does not apply. Dropping the future cancels the job.
    pub(super) async fn run(self: &Arc<Self>, entry: Entry, input: Bytes, limits: Limits) -> Outcome<Payload> {
        self.submit(entry, input, limits, None).await
    }

    /// Like [`Loaded::run`], but the job is queued now.
    pub(super) fn submit(
        self: &Arc<Self>,
        entry: Entry,
        input: Bytes,
        limits: Limits,
        options: Option<Box<Options>>,
    ) -> impl Future<Output = Outcome<Payload>> + Send + use<> {
        struct CancelOnDrop(Arc<Loaded>, JobId);
        impl Drop for CancelOnDrop {
            fn drop(&mut self) {
                self.0.supervisor().cancel(&[self.1]);
            }
        }

        let (job, (sender, outcome)) =
            (CancelOnDrop(self.clone(), JobId(self.supervisor().next_id())), oneshot::channel());
        self.supervisor().submit([Box::new(Order {
            id: job.1,
            spec: self.spec.clone(),
            entry,
            input,
            limits: limits.for_worker(),
            allowance: limits.for_requests(),
            queue_timeout: None,
            options,
            traffic: Traffic::Single,
            attendance: Attendance::Background,
            recipient: Recipient::One(sender),
        })]);
        async move {
            let _job = job;
            outcome.await.unwrap_or_else(|_| JobError::Cancelled.into())
        }
    }
}

/// Adds to the error of an `init` what that printed, for a caller who gets no outcome.
pub(crate) fn with_printed(mut error: LoadError, init: Option<&Outcome<()>>) -> LoadError {
    if let LoadError::Init { error, .. } = &mut error
        && let JobError::Error(text) | JobError::Exception { message: text, .. } | JobError::Trap { message: text, .. } =
            &mut **error
        && let Some(printed) = init.and_then(printed_text)
    {
        *text = format!("{text}; it printed: {printed}");
    }
    error
}

/// The end of what `init` printed, fit for a message.
fn printed_text(init: &Outcome<()>) -> Option<String> {
    let streams = [init.stdout(), init.stderr()].map(|bytes| escape_controls(clip_start(bytes).trim_end()));
    Some(streams.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}
