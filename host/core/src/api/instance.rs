//! An instance that lasts.

use super::{Function, Plugin};
use crate::spec::{Bytes, Input, JobError, LoadError, Output};
use std::sync::atomic::Ordering;

/// One instance of a plugin, in a worker of its own, that keeps its state from call to call.
///
/// Its calls run one at a time, in order, under the plugin's limits. One that returns an error leaves the state as it
/// is. After any other failure, or if the worker dies, each call ends with [`JobError::StateLost`]: an instance never
/// starts again by itself, but it can [roll back](Instance::rollback).
/// Dropping it, and its functions, ends the worker.
///
/// ```
/// let module = r#"(module (global $count (mut i32) (i32.const 0))
///     (func (export "next") (result i32)
///         (global.set $count (i32.add (global.get $count) (i32.const 1)))
///         (global.get $count)))"#;
/// let mut counter = wexec::Pool::new()?.plugin_bytes(module).load()?.instance()?;
/// assert_eq!(counter.call::<_, i32>("next", &())?, 1);
/// assert_eq!(counter.call::<_, i32>("next", &())?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Instance(pub(crate) Plugin);

impl Instance {
    pub(super) fn new(dedicated: Plugin) -> Self {
        Self(dedicated)
    }

    /// With `true`, a call that would lose the state leaves it as it was before that call: one that traps, exits, reaches
    /// a limit or is cancelled. Only the death of the worker still loses it.
    ///
    /// The worker keeps a copy of the guest's memory, and updates it with the pages that each call has written. What a call
    /// has written to files, or had host functions do, is not undone. The calls of a module that changes its tables or keeps
    /// garbage-collected objects are refused, as [`JobError::InvalidInput`].
    #[must_use]
    pub fn rollback(self, rollback: bool) -> Self {
        self.0.0.rolls_back.store(rollback, Ordering::Relaxed);
        self
    }

    /// Calls the function `name`, and waits for its result.
    ///
    /// # Errors
    ///
    /// As [`Plugin::call`].
    pub fn call<I: Input + ?Sized, O: Output>(&mut self, name: &str, input: &I) -> Result<O, JobError> {
        self.0.call(name, input)
    }

    /// Like [`Instance::call`], without blocking. Dropping the future cancels the call.
    pub fn call_async<I: Input + ?Sized, O: Output>(
        &mut self,
        name: &str,
        input: &I,
    ) -> impl Future<Output = Result<O, JobError>> + Send + use<I, O> {
        self.0.call_async(name, input)
    }

    /// Looks up a function whose jobs run in this instance, for their whole outcomes or limits of their own.
    ///
    /// # Errors
    ///
    /// As [`Plugin::function`].
    pub fn function<I: Input + ?Sized, O: Output>(&self, name: &str) -> Result<Function<I, O>, LoadError> {
        self.0.function(name)
    }

    /// Returns its state, for [`Pool::restore`](crate::Pool::restore). It is as for [`Session::save`](crate::Session::save).
    ///
    /// ```
    /// let module = r#"(module (global $count (mut i32) (i32.const 0))
    ///     (func (export "next") (result i32)
    ///         (global.set $count (i32.add (global.get $count) (i32.const 1)))
    ///         (global.get $count)))"#;
    /// let pool = wexec::Pool::new()?;
    /// let mut counter = pool.plugin_bytes(module).load()?.instance()?;
    /// counter.call::<_, i32>("next", &())?;
    ///
    /// let mut restored = pool.restore(counter.save()?).load()?.instance()?;
    /// assert_eq!(restored.call::<_, i32>("next", &())?, 2);
    /// assert_eq!(counter.fork()?.call::<_, i32>("next", &())?, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails if the instance could not [roll back](Instance::rollback), or if its state is lost.
    pub fn save(&self) -> Result<Bytes, JobError> {
        self.0.0.supervisor().block_on(self.save_async())?
    }

    /// As [`Session::save_thin`](crate::Session::save_thin).
    ///
    /// # Errors
    ///
    /// As [`Instance::save`], and if it is not an instance of a script or an interpreter.
    pub fn save_thin(&self) -> Result<Bytes, JobError> {
        self.0.0.supervisor().block_on(self.save_thin_async())?
    }

    /// As [`Session::fork`](crate::Session::fork).
    ///
    /// # Errors
    ///
    /// As [`Instance::save`], and if the twin's worker does not start.
    pub fn fork(&self) -> Result<Self, JobError> {
        self.0.0.supervisor().block_on(self.fork_async())?
    }

    /// Like [`Instance::save`], without blocking.
    pub fn save_async(&self) -> impl Future<Output = Result<Bytes, JobError>> + Send + use<> {
        self.0.0.save(false, None)
    }

    /// Like [`Instance::save_thin`], without blocking.
    pub fn save_thin_async(&self) -> impl Future<Output = Result<Bytes, JobError>> + Send + use<> {
        self.0.0.save(true, None)
    }

    /// Like [`Instance::fork`], without blocking. The twin has the state from when the future is first polled.
    pub fn fork_async(&self) -> impl Future<Output = Result<Self, JobError>> + Send + use<> {
        let twin = self.0.0.clone().fork();
        async { twin.await.map(|twin| Self(Plugin(twin))) }
    }
}
