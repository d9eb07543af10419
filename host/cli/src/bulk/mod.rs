//! What `map` and `batch` share: one thread reads records and sends jobs, another writes their outcomes.

mod executor;
mod files;
mod folders;
mod journal;

mod progress;
mod results;

use crate::exit::{Exit, Failure};
use crate::flags::Sandbox;
use crate::input::{Body, Record, Records, Source, Wanted};
use crate::nats::NatsFlags;
use crate::{limits, signals, terminal};
use bytes::Bytes;
use executor::{Executor, Outlet};
use journal::Identity;
use progress::Progress;
use results::Results;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use wexec::{JobError, Limit};
use wexec_core::registry::Registry;
use wexec_core::spec::{JobSpec, LineOptions, input_too_large, json, limit_table};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// How many jobs run at once [default: the number of cores]
    #[arg(short = 'j', long, value_name = "N")]
    pub(crate) workers: Option<NonZeroUsize>,
    /// Write outcomes to FILE, and what --resume needs to FILE.resume
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Continue the run that wrote FILE
    #[arg(long, requires = "output")]
    resume: bool,
    /// Replace the files of --output and --failed if they are not empty
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    /// Print bare outputs, and send failures to stderr
    #[arg(long)]
    values: bool,
    /// Write outcomes as jobs end, not in the order of the input
    #[arg(long)]
    unordered: bool,
    /// Add each job's time and memory (batch always does)
    #[arg(long)]
    pub(crate) usage: bool,
    /// Keep instances between jobs: faster, but jobs share memory
    #[arg(long)]
    pub(crate) reuse: bool,
    /// Echo this part of each record as `id`, such as /user/id
    #[arg(long, value_name = "POINTER", value_parser = pointer)]
    id: Option<String>,
    /// Keep the records that failed in FILE, ready to run again
    #[arg(long, value_name = "FILE")]
    failed: Option<PathBuf>,
    /// Run a job that crashed or timed out up to N more times
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(crate) retries: u32,
    /// Start no job after N have failed
    #[arg(long, value_name = "N")]
    max_failures: Option<NonZeroUsize>,
    #[command(flatten)]
    pub(crate) nats: NatsFlags,
    /// Give up after the server, or anyone to serve the jobs, has been missing for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = limits::duration)]
    nats_wait: Limit<Duration>,
}

fn pointer(text: &str) -> Result<String, String> {
    if text.starts_with('/') { Ok(text.to_owned()) } else { Err(format!("write a JSON pointer, such as `/{text}`")) }
}

/// What a record asks for.
pub(crate) struct Request {
    pub(crate) job: Result<JobSpec, JobError>,
    /// As JSON.
    pub(crate) id: Option<Box<str>>,
    /// The path and hash of a module that the last request did not use.
    pub(crate) module: Option<Arc<(PathBuf, blake3::Hash)>>,
}

/// What travels with a job, and comes back with its outcome.
pub(crate) struct Ticket {
    record: Record,
    id: Option<Box<str>>,
    module: Option<Arc<(PathBuf, blake3::Hash)>>,
}

