//! Functions that the embedder provides to a guest.

use super::{Helpers, HostError};
use crate::spec::{Input, Output, Payload};
use crate::supervisor::{Caller, Replier, Work};
use bytes::Bytes;
use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Instant;
use tokio::runtime::Handle;
use wexec_wire::message::{ArgumentShape, Codec, ResultKind};

pub(crate) type JobData = Arc<dyn Any + Send + Sync>;

/// What a host function knows of the job that calls it.
///
/// ```
/// use std::sync::mpsc;
/// use wexec::{Bytes, HostCall, Pool};
///
/// let module = r#"(module (import "wexec_host" "ping" (func $ping (param i32 i32) (result i64)))
///     (memory (export "memory") 1)
///     (func (export "_start") (drop (call $ping (i32.const 0) (i32.const 0)))))"#;
/// let (sender, users) = mpsc::channel();
/// let ping = move |call: &HostCall, _: Bytes| Ok(sender.send(*call.data::<&str>().ok_or("no user")?)?);
/// let plugin = Pool::new()?.plugin_bytes(module).host_fn("ping", ping).load()?;
///
/// plugin.command().data("ada").run().into_result()?;
/// assert_eq!(users.try_recv()?, "ada");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct HostCall {
    caller: Arc<Caller>,
    data: Option<JobData>,
    pub(crate) shape: ArgumentShape,
    is_of_step: bool,
}

impl HostCall {
    pub(super) fn new(caller: Arc<Caller>, data: Option<JobData>, shape: ArgumentShape, is_of_step: bool) -> Self {
        Self { caller, data, shape, is_of_step }
    }

    fn encode<R: Input>(&self, result: Result<R, HostError>) -> Answer {
        let for_guest =
            |error: HostError| if self.is_of_step { error.for_step(&self.caller.stop) } else { error.to_string() };
        Ok(result.map_err(for_guest)?.encode(Codec::Json)?.0)
    }

    /// What was given to [`JobBuilder::data`](crate::JobBuilder::data), if it is a `T`.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.data.as_ref()?.downcast_ref()
    }

    /// When the job times out.
    pub fn deadline(&self) -> Option<Instant> {
        self.caller.deadline
    }

    /// Whether the job has been cancelled or has ended, so that nobody waits for the reply.
    pub fn is_cancelled(&self) -> bool {
        self.caller.has_ended()
    }
}

impl fmt::Debug for HostCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostCall").field("deadline", &self.caller.deadline).finish_non_exhaustive()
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
    /// It runs on the runtime that was current when it was given, if one was.
    Async(Arc<dyn Fn(HostCall, Vec<u8>) -> Pending + Send + Sync>, Option<Handle>),
}

fn decode<A: Output>(bytes: Vec<u8>) -> Result<A, String> {
    let payload = Payload { kind: ResultKind::Value, codec: Codec::Json, bytes };
    A::decode(payload).map_err(|why| format!("the argument does not fit the host function: {why}"))
}

/// The text of a panic is the embedder's business, so the guest does not get it.
fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| "the host function panicked".to_owned())
}

impl HostFn {
    pub(crate) fn blocking<A: Output, R: Input>(
        function: impl Fn(&HostCall, A) -> Result<R, HostError> + Send + Sync + 'static,
    ) -> Self {
        Self::Blocking(Arc::new(move |call, argument| call.encode(function(call, decode(argument)?))))
    }

    pub(crate) fn asynchronous<A: Output, R: Input, F>(
        function: impl Fn(HostCall, A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<R, HostError>> + Send + 'static,
    {
        let start = move |call: HostCall, argument| -> Pending {
            let future = decode(argument).map(|argument| function(call.clone(), argument));
            Box::pin(async move { call.encode(future?.await) })
        };
        Self::Async(Arc::new(start), Handle::try_current().ok())
    }

    /// Starts the function elsewhere, unless its job ends first.
    pub(super) fn start(self, call: HostCall, argument: Vec<u8>, helpers: Helpers<'_>, replier: Replier) {
        let (function, runtime) = match self {
            Self::Blocking(function) => {
                return helpers.run(Work::HostFunction, move || {
                    replier.send(catch_panic(|| function(&call, argument)).flatten())
                });
            }
            Self::Async(function, runtime) => (function, runtime),
        };
        let task = async move {
            let mut future = pin!(async { function(call.clone(), argument).await });
            let mut ended = pin!(call.caller.ended());
            let until_the_job_ends = std::future::poll_fn(|context| {
                if ended.as_mut().poll(context).is_ready() {
                    return Poll::Ready(Err("the job has ended".to_owned()));
                }
                catch_panic(|| future.as_mut().poll(context)).unwrap_or_else(|why| Poll::Ready(Err(why)))
            });
            replier.send(until_the_job_ends.await);
        };
        match runtime {
            Some(runtime) => drop(runtime.spawn(task)),
            None => helpers.run(Work::HostFunction, || {
                if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
                    runtime.block_on(task);
                }
            }),
        }
    }
}
