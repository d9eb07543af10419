//! Answers what a running job asks of the host. Nothing here blocks the thread that read the request.

use super::order::Spec;
use super::scheduler::{JobId, WorkerId};
use super::supervisor::Supervisor;
use crate::host_fn::{Answer, HostCall};
use crate::sync::lock;
use crate::text::{clip, tame, tame_line};
use crate::wire::message::{Call, TeamCall};
use bytes::Bytes;
use std::io::{ErrorKind, Read};
use std::sync::{Arc, Mutex};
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
        self.send_parts(answer.map(|bytes| vec![bytes]));
    }

    /// Sends `answer` as one value, without first joining its parts.
    pub(crate) fn send_parts(&mut self, answer: Result<Vec<Bytes>, String>) {
        if let Some(address) = self.address.take() {
            self.supervisor.with(|state| state.reply(address, answer));
        }
    }
}

impl Drop for Replier {
    fn drop(&mut self) {
        if self.address.is_some() {
            self.send_parts(Err("the host dropped the call".to_owned()));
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
        let threads = &supervisor.threads;
        match call {
            Call::HostFn(name) => match spec.host_fns.get(&name) {
                Some(function) => {
                    function
                        .clone()
                        .start(context, argument, threads, spec.runtime.as_ref(), |answer| replier.send(answer));
                }
                None => replier.send(Err(format!("there is no host function `{}`", tame_line(&name)))),
            },
            Call::Log { level } => drop(threads.run(move || {
                log(level, &spec.name, &tame(&clip(&argument)));
                replier.send(Ok(Bytes::new()));
            })),
            Call::ReadStdin => drop(threads.run(move || replier.send(Ok(stdin.map(read_some).unwrap_or_default())))),
            Call::Team(call) => match peers {
                Some(peers) => peers.call(call, argument.into(), replier),
                None => { replier }.send_parts(crate::team::alone(call, argument.into())),
            },
        }
    }
}

/// A reader that fails has ended.
fn read_some(stdin: Stdin) -> Bytes {
    let mut buffer = vec![0; 64 << 10];
    let count = loop {
        match lock(&stdin).read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => break result.unwrap_or(0),
        }
    };
    buffer.truncate(count);
    buffer.into()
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
