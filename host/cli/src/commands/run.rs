//! `wexec run`.

use crate::exit::{Exit, Failure};
use crate::flags::Sandbox;
use crate::input::InputFlags;
use crate::{module, signals, stderr, terminal};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use wexec::{Bytes, JobBuilder, JobError, Outcome, Payload, Plugin};
use wexec_front::registry::expecting;
use wexec_front::spec::{
    Entry, Heading, LineOptions, Value, after_init, escape_path, limit_table, push_line, push_value,
};
use wexec_sys::FileInfo;
use wexec_sys::stdio::{Blocking, Stream};

/// Run one job: a function of a plugin or script, or a whole program
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec run wordcount.wasm -i '{\"text\": \"one two two\"}'
  wexec run markdown.wasm --text < README.md
  wexec run solve.py --timeout 2s < case.txt
  wexec run tool.wasm --dir data::/in --timeout 2s --memory 64MiB --json -- /in/file")]
pub(crate) struct Run {
    /// A plugin, WASI command or component (.wasm or .wat), or a script (.py, .js, .ts and the like)
    module: PathBuf,
    /// The function to call, unless there is only one or the module is a command
    #[arg(short, long)]
    function: Option<String>,
    #[command(flatten)]
    input: InputFlags,
    /// Print the whole outcome as one line of JSON, with what the guest printed and used
    #[arg(long)]
    json: bool,
    /// Write a profile of the guest, which profiler.firefox.com opens
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// The arguments of a command
    #[arg(last = true)]
    args: Vec<String>,
    #[command(flatten)]
    sandbox: Sandbox,
}

impl Run {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let profile = self.open_profile()?;
        let outcome = self.outcome()?.decode::<Value>();
        if let Some((path, file)) = self.profile.as_ref().zip(profile) {
            save_profile(path, file, &outcome)?;
        }
        let mut out = Vec::new();
        match outcome.result() {
            _ if self.json => {
                push_line(&mut out, &outcome, Heading::default(), LineOptions { usage: true, attempts: false })
            }
            Ok(Value::Json(_)) => push_value(&mut out, &outcome),
            Ok(Value::Bytes(bytes)) => out.clone_from(bytes),
            Ok(Value::None) | Err(_) => {}
        }
        if outcome.result().is_err() {
            signals::stop_checking();
        }
        signals::fatal_during(|| terminal::print(out))?;
        match outcome.result() {
            Ok(_) => Ok(Exit::OK),
            Err(error) if self.json => Ok(Exit::of(error)),
            // A program says for itself why it exits, but it cannot know whose limit it met.
            Err(error @ JobError::Exit { code: 1.. }) => {
                if let Some(message) = outcome.error_message().filter(|_| outcome.usage().memory_refused) {
                    stderr::complain(error.status().as_str(), &message, None);
                }
                Ok(Exit::of(error))
            }
            // Nothing else cancels a job here but a stream that has been closed.
            Err(JobError::Cancelled) => Err(Failure::BrokenPipe),
            Err(error) if outcome.backtrace().is_some() => {
                stderr::complain(error.status().as_str(), &error.to_string(), outcome.backtrace());
                Ok(Exit::of(error))
            }
            Err(error) => Err(error.clone().into()),
        }
    }

    /// A job may be long, so a path that cannot be written is refused first. What is there stays until it has ended.
    fn open_profile(&self) -> Result<Option<File>, Failure> {
        let Some(path) = &self.profile else { return Ok(None) };
        let refuse = |why: &dyn Display| Failure::usage(format_args!("cannot write to `{}`: {why}", escape_path(path)));
        let is_same =
            |other: &Path| other.canonicalize().is_ok_and(|other| path.canonicalize().is_ok_and(|it| it == other));
        if is_same(&self.module) || self.input.file().is_some_and(is_same) {
            return Err(refuse(&"it is the module or its input; name another file"));
        }
        File::options().append(true).create(true).open(path).map(Some).map_err(|error| refuse(&error))
    }

    /// The pool has ended by the time this returns.
    fn outcome(&self) -> Result<Outcome<Payload>, Failure> {
        let as_outcome = |failure| if let Failure::Job(error) = failure { Ok(error.into()) } else { Err(failure) };
        let pool = match self.sandbox.host.pool_for_one_job() {
            Ok(pool) => pool,
            Err(failure) => return as_outcome(failure),
        };
        let loaded = module::load(
            expecting(pool.plugin(&self.module).prestart(true), self.function.as_deref()),
            &self.module,
            &self.sandbox,
        );
        if !self.json {
            module::show_printed(&loaded);
        }
        let plugin = loaded.result().map_err(|error| error.clone().into());
        let outcome = plugin.and_then(|plugin| self.call(plugin)).or_else(as_outcome)?;
        Ok(after_init(outcome, &loaded, usize::MAX))
    }

    fn call(&self, plugin: &Plugin) -> Result<Outcome<Payload>, Failure> {
        let entry = module::choose_entry(&self.module, plugin.info(), self.function.as_deref(), &self.args)?;
        self.sandbox.check_host_fns(plugin.info());
        let read = || self.input.read(entry, limit_table::input_bytes(self.sandbox.limits.0));
        Ok(match entry {
            Entry::Function(name, _) => {
                self.complete(plugin.function::<Bytes, Payload>(name)?.job(&read()?), io::stderr())?.run()
            }
            Entry::Command => {
                let command = plugin.command().args(&self.args);
                let command = match self.input.is_stdin().then(|| self.input.open()).transpose()? {
                    Some((_, file)) if FileInfo::of(&file).is_ok_and(|it| it.is_file) => command.stdin_file(file),
                    Some((_, stream)) => command.stream_stdin(Blocking(stream)),
                    None => command.stdin(read()?),
                };
                self.complete(command, io::stdout())?.untyped().run()
            }
        })
    }

    /// Has the job profiled, and its output streamed, as the flags say.
    fn complete<O>(&self, job: JobBuilder<O>, stdout: impl Stream) -> Result<JobBuilder<O>, Failure> {
        let job = if self.profile.is_some() { job.profile() } else { job };
        if self.json {
            return Ok(job);
        }
        Ok(job
            .stream_stdout(Blocking(terminal::unbuffered(stdout)?))
            .stream_stderr(Blocking(terminal::unbuffered(io::stderr())?)))
    }
}

fn save_profile(path: &Path, mut file: File, outcome: &Outcome<Value>) -> Result<(), Failure> {
    let Some(profile) = outcome.profile() else {
        terminal::warn(
            "there is no profile: the job did not start, its worker was killed, or `--max-output` left no room",
        );
        return Ok(());
    };
    // A pipe cannot be emptied, and need not be.
    let _ = wexec_sys::file::cut(&file, 0);
    file.write_all(profile).map_err(|error| Failure::writing(format_args!("`{}`", escape_path(path)), &error))
}
