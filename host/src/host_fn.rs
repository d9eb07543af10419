//! Functions that the embedder provides to a guest.

use crate::sync::lock;
use crate::threads::{Tenant, Threads, Work};
use crate::value::{Input, Output, Payload};
use crate::wire::message::{Codec, ResultKind};
use bytes::Bytes;
use std::any::Any;
use std::error::Error;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::Instant;

/// Why a host function gave no value. `?` makes one from any error, and its text, with its causes, reaches the guest.
///
/// Like `anyhow::Error`, it is not itself an [`Error`], which is what allows that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostError(String);

impl HostError {
    /// Makes an error with this text.
    pub fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl<E: Into<Box<dyn Error>>> From<E> for HostError {
    fn from(error: E) -> Self {
        let error = error.into();
        let chain = std::iter::successors(Some(&*error), |&error| error.source());
        Self(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) type JobData = Arc<dyn Any + Send + Sync>;

/// What a host function knows of the job that calls it.
#[derive(Clone)]
pub struct HostCall(Arc<Caller>);

struct Caller {
    data: Option<JobData>,
    deadline: Option<Instant>,
    ended: AtomicBool,
    waker: Mutex<Option<Waker>>,
}

impl HostCall {
    pub(crate) fn new(data: Option<JobData>, deadline: Option<Instant>) -> Self {
        Self(Arc::new(Caller { data, deadline, ended: AtomicBool::new(false), waker: Mutex::default() }))
    }

    /// What was given to [`JobBuilder::data`](crate::JobBuilder::data), if it is a `T`.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.0.data.as_ref()?.downcast_ref()
    }

    /// When the job times out.
    pub fn deadline(&self) -> Option<Instant> {
        self.0.deadline
    }

    /// Whether the job has been cancelled or has ended, so that nobody waits for the reply.
    pub fn is_cancelled(&self) -> bool {
        self.0.ended.load(Ordering::SeqCst)
    }

    pub(crate) fn end(&self) {
        self.0.ended.store(true, Ordering::SeqCst);
        let waker = lock(&self.0.waker).take();
        waker.into_iter().for_each(Waker::wake);
    }
}

impl fmt::Debug for HostCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostCall").field("deadline", &self.0.deadline).finish_non_exhaustive()
    }
}

/// A value for the guest, or the text of an error.
pub(crate) type Answer = Result<Bytes, String>;
type Pending = Pin<Box<dyn Future<Output = Answer> + Send>>;
type Blocking = dyn Fn(&HostCall, Vec<u8>) -> Answer + Send + Sync;

/// A host function with its types erased.
#[derive(Clone)]
pub(crate) enum HostFn {
    Blocking(Arc<Blocking>),
    Async(Arc<dyn Fn(HostCall, Vec<u8>) -> Pending + Send + Sync>),
}

fn decode<A: Output>(bytes: Vec<u8>) -> Result<A, String> {
    let payload = Payload { kind: ResultKind::Value, codec: Codec::Json, bytes };
    A::decode(payload).map_err(|why| format!("the argument does not fit the host function: {why}"))
}

fn encode<R: Input>(result: Result<R, HostError>) -> Answer {
    Ok(result.map_err(|error| error.0)?.encode(Codec::Json)?.0)
}

/// The text of a panic is the embedder's business, so the guest does not get it.
fn guarded<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| "the host function panicked".to_owned())
}

impl HostFn {
    pub(crate) fn blocking<A: Output, R: Input>(
        function: impl Fn(&HostCall, A) -> Result<R, HostError> + Send + Sync + 'static,
    ) -> Self {
        Self::Blocking(Arc::new(move |call, argument| encode(function(call, decode(argument)?))))
    }

    pub(crate) fn asynchronous<A: Output, R: Input, F>(
        function: impl Fn(HostCall, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, HostError>> + Send + 'static,
    {
        Self::Async(Arc::new(move |call, argument| {
            let future = decode(argument).map(|argument| function(call, argument));
            Box::pin(async { encode(future?.await) })
        }))
    }

    /// Starts the function elsewhere, unless its job ends first. Whatever becomes of it, `reply` is called or dropped.
    pub(crate) fn start(
        self,
        call: HostCall,
        argument: Vec<u8>,
        (threads, tenant): (&Arc<Threads>, &Tenant),
        runtime: Option<&tokio::runtime::Handle>,
        reply: impl FnOnce(Answer) + Send + 'static,
    ) {
        let watched = call.clone();
        let is_wanted = move || !watched.is_cancelled();
        let function = match self {
            Self::Blocking(function) => {
                return drop(threads.run_if(Work::HostFunction, tenant, is_wanted, move || {
                    reply(guarded(|| function(&call, argument)).flatten())
                }));
            }
            Self::Async(function) => function,
        };
        let task = async move {
            let mut future = pin!(async { function(call.clone(), argument).await });
            let until_the_job_ends = std::future::poll_fn(|context| {
                crate::sync::register(&mut lock(&call.0.waker), context);
                if call.is_cancelled() {
                    return Poll::Ready(Err("the job has ended".to_owned()));
                }
                guarded(|| future.as_mut().poll(context)).unwrap_or_else(|why| Poll::Ready(Err(why)))
            });
            reply(until_the_job_ends.await);
        };
        match runtime {
            Some(runtime) => drop(runtime.spawn(task)),
            None => drop(threads.run_if(Work::HostFunction, tenant, is_wanted, || {
                if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
                    runtime.block_on(task);
                }
            })),
        }
    }
}
