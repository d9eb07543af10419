//! The two ends through which `map` and `batch` use a cluster as they would a pool.

use super::chunks::Chunks;
use super::dispatch::{Dispatch, Queued, Ready};
use super::store::Store;
use super::{Access, runtime};
use crate::bulk::{Intake, Outlet, Ticket};
use crate::exit::Failure;
use crate::flags::Sandbox;
use crate::limits::LimitFlags;
use crate::runner::{Target, Work};
use crate::signals;
use crate::verdict::Verdict;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use tokio::sync::mpsc;
use wexec::JobError;

/// A connection that has not been given work.
pub(crate) struct Client {
    runtime: tokio::runtime::Runtime,
    dispatch: Dispatch,
    sandbox: Sandbox,
}

impl Client {
    /// `patience` is how long a run waits for a server, or for a machine to serve it.
    pub(crate) fn connect(access: &Access, sandbox: &Sandbox, patience: Option<Duration>) -> Result<Self, Failure> {
        let grants = &sandbox.grants;
        if !(grants.dir.is_empty() && grants.dir_rw.is_empty() && grants.scratch.is_none()) {
            return Err(Failure::usage(
                "a client cannot grant folders; give `--dir`, `--dir-rw` or `--scratch` to `wexec serve`",
            ));
        }
        let runtime = runtime()?;
        let start = async { Dispatch::start(Store::open(access).await?, &sandbox.limits, patience).await };
        let dispatch = signals::fatal_during(|| runtime.block_on(start))?;
        Ok(Self { runtime, dispatch, sandbox: sandbox.clone() })
    }

    pub(crate) fn start(
        self,
        is_unordered: bool,
        max_failures: Option<usize>,
    ) -> Result<(Box<dyn Intake>, Box<dyn Outlet>), Failure> {
        let Self { runtime, dispatch, sandbox } = self;
        let ((queue, queued), (done, ready)) = (mpsc::channel(64), mpsc::channel(1));
        let thread = std::thread::Builder::new()
            .spawn(move || runtime.block_on(dispatch.run(Chunks::new(is_unordered, max_failures), queued, done)));
        let thread = thread.map_err(Failure::no_thread)?;
        Ok((
            Box::new(Sender { queue, sandbox, last: None }),
            Box::new(Receiver { ready, taken: Vec::new().into_iter(), thread: Some(thread) }),
        ))
    }
}

struct Sender {
    queue: mpsc::Sender<Queued>,
    sandbox: Sandbox,
    /// The last target, and what it became.
    last: Option<(Arc<Target>, Arc<Target>)>,
}

impl Sender {
    /// Adds what the command line says, which a serving machine cannot know.
    fn complete(&mut self, target: Arc<Target>) -> Arc<Target> {
        let (grants, limits): (_, LimitFlags) = (&self.sandbox.grants, self.sandbox.limits);
        let last = self.last.take().filter(|(last, _)| Arc::ptr_eq(last, &target)).unwrap_or_else(|| {
            let (env, config) =
                ([&grants.env[..], &target.env].concat(), [&grants.config[..], &target.config].concat());
            (target.clone(), Arc::new(Target { env, config, plugin_limits: limits, ..Target::clone(&target) }))
        });
        self.last.insert(last).1.clone()
    }
}

impl Intake for Sender {
    fn send(&mut self, ticket: Ticket, work: Result<Work, JobError>) -> bool {
        let work = work.map(|work| Work { target: self.complete(work.target), ..work });
        self.queue.blocking_send((ticket, work)).is_ok()
    }
}

struct Receiver {
    ready: mpsc::Receiver<Ready>,
    taken: std::vec::IntoIter<(Ticket, Verdict)>,
    thread: Option<JoinHandle<Result<(), Failure>>>,
}

impl Outlet for Receiver {
    fn try_next(&mut self) -> Result<Option<(Ticket, Verdict)>, Failure> {
        if self.taken.len() == 0 {
            self.taken = self.ready.try_recv().unwrap_or_default().into_iter();
        }
        Ok(self.taken.next())
    }

    fn next(&mut self) -> Result<Option<(Ticket, Verdict)>, Failure> {
        loop {
            if let Some(next) = self.taken.next() {
                return Ok(Some(next));
            }
            match self.ready.blocking_recv() {
                Some(ready) => self.taken = ready.into_iter(),
                None => return self.finish().map(|()| None),
            }
        }
    }
}

impl Receiver {
    /// Waits until the run has been withdrawn from the server.
    fn finish(&mut self) -> Result<(), Failure> {
        self.ready.close();
        self.thread.take().map_or(Ok(()), |thread| {
            thread.join().unwrap_or_else(|_| Err(Failure::internal("the NATS client panicked")))
        })
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
