//! The two ends through which a front end uses a cluster as it would a stream of a pool.

use super::dispatch::{Dispatch, Queued, Ready};
use super::run::Run;
use crate::error::Error;
use crate::nats::connect::Access;
use crate::nats::store::Store;
use crate::runtime::runtime;
use std::sync::Arc;
use std::thread::JoinHandle;
use tokio::sync::mpsc;
use wexec_core::{JobError, Language, Outcome};
use wexec_front::registry::runs_in;
use wexec_front::spec::{JobSpec, Target, Value};

/// A connection that has not been given work.
pub struct Client {
    runtime: tokio::runtime::Runtime,
    dispatch: Dispatch,
    run: Run,
}

impl Client {
    /// Connects, and refuses limits that every job would be refused for.
    pub fn connect(access: &Access, run: Run) -> Result<Self, Error> {
        let runtime = runtime()?;
        let store = runtime.block_on(Store::open(access, Arc::default(), run.patience))?;
        let dispatch = runtime.block_on(Dispatch::start(store, run.clone()))?;
        Ok(Self { runtime, dispatch, run })
    }

    /// Starts the run on a thread of its own. Each job has a tag `T`, which comes back with its outcome.
    pub fn start<T: Send + 'static>(self) -> std::io::Result<(Sender<T>, Receiver<T>)> {
        let Self { runtime, dispatch, run } = self;
        let ((queue, queued), (done, ready)) = (mpsc::channel(64), mpsc::channel(1));
        let (unfit, found_unfit) = mpsc::unbounded_channel();
        let thread =
            std::thread::Builder::new().spawn(move || runtime.block_on(dispatch.run(queued, done, found_unfit)))?;
        Ok((
            Sender { queue, run, last: None },
            Receiver { ready, unfit, taken: Vec::new().into_iter(), thread: Some(thread), rest: Vec::new() },
        ))
    }
}

/// The end of a run that takes jobs.
pub struct Sender<T> {
    queue: mpsc::Sender<Queued<T>>,
    run: Run,
    /// The last target, and what it became.
    last: Option<(Arc<Target>, Arc<Target>)>,
}

impl<T> Sender<T> {
    /// Sends a job, or takes a place for its failure. Returns `false` if the run takes no more.
    pub fn send(&mut self, tag: T, job: Result<JobSpec, JobError>) -> bool {
        let job = job.map(|job| JobSpec { target: self.complete(job.target), ..job });
        self.queue.blocking_send((tag, job)).is_ok()
    }

    /// Adds what holds for the whole run, which a serving machine cannot know.
    fn complete(&mut self, target: Arc<Target>) -> Arc<Target> {
        let run = &self.run;
        let last = self.last.take().filter(|(last, _)| Arc::ptr_eq(last, &target)).unwrap_or_else(|| {
            let (env, config) = ([&run.env[..], &target.env].concat(), [&run.config[..], &target.config].concat());
            let fits = |engine: &String| Language::of_path(&target.name).is_some_and(|it| runs_in(it, engine));
            (
                target.clone(),
                Arc::new(Target {
                    env,
                    config,
                    engine: target.engine.clone().or_else(|| run.engine.clone().filter(fits)),
                    preload: run.preload.clone(),
                    plugin_limits: run.limits,
                    ..Target::clone(&target)
                }),
            )
        });
        self.last.insert(last).1.clone()
    }
}

/// The end of a run that gives outcomes. Dropping it withdraws the jobs that are left.
pub struct Receiver<T> {
    ready: mpsc::Receiver<Ready<T>>,
    unfit: mpsc::UnboundedSender<()>,
    taken: std::vec::IntoIter<(T, Outcome<Value>)>,
    thread: Option<JoinHandle<Result<Ready<T>, Error>>>,
    /// What the run had not passed on when it ended.
    rest: Ready<T>,
}

impl<T> Receiver<T> {
    /// Returns the next outcome if that takes no waiting.
    pub fn try_receive(&mut self) -> Option<(T, Outcome<Value>)> {
        if self.taken.len() == 0 {
            self.taken = self.ready.try_recv().unwrap_or_default().into_iter();
        }
        self.taken.next()
    }

    /// Blocks for the next outcome. It is `None` when the run has ended or been stopped.
    pub fn receive(&mut self) -> Result<Option<(T, Outcome<Value>)>, Error> {
        while self.taken.len() == 0 {
            match self.ready.blocking_recv() {
                Some(ready) => self.taken = ready.into_iter(),
                None => return self.finish().map(|()| None),
            }
        }
        Ok(self.taken.next())
    }

    /// Counts a job towards [`Run::max_failures`] whose result the reader has found unfit.
    pub fn count_failure(&self) {
        // A run that has ended sends no more jobs anyway.
        let _ = self.unfit.send(());
    }

    /// Ends the run, and returns the outcomes that have not been read. Jobs that had not ended are cancelled.
    pub fn cancel_rest(mut self) -> Vec<(T, Outcome<Value>)> {
        let _ = self.finish();
        let mut outcomes: Vec<_> = std::iter::from_fn(|| self.try_receive()).collect();
        outcomes.append(&mut self.rest);
        outcomes
    }

    /// Waits until the run has been withdrawn from the server.
    fn finish(&mut self) -> Result<(), Error> {
        self.ready.close();
        if let Some(thread) = self.thread.take() {
            self.rest = thread.join().unwrap_or_else(|_| Err(Error::failed("the NATS client panicked")))?;
        }
        Ok(())
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}
