//! What runs a job that arrived as data, once its plugin is loaded.

use super::not_run::{NotRun, not_run};
use crate::spec::{Entry, JobInput, NoEntry, Target};
use wexec_core::{Bytes, Function, InputKind, JobBuilder, JobError, Limits, Payload, Plugin};

pub(super) enum Resolved {
    Command(Plugin),
    Function(Function<Bytes, Payload>, InputKind),
}

impl Resolved {
    pub(super) fn new(plugin: Plugin, target: &Target) -> Result<Self, NotRun> {
        let refuse = |why| Err(not_run(JobError::InvalidInput(why)));
        match Entry::choose(&target.name, plugin.info(), target.function.as_deref()) {
            Ok(Entry::Command) => Ok(Self::Command(plugin)),
            Ok(Entry::Function(name, _)) if !target.args.is_empty() => {
                refuse(format!("only a command takes `args`, and `{name}` is a function"))
            }
            Ok(Entry::Function(name, kind)) => Ok(Self::Function(plugin.function(name).map_err(not_run)?, kind)),
            Err(NoEntry::Missing(error)) => Err(not_run(error)),
            Err(NoEntry::Ambiguous(choices)) => refuse(format!("{choices}; choose one with `function`")),
        }
    }

    pub(super) fn describe(
        &self,
        target: &Target,
        input: JobInput,
        index: u64,
    ) -> Result<JobBuilder<Payload>, JobError> {
        let mut job = match self {
            Self::Command(plugin) => {
                let command = plugin.command().args(&target.args).stdin(input.encode(Entry::Command)?);
                target.env.iter().fold(command, |command, (key, value)| command.env(key, value)).untyped()
            }
            Self::Function(function, kind) => function.job(&input.encode(Entry::Function("", *kind))?),
        };
        wexec_core::internals::set_index(&mut job, index);
        // Any option costs an allocation, so only those that are set are applied.
        if target.limits != Limits::default() {
            job = job.limits(target.limits);
        }
        if target.retries > 0 {
            job = job.retries(target.retries);
        }
        job = target.files.iter().fold(job, |job, (path, contents)| job.file(path, contents.clone()));
        Ok(target.collect.iter().fold(job, JobBuilder::collect))
    }
}
