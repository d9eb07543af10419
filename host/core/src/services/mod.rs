//! Answers what a running job asks of the host: functions, HTTP, log, stdin and teams. Nothing here blocks the thread
//! that read the request.

mod host_error;
mod host_fn;
mod hub;
mod log;
mod signatures;
mod stdin;

pub use host_error::HostError;
pub use host_fn::HostCall;
pub(crate) use host_fn::{HostFn, JobData};
pub(crate) use hub::{Hub, Release};
pub(crate) use log::log_level;
pub(crate) use signatures::{Signature, Signatures};
pub(crate) use stdin::Stdin;

use crate::http::Access;
use crate::supervisor::{Caller, Permit, Replier, Request, Services, Tenant, Threads, Work};
use crate::sync::contain;
use bytes::Bytes;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use wexec_wire::message::{Call, TeamCall};
use wexec_wire::text::{clip, escape_controls, escape_line};

/// The rest of a job's team.
pub(crate) trait Peers: Send + Sync {
    fn call(&self, call: TeamCall, argument: Bytes, replier: Replier);
}

/// What every job of a plugin can ask for.
#[derive(Clone)]
pub(crate) struct PluginServices {
    /// What log records call the module.
    pub(crate) name: String,
    pub(crate) tenant: Tenant,
    pub(crate) host_fns: HashMap<String, HostFn>,
    pub(crate) network: Access,
}

/// What one job has on top of that.
#[derive(Default)]
pub(crate) struct JobServices {
    pub(crate) data: Option<JobData>,
    pub(crate) stdin: Option<Arc<Stdin>>,
    pub(crate) peers: Option<Arc<dyn Peers>>,
    /// The one in which the job was described. Its log records are events in that.
    pub(crate) span: Option<tracing::Span>,
    /// Set if it is the step of a session, whose services take the place of its plugin's.
    pub(crate) session: Option<Arc<PluginServices>>,
}

impl JobServices {
    pub(crate) fn with(self, plugin: &Arc<PluginServices>) -> Arc<dyn Services> {
        Arc::new(Provider { plugin: self.session.as_ref().unwrap_or(plugin).clone(), job: self })
    }
}

struct Provider {
    plugin: Arc<PluginServices>,
    job: JobServices,
}

impl Services for Provider {
    fn serve(&self, Request { call, argument, caller, mut replier, permit }: Request, threads: &Arc<Threads>) {
        let helpers = Helpers { threads, tenant: &self.plugin.tenant, caller: caller.clone() };
        match call {
            Call::HostFn(name, shape) => match self.plugin.host_fns.get(&name) {
                Some(function) => {
                    let call = HostCall::new(caller, self.job.data.clone(), shape, self.job.session.is_some());
                    function.clone().start(call, argument, helpers, replier);
                }
                None => replier.send(Err(format!("there is no host function `{}`", escape_line(&name)))),
            },
            Call::Http { .. } => {
                let Some(Permit { account, wanted }) = permit else { return };
                let reply = move |(answer, cpu)| replier.send_parts(answer, cpu);
                self.plugin.network.start(argument.into(), account, async { _ = wanted.await }, reply);
            }
            Call::Log { level } => self.log(helpers, level, argument, replier),
            Call::LogLimit => {
                let notice = "the job's log records have reached its output limit, so the rest are dropped";
                self.log(helpers, log::WARN, notice.into(), replier);
            }
            Call::ReadStdin | Call::ReadStdinAt { .. } => match self.job.stdin.clone() {
                Some(stdin) => helpers.run(Work::Stdin, move || {
                    let mut read = Err(io::Error::other("the reader panicked"));
                    contain(|| read = stdin.read(&call, &caller));
                    replier.send(read.map_err(|error| error.to_string()));
                }),
                None => replier.send(Ok(Bytes::new())),
            },
            Call::Team(call) => match &self.job.peers {
                Some(peers) => peers.call(call, argument.into(), replier),
                None => replier.send(Err("the job is in no team".to_owned())),
            },
        }
    }
}

impl Provider {
    fn log(&self, helpers: Helpers<'_>, level: u32, text: Vec<u8>, replier: Replier) {
        let (plugin, job, span) = (self.plugin.clone(), helpers.caller.job.0, self.job.span.clone());
        helpers.run(Work::Log, move || {
            let _entered = span.as_ref().map(tracing::Span::enter);
            log::write(level, &plugin, job, &escape_controls(&clip(&text)));
            replier.send(Ok(Bytes::new()));
        });
    }
}

/// The helper threads of a job's tenant.
struct Helpers<'a> {
    threads: &'a Arc<Threads>,
    tenant: &'a Tenant,
    caller: Arc<Caller>,
}

impl Helpers<'_> {
    /// Drops `task` if its job ends first, or if there is no thread. Dropping its replier gives the guest an error.
    fn run(self, work: Work, task: impl FnOnce() + Send + 'static) {
        let Self { threads, tenant, caller } = self;
        let _ = threads.run_if(work, tenant, move || !caller.has_ended(), task);
    }
}
