//! Describes one job.

use super::handle::Job;
use crate::error::{JobError, PoolError};
use crate::limits::{Limit, Limits, framed};
use crate::outcome::Outcome;
use crate::plugin::Plugin;
use crate::pool::order::{Attendance, Options, Order, Recipient};
use crate::pool::{JobId, Sink, Traffic, Writer};
use crate::text::{size, tame_line};
use crate::value::{Bytes, Exited, Output, Payload};
use crate::wire::message::Entry;
use std::any::Any;
use std::collections::HashSet;
use std::fmt;
use std::io::{Read, Write};
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

/// The most that a job's arguments, variables and paths may add up to.
const MAX_STRINGS: usize = 16 << 20;
/// Linux's own limit.
const MAX_PATH: usize = 4096;

/// A job that has not been submitted. Anything wrong with it comes out as its outcome.
#[must_use = "a job does nothing until it is run or submitted"]
pub struct JobBuilder<O> {
    plugin: Plugin,
    entry: Entry,
    input: Result<Bytes, Box<JobError>>,
    rare: Option<Box<Rare>>,
    output: PhantomData<fn() -> O>,
}

/// A run of a whole WASI program, from [`Plugin::command`].
pub type Command = JobBuilder<Exited>;

#[derive(Default)]
struct Rare {
    limits: Limits,
    options: Options,
    writers: [Option<Writer>; 2],
}

impl<O> JobBuilder<O> {
    pub(crate) fn new(plugin: Plugin, entry: Entry, input: Result<Bytes, JobError>) -> Self {
        Self { plugin, entry, input: input.map_err(Box::new), rare: None, output: PhantomData }
    }

    fn rare(mut self, change: impl FnOnce(&mut Rare)) -> Self {
        change(self.rare.get_or_insert_default());
        self
    }

    pub(crate) fn options(self, change: impl FnOnce(&mut Options)) -> Self {
        self.rare(|rare| change(&mut rare.options))
    }

    pub(crate) fn plugin(&self) -> &Plugin {
        &self.plugin
    }

    /// Its own limits. What is unset is inherited from the plugin, and what is fixed at load is ignored.
    pub fn limits(self, limits: Limits) -> Self {
        self.rare(|rare| rare.limits = limits)
    }

    /// A value for host functions to get with [`HostCall::data`](crate::HostCall::data). The guest never sees it.
    pub fn data(self, data: impl Any + Send + Sync) -> Self {
        self.options(|options| options.data = Some(Arc::new(data)))
    }

    /// Runs it again, up to `retries` times, if it crashes or times out. What it did before is not undone.
    pub fn retries(self, retries: u32) -> Self {
        self.options(|options| options.retries = retries)
    }

    /// Puts a file in the [scratch folder](crate::PluginBuilder::scratch) first. `path` is relative to that.
    ///
    /// If the plugin has none, the job gets one at `/`, except in a lasting instance or after an `#[init]`.
    pub fn file(self, path: impl Into<String>, contents: impl Into<Bytes>) -> Self {
        let contents = contents.into().0;
        Self { plugin: self.plugin.with_scratch(), ..self }.options(|options| {
            options.extras.files.push((path.into(), contents.len() as u64));
            options.files.push(contents);
        })
    }

    /// Takes a file out of the scratch folder afterwards, for [`Outcome::files`]. Only a regular file is taken, and
    /// never through a symlink.
    pub fn collect(self, path: impl Into<String>) -> Self {
        Self { plugin: self.plugin.with_scratch(), ..self }.options(|options| options.extras.collect.push(path.into()))
    }

    /// Writes the guest's stdout to `writer` as it is printed, instead of capturing it.
    ///
    /// A guest that is more than 1 MiB ahead of the writer waits for it, on its own clock. The outcome then waits until
    /// all is written, unless the job has timed out or is cancelled. If the writer fails, so does the job: as
    /// `cancelled` for a broken pipe, and otherwise as `internal_error`.
    pub fn stream_stdout(self, writer: impl Write + Send + 'static) -> Self {
        self.rare(|rare| rare.writers[0] = Some(Box::new(writer)))
    }

    /// Like [`JobBuilder::stream_stdout`], for stderr.
    pub fn stream_stderr(self, writer: impl Write + Send + 'static) -> Self {
        self.rare(|rare| rare.writers[1] = Some(Box::new(writer)))
    }

    /// Leaves its result without a type, so that jobs of all kinds can be handled alike.
    pub fn untyped(self) -> JobBuilder<Payload> {
        let Self { plugin, entry, input, rare, .. } = self;
        JobBuilder { plugin, entry, input, rare, output: PhantomData }
    }

