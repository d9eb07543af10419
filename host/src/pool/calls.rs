//! Answers what a running job asks of the host. Nothing here blocks the thread that read the request.

use super::order::Spec;
use super::scheduler::{JobId, WorkerId};
use super::supervisor::Supervisor;
use crate::host_fn::{Answer, HostCall};
use crate::sync::{contain, lock};
use crate::text::{clip, tame, tame_line};
use crate::threads::Work;
use crate::wire::message::{Call, TeamCall};
use bytes::Bytes;
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tracing::Level;

pub(crate) type Stdin = Arc<Mutex<Box<dyn Read + Send>>>;

/// The rest of a job's team.
pub(crate) trait Peers: Send + Sync {
    fn call(&self, call: TeamCall, argument: Bytes, replier: Replier);
}

/// The way back to a guest that waits. Dropping it gives the guest an error.
pub(crate) struct Replier {
    supervisor: Arc<Supervisor>,
    address: Option<Address>,
}

#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) worker: WorkerId,
    pub(super) job: JobId,
    pub(super) call: u64,
}

impl Replier {
    pub(crate) fn send(mut self, answer: Answer) {
        self.send_parts(answer.map(|bytes| vec![bytes]), Duration::ZERO);
    }

    /// Sends `answer` as one value, without first joining its parts. The job is charged `cpu` for it.
    pub(crate) fn send_parts(&mut self, answer: Result<Vec<Bytes>, String>, cpu: Duration) {
        if let Some(address) = self.address.take() {
            self.supervisor.with(|state| state.reply(address, answer, cpu));
        }
    }
}

impl Drop for Replier {
    fn drop(&mut self) {
        if self.address.is_some() {
            self.send_parts(Err("the host dropped the call".to_owned()), Duration::ZERO);
        }
    }
}

/// A call, with what is needed to answer it once the supervisor is unlocked.
pub(super) struct Request {
    pub(super) address: Address,
    pub(super) call: Call,
    pub(super) argument: Vec<u8>,
    pub(super) spec: Arc<Spec>,
    pub(super) context: HostCall,
    pub(super) stdin: Option<Stdin>,
    pub(super) peers: Option<Arc<dyn Peers>>,
}

impl Request {
    pub(super) fn serve(self, supervisor: &Arc<Supervisor>) {
        let Self { address, call, argument, spec, context, stdin, peers } = self;
        let replier = Replier { supervisor: supervisor.clone(), address: Some(address) };
        let (threads, tenant) = (&supervisor.threads, &spec.tenancy.tenant.clone());
        let watched = context.clone();
        let is_wanted = move || !watched.is_cancelled();
        match call {
            Call::HostFn(name) => match spec.host_fns.get(&name) {
                Some(function) => {
                    function.clone().start(context, argument, (threads, tenant), spec.runtime.as_ref(), |answer| {
                        replier.send(answer)
                    });
                }
                None => replier.send(Err(format!("there is no host function `{}`", tame_line(&name)))),
            },
            Call::Log { level } => drop(threads.run_if(Work::Log, tenant, is_wanted, move || {
                log(level, &spec.name, &tame(&clip(&argument)));
                replier.send(Ok(Bytes::new()));
            })),
            Call::LogLimit => drop(threads.run_if(Work::Log, tenant, is_wanted, move || {
                log(2, &spec.name, "the job's log records have reached its output limit, so the rest are dropped");
                replier.send(Ok(Bytes::new()));
            })),
            Call::ReadStdin => {
                let Some(stdin) = stdin else { return replier.send(Ok(Bytes::new())) };
                drop(threads.run_if(Work::Stdin, tenant, is_wanted, move || {
                    let mut read = Err(io::Error::other("the reader panicked"));
                    contain(|| read = read_some(&stdin, &context));
                    replier.send(read.map_err(|error| error.to_string()));
                }));
            }
            Call::Team(call) => match peers {
                Some(peers) => peers.call(call, argument.into(), replier),
                None => replier.send(Err("the job is in no team".to_owned())),
            },
        }
    }
}

fn read_some(stdin: &Stdin, call: &HostCall) -> io::Result<Bytes> {
    let mut buffer = vec![0; 64 << 10];
    let count = patiently(|| !call.is_cancelled(), || lock(stdin).read(&mut buffer))?;
    buffer.truncate(count);
    Ok(buffer.into())
}

/// Repeats `attempt` on a stream of the embedder's that is interrupted or not ready, for as long as `is_wanted`.
pub(super) fn patiently<T>(is_wanted: impl Fn() -> bool, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // There is no descriptor here to wait on.
            Err(error) if error.kind() == ErrorKind::WouldBlock && is_wanted() => {
                std::thread::sleep(Duration::from_millis(1));
            }
            result => return result,
        }
    }
}

const GUEST: &str = "wexec::guest";

fn log(level: u32, module: &str, text: &str) {
    match level {
        ..=1 => tracing::error!(target: GUEST, module, "{text}"),
        2 => tracing::warn!(target: GUEST, module, "{text}"),
        3 => tracing::info!(target: GUEST, module, "{text}"),
        4 => tracing::debug!(target: GUEST, module, "{text}"),
        _ => tracing::trace!(target: GUEST, module, "{text}"),
    }
}

/// The most verbose level of guest record that a subscriber wants, from 0 for none to 5.
pub(crate) fn log_level() -> u8 {
    macro_rules! count_enabled {
        ($($level:ident)*) => { 0 $(+ u8::from(tracing::event_enabled!(target: GUEST, Level::$level)))* };
    }
    count_enabled!(ERROR WARN INFO DEBUG TRACE)
}
