//! Describes one job.

use super::{Job, Plugin};
use crate::services::Stdin;
use crate::spec::{Bytes, Exited, JobError, Limits, Outcome, Output, Payload, PoolError};
use crate::submit::Draft;
use crate::supervisor::Attendance;
use std::any::Any;
use std::fmt;
use std::fs::File;
use std::io::{Read, Write};
use std::marker::PhantomData;
use std::sync::Arc;
use wexec_wire::message::Entry;

/// A job that has not been submitted. Anything wrong with it comes out as its outcome.
#[must_use = "a job does nothing until it is run or submitted"]
pub struct JobBuilder<O> {
    pub(crate) draft: Draft,
    output: PhantomData<fn() -> O>,
}

/// A run of a whole WASI program, from [`Plugin::command`].
pub type Command = JobBuilder<Exited>;

impl<O> JobBuilder<O> {
    pub(super) fn new(plugin: &Plugin, entry: Entry, input: Result<Bytes, JobError>) -> Self {
        Self { draft: Draft::new(plugin.0.clone(), entry, input.map(|bytes| bytes.0)), output: PhantomData }
    }

    /// Its own limits. What is unset is inherited from the plugin, and what is fixed at load is ignored.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.draft.choices().limits = limits;
        self
    }

    /// A value for host functions to get with [`HostCall::data`](crate::HostCall::data). The guest never sees it.
    pub fn data(mut self, data: impl Any + Send + Sync) -> Self {
        self.draft.choices().services.data = Some(Arc::new(data));
        self
    }

    /// Runs it again, up to `retries` times, if it crashes or times out. What it did before is not undone.
    ///
    /// A job that has read from a stream or written to one is not run again, since the stream cannot start over.
    /// [`Outcome::error_message`] then says so.
    pub fn retries(mut self, retries: u32) -> Self {
        self.draft.choices().options.retries = retries;
        self
    }

    /// Puts a file in the [scratch folder](crate::PluginBuilder::scratch) first. `path` is relative to that.
    ///
    /// If the plugin has none, the job gets one at `/`, except in a lasting instance or after an `#[init]`.
    pub fn file(mut self, path: impl Into<String>, contents: impl Into<Bytes>) -> Self {
        self.draft = self.draft.with_scratch();
        let (options, contents) = (&mut self.draft.choices().options, contents.into().0);
        options.extras.files.push((path.into(), contents.len() as u64));
        options.files.push(contents);
        self
    }

    /// Takes files out of the scratch folder afterwards, for [`Outcome::files`]: the file at `path`, or else all that
    /// are in that folder or match that glob, such as `out/**/*.csv`. Only regular files are taken, and never through a
    /// symlink. They count towards the output limit. [`Outcome::unmatched`] lists what gave none.
    pub fn collect(mut self, path: impl Into<String>) -> Self {
        self.draft = self.draft.with_scratch();
        self.draft.choices().options.extras.collect.push(path.into());
        self
    }

    /// Samples the guest's stack every 2 ms, for [`Outcome::profile`]. A profile that does not fit in what is left of
    /// the output limit is left out.
    pub fn profile(mut self) -> Self {
        self.draft.choices().options.extras.profile = true;
        self
    }

    /// Writes the guest's stdout to `writer` as it is printed, instead of capturing it.
    ///
    /// A guest that is more than 1 MiB ahead of the writer waits for it, on its own clock. The outcome then waits until
    /// all is written, unless the job has timed out or is cancelled. If the writer fails, so does the job: as
    /// `cancelled` for a broken pipe, and otherwise as `internal_error`.
    pub fn stream_stdout(mut self, writer: impl Write + Send + 'static) -> Self {
        self.draft.choices().writers[0] = Some(Box::new(writer));
        self
    }

    /// Like [`JobBuilder::stream_stdout`], for stderr.
    pub fn stream_stderr(mut self, writer: impl Write + Send + 'static) -> Self {
        self.draft.choices().writers[1] = Some(Box::new(writer));
        self
    }

    /// Leaves its result without a type, so that jobs of all kinds can be handled alike.
    pub fn untyped(self) -> JobBuilder<Payload> {
        JobBuilder { draft: self.draft, output: PhantomData }
    }
}

impl<O: Output> JobBuilder<O> {
    /// Runs it and waits for its outcome.
    pub fn run(self) -> Outcome<O> {
        let (job, order) = Job::prepare(self.draft, Attendance::Caller);
        job.wait_after(order)
    }

    /// Queues it. This never blocks.
    pub fn submit(self) -> Job<O> {
        let (job, order) = Job::prepare(self.draft, Attendance::Background);
        job.supervisor().submit(order);
        job
    }

    /// Queues it, unless its tenant has used up the [`queue_capacity`](crate::PoolBuilder::queue_capacity) or its quota.
    ///
    /// # Errors
    ///
    /// [`PoolError::QueueFull`].
    pub fn try_submit(self) -> Result<Job<O>, PoolError> {
        let capacity = self.draft.plugin.pool.queue_capacity;
        let (job, order) = Job::prepare(self.draft, Attendance::Background);
        if let Some(order) = order {
            job.supervisor().try_submit(order, capacity)?;
        }
        Ok(job)
    }
}

impl Command {
    /// Adds arguments, which follow the program's name.
    pub fn args(mut self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.draft.choices().options.extras.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable, over any of the plugin's.
    pub fn env(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.draft.choices().options.extras.env.push((key.into(), value.into()));
        self
    }

    /// All of its stdin, which the guest sees as a file. By default that is empty.
    pub fn stdin(mut self, bytes: impl Into<Bytes>) -> Self {
        self.draft.input = self.draft.input.map(|_| bytes.into().0);
        self
    }

    /// Takes its stdin from `reader`, as and when the guest reads. If that fails, the job is an `internal_error`.
    pub fn stream_stdin(mut self, reader: impl Read + Send + 'static) -> Self {
        self.draft.choices().services.stdin = Some(Arc::new(Stdin::stream(reader)));
        self
    }

    /// Takes its stdin from `file`, from the current position on, as and when the guest reads. The guest knows the size
    /// of a regular file and can seek in it. Any other file is as for [`Command::stream_stdin`].
    pub fn stdin_file(mut self, file: File) -> Self {
        self.draft.choices().services.stdin = Some(Arc::new(Stdin::file(file)));
        self
    }
}

impl<O> fmt::Debug for JobBuilder<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobBuilder")
            .field("plugin", &Plugin(self.draft.plugin.clone()))
            .field("entry", &self.draft.entry)
            .finish_non_exhaustive()
    }
}
