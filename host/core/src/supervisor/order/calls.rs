//! A running job's calls to the host. The supervisor only carries them: [`Services`] answer them.

use crate::http::Account;
use crate::supervisor::Supervisor;
use crate::supervisor::scheduler::{JobId, WorkerId};
use crate::supervisor::threads::Threads;
use bytes::Bytes;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, oneshot};
use wexec_wire::control::Seq;
use wexec_wire::message::Call;

pub(crate) trait Services: Send + Sync {
    /// Runs with no lock held, but on a thread that reads the pipes. Whatever may block goes to `threads`.
    fn serve(&self, request: Request, threads: &Arc<Threads>);
}

pub(crate) struct Request {
    pub(crate) call: Call,
    pub(crate) argument: Vec<u8>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) replier: Replier,
    pub(crate) permit: Option<Permit>,
}

/// What a call for an HTTP request has beyond the others.
pub(crate) struct Permit {
    pub(crate) account: Arc<Account>,
    /// Its sender is dropped when the guest abandons the request, or the attempt ends.
    pub(crate) wanted: oneshot::Receiver<()>,
}

/// One attempt of a job, as its calls see it.
pub(crate) struct Caller {
    pub(crate) job: JobId,
    pub(crate) deadline: Option<Instant>,
    /// The value with which a host function has stopped the step of a session.
    pub(crate) stop: OnceLock<Bytes>,
    has_ended: AtomicBool,
    on_end: Notify,
}

impl Caller {
    pub(crate) fn new(job: JobId, deadline: Option<Instant>) -> Arc<Self> {
        Arc::new(Self {
            job,
            deadline,
            stop: OnceLock::new(),
            has_ended: AtomicBool::new(false),
            on_end: Notify::new(),
        })
    }

    /// Whether it has ended or been cancelled, so that nobody waits for a reply.
    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }

    pub(crate) async fn ended(&self) {
        let notified = self.on_end.notified();
        if !self.has_ended() {
            notified.await;
        }
    }

    pub(crate) fn end(&self) {
        self.has_ended.store(true, Ordering::SeqCst);
        self.on_end.notify_waiters();
    }
}

/// The way back to a guest that waits. Dropping it gives the guest an error.
pub(crate) struct Replier {
    supervisor: Arc<Supervisor>,
    address: Option<Address>,
}

#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub(crate) worker: WorkerId,
    /// Each attempt of a job has its own.
    pub(crate) seq: Seq,
    pub(crate) call: u64,
    /// The job has given up its place until the reply.
    pub(crate) is_awaited: bool,
}

impl Replier {
    pub(crate) fn send(mut self, answer: Result<Bytes, String>) {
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

/// A call that waits for the supervisor to be unlocked.
pub(crate) struct DeferredCall {
    pub(crate) services: Arc<dyn Services>,
    pub(crate) address: Address,
    pub(crate) call: Call,
    pub(crate) argument: Vec<u8>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) permit: Option<Permit>,
}

impl DeferredCall {
    pub(crate) fn serve(self, supervisor: &Arc<Supervisor>) {
        let Self { services, address, call, argument, caller, permit } = self;
        let replier = Replier { supervisor: supervisor.clone(), address: Some(address) };
        services.serve(Request { call, argument, caller, replier, permit }, &supervisor.threads);
    }
}
