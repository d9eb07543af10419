//! `wexec run`.

use crate::blocking::Blocking;
use crate::exit::{Exit, Failure};
use crate::flags::Sandbox;
use crate::input::InputFlags;
use crate::module::{self, Entry};
use crate::verdict::{Extras, Heading, Output, Printed, Verdict};
use crate::{signals, terminal};
use std::io;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use wexec::{Bytes, JobBuilder, JobError, Outcome, Payload, Status};

/// Run one job: a function of a plugin, or a whole WASI program
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  wexec run wordcount.wasm -i '{\"text\": \"one two two\"}'
  wexec run markdown.wasm --text < README.md
  wexec run tool.wasm --dir data::/in --timeout 2s --memory 64MiB --json -- /in/file")]
pub(crate) struct Run {
    /// A .wasm or .wat file: a plugin, a WASI 0.1 command or a WASI 0.2 command component
    module: PathBuf,
    /// The function to call, unless there is only one or the module is a command
    #[arg(short, long)]
    function: Option<String>,
    #[command(flatten)]
    input: InputFlags,
    /// Print the whole outcome as one line of JSON, with what the guest printed and used
    #[arg(long)]
    json: bool,
    /// The arguments of a command
    #[arg(last = true)]
    args: Vec<String>,
    #[command(flatten)]
    sandbox: Sandbox,
}

impl Run {
    pub(super) fn run(self) -> Result<Exit, Failure> {
        let mut printed = Printed::default();
        let outcome = match self.outcome(&mut printed) {
            Err(Failure::Job(error)) => error.into(),
            outcome => outcome?,
        };
        let refused_exit =
            outcome.error_message().filter(|_| outcome.status() == Status::Exit && outcome.usage().memory_refused);
        let (verdict, error) = Verdict::new(outcome);
        let verdict = verdict.after(&printed);
        let mut out = Vec::new();
        match &verdict.output {
            _ if self.json => verdict.push_line(&mut out, Heading::default(), Extras { usage: true, attempts: false }),
            Output::Json(_) => verdict.push_value(&mut out),
            Output::Bytes(bytes) => out.clone_from(bytes),
            Output::None => {}
        }
        if error.is_some() {
            signals::stop_checking();
        }
        signals::fatal_during(|| terminal::print(out))?;
        match error {
            None => Ok(Exit::OK),
            Some(error) if self.json => Ok(Exit::of(&error)),
            // A program says for itself why it exits, but it cannot know whose limit it met.
            Some(error @ JobError::Exit { code: 1.. }) => {
                if let Some(message) = refused_exit {
                    terminal::complain(error.status().as_str(), &message, None);
                }
                Ok(Exit::of(&error))
            }
            // Nothing else cancels a job here but a stream that has been closed.
            Some(JobError::Cancelled) => Err(Failure::BrokenPipe),
            Some(error) => Err(error.into()),
        }
    }

    /// The pool has ended by the time this returns.
    fn outcome(&self, init_printed: &mut Printed) -> Result<Outcome<Payload>, Failure> {
        let pool = self.sandbox.host.pool(Some(NonZeroUsize::MIN))?;
        let (plugin, printed) = module::load(pool.plugin(&self.module).prestart(true), &self.module, &self.sandbox);
        if self.json {
            *init_printed = printed
        } else {
            terminal::write_to_stderr(printed.joined(), false)
        }
        let plugin = plugin?;
        let entry = Entry::from_flags(&self.module, plugin.info(), self.function.as_deref(), &self.args)?;
        let read = || self.input.read(entry, self.sandbox.limits.input_bytes());
        Ok(match entry {
            Entry::Function(name, _) => {
                self.stream(plugin.function::<Bytes, Payload>(name)?.job(&read()?), io::stderr())?.run()
            }
            Entry::Command => {
                let command = plugin.command().args(&self.args);
                let command = if self.input.is_stdin() {
                    command.stream_stdin(Blocking(self.input.source()?.file))
                } else {
                    command.stdin(read()?)
                };
                self.stream(command, io::stdout())?.untyped().run()
            }
        })
    }

    fn stream<O>(&self, job: JobBuilder<O>, stdout: impl std::os::fd::AsFd) -> Result<JobBuilder<O>, Failure> {
        if self.json {
            return Ok(job);
        }
        Ok(job
            .stream_stdout(Blocking(terminal::unbuffered(stdout)?))
            .stream_stderr(Blocking(terminal::unbuffered(io::stderr())?)))
    }
}
