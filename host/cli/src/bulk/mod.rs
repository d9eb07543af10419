//! What `map` and `batch` share: one thread reads records and sends jobs, another writes their outcomes.

mod executor;
mod failed;
mod feed;
mod files;
mod flags;
mod folders;
mod guest_messages;
mod journal;
mod progress;
mod redo;
mod results;
mod start;
mod ticket;
mod values;
mod warnings;

pub(crate) use flags::Flags;
pub(crate) use ticket::Request;

use crate::exit::{Exit, Failure};
use crate::flags::Sandbox;
use crate::input::{Inputs, Record, Wanted};
use crate::{signals, terminal};
use bytes::Bytes;
use executor::{Executor, Outlet};
use failed::Failed;
use feed::{End, Feed};
use files::Files;
use journal::Identity;
use progress::{Bar, Progress};
use results::Results;
use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use ticket::Ticket;
use wexec::{Outcome, Status};
use wexec_front::registry::Registry;
use wexec_front::spec::{Value, escape_line};
use wexec_sys::FileInfo;

/// All that differs between `map` and `batch`.
pub(crate) struct Plan<R> {
    pub(crate) inputs: Inputs,
    /// The flags that shape outcomes, which a resumed run has to repeat.
    pub(crate) settings: Vec<(&'static str, serde_json::Value)>,
    /// The module, if all records have the same.
    pub(crate) module: Option<(PathBuf, blake3::Hash)>,
    /// Whether that runs as a command.
    pub(crate) is_command: bool,
    /// Makes a job of a record, given its contents.
    pub(crate) read: R,
}

pub(crate) fn run<R>(plan: Plan<R>, flags: &Flags, sandbox: &Sandbox, registry: &Arc<Registry>) -> Result<Exit, Failure>
where
    R: FnMut(&Record, &Bytes) -> Request + Send + 'static,
{
    let Plan { inputs, mut settings, module, is_command, read } = plan;
    let sources: Vec<_> = inputs.sources.iter().map(|source| source.info).collect();
    let (options, is_from_pipe) = (inputs.options.clone(), sources.iter().any(|it| !it.is_file && !it.is_dir));
    flags.layout().map_or(Ok(()), |layout| layout.check_columns(&flags.columns)).map_err(Failure::usage)?;
    let executor = Executor::new(flags, sandbox, registry)?;
    let files = start::open_files(flags, &sources, module.as_ref().map(|(path, _)| &**path))?;
    let records = signals::fatal_during(|| inputs.open(&written_by_run(&files))).map_err(Failure::usage)?;
    warnings::give(flags, &options, &records.origins, is_command);

    settings.extend(flags.settings(sandbox));
    let folders = match files.journal {
        Some(_) => signals::fatal_during(|| {
            folders::fingerprints(sandbox.grants.read_only(), &changing(&files, sources, sandbox))
        }),
        None => BTreeMap::new(),
    };
    let identity = Identity::new(&settings, module.map(|(_, digest)| digest), folders);
    let (failed, reading) = (Failed::new(flags, &records.origins), records.reading.clone());
    let is_batch_to_stdout = options.wanted == Wanted::Jobs && !files.output.is_own;
    let is_co_process = is_batch_to_stdout && is_from_pipe && !files.output.file.is_terminal();
    let (start, pending) = signals::fatal_during(|| start::prepare(files, flags, &identity, records, is_from_pipe))?;
    let mut results = Results::new(start, flags, failed, is_command);
    signals::fatal_during(|| results.copy_kept_lines())?;

    // A bar would draw over what is typed, or over what the parent of a co-process shows.
    let is_typed = is_from_pipe && io::stdin().is_terminal();
    let has_bar = io::stderr().is_terminal() && !flags.quiet && !is_co_process && !is_typed;
    let bar = has_bar.then(|| Bar::start(reading, &results, !flags.is_unordered()));
    let (intake, mut outlet) = executor.start(flags)?;
    let (max_len, pointer) = (options.max_len, flags.id.clone());
    let feed_end = Feed { intake, read, max_len, pointer, bar: bar.clone() }.start(pending)?;

    let mut writer = Writer { results, progress: Progress::new(bar), count: 0 };
    let mut written = writer.write_all(&mut outlet);
    // Whoever sent a line may be waiting for its answer. In a file, the lines are left for `--resume`.
    if written.is_ok() && is_batch_to_stdout && signals::has_received() {
        written = writer.write_rest(outlet.cancel_rest());
    } else {
        drop(outlet);
    }
    signals::stop_checking();
    registry.pool().shutdown()?;
    let Writer { results, progress, count } = writer;
    progress.finish(&results, flags.quiet || matches!(written, Err(Failure::BrokenPipe)));
    let end = written.map(|()| match feed_end.recv_timeout(Duration::from_millis(200)) {
        // A cluster's client drops the jobs in its queue once too many have failed.
        Ok(End::Exhausted { sent, .. }) if sent > count => End::Refused,
        end => end.unwrap_or(End::Refused),
    });
    conclude(end, &results, flags)
}

/// Says how a run that has stopped early can be continued.
fn conclude(end: Result<End, Failure>, results: &Results, flags: &Flags) -> Result<Exit, Failure> {
    let exit = match end {
        Ok(_) if signals::has_received() => Exit::cancelled(),
        Ok(End::Exhausted { .. }) if results.is_redoing() => {
            Failure::usage("the input has changed during the run").report()
        }
        Ok(End::Exhausted { has_found_id, .. }) => {
            if let Some(pointer) = flags.id.as_ref().filter(|_| !has_found_id) {
                warnings::no_effect("--id", &format!("here, since no record has `{pointer}`"));
            }
            // The results of an earlier run are not known.
            for name in results.missing_columns().filter(|_| results.earlier.0 == 0) {
                terminal::warn(format_args!("`--columns` names `{}`, but no result has that key", escape_line(name)));
            }
            return Ok(if results.failures() > 0 { Exit::FAILED } else { Exit::OK });
        }
        Ok(End::Failed(why)) => Failure::usage(why).report(),
        Ok(End::Refused) => {
            terminal::note("wexec: stopped by --max-failures");
            Exit::TOO_MANY_FAILURES
        }
        Err(Failure::BrokenPipe) => return Err(Failure::BrokenPipe),
        Err(failure) => failure.report(),
    };
    terminal::note(match results.is_resumable() {
        _ if results.is_redoing() => "wexec: the output is still as it was; to continue, run the same command again",
        true => "wexec: to continue, run the same command with `--resume` (and without `--overwrite`)",
        false => "wexec: a run with `-o FILE` can be continued with `--resume`",
    });
    Ok(exit)
}

fn written_by_run(files: &Files) -> Vec<FileInfo> {
    let streams = [terminal::unbuffered(io::stdout()), terminal::unbuffered(io::stderr())].into_iter().flatten();
    let open = files.own().map(|it| FileInfo::of(&it.file)).chain(streams.map(|it| FileInfo::of(&it)));
    open.chain(redo::draft_paths(files).map(FileInfo::at)).flatten().collect()
}

/// The files and folders that a run itself changes, or whose changes are checked in another way.
fn changing(files: &Files, inputs: Vec<FileInfo>, sandbox: &Sandbox) -> Vec<FileInfo> {
    let cache = wexec::Cache::from_env().map(|cache| cache.path().to_owned());
    let folders = sandbox.grants.dir_rw.iter().map(|(path, _)| path).chain(&cache);
    folders.flat_map(FileInfo::at).chain(written_by_run(files)).chain(inputs).collect()
}

struct Writer {
    results: Results,
    progress: Progress,
    /// How many outcomes it has written.
    count: u64,
}

impl Writer {
    fn write_all(&mut self, outlet: &mut Outlet) -> Result<(), Failure> {
        while !signals::has_received() {
            let next = match outlet.next(false).or_else(|failure| self.flush().and(Err(failure)))? {
                Some(next) => next,
                // Whoever feeds the input may be waiting for these lines.
                None => match self.flush().and_then(|()| outlet.next(true))? {
                    Some(next) => next,
                    None => break,
                },
            };
            let has_succeeded = next.1.status() == Status::Ok;
            // The executor counts failures, but cannot know of a result that does not fit its table.
            if self.write(next)? != Status::Ok && has_succeeded {
                outlet.count_failure();
            }
        }
        self.flush()
    }

    fn write_rest(&mut self, outcomes: Vec<(Ticket, Outcome<Value>)>) -> Result<(), Failure> {
        outcomes.into_iter().try_for_each(|next| self.write(next).map(drop))?;
        self.flush()
    }

    /// Returns the status that was written.
    fn write(&mut self, (mut ticket, outcome): (Ticket, Outcome<Value>)) -> Result<Status, Failure> {
        let outcome = self.results.push(&mut ticket, outcome)?;
        self.progress.count(&outcome, &ticket.record.place);
        self.count += 1;
        if self.results.is_due() {
            self.flush()?;
        }
        Ok(outcome.status())
    }

    fn flush(&mut self) -> Result<(), Failure> {
        self.progress.around_output(|| self.results.flush())
    }
}
