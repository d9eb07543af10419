//! One function of a plugin, with its types.

use super::{Job, JobBuilder, Map, Plugin};
use crate::spec::{Input, JobError, Output};
use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use wexec_wire::message::{Codec, Entry};

/// A function that takes `I` and returns `O`. Values travel as JSON unless they are [`Bytes`](crate::Bytes).
///
/// ```
/// let module = r#"(module (func (export "double") (param i32) (result i32) (i32.mul (local.get 0) (i32.const 2))))"#;
/// let plugin = wexec::Pool::new()?.plugin_bytes(module).load()?;
/// let double = plugin.function::<i32, i32>("double")?;
/// assert_eq!(double.call(&4)?, 8);
///
/// let all: Result<Vec<i32>, _> = double.map(1..4).map(|outcome| outcome.into_result()).collect();
/// assert_eq!(all?, [2, 4, 6]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Function<I: ?Sized, O> {
    plugin: Plugin,
    index: u32,
    codec: Codec,
    types: PhantomData<fn(&I) -> O>,
}

impl<I: Input + ?Sized, O: Output> Function<I, O> {
    pub(super) fn new(plugin: Plugin, index: u32) -> Self {
        Self { plugin, index, codec: Codec::Json, types: PhantomData }
    }

    /// Sends values as postcard, which is faster and smaller. It has no field names, so host and plugin must use
    /// exactly the same types.
    #[must_use]
    pub fn postcard(self) -> Self {
        Self { codec: Codec::Postcard, ..self }
    }

    pub(super) fn plugin(&self) -> &Plugin {
        &self.plugin
    }

    /// Starts to describe a job that has limits, data or files of its own.
    pub fn job(&self, input: &I) -> JobBuilder<O> {
        let input = if self.codec == Codec::Postcard && self.plugin.info().abi_version.is_none() {
            Err("only a plugin understands postcard".to_owned())
        } else {
            input.encode(self.codec)
        };
        JobBuilder::new(&self.plugin, Entry::Function(self.index, self.codec), input.map_err(JobError::InvalidInput))
    }

    /// Runs a job and waits for its result.
    ///
    /// # Errors
    ///
    /// Says how the job ended, if not with a value that fits `O`.
    pub fn call(&self, input: &I) -> Result<O, JobError> {
        self.job(input).run().into_result()
    }

    /// Like [`Function::call`], without blocking. It works on any executor, and dropping the future cancels the job.
    pub fn call_async(&self, input: &I) -> impl Future<Output = Result<O, JobError>> + Send + use<I, O> {
        let job = self.submit(input);
        async { job.await.into_result() }
    }

    /// Queues a job. This never blocks.
    pub fn submit(&self, input: &I) -> Job<O> {
        self.job(input).submit()
    }

    /// Runs a job for each of `inputs` on all workers, and yields the outcomes in order.
    ///
    /// It is lazy, takes inputs only a bounded distance ahead, and cancels what is left when it is dropped.
    pub fn map<T: IntoIterator<Item: Borrow<I>>>(&self, inputs: T) -> Map<I, O, T::IntoIter> {
        Map::new(self.clone(), inputs.into_iter())
    }
}

impl<I: ?Sized, O> Clone for Function<I, O> {
    fn clone(&self) -> Self {
        Self { plugin: self.plugin.clone(), ..*self }
    }
}

impl<I: ?Sized, O> fmt::Debug for Function<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.plugin.0.spec.setup.functions[self.index as usize];
        f.debug_struct("Function").field("plugin", &self.plugin).field("name", name).finish_non_exhaustive()
    }
}