    /// Checks the job and works out its limits. The plugin must be kept for as long as the job is wanted.
    pub(crate) fn into_order(
        self,
        id: JobId,
        (traffic, attendance): (Traffic, Attendance),
        recipient: Arc<dyn Recipient>,
    ) -> (Plugin, Result<Box<Order>, JobError>) {
        let Self { plugin, entry, input, rare, .. } = self;
        let spec = plugin.spec();
        let order = || {
            let mut limits = rare.as_ref().map_or(spec.limits, |rare| rare.limits.or(spec.limits));
            let options = rare.map(|rare| {
                let Rare { mut options, writers, .. } = *rare;
                if writers.iter().all(Option::is_some) {
                    limits.max_output = limits.max_output.or(Limit::Unlimited);
                }
                options.extras.streams_output = writers.iter().any(Option::is_some);
                options.sink = options.extras.streams_output.then(|| Sink::new(writers));
                keep_last_of_each_key(&mut options.extras.env);
                check(&options, spec.tenancy.scratch).map(|()| Box::new(options))
            });
            let (options, limits) = (options.transpose().map_err(JobError::InvalidInput)?, limits.or(Limits::BUILT_IN));
            if limits.fuel.value().is_some() && !spec.setup.settings.fuel {
                return Err(JobError::InvalidInput(
                    "fuel is only metered in a plugin that was loaded with a fuel limit".into(),
                ));
            }
            let (spec, input) = (spec.clone(), input.map_err(|error| *error)?.0);
            let order = Box::new(Order {
                id,
                spec,
                entry,
                input,
                limits: limits.for_worker(),
                options,
                traffic,
                attendance,
                recipient,
            });
            match framed(limits.max_input.value()) {
                most if order.bulk_len() as u64 <= most => Ok(order),
                most => Err(JobError::InvalidInput(format!(
                    "the input is larger than the max-input limit of {}",
                    size(most)
                ))),
            }
        };
        let order = order();
        (plugin, order)
    }
}

fn keep_last_of_each_key(env: &mut Vec<(String, String)>) {
    let mut seen = HashSet::new();
    let mut is_last: Vec<_> = env.iter().rev().map(|(key, _)| seen.insert(key)).collect();
    env.retain(|_| is_last.pop() == Some(true));
}

/// Checks the paths and other strings of a job.
fn check(options: &Options, has_scratch: bool) -> Result<(), String> {
    let extras = &options.extras;
    let mut total = 0;
    for path in extras.files.iter().map(|(path, _)| path).chain(&extras.collect) {
        if !has_scratch {
            return Err("this job can only have files if its plugin is loaded with a `scratch` folder".to_owned());
        }
        if path.len() > MAX_PATH {
            return Err(format!("a path in the scratch folder can have at most {MAX_PATH} bytes, not {}", path.len()));
        }
        if path.split('/').any(|part| part.is_empty() || part == ".." || part.contains('\0')) {
            return Err(format!("`{}` is not a relative path that stays inside the scratch folder", tame_line(path)));
        }
        total += path.len() + 16;
    }
    for text in extras.args.iter().chain(extras.env.iter().flat_map(|(key, value)| [key, value])) {
        total += text.len() + 16;
    }
    if total > MAX_STRINGS {
        return Err(format!("the arguments, variables and paths are larger than {}", size(MAX_STRINGS as u64)));
    }
    Ok(())
}

impl<O: Output> JobBuilder<O> {
    /// Runs it and waits for its outcome.
    pub fn run(self) -> Outcome<O> {
        let (job, order) = Job::prepare(self, Attendance::Caller);
        job.wait_after(order)
    }

    /// Queues it. This never blocks.
    pub fn submit(self) -> Job<O> {
        let (job, order) = Job::prepare(self, Attendance::Background);
        order.into_iter().for_each(|order| job.supervisor().with(|state| state.submit(order)));
        job
    }

    /// Queues it, unless the pool's [`queue_capacity`](crate::PoolBuilder::queue_capacity) is used up.
    ///
    /// # Errors
    ///
    /// [`PoolError::QueueFull`].
    pub fn try_submit(self) -> Result<Job<O>, PoolError> {
        let capacity = self.plugin.pool().0.queue_capacity;
        let (job, mut order) = Job::prepare(self, Attendance::Background);
        job.supervisor().with(|state| order.take_if(|_| state.queued() < capacity).map(|order| state.submit(order)));
        order.map_or(Ok(job), |_| Err(PoolError::QueueFull))
    }
}

impl Command {
    /// Adds arguments, which follow the program's name.
    pub fn args(self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options(|options| options.extras.args.extend(args.into_iter().map(Into::into)))
    }

    /// Sets an environment variable, over any of the plugin's.
    pub fn env(self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.options(|options| options.extras.env.push((key.into(), value.into())))
    }

    /// All of its stdin. By default that is empty.
    pub fn stdin(self, bytes: impl Into<Bytes>) -> Self {
        Self { input: self.input.map(|_| bytes.into()), ..self }
    }

    /// Takes its stdin from `reader`, as and when the guest reads. If that fails, the job is an `internal_error`.
    pub fn stream_stdin(self, reader: impl Read + Send + 'static) -> Self {
        self.options(|options| {
            options.extras.streams_stdin = true;
            options.stdin = Some(Arc::new(Mutex::new(Box::new(reader))));
        })
    }
}

impl<O> fmt::Debug for JobBuilder<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobBuilder").field("plugin", &self.plugin).field("entry", &self.entry).finish_non_exhaustive()
    }
}