/// All that differs between `map` and `batch`.
pub(crate) struct Plan<R> {
    pub(crate) source: Source,
    pub(crate) wanted: Wanted,
    /// The flags that shape outcomes, which a resumed run has to repeat.
    pub(crate) settings: Vec<(&'static str, Value)>,
    /// The module, if all records have the same.
    pub(crate) module: Option<(PathBuf, blake3::Hash)>,
    /// Reads a record, given its line and whether it is meant to be JSON.
    pub(crate) read: R,
}

enum FeedEnd {
    Exhausted,
    Refused,
    Failed(io::Error),
}

pub(crate) fn run<R>(plan: Plan<R>, flags: &Flags, sandbox: &Sandbox, registry: &Arc<Registry>) -> Result<Exit, Failure>
where
    R: FnMut(&Bytes, u64, crate::input::Format) -> Request + Send + 'static,
{
    let Plan { source, wanted, mut settings, module, mut read } = plan;
    let (name, metadata, max_len) =
        (source.name.clone(), source.metadata.clone(), limit_table::input_bytes(sandbox.limits.0));
    let unreadable = |error: io::Error| Failure::usage(format_args!("cannot read {name}: {error}"));
    let executor = Executor::new(flags, sandbox, registry)?;
    let files = files::open(flags, &metadata, module.as_ref().map(|(path, _)| &**path))?;
    let mut records =
        signals::fatal_during(|| Records::open(source, wanted, max_len, flags.failed.is_some())).map_err(unreadable)?;

    let grants = &sandbox.grants;
    settings.extend([("--config", json!(grants.config)), ("--env", json!(grants.env)), ("--id", json!(flags.id))]);
    settings.push(("--scratch", json!(grants.scratch)));
    for (flag, mounts) in [("--dir", &grants.dir), ("--dir-rw", &grants.dir_rw)] {
        settings.push((flag, mounts.iter().map(|(host, guest)| json!([host.to_string_lossy(), guest])).collect()));
    }
    settings.push(("--failed", json!(flags.failed.as_ref().map(|path| path.to_string_lossy()))));
    let switches = [("--values", flags.values), ("--unordered", flags.unordered), ("--usage", flags.usage)];
    settings.extend(switches.map(|(flag, is_set)| (flag, json!(is_set))));
    let folders = match files.journal {
        Some(_) => signals::fatal_during(|| folders::fingerprints(&grants.dir, &changing(&files, &metadata, sandbox))),
        None => BTreeMap::new(),
    };
    let identity = Identity::new(&settings, module.map(|(_, digest)| digest), folders);
    let (mut results, skipped) =
        signals::fatal_during(|| Results::start(files, flags, &identity, &mut records, &name))?;
    let mut progress = Progress::start(metadata.is_file().then_some(metadata.len()), records.reading(), &results);

    let (mut intake, mut outlet) = executor.start(flags)?;
    let (pointer, (ended, feed_end)) = (flags.id.clone(), mpsc::channel());
    let mut send = move |record: Record, format| {
        let refuse = |error| Request { job: Err(error), id: None, module: None };
        let Request { job, id, module } = match &record.body {
            Body::Held(bytes) => {
                let request = read(bytes, record.line, format);
                let id = pointer.as_ref().and_then(|pointer| json::point(bytes, pointer)).map(|id| id.get().into());
                Request { id: id.or(request.id), ..request }
            }
            Body::TooLong { .. } => refuse(input_too_large(max_len)),
            Body::Unclosed => refuse(JobError::InvalidInput("the input ends before its array is closed".to_owned())),
        };
        intake.send(Ticket { record, id, module }, job)
    };
    // Never joined: it may be blocked on stdin when the run ends.
    let feeder = std::thread::Builder::new().spawn(move || {
        let mut skipped = skipped.into_iter();
        ended.send(loop {
            match skipped.next().map_or_else(|| records.next(), |record| Ok(Some(record))) {
                Ok(Some(record)) => match send(record, records.format) {
                    true => {}
                    false => break FeedEnd::Refused,
                },
                Ok(None) => break FeedEnd::Exhausted,
                Err(error) => break FeedEnd::Failed(error),
            }
        })
    });

    feeder.map_err(Failure::no_thread)?;

    let options = LineOptions { usage: flags.usage, attempts: flags.retries > 0 };
    let written = write_all(&mut outlet, &mut results, &mut progress, options);
    drop(outlet);
    signals::stop_checking();
    registry.pool().shutdown()?;
    progress.finish(&results, matches!(written, Err(Failure::BrokenPipe)));

    let exit = match written.map(|()| feed_end.recv_timeout(Duration::from_millis(200))) {
        Ok(_) if signals::received().is_some() => Ok(Exit::cancelled()),
        Ok(Ok(FeedEnd::Exhausted)) => return Ok(if results.failures() > 0 { Exit::FAILED } else { Exit::OK }),
        Ok(Ok(FeedEnd::Failed(error))) => Err(unreadable(error)),
        Ok(Ok(FeedEnd::Refused) | Err(_)) => {
            terminal::note("wexec: stopped by --max-failures");
            Ok(Exit::TOO_MANY_FAILURES)
        }
        Err(Failure::BrokenPipe) => return Err(Failure::BrokenPipe),
        Err(failure) => Err(failure),
    };
    let exit = exit.unwrap_or_else(|failure| failure.report());
    terminal::note(match results.is_resumable() {
        true => "wexec: to continue, run the same command with `--resume` (and without `--overwrite`)",
        false => "wexec: a run with `-o FILE` can be continued with `--resume`",
    });
    Ok(exit)
}

/// The files and folders that a run itself changes, or whose changes are checked in another way.
fn changing(files: &files::Files, input: &Metadata, sandbox: &Sandbox) -> Vec<Metadata> {
    let own = [Some(&files.output), files.failed.as_ref(), files.journal.as_ref()].into_iter().flatten();
    let streams = [terminal::unbuffered(io::stdout()), terminal::unbuffered(io::stderr())].into_iter().flatten();
    let cache = wexec::Cache::from_env().map(|cache| cache.path().to_owned());
    let folders = sandbox.grants.dir_rw.iter().map(|(path, _)| path).chain(&cache);
    let all = own.map(|it| it.file.metadata()).chain(streams.map(|it| it.metadata()));
    all.chain(folders.map(|it| it.metadata())).flatten().chain([input.clone()]).collect()
}

fn write_all(
    outlet: &mut Outlet,
    results: &mut Results,
    progress: &mut Progress,
    options: LineOptions,
) -> Result<(), Failure> {
    while signals::received().is_none() {
        let next = match outlet.next(false).or_else(|failure| results.flush().and(Err(failure)))? {
            Some(next) => next,
            // Whoever feeds the input may be waiting for these lines.
            None => match progress.around_output(|| results.flush()).and_then(|()| outlet.next(true))? {
                Some(next) => next,
                None => break,
            },
        };
        let (ticket, outcome) = next;
        progress.count(&outcome);
        if results.push(ticket, &outcome, options)? {
            progress.around_output(|| results.flush())?;
        }
    }
    results.flush()
}
