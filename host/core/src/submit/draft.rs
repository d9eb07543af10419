//! A job that has not been checked, and turning it into an order.

use crate::load::Loaded;
use crate::services::JobServices;
use crate::spec::{JobError, Limit, Limits, framed, input_too_large};
use crate::supervisor::{Attendance, JobId, Options, Order, Recipient, Sink, Traffic, Writer};
use bytes::Bytes;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tracing::Span;
use wexec_wire::message::{Entry, MAX_PATH, check_path};
use wexec_wire::text::{escape_line, size};

/// The most that a job's arguments, variables and paths may add up to.
const MAX_STRINGS: usize = 16 << 20;

pub(crate) struct Draft {
    pub(crate) plugin: Arc<Loaded>,
    pub(crate) entry: Entry,
    /// An error here becomes the job's outcome.
    pub(crate) input: Result<Bytes, Box<JobError>>,
    choices: Option<Box<Choices>>,
}

/// What a caller has set on a job's builder, before it is checked. A plain call has set nothing.
#[derive(Default)]
pub(crate) struct Choices {
    pub(crate) limits: Limits,
    pub(crate) options: Options,
    pub(crate) services: JobServices,
    /// For stdout, and for stderr.
    pub(crate) writers: [Option<Writer>; 2],
}

impl Draft {
    pub(crate) fn new(plugin: Arc<Loaded>, entry: Entry, input: Result<Bytes, JobError>) -> Self {
        let mut draft = Self { plugin, entry, input: input.map_err(Box::new), choices: None };
        if draft.plugin.spec.setup.log_level > 0
            && let span = Span::current()
            && !span.is_none()
        {
            draft.choices().services.span = Some(span);
        }
        draft
    }

    pub(crate) fn choices(&mut self) -> &mut Choices {
        self.choices.get_or_insert_default()
    }

    /// Its place among the records of a `map`, from which its random numbers follow if the plugin has a seed.
    pub(crate) fn set_index(&mut self, index: u64) {
        if self.plugin.spec.setup.repeat.seed.is_some() {
            self.choices().options.extras.index = index;
        }
    }

    pub(crate) fn with_scratch(self) -> Self {
        Self { plugin: self.plugin.with_scratch(), ..self }
    }

    /// Checks the job and works out its limits. The plugin must be kept for as long as the job is wanted.
    pub(crate) fn into_order(
        mut self,
        id: JobId,
        traffic: Traffic,
        attendance: Attendance,
        recipient: Recipient,
    ) -> (Arc<Loaded>, Result<Box<Order>, JobError>) {
        if self.plugin.rolls_back.load(Ordering::Relaxed) {
            self.choices().options.extras.rollback = true;
        }
        let Self { plugin, entry, input, choices } = self;
        let order = settle(&plugin, choices).and_then(|(limits, options)| {
            let (spec, input) = (plugin.spec.clone(), input.map_err(|error| *error)?);
            let queue_timeout = limits.queue_timeout.value().filter(|_| entry != Entry::Instantiate);
            let order = Order {
                id,
                spec,
                entry,
                input,
                limits: limits.for_worker(),
                allowance: limits.for_requests(),
                queue_timeout,
                options,
                traffic,
                attendance,
                recipient,
            };
            let most = framed(limits.max_input.value());
            if order.bulk_len() as u64 <= most { Ok(Box::new(order)) } else { Err(input_too_large(most)) }
        });
        (plugin, order)
    }
}

/// Returns a job's limits, of which none is unset, and its options.
fn settle(plugin: &Loaded, choices: Option<Box<Choices>>) -> Result<(Limits, Option<Box<Options>>), JobError> {
    let spec = &plugin.spec;
    let Some(choices) = choices else { return Ok((spec.limits.or(Limits::BUILT_IN), None)) };
    let Choices { limits, mut options, services, writers } = *choices;
    if spec.seat.is_some() {
        plugin.room.widen(&limits);
    }
    let mut limits = limits.or(spec.limits);
    if writers.iter().all(Option::is_some) {
        limits.max_output = limits.max_output.or(Limit::Unlimited);
    }
    options.extras.streams_output = writers.iter().any(Option::is_some);
    options.extras.stdin = services.stdin.as_ref().map(|stdin| stdin.kind()).unwrap_or_default();
    options.may_block_on_drop = options.extras.streams_output
        || services.stdin.is_some()
        || services.data.is_some()
        || services.span.is_some()
        || services.session.is_some();
    options.sink = options.extras.streams_output.then(|| Sink::new(writers));
    if options.may_block_on_drop || services.peers.is_some() {
        options.services = Some(services.with(&plugin.services));
    }
    keep_last_of_each_key(&mut options.extras.env);
    check_strings(&options, spec.tenancy.scratch).map_err(JobError::InvalidInput)?;
    if let Some(obstacle) = spec.artifact.description.snapshot_obstacle.as_ref().filter(|_| options.extras.rollback) {
        return Err(JobError::InvalidInput(format!("`{}` cannot be rolled back: {obstacle}", spec.name)));
    }
    if limits.fuel.value().is_some() && !spec.setup.settings.fuel {
        return Err(JobError::InvalidInput(
            "fuel is only metered in a plugin that was loaded with a fuel limit".into(),
        ));
    }
    Ok((limits.or(Limits::BUILT_IN), Some(Box::new(options))))
}

fn keep_last_of_each_key(env: &mut Vec<(String, String)>) {
    let mut seen = HashSet::new();
    let mut is_last: Vec<_> = env.iter().rev().map(|(key, _)| seen.insert(key)).collect();
    env.retain(|_| is_last.pop() == Some(true));
}

/// Checks the paths and other strings of a job.
fn check_strings(options: &Options, has_scratch: bool) -> Result<(), String> {
    let extras = &options.extras;
    let mut total = 0;
    let to_collect = extras.collect.iter().map(|path| path.strip_suffix('/').unwrap_or(path));
    for path in extras.files.iter().map(|(path, _)| &**path).chain(to_collect) {
        if !has_scratch {
            return Err("this job can only have files if its plugin is loaded with a `scratch` folder".to_owned());
        }
        if path.len() > MAX_PATH {
            return Err(format!("a path in the scratch folder can have at most {MAX_PATH} bytes, not {}", path.len()));
        }
        check_path(path).map_err(|why| format!("`{}` {why}", escape_line(path)))?;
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
