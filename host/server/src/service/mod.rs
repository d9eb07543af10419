//! What all protocols translate to: jobs and sessions of a tenant.

mod keys;
mod modules;
mod packages;
mod refusal;
mod saving;
mod sessions;
mod shelf;
mod tenant;
mod tools;

pub(crate) use keys::Keys;
pub(crate) use refusal::{Cause, Refusal};
pub(crate) use sessions::{Kind, OpenSession};
pub(crate) use tenant::{Held, Place, Tenant};

use crate::settings::{Error, Settings};
use bytes::Bytes;
use modules::Modules;
use sessions::Sessions;
use shelf::Shelf;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;
use tools::Tools;
use wexec_core::{JobError, Limits, Outcome, Status};
use wexec_front::ceilings;
use wexec_front::registry::has_lost_its_process;
use wexec_front::spec::{JobInput, JobLine, JobSpec, LineModule, Target, Value, limit_table};

/// How often a job is started, if its worker dies each time.
const MAX_ATTEMPTS: u32 = 4;
/// How often the service looks for signals and for idle sessions.
pub(crate) const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Service {
    pub(crate) settings: Settings,
    pub(crate) modules: Modules,
    /// The names of those that scripts can import.
    pub(crate) packages: packages::Packages,
    /// Cancelled once no more requests are taken.
    pub(crate) draining: CancellationToken,
    sessions: Sessions,
    shelf: Option<Arc<Shelf>>,
    /// Held while idle sessions are put away.
    sweeping: tokio::sync::Mutex<()>,
    tools: Tools,
}

impl Service {
    pub(crate) async fn start(settings: Settings) -> Result<Arc<Self>, Error> {
        let open_shelf = |folder: &PathBuf| {
            let cannot = |error| Error::Usage(format!("cannot save sessions in `{}`: {error}", folder.display()));
            Shelf::open(folder, settings.max_saved_sessions).map(Arc::new).map_err(cannot)
        };
        let service = Arc::new(Self {
            shelf: settings.session_dir.as_ref().map(open_shelf).transpose()?,
            sweeping: Default::default(),
            modules: Modules::new(settings.modules.clone())?,
            packages: packages::find(&settings.packages),
            draining: CancellationToken::new(),
            sessions: Sessions::default(),
            tools: Tools::start(settings.tools_from.as_deref()).await?,
            settings,
        });
        tokio::spawn(service.clone().watch());
        tokio::spawn(service.clone().sweep());
        Ok(service)
    }

    async fn watch(self: Arc<Self>) {
        while !(self.settings.is_stopped)() {
            tokio::time::sleep(TICK).await;
        }
        self.draining.cancel();
    }

    async fn sweep(self: Arc<Self>) {
        while self.draining.run_until_cancelled(tokio::time::sleep(TICK)).await.is_some() {
            let _sweeping = self.sweeping.lock().await;
            self.put_away_idle(self.settings.session_idle).await;
        }
    }

    /// Saves or ends the sessions, and ends the servers of their tools.
    pub(crate) async fn close(&self) {
        let _sweeping = self.sweeping.lock().await;
        self.put_away_idle(Duration::ZERO).await;
        self.tools.close().await;
    }

    pub(crate) fn ceilings(&self) -> Limits {
        self.settings.registry.limits()
    }

    pub(crate) fn check_limits(&self, limits: &Limits) -> Result<(), Refusal> {
        let excess = ceilings::first_above(limits, &self.ceilings());
        excess.map_or(Ok(()), |excess| Err(Cause::InvalidRequest.because(excess.explain("the server"))))
    }

    /// Finds the module of `line`, and checks that `tenant` may run it.
    pub(crate) fn complete(&self, tenant: &Tenant, line: JobLine) -> Result<JobSpec, Refusal> {
        let JobLine { module, target, input } = line;
        self.check_limits(&target.limits)?;
        if tenant.name.is_some() && target.tenant.is_some() && target.tenant != tenant.name {
            return Err(Cause::Forbidden.because("the key decides the tenant; leave `tenant` out"));
        }
        let tenant = tenant.name.clone().or(target.tenant.clone());
        let (name, digest, module) = match module {
            LineModule::File(name) => {
                let limit = limit_table::module_bytes(target.limits.or(self.ceilings()));
                let (name, module) = self.modules.get(&name.to_string_lossy(), limit, tenant.as_deref())?;
                (name, module.digest, module.bytes)
            }
            LineModule::Inline(name, bytes) => (name.to_owned(), blake3::hash(&bytes), bytes),
        };
        Ok(JobSpec {
            target: Arc::new(Target { name, digest: digest.into(), tenant, ..target }),
            module,
            input,
            index: 0,
        })
    }

    /// Describes a script that runs as a program, in a scratch folder.
    pub(crate) fn program(
        &self,
        tenant: &Tenant,
        (name, source): (&'static str, String),
        target: Target,
        stdin: Option<String>,
    ) -> Result<JobSpec, Refusal> {
        let (module, input) = (LineModule::Inline(name, source.into()), Bytes::from(stdin.unwrap_or_default()));
        let target = Target { wants_scratch: true, ..target };
        self.complete(tenant, JobLine { module, target, input: JobInput::Raw(input) })
    }

    /// Dropping the future cancels the job.
    pub(crate) async fn run(&self, place: &Place, job: &JobSpec) -> Outcome<Value> {
        let mut attempts = 1;
        let outcome = loop {
            let outcome = match place.loading(self.settings.registry.describe(job)).await {
                Ok(job) => job.submit().await,
                Err(outcome) => *outcome,
            };
            // A worker can also die while it checks a script, or runs an `init`.
            let has_died = outcome.status() == Status::Crashed
                || matches!(outcome.result(), Err(JobError::Load(error)) if has_lost_its_process(error));
            if !has_died || attempts == MAX_ATTEMPTS {
                break outcome.decode();
            }
            attempts += 1;
        };
        (self.settings.observe)(&outcome);
        outcome
    }
}
